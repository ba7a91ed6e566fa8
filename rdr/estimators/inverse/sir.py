"""Sliced inverse regression, with the conventions of R's dr."""

from rdr._typing import Array
from rdr.estimators.base import DimensionTest
from rdr.estimators.inverse.centers import BetweenSlices, CenterEstimator
from rdr.estimators.inverse.slicing import Slices
from rdr.estimators.inverse.spectral import to_divisor_n
from rdr.sample.whitening import Whitened


class SliceMeans(BetweenSlices):
    """The covariance of the slices' means."""

    def __init__(self, white: Whitened, slices: Slices) -> None:
        super().__init__(white, slices, slices.means(white.z) * to_divisor_n(white))

    def center_influence(self) -> Array:
        """Return :math:`z - m_h`."""
        return self.white.z - self.centers[self.slices.labels]

    def test(self, ndim: int) -> DimensionTest:
        """Return n times the remaining eigenvalues' sum, on (p - k)(h - k - s) df in s strata."""
        (h, p), s = self.centers.shape, len(self.white.response.parts)
        return DimensionTest(super().test(ndim).statistic, (p - ndim) * (h - ndim - s))


class SIREstimator(CenterEstimator):
    """Sliced inverse regression."""

    def candidate(self, white: Whitened) -> SliceMeans:
        return SliceMeans(white, self.slices(white))
