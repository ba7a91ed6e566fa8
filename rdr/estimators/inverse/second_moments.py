"""What SAVE and directional regression share: the mean square of a matrix in each slice."""

from collections.abc import Iterator

import numpy as np

from rdr._typing import Array
from rdr.estimators.inverse.slicing import Slices
from rdr.estimators.inverse.spectral import Pair, to_divisor_n
from rdr.sample.whitening import Whitened


class SecondMoments:
    r""":math:`S = \sum_h p_h G_h^2`, where :math:`G_h = E_h (z - c_h)(z - c_h)^\top - I`.

    The `centers` c are the slices' means, or 0.
    """

    def __init__(self, white: Whitened, slices: Slices, centers: Array) -> None:
        self.z, self.slices, self.centers = white.z, slices, centers
        seconds = slices.second_moments(white.z) * to_divisor_n(white) ** 2
        self.gaps = seconds - centers[:, :, None] * centers[:, None] - np.eye(white.z.shape[1])
        self.matrix = np.tensordot(slices.proportions, self.gaps @ self.gaps, 1)

    def pairs(self) -> Iterator[Pair]:
        r"""Yield the pairs of S's influence function.

        A row with :math:`e = z - c_h` adds :math:`e e^\top G_h` and its transpose in its own slice.
        Through the covariance it moves every :math:`G_h` by
        :math:`-(z z^\top (G_h + I) + (G_h + I) z z^\top) / 2`.
        """
        z, slices = self.z, self.slices
        offsets = z - self.centers[slices.labels]
        yield offsets, slices.apply(self.gaps, offsets)
        yield z, z @ (self.matrix / -2 - np.tensordot(slices.proportions, self.gaps, 1))
        for proportion, gap in zip(slices.proportions, self.gaps, strict=True):
            image = z @ gap
            yield image * (proportion / -2), image

    def by_slice(self) -> Array:
        """Return the part of the influence function that is the same throughout a slice."""
        return -self.gaps @ self.gaps - 2 * self.gaps

    def test(self, rest: Array) -> tuple[float, int]:
        """Return the normal-theory statistic and df for equal second moments along `rest`."""
        q, corners = rest.shape[1], rest.T @ self.gaps @ rest
        statistic = self.slices.sizes @ (corners**2).sum(axis=(1, 2)) / 2
        return statistic, (len(self.gaps) - 1) * q * (q + 1) // 2
