"""Directional regression."""

from collections.abc import Iterator

import numpy as np

from rdr._typing import Array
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
        r"""Return twice :math:`\dot S + \dot M M + M \dot M + \operatorname{tr}(M) \dot M
        + \operatorname{tr}(\dot M) M`.

        A row also moves the overall mean, about which S's moments are taken, and so each
        :math:`C_h` by :math:`-(z m_h^\top + m_h z^\top)`.
        """
        z, between, second = self.white.z, self.first.matrix, self.second
        of_first = [*self.first.influence().pairs, (z / -2, z @ between)]
        traces = 2 * sum((a * b).sum(axis=1) for a, b in of_first)
        means = self.first.centers * self.slices.proportions[:, None]

        def half_pairs() -> Iterator[Pair]:
            yield from second.pairs()
            yield z, -second.times(list(means)).sum(axis=0)
            for a, b in of_first:
                yield a @ between, b
                yield a, b @ between + between.trace() * b

        def by_row(vectors: Array) -> Array:
            products = second.by_row(vectors) + np.multiply.outer(traces, between @ vectors)
            images = second.times([vectors] * len(means))
            for column, image in enumerate(images.T):
                shift = second.combination(means @ vectors[:, column]) + image @ means
                products[:, :, column] -= z @ shift
            return 2 * products

        return MatrixInfluence(((2 * a, b) for a, b in half_pairs()), by_row)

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
