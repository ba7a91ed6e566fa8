"""Directional regression."""

from collections.abc import Iterator

import numpy as np

from rdr.estimators.base import DimensionTest
from rdr.estimators.inverse.second_moments import SecondMoments
from rdr.estimators.inverse.sir import SliceMeans
from rdr.estimators.inverse.slicing import SlicedEstimator, Slices
from rdr.estimators.inverse.spectral import Candidate, MatrixInfluence, Pair
from rdr.sample.whitening import Whitened


class Directional(Candidate):
    r""":math:`2 S + 2 M^2 + 2 \operatorname{tr}(M) M`.

    M is SIR's matrix, and S is that of `SecondMoments` about 0.
    """

    def __init__(self, white: Whitened, slices: Slices) -> None:
        self.white, self.slices, self.first = white, slices, SliceMeans(white, slices)
        self.second = SecondMoments(white, slices, np.zeros_like(self.first.centers))
        between = self.first.matrix
        self.matrix = 2 * (self.second.matrix + between @ between + between.trace() * between)

    def influence(self) -> MatrixInfluence:
        pairs = ((2 * a, b) for a, b in self._half_pairs())
        return MatrixInfluence(pairs, 2 * self.second.by_slice(), self.slices.labels)

    def _half_pairs(self) -> Iterator[Pair]:
        r"""Yield :math:`\dot S + \dot M M + M \dot M + \operatorname{tr}(M) \dot M
        + \operatorname{tr}(\dot M) M`."""
        z, between = self.white.z, self.first.matrix
        yield from self.second.pairs()
        half_traces = np.zeros((len(z), 1))
        through_whitening = z / -2, z @ between
        for a, b in [*self.first.influence().pairs, through_whitening]:
            yield a @ between, b
            yield a, b @ between + between.trace() * b
            half_traces += (a * b).sum(axis=1, keepdims=True)
        by_slice = self.slices.proportions, self.first.centers, self.second.gaps
        for proportion, mean, gap in zip(*by_slice, strict=True):
            # The row also moves the overall mean, about which the second moments are taken.
            yield half_traces * mean - z @ gap, proportion * mean
            yield z, -proportion * mean @ gap

    def test(self, ndim: int) -> DimensionTest:
        """Return the sum of the statistics for equal means and equal second moments."""
        rest, means = self.spectrum[1][:, ndim:], self.first.centers
        statistic, df = self.second.test(rest)
        statistic += self.slices.sizes @ ((means @ rest) ** 2).sum(axis=1)
        return DimensionTest(statistic, df + rest.shape[1] * (len(means) - 1))


class DREstimator(SlicedEstimator):
    """Directional regression."""

    def candidate(self, white: Whitened) -> Directional:
        return Directional(white, self.slices(white))
