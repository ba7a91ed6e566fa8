"""Sliced average variance estimation, with the conventions of R's dr."""

from rdr.estimators.base import DimensionTest
from rdr.estimators.inverse.second_moments import SecondMoments
from rdr.estimators.inverse.sir import SliceMeans
from rdr.estimators.inverse.slicing import SlicedEstimator, Slices
from rdr.estimators.inverse.spectral import Candidate, MatrixInfluence
from rdr.sample.whitening import Whitened


class SliceVariances(Candidate):
    r""":math:`\sum_h p_h (V_h - I)^2`, for the covariance :math:`V_h` in slice h."""

    def __init__(self, white: Whitened, slices: Slices) -> None:
        self.white, self.slices = white, slices
        self.second = SecondMoments(white, slices, SliceMeans(white, slices).centers)
        self.matrix = self.second.matrix

    def influence(self) -> MatrixInfluence:
        return MatrixInfluence(self.second.pairs(), self.second.by_row)

    def test(self, ndim: int) -> DimensionTest:
        return DimensionTest(*self.second.test(self.spectrum[1][:, ndim:]))


class SAVEEstimator(SlicedEstimator):
    """Sliced average variance estimation."""

    def candidate(self, white: Whitened) -> SliceVariances:
        return SliceVariances(white, self.slices(white))
