"""Each row's gradient through some surfaces, by the chain rule.

These are short loops over a few hundred rows. As NumPy calls they took a tenth of a small fit.
"""

from dataclasses import dataclass

import numpy as np

from rdr._compiled import compiled, inner
from rdr._typing import Array
from rdr.estimators.renyi.polynomials import Surfaces


@dataclass(eq=False)
class RowGradients:
    r"""The gradient of one number for each row, which depends on some surfaces.

    With :math:`g_s` for its derivative in the height of surface s, its gradient is
    :math:`\sum_s g_s \nabla h_s` in the variates and :math:`g_s` times the terms in that surface's
    coefficients.

    Attributes
    ----------
    heights, other : ndarray
        The c x n derivatives in the heights, and those in any further coefficients.
    """

    surfaces: Surfaces
    heights: Array
    other: Array

    def summed(self) -> tuple[Array, Array]:
        """Return the gradient of the numbers' sum: in the k x n variates, and the coefficients."""
        at = self.surfaces
        return _summed(at.slopes, at.terms, at.sizes, self.heights, self.other)

    def jacobian(self, rest: Array) -> Array:
        """Return each row's gradient, as a column: in the turns toward `rest`, and all else."""
        at = self.surfaces
        return _jacobian(rest, at.slopes, at.terms, at.sizes, self.heights, self.other)

    def add_outer_products(self, total: Array, rest: Array) -> None:
        """Add the outer products of the `jacobian`'s columns to the leading block of a matrix."""
        at, sizes = self.surfaces, self.surfaces.sizes.copy()
        # A first surface whose height plays no part, as in a change of scale, is most of the rows.
        skipped, sizes[0] = (0, sizes[0]) if self.heights[0].any() else (sizes[0], 0)
        jacobian = _jacobian(rest, at.slopes, at.terms, sizes, self.heights, self.other)
        _add_spaced(total, jacobian @ jacobian.T, len(rest) * at.slopes.shape[1], skipped)


@inner
def _in_variates(slopes: Array, heights: Array) -> Array:
    c, k, n = slopes.shape
    variates = np.zeros((k, n))
    for s in range(c):
        for axis in range(k):
            for i in range(n):
                variates[axis, i] += slopes[s, axis, i] * heights[s, i]
    return variates


@compiled
def _summed(
    slopes: Array, terms: Array, sizes: Array, heights: Array, other: Array
) -> tuple[Array, Array]:
    sums, place, n = np.zeros(sum(sizes) + len(other)), 0, terms.shape[1]
    for s in range(len(sizes)):
        for term in range(sizes[s]):
            total = 0.0
            for i in range(n):
                total += terms[term, i] * heights[s, i]
            sums[place] = total
            place += 1
    for g in range(len(other)):
        total = 0.0
        for i in range(n):
            total += other[g, i]
        sums[place + g] = total
    return _in_variates(slopes, heights), sums


@compiled
def _jacobian(
    rest: Array, slopes: Array, terms: Array, sizes: Array, heights: Array, other: Array
) -> Array:
    variates = _in_variates(slopes, heights)
    (k, n), place = variates.shape, 0
    jacobian = np.empty((len(rest) * k + sum(sizes) + len(other), n))
    for j in range(len(rest)):
        for axis in range(k):
            for i in range(n):
                jacobian[place, i] = rest[j, i] * variates[axis, i]
            place += 1
    for s in range(len(sizes)):
        for term in range(sizes[s]):
            for i in range(n):
                jacobian[place, i] = terms[term, i] * heights[s, i]
            place += 1
    for g in range(len(other)):
        for i in range(n):
            jacobian[place + g, i] = other[g, i]
    return jacobian


@compiled
def _add_spaced(total: Array, block: Array, first: int, gap: int) -> None:
    """Add a block whose rows and columns, after the `first` ones, belong `gap` places further."""
    for i in range(len(block)):
        row = total[i if i < first else i + gap]
        for j in range(first):
            row[j] += block[i, j]
        for j in range(first, len(block)):
            row[j + gap] += block[i, j]
