"""The index of strata, or of several responses: a sum of indices that share the subspace.

Each `Part` has its own coefficients, prior and contamination. So strata may differ in their links,
and a gross error in one of a row's responses leaves its others in the fit.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from math import ceil
from typing import Self, cast

import numpy as np

from rdr._typing import Array
from rdr.divergences import Divergence
from rdr.estimators.components import Part, split
from rdr.estimators.renyi.blocks import BATCH_ROWS, Partition
from rdr.estimators.renyi.index import Index
from rdr.estimators.renyi.mixture_ratio import Mixture, MixtureRatio
from rdr.estimators.renyi.ratios import DensityRatio, Ratios
from rdr.optimize.objective import Evaluation
from rdr.optimize.point import Point
from rdr.sample.whitening import Whitened

FEWEST_ROWS = 30  # Of a stratum in the first batches. With fewer, it brings a batch of its own.
SHIFT = 1e-5  # Of a link's constant, to measure a row's residual by a difference.
TINY = 1e-30  # Added to divisors that are 0 for a row without weight.


@dataclass(frozen=True)
class TunedParts(MixtureRatio):
    """The refined ratio, with the one that was tuned for each part."""

    by_part: tuple[DensityRatio, ...] = ()


def index_of(
    white: Whitened, ratio: DensityRatio, divergence: Divergence, partition: Partition, basis: Array
) -> Index:
    """Return the `Index` of any kind of response."""
    parts = split(white)
    if parts[0].white is white:
        return Index(white, ratio, divergence, partition, basis)
    return SummedIndex(white, ratio, divergence, partition, basis, parts)


class SummedIndex(Index):
    """The sum of the indices of a sample's parts, with the methods of an `Index`.

    The coefficients are the parts' plain ones in turn, and then their logarithms in turn.

    Attributes
    ----------
    members, indices : list
        Each part's rows, and its index.
    places : list of ndarray
        Where each part's coefficients are among all.
    """

    def __init__(
        self,
        white: Whitened,
        ratio: DensityRatio,
        divergence: Divergence,
        partition: Partition,
        basis: Array,
        parts: list[Part],
    ) -> None:
        self.white, self.ratio, self.divergence = white, ratio, divergence
        self.ndim, self.weights = basis.shape[1], ratio.weights(white)
        self.partition, self.rows = partition, np.concatenate(partition.batches)
        ratios = _by_part(cast(MixtureRatio, ratio), len(parts))
        self.members = [part.rows for part in parts]
        self.indices = [
            Index(part.white, own, divergence, _restricted(partition, part, white, own), basis)
            for part, own in zip(parts, ratios, strict=True)
        ]
        self.newton_gain = sum(index.newton_gain for index in self.indices)
        mixtures = [cast(Mixture, index.batches[0].ratio) for index in self.indices]
        plain = [len(each.model.precision) - each.model.nlogs for each in mixtures]
        logs = [each.nlogs for each in mixtures]
        self.size, self.nlogs = sum(plain + logs), sum(logs)
        runs = np.split(np.arange(self.size), np.cumsum([*plain, *logs]))
        self.places = [np.append(runs[j], runs[len(parts) + j]) for j in range(len(parts))]

    @property
    def total_weight(self) -> float:
        return sum(index.total_weight for index in self.indices)

    def tune_bandwidth(self, basis: Array) -> bool:
        changed = [index.tune_bandwidth(basis) for index in self.indices]
        return any(changed)

    def tuned(self, point: Point, there: Evaluation) -> tuple[Self, Evaluation]:
        """Choose each part's prior, with the others' coefficients held."""
        assert there.curvature is not None
        gradient, curvature, value = there.gradient.copy(), there.curvature.copy(), there.value
        indices = []
        for index, own, entries in self._at(point):
            block = np.ix_(entries, entries)
            tuned, after = index.tuned(own, Evaluation(value, gradient[entries], curvature[block]))
            value, gradient[entries] = after.value, after.gradient
            curvature[block] = after.curvature
            indices.append(tuned)
        summed, ratio = self._with(indices), cast(MixtureRatio, self.ratio)
        settings = ratio.kernel, ratio.bandwidth, ratio.block_size
        summed.ratio = TunedParts(*settings, by_part=tuple(index.ratio for index in indices))
        return summed, Evaluation(value, gradient, curvature)

    def reweighted(self, weights: Array) -> Self:
        pairs = zip(self.indices, self.members, strict=True)
        return self._with([index.reweighted(weights[rows]) for index, rows in pairs])

    def within(self, basis: Array) -> Self:
        return self._with([index.within(basis) for index in self.indices])

    def start(self, frame: Array) -> Point:
        coefficients = np.empty(self.size)
        for index, places in zip(self.indices, self.places, strict=True):
            coefficients[places] = index.start(frame).coefficients
        return Point(frame, self.ndim, coefficients, self.nlogs)

    def evaluate(self, point: Point, curvature: bool = False) -> Evaluation:
        size = point.nturns + self.size
        total = Evaluation(0.0, np.zeros(size), np.zeros((size, size)) if curvature else None)
        for index, own, entries in self._at(point):
            term = index.evaluate(own, curvature)
            total.value += term.value
            total.gradient[entries] += term.gradient
            if total.curvature is not None:
                total.curvature[np.ix_(entries, entries)] += term.curvature
        return total

    def row_derivatives(self, point: Point) -> tuple[Array, Array]:
        gradient, by_row = np.zeros(point.nturns + self.size), np.zeros(self.white.nobs)
        for (index, own, entries), rows in zip(self._at(point), self.members, strict=True):
            own_gradient, own_by_row = index.row_derivatives(own)
            gradient[entries] += own_gradient
            by_row[rows] += own_by_row
        return gradient, by_row

    def row_curvature(self, point: Point) -> Array:
        r"""Return the combination of a row's columns :math:`c_j` that lies along its score.

        That score is about :math:`\sum_j e_j c_j`, for residuals e. With :math:`e / |e|` for the
        combination, a row's leverage is a mean of those that it has in its parts.
        """
        columns = np.zeros((point.nturns + self.size, self.white.nobs))
        squares = np.full(self.white.nobs, TINY)
        for (index, own, entries), rows in zip(self._at(point), self.members, strict=True):
            roots = index.row_curvature(own)
            # The first coefficient is the link's constant.
            shifted = own.moved(SHIFT * (np.arange(len(roots)) == own.nturns))
            scores = (index.row_derivatives(shifted)[1] - index.row_derivatives(own)[1]) / SHIFT
            residuals = scores * roots[own.nturns] / (roots[own.nturns] ** 2 + SHIFT)
            columns[np.ix_(entries, rows)] += roots * residuals
            squares[rows] += residuals**2
        return columns / np.sqrt(squares)

    def kernel_score(self, basis: Array) -> float:
        return sum(index.kernel_score(basis) for index in self.indices)

    def by_row(self, point: Point, read: Callable[[Ratios], Array]) -> Array:
        """Return the product, over a row's parts, of the ratios that `read` takes."""
        products = np.ones(self.white.nobs)
        for (index, own, _), rows in zip(self._at(point), self.members, strict=True):
            products[rows[index.rows]] *= index.by_row(own, read)[index.rows]
        return products

    def _at(self, point: Point) -> Iterator[tuple[Index, Point, Array]]:
        """Yield each part's index, its own point, and its entries of a step."""
        turns = np.arange(point.nturns)
        for index, places in zip(self.indices, self.places, strict=True):
            nlogs = index.batches[0].ratio.nlogs
            own = Point(point.frame, point.ndim, point.coefficients[places], nlogs)
            yield index, own, np.concatenate([turns, point.nturns + places])

    def _with(self, indices: list[Index]) -> Self:
        summed = copy(self)
        summed.indices = indices
        return summed


def _by_part(ratio: MixtureRatio, count: int) -> tuple[DensityRatio, ...]:
    """Return each part's ratio.

    Several linear links identify several directions, so each needs less room to curve than a single
    one does. And the noise of their needless curvature would add up.
    """
    if isinstance(ratio, TunedParts):
        return ratio.by_part
    least = ratio.flexibility.least_curved / count**2
    return (replace(ratio, flexibility=replace(ratio.flexibility, least_curved=least)),) * count


def _restricted(whole: Partition, part: Part, white: Whitened, ratio: DensityRatio) -> Partition:
    """Return the partition of a stratum's rows, which keep the order that they have in `whole`."""
    n = len(part.rows)
    if n == white.nobs:
        return whole
    places = np.full(white.nobs, -1)
    places[part.rows] = np.arange(n)
    rows = places[np.concatenate(whole.batches)]
    rows = rows[rows >= 0]
    if len(rows) < min(n, FEWEST_ROWS):
        return ratio.partition(part.white).first(1)
    block_size = min(whole.block_size, n)
    count = min(ceil(len(rows) / BATCH_ROWS), max(len(rows) // (2 * block_size), 1))
    return Partition(np.array_split(rows, count), block_size, n)
