"""What WIRE and SIME share: robust centers, and what they do with tied columns.

A robust center discounts long rows, which is harmless while the predictors are elliptical. But the
long rows of a dummy or a mostly-zero column are all that it has to say. So the tied coordinates of
a center are weighted means, and lose weight only for a gross cell or a far continuous part.
"""

from abc import abstractmethod

import numpy as np

from rdr._moments import row_lengths
from rdr._typing import Array
from rdr.estimators.base import DimensionTest
from rdr.estimators.inverse.centers import Bending, BetweenSlices, CenterEstimator
from rdr.estimators.inverse.slicing import Slices
from rdr.sample.whitening import Whitened
from rdr.sample.whitening_influence import WhiteningInfluence


class WithTiedColumns(BetweenSlices):
    r"""The centers :math:`(m_h, \lambda E_h w t)`, for robust ones m and tied coordinates t.

    The weights w are those that whitened t, so its loadings are those of weighted least squares.
    The factor :math:`\lambda = s^2 \sqrt{\operatorname{tr} M / \operatorname{tr} L}` puts both
    parts on one scale. M is the robust centers' matrix. L is that of the continuous coordinates'
    own :math:`E_h w z`, and :math:`s^2` their variance under w.
    """

    def __init__(self, white: Whitened, robust: BetweenSlices) -> None:
        slices, self.robust, q = robust.slices, robust, robust.centers.shape[1]
        self.continuous, tied = np.split(white.z, [q], axis=1)
        weights = white.robustness / white.soundness  # The case weights have that factor already.
        self.weights = weights[:, None] / np.average(weights, weights=white.weights)
        self.means = slices.means(self.continuous * self.weights)
        self.linear = (self.means.T * slices.proportions) @ self.means
        self.factor, self.variance = 1.0, 1.0
        self.matched = bool(self.linear.any() and robust.matrix.any())
        shares = white.weights * self.weights[:, 0] / white.weights.sum()
        if self.matched:
            self.variance = shares @ row_lengths(self.continuous) ** 2 / q
            self.factor = self.variance * np.sqrt(robust.matrix.trace() / self.linear.trace())
        self.weighted = self.factor * self.weights * (tied - shares @ tied)
        super().__init__(white, slices, np.hstack([robust.centers, slices.means(self.weighted)]))

    def center_influence(self) -> Array:
        """Return the robust centers' influence, and a mean's."""
        means = self.slices.means(self.weighted)[self.slices.labels]
        return np.hstack([self.robust.center_influence(), self.weighted - means])

    def through_whitening(self, whitening: WhiteningInfluence, vectors: Array) -> Array:
        r"""Add :math:`(P M + M P) v` times the change in :math:`\log \lambda`.

        P keeps the tied coordinates, and M is the whole matrix.
        """
        change = super().through_whitening(whitening, vectors)
        if self.matched:
            tied = np.arange(len(vectors)) >= self.continuous.shape[1]
            slope = (self.matrix * tied + self.matrix * tied[:, None]) @ vectors
            change += np.multiply.outer(self._on_log_factor(whitening), slope)
        return change

    def _on_log_factor(self, whitening: WhiteningInfluence) -> Array:
        r"""Return each row's influence on :math:`\log \lambda`, up to a term that all share.

        A row adds :math:`(2 c + m_h)^\top m_h` to a matrix's trace, if it moves its center by c.
        Through the scatter it takes off :math:`\operatorname{tr} K V`, where K is the matrix plus
        :math:`E\, (a^\top m_h)\, b b^\top` for a `Bending`.
        """
        z, robust, labels = self.continuous, self.robust, self.slices.labels
        q, centers, means = z.shape[1], robust.centers[labels], self.means[labels]
        of_robust = ((2 * robust.center_influence() + centers) * centers).sum(axis=1)
        of_linear = ((2 * self.weights * z - means) * means).sum(axis=1)
        of_variance = self.weights[:, 0] * (row_lengths(z) ** 2 / (q * self.variance) - 1)
        direct = (of_robust / robust.matrix.trace() - of_linear / self.linear.trace()) / 2

        bent = robust.matrix
        if (bending := robust.bending()) is not None:
            shares = self.white.weights / self.white.weights.sum()
            bent = bent + (bending.b.T * shares * (bending.a * centers).sum(axis=1)) @ bending.b
        slopes = (self.linear / self.linear.trace() - bent / robust.matrix.trace()) / 2
        values, axes = np.linalg.eigh(slopes - np.eye(q) / q)
        axes = np.pad(axes.T, [(0, 0), (0, self.weighted.shape[1])])
        return direct + of_variance + whitening.along(axes) @ values

    def bending(self) -> Bending | None:
        """Return the robust centers' own, which has no tied part."""
        if (bending := self.robust.bending()) is None:
            return None
        zeros = np.zeros_like(self.weighted)
        return bending._replace(a=np.hstack([bending.a, zeros]), b=np.hstack([bending.b, zeros]))

    def shift_gains(self) -> Array:
        gains = self.slices.means(self.factor * self.weights).repeat(self.weighted.shape[1], axis=1)
        return np.hstack([self.robust.shift_gains(), gains])


class ResistantEstimator(CenterEstimator):
    """A method whose slices have robust centers: give `robust_centers`."""

    @abstractmethod
    def robust_centers(self, white: Whitened, slices: Slices) -> BetweenSlices:
        """Return the method's matrix as it is defined for elliptical predictors."""

    def candidate(self, white: Whitened) -> BetweenSlices:
        soundness = np.broadcast_to(white.soundness, white.nobs)
        slices = self.slices(white).reweighted(soundness)
        white, p = white.reweighted(soundness), white.z.shape[1]
        if not white.whitening.tied:
            return self.robust_centers(white, slices)
        continuous = white.projected(np.eye(p, p - white.whitening.tied))
        return WithTiedColumns(white, self.robust_centers(continuous, slices))

    def dimension_test(self, white: Whitened, ndim: int) -> DimensionTest:
        """Treat all coordinates alike, since a permutation mixes the tied ones with the others."""
        return super().dimension_test(white.with_predictors(white.z), ndim)
