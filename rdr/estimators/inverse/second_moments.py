"""What SAVE and directional regression share: the mean square of a matrix in each slice."""

from collections.abc import Iterator, Sequence

import numpy as np

from rdr._typing import Array
from rdr.estimators.inverse.slicing import Slices
from rdr.estimators.inverse.spectral import Pair, to_divisor_n
from rdr.sample.whitening import Whitened

CHUNK_CELLS = 10**6  # Of the largest temporary array.
LARGE_SLICE = 0.3  # Rows for each column, from which it is quicker to square a p x p matrix.


class SecondMoments:
    r""":math:`S = \sum_h p_h (C_h - I)^2`, where :math:`C_h = E_h (z - c_h)(z - c_h)^\top`.

    The `centers` c are the slices' means, or 0. Each C is held as :math:`F^\top F`, for a factor F
    with no more rows than the slice has, so many slices take no more memory than the data.
    """

    def __init__(self, white: Whitened, slices: Slices, centers: Array) -> None:
        self.z, self.slices, self.centers, self.factors = white.z, slices, centers, []
        for rows, center, size in zip(slices.rows(), centers, slices.sizes, strict=True):
            rows = rows[white.weights[rows] > 0]
            offsets = white.z.take(rows, axis=0) * to_divisor_n(white) - center
            self.factors.append(_compressed(offsets * np.sqrt(white.weights[rows, None] / size)))
        self.stacked = np.vstack(self.factors)
        self.owners = np.repeat(np.arange(len(centers)), [*map(len, self.factors)])
        self.mean, self.mean_square = self._moments()
        self.matrix = self.mean_square - 2 * self.mean + np.eye(len(self.mean))

    def _moments(self) -> tuple[Array, Array]:
        """Return the means of C and of its square, without forming the C of small slices."""
        proportions, p = self.slices.proportions, self.stacked.shape[1]
        if len(self.stacked) < LARGE_SLICE * p * len(proportions):
            cubes = np.vstack([factor @ factor.T @ factor for factor in self.factors])
            return self.combination(proportions), self.stacked.T * proportions[self.owners] @ cubes
        mean, mean_square = np.zeros((2, p, p))
        for factor, proportion in zip(self.factors, proportions, strict=True):
            second = factor.T @ factor
            mean += proportion * second
            mean_square += proportion * (second.T @ second)
        return mean, mean_square

    def combination(self, weights: Array) -> Array:
        """Return the weighted sum of the slices' C."""
        return (self.stacked.T * weights[self.owners]) @ self.stacked

    def times(self, vectors: Sequence[Array]) -> Array:
        """Multiply each slice's C by its own vector, or vectors."""
        pairs = zip(self.factors, vectors, strict=True)
        return np.array([factor.T @ (factor @ vector) for factor, vector in pairs])

    def pairs(self) -> Iterator[Pair]:
        r"""Yield the part of S's influence function that `by_row` leaves.

        A row with :math:`e = z - c_h` adds :math:`e e^\top (C_h - I)`, its transpose and
        :math:`-C_h^2` in its own slice. Through the covariance it moves every :math:`C_h` by
        :math:`-(z z^\top C_h + C_h z z^\top) / 2`.
        """
        offsets, images = self.z - self.centers[self.slices.labels], np.empty(self.z.shape)
        for factor, rows in zip(self.factors, self.slices.rows(), strict=True):
            images[rows] = offsets[rows] @ factor.T @ factor
        yield offsets, images - offsets
        yield self.z, self.z @ (self.mean - self.mean_square / 2)

    def by_row(self, vectors: Array) -> Array:
        r"""Return :math:`-(C_{h(i)}^2 + \sum_h p_h C_h z_i z_i^\top C_h)` times p x k vectors."""
        images = self.times([vectors] * len(self.factors))
        products = -self.times(list(images))[self.slices.labels]
        weighted = images * self.slices.proportions[:, None, None]
        step = max(CHUNK_CELLS // len(self.stacked), 1)
        for first in range(0, len(self.z), step):
            z = self.z[first : first + step]
            halves = z @ self.stacked.T
            for column, image in enumerate(weighted.T):
                terms = halves * (z @ image)[:, self.owners]
                products[first : first + step, :, column] -= terms @ self.stacked
        return products

    def test(self, rest: Array) -> tuple[float, int]:
        r"""Return the normal-theory statistic and df for equal second moments along `rest`.

        For those q axes :math:`\Gamma`, and :math:`B = F \Gamma`, a slice adds half its size times
        :math:`\|\Gamma^\top C \Gamma - I\|^2 = \|B B^\top\|^2 - 2 \|B\|^2 + q`.
        """
        q, parts = rest.shape[1], [factor @ rest for factor in self.factors]
        squares = [((part @ part.T) ** 2).sum() - 2 * (part**2).sum() + q for part in parts]
        return self.slices.sizes @ np.array(squares) / 2, (len(parts) - 1) * q * (q + 1) // 2


def _compressed(rows: Array) -> Array:
    """Return a matrix with the same cross products, and no more rows than columns."""
    if len(rows) <= rows.shape[1]:
        return rows
    values, vectors = np.linalg.eigh(rows.T @ rows)
    return (vectors * np.sqrt(np.maximum(values, 0))).T
