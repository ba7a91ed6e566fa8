"""Principal Hessian directions, with the conventions of R's dr."""

from dataclasses import dataclass, field

import numpy as np

from rdr._moments import cross_products
from rdr._typing import Array
from rdr.estimators.base import DimensionTest
from rdr.estimators.inverse.spectral import (
    Candidate,
    MatrixInfluence,
    SpectralEstimator,
    to_divisor_n,
)
from rdr.sample.units import standardize
from rdr.sample.whitening import Whitened
from rdr.scatter import Classical, Scatter

LEAST_VARIANCE = 1e-20  # Residuals below this are the rounding error of an exact linear fit.


class AverageHessian(Candidate):
    r""":math:`M = E\, e z z^\top`, for the standardized response e or its linear residual."""

    def __init__(self, white: Whitened, residuals: bool) -> None:
        self.white, self.residuals, self.z = white, residuals, white.z * to_divisor_n(white)
        self.shares, y = white.weights / white.weights.sum(), white.response.values
        self.e = standardize(y, white.weights)
        used = self.shares > 0
        self.unit = np.ptp(y[used] / 2) / (np.ptp(self.e[used] / 2) or 1)
        if residuals:
            self.e = self.e - self.z @ ((self.shares * self.e) @ self.z)
        # Each sign's part is a symmetric product, which takes half the time of a general one.
        terms = self.shares * self.e
        above, below = (cross_products(self.z[w > 0], 0.0, w[w > 0]) for w in (terms, -terms))
        self.matrix = above - below

    def influence(self) -> MatrixInfluence:
        r"""Return :math:`z (e z / 2 - M z / 2 - E\,e z)^\top`, and the residuals' own change."""
        z, e = self.z, self.e[:, None]
        pair = z, (z * e - z @ self.matrix) / 2 - (self.shares * self.e) @ z
        return MatrixInfluence([pair], self._through_linear_fit if self.residuals else None)

    def _through_linear_fit(self, vectors: Array) -> Array:
        r"""Return :math:`-e E (z^\top z') z' z'^\top v`, since a row moves the slopes by e z."""
        z = self.z
        third_moments = ((z.T * (self.shares * variate)) @ z for variate in (z @ vectors).T)
        return np.stack([z @ each for each in third_moments], axis=2) * -self.e[:, None, None]

    def test(self, ndim: int) -> DimensionTest:
        """Return n times the remaining squared eigenvalues, over twice the variance of e."""
        n, rest = self.white.weights.sum(), self.spectrum[0][ndim:]
        variance = max(self.white.weights @ self.e**2 / (n - 1), LEAST_VARIANCE)
        return DimensionTest(n * (rest @ rest) / (2 * variance), len(rest) * (len(rest) + 1) // 2)


@dataclass(frozen=True)
class PHDEstimator(SpectralEstimator):
    """Principal Hessian directions, of the response or of its least-squares residuals."""

    residuals: bool
    scatter: Scatter = field(default_factory=Classical)

    def candidate(self, white: Whitened) -> AverageHessian:
        return AverageHessian(white, self.residuals)
