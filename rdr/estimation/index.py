"""The sample index, with its gradient and curvature, as a function of the subspace."""

from dataclasses import replace

import numpy as np

from rdr._parallel import share
from rdr._typing import Array
from rdr.estimation.mixture import Mixture
from rdr.estimation.neighbours import Neighbours
from rdr.estimation.parts import Parts
from rdr.estimation.point import Point
from rdr.estimation.response import rank_edges, standardize
from rdr.estimation.ring import Evaluation, Ring
from rdr.estimation.whitening import Whitened

SHRINKAGE = 1.0  # Imaginary neighbours of each row, in the refined kernel estimate.
KEPT = 10**7  # The most numbers held of the response's kernel, and of the rings' curvatures.


class Index:
    """The index on some of the rings that `Parts.rings` arranges a sample's rows in.

    Its value is the weighted sum of the rows' contributions, plus the mixture's log prior.

    Parameters
    ----------
    basis : ndarray
        A p x k basis, at which a data-driven bandwidth is chosen.
    held_out : ndarray, optional
        A mask of the rows that get a ratio but have no say.

    Attributes
    ----------
    rows : ndarray
        The rings' rows, one ring after another. An `Evaluation` is in this order.
    """

    def __init__(
        self,
        white: Whitened,
        parts: Parts,
        rings: list[Array],
        basis: Array,
        held_out: Array | None = None,
    ) -> None:
        sample, weights, ndim = white.sample, parts.weights(white), basis.shape[1]
        self.white, self.parts, self.ndim = white, parts, ndim
        self.rows, self._cuts = np.concatenate(rings), np.cumsum([*map(len, rings)])[:-1]
        block = parts.block(sample.nobs)
        count, reach = white.counts.sum() * block / sample.nobs, block // 2
        widths = parts.bandwidth.width(count, ndim), parts.bandwidth.width(count, 1)
        keep = len(rings) == 1 or len(self.rows) * reach <= KEPT
        if parts.refined:
            self._edges = rank_edges(sample.levels, weights)
        else:
            response = sample.y if sample.categorical else standardize(sample.y, weights)
        total = weights.sum()

        def build(rows: Array) -> Ring:
            mixture = Mixture(sample, self._edges, total, rows, ndim) if parts.refined else None
            says = weights[rows] if held_out is None else weights[rows] * ~held_out[rows]
            neighbours = Neighbours(
                mixture.response if mixture else response[rows],
                says,
                parts.kernel,
                widths[0],
                None if sample.categorical else widths[1],
                SHRINKAGE * parts.refined,
                len(rows) // 2 if block == sample.nobs else min(reach, len(rows) // 2),
                keep,
            )
            z = np.ascontiguousarray(white.z.take(rows, axis=0).T)
            return Ring(z, says, parts.divergence, neighbours, mixture)

        self._untuned = self.rings = share(build, rings)
        self.mixture, self._factor = self.rings[0].mixture, 1.0
        self.retune(basis)

    def retune(self, basis: Array) -> bool:
        """Choose the bandwidths at a subspace, and return whether they changed."""

        def widened(ring: Ring, factor: float, shrinkage: float) -> Ring:
            return replace(ring, neighbours=ring.neighbours.widened(factor, shrinkage))

        previous, self._factor = (
            self._factor,
            self.parts.bandwidth.factor(
                lambda factor: widened(self._untuned[0], factor, SHRINKAGE).kernel_score(basis)
            ),
        )
        if self._factor != previous:
            shrinkage = SHRINKAGE * self.parts.refined
            self.rings = [widened(ring, self._factor, shrinkage) for ring in self._untuned]
        return self._factor != previous

    def start(self, frame: Array) -> Point:
        """Return the point at a frame, with rough coefficients."""
        if self.mixture is None:
            return Point(frame, self.ndim, np.zeros(0))
        ring = self.rings[0]
        coefficients = self.mixture.start(frame[:, : self.ndim].T @ ring.z, ring.weights)
        return Point(frame, self.ndim, coefficients, self.mixture.nlogs)

    def evaluate(
        self,
        point: Point,
        curvature: bool = False,
        shares: bool = False,
        frozen: Array | None = None,
    ) -> Evaluation:
        """Return the value and gradient at a point, and the extras that are asked for.

        While only the coefficients move, the kernel ratios stay as they are. Passing them as
        `frozen` skips the pairs, and leaves their part out of the derivatives.
        """
        ratios = [None] * len(self.rings) if frozen is None else np.split(frozen, self._cuts)

        def on_ring(i: int) -> Evaluation:
            return self.rings[i].evaluate(point, curvature, shares, ratios[i])

        places = range(len(self.rings))
        done: list[Evaluation] = []
        wave = max(KEPT // (point.nturns + len(point.coefficients) + 1) ** 2, 4)
        for first in places[::wave]:  # Each ring's curvature is held until its wave is summed.
            done = [Evaluation.joined(done + share(on_ring, places[first : first + wave]))]
        (total,) = done
        if self.mixture is None:
            return total
        prior, slope = self.mixture.prior(point.coefficients)
        total.value += prior
        total.gradient[point.nturns :] += slope
        if curvature:
            self.mixture.add_prior_curvature(total.curvature[point.nturns :, point.nturns :])
        return total

    def kernel_score(self, basis: Array) -> float:
        """Return the summed index under the kernel estimate alone, for any p x k basis."""
        return sum(share(lambda ring: ring.kernel_score(basis), self.rings))

    def by_count(self, point: Point, evaluation: Evaluation) -> Array:
        """Return the derivative of the value with respect to each row's count.

        A row counts in its own right, as a neighbour, in the others' ranks, and in the scatter.
        """
        weights, by_weight = np.hstack([ring.weights for ring in self.rings]), evaluation.shares
        if self.mixture is not None:
            levels = self.white.sample.levels[self.rows]
            ends = np.concatenate([levels, levels + 1])
            by_edge = np.bincount(ends, evaluation.by_interval.ravel(), len(self._edges))
            above = np.cumsum(by_edge[::-1])[::-1]
            by_weight = by_weight + (above[levels + 1] - by_edge @ self._edges) / weights.sum()
        points = np.hstack(
            [np.vstack([point.basis.T @ r.z, r.neighbours.response]) for r in self.rings]
        )
        by_scale = evaluation.by_scale
        stretch = np.einsum("in,in->n", by_scale @ points, points) - by_scale.trace()
        by_moments = stretch / 2 + evaluation.by_shift @ points[:-1]
        return weights * by_weight - self.white.pull[self.rows] * by_moments / len(stretch)

    def levers(self, point: Point, evaluation: Evaluation) -> Array:
        """Return every ring's `Ring.levers`."""
        pairs = zip(self.rings, np.split(evaluation.kernel_ratio, self._cuts), strict=True)
        return np.hstack([ring.levers(point, ratio) for ring, ratio in pairs])

    def scores(self, evaluation: Evaluation) -> Array:
        """Return log ratios that judge held-out rows, in the sample's order.

        They lean on the kernel estimate, since the guide is punished hard for a few sharp misses.
        """
        ratio = 0.35 * np.exp(evaluation.log_ratio) + 0.65 * evaluation.kernel_ratio
        return np.log(ratio)[np.argsort(self.rows)]

    def sound_log_ratios(self, point: Point) -> Array:
        """Return the refined log ratios without the strays' floor, in the sample's order."""
        ratios = np.hstack([ring.sound_ratios(point) for ring in self.rings])
        return np.log(ratios)[np.argsort(self.rows)]
