"""The sample index, with its gradient and curvature, as a function of the subspace."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rdr._parallel import share
from rdr._typing import Array
from rdr.bandwidths import Bandwidth, Silverman
from rdr.divergences import Divergence, Renyi
from rdr.estimation.guides import Slopes
from rdr.estimation.mixture import Mixture
from rdr.estimation.neighbours import Neighbours
from rdr.estimation.sample import Whitened, standardize
from rdr.kernels import Gaussian, Kernel
from rdr.subspace import turn

EXACT_ROWS = 1000  # Up to here, the refined index pairs every row with every other, ...
BLOCK_ROWS = 300  # ... and from there on with the others in a block of this size.
CHUNK_ROWS = 5000  # Evaluated together: enough to hide Python's cost, few enough for the cache.
SHRINKAGE = 1.0


@dataclass(frozen=True)
class Parts:
    """What defines the index.

    Attributes
    ----------
    refined : bool
        Turns on ranks, trust weights, leaving a row out of its own estimate, and the mixture.
    block_size : int, optional
        The most rows in a block. By default only the refined index of a large sample has blocks.
    """

    kernel: Kernel = field(default_factory=Gaussian)
    bandwidth: Bandwidth = field(default_factory=Silverman)
    divergence: Divergence = field(default_factory=Renyi)
    refined: bool = True
    block_size: int | None = None

    def nblocks(self, nobs: int) -> int:
        """Return how many blocks a sample is dealt into."""
        default = BLOCK_ROWS if self.refined and nobs > EXACT_ROWS else nobs
        return -(-nobs // (self.block_size or default))

    def blocks(self, white: Whitened) -> list[Array]:
        """Return the rows of each block."""
        count = self.nblocks(white.sample.nobs)
        return white.deal(count) if count > 1 else [np.arange(len(white.z))]

    def weights(self, white: Whitened) -> Array:
        """Return each row's weight in the index."""
        # The mixture itself discounts a distant row that is wrong, so distance need do less.
        return np.asarray(white.counts * np.sqrt(white.trust)) if self.refined else white.counts


@dataclass(frozen=True, eq=False)
class Point:
    """A place in the search.

    Attributes
    ----------
    frame : ndarray
        An orthogonal p x p matrix whose first `ndim` columns span the subspace.
    coefficients : ndarray
        The guide's, then the logits of the mixture. Empty for the published index.
    """

    frame: Array
    ndim: int
    coefficients: Array

    @property
    def basis(self) -> Array:
        """The p x k orthonormal basis."""
        return self.frame[:, : self.ndim]

    @property
    def nturns(self) -> int:
        """How many leading entries of a step turn the subspace."""
        return (len(self.frame) - self.ndim) * self.ndim

    def moved(self, step: Array) -> "Point":
        """Return the point one step away."""
        turns = step[: self.nturns]
        frame = turn(self.frame, turns.reshape(-1, self.ndim)) if turns.any() else self.frame
        return Point(frame, self.ndim, self.coefficients + step[self.nturns :])


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The weighted sum of the rows' contributions, less the prior's penalty, at one point.

    Attributes
    ----------
    curvature : ndarray
        If asked for, a positive definite stand-in for minus the Hessian.
    shares : ndarray
        If asked for, the derivative of `value` with respect to each row's count.
    by_scale, by_interval : ndarray
        Its derivatives with respect to a linear map of the variates and the response, and to the
        ends of each row's rank interval. A row's count acts through these too.
    """

    value: float
    gradient: Array
    curvature: Array
    by_scale: Array
    log_ratio: Array
    kernel_ratio: Array
    shares: Array
    by_interval: Array


class Index:
    """The index on some blocks of a sample's rows. Rows are neighbours only within a block.

    Parameters
    ----------
    basis : ndarray
        A p x k basis, at which a data-driven bandwidth is chosen.
    held_out : ndarray, optional
        A mask of the rows that get a ratio but have no say.

    Attributes
    ----------
    rows : ndarray
        The blocks' rows, one block after another. An `Evaluation` is in this order.
    """

    def __init__(
        self,
        white: Whitened,
        parts: Parts,
        blocks: list[Array],
        basis: Array,
        held_out: Array | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        sample, weights, ndim = white.sample, parts.weights(white), basis.shape[1]
        self.parts, self.ndim, self.n_jobs = parts, ndim, n_jobs
        self.rows = rows = np.concatenate(blocks)
        self.z = np.ascontiguousarray(white.z.take(rows, axis=0).T)
        self.weights = (weights if held_out is None else weights * ~held_out)[rows]
        self.trust = white.trust[rows]
        self.categorical, self.mixture = sample.categorical, None
        if parts.refined:
            self.mixture = Mixture(sample, weights, rows, ndim)
            self.response = self.mixture.response
        else:
            self.response = (sample.y if sample.categorical else standardize(sample.y, weights))[
                rows
            ]

        ends = np.cumsum([0, *map(len, blocks)]).tolist()
        self.spans = list(map(slice, ends[:-1], ends[1:]))
        together = max(CHUNK_ROWS // len(blocks[0]), 1)
        self.chunks = [
            range(len(blocks))[i : i + together] for i in range(0, len(blocks), together)
        ]
        self.block_rows = white.counts.sum() * len(blocks[0]) / len(weights)
        self.factor = 0.0
        self.retune(basis)

    def retune(self, basis: Array) -> bool:
        """Choose the bandwidths at a subspace, and return whether they changed."""

        def score(factor: float) -> float:
            return self.kernel_score(basis, self._neighbours(factor, SHRINKAGE)[:10])

        previous, self.factor = self.factor, self.parts.bandwidth.factor(score)
        if self.factor != previous:
            self.neighbours = self._neighbours(self.factor, SHRINKAGE * self.parts.refined)
        return self.factor != previous

    def start(self, frame: Array) -> Point:
        """Return the point at a frame, with rough coefficients."""
        if self.mixture is None:
            return Point(frame, self.ndim, np.zeros(0))
        rows = slice(0, CHUNK_ROWS)
        variates = frame[:, : self.ndim].T @ self.z[:, rows]
        return Point(frame, self.ndim, self.mixture.start(variates, self.weights[rows], rows))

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
        work = partial(self._evaluate_chunk, point, curvature, shares, frozen)
        pieces = share(work, self.chunks, self.n_jobs)
        total = pieces[0]
        if len(pieces) > 1:
            columns = list(zip(*(vars(piece).values() for piece in pieces), strict=True))
            total = Evaluation(*map(sum, columns[:4]), *map(np.hstack, columns[4:]))
        if shares:
            total = replace(total, shares=self._by_count(point, total))
        if self.mixture is None:
            return total
        prior, slope = self.mixture.prior(point.coefficients)
        total.gradient[point.nturns :] += slope
        if curvature:
            self.mixture.add_prior_curvature(total.curvature[point.nturns :, point.nturns :])
        return replace(total, value=total.value + prior)

    def kernel_score(self, basis: Array, neighbours: list[Neighbours] | None = None) -> float:
        """Return the summed index under the kernel estimate alone, for any p x k basis."""
        ratios = self._kernel_ratios(basis, neighbours or self.neighbours)
        return float(self.weights[: len(ratios)] @ self.parts.divergence.value(np.log(ratios)))

    def scores(self, evaluation: Evaluation) -> Array:
        """Return log ratios that judge held-out rows, in the sample's order.

        They lean on the kernel estimate, since the guide is punished hard for a few sharp misses.
        """
        ratio = 0.35 * np.exp(evaluation.log_ratio) + 0.65 * evaluation.kernel_ratio
        return np.log(ratio)[np.argsort(self.rows)]

    def sound_log_ratios(self, point: Point) -> Array:
        """Return the refined log ratios with the strays' floor removed, in the sample's order."""
        assert self.mixture is not None
        blend = self.mixture.blend(point.basis.T @ self.z, point.coefficients, slice(None))
        ratio = blend.guided() + blend.shares[1] * self._kernel_ratios(point.basis, self.neighbours)
        return np.log(ratio / blend.shares[:2].sum())[np.argsort(self.rows)]

    def levers(self, point: Point) -> Array:
        """Return a column for each row, whose outer product is most of that row's curvature."""
        levers = np.zeros((point.nturns + len(point.coefficients), len(self.rows)))
        if self.mixture is not None:
            log_ratio, turned = self.evaluate(point).log_ratio, point.frame.T @ self.z
            blend = self.mixture.blend(turned[: self.ndim], point.coefficients, slice(None))
            by_log = self.weights * self.parts.divergence.slope(log_ratio)
            guided = by_log * blend.guided() / np.exp(log_ratio)
            jacobian = _jacobian(blend.guess.roots(guided)[0], turned[self.ndim :])
            levers[: len(jacobian)] = jacobian
        return levers

    def _by_count(self, point: Point, total: Evaluation) -> Array:
        """Add to each row's share what it does to the ranks and to the scatter."""
        by_weight = total.shares
        if self.mixture is not None:
            by_weight = by_weight + self.mixture.by_weight(total.by_interval, self.weights.sum())
        points = np.vstack([point.basis.T @ self.z, self.response])
        stretch = np.einsum("in,in->n", total.by_scale @ points, points) - total.by_scale.trace()
        return self.weights * by_weight - self.trust * stretch / (2 * len(stretch))

    def _neighbours(self, factor: float, shrinkage: float) -> list[Neighbours]:
        width = partial(self.parts.bandwidth.width, self.block_rows)
        response = self.response / (1.0 if self.categorical else factor * width(1))
        return [
            Neighbours(
                response[span],
                self.categorical,
                self.weights[span],
                self.parts.kernel,
                factor * width(self.ndim),
                shrinkage,
                keep=len(self.spans) <= 100,
            )
            for span in self.spans
        ]

    def _kernel_ratios(self, basis: Array, neighbours: list[Neighbours]) -> Array:
        pairs = zip(neighbours, self.spans, strict=False)
        return np.concatenate([block.ratio(basis.T @ self.z[:, span])[0] for block, span in pairs])

    def _evaluate_chunk(
        self, point: Point, curvature: bool, shares: bool, frozen: Array | None, blocks: range
    ) -> Evaluation:
        first, turns, divergence = self.spans[blocks[0]].start, point.nturns, self.parts.divergence
        rows = slice(first, self.spans[blocks[-1]].stop)
        turned, weights = point.frame.T @ self.z[:, rows], self.weights[rows]
        variates, rest = turned[: self.ndim], turned[self.ndim :]
        blend = self.mixture and self.mixture.blend(variates, point.coefficients, rows)
        kernel_share = blend.shares[1] if blend else 1.0
        ratio = blend.others() if blend else np.zeros(len(weights))

        # Each block is finished before the next is begun, so only one holds its pairs at a time.
        kernel_ratio, by_log, by_weight = np.zeros((3, len(weights)))
        by_variates, by_scale = np.zeros_like(variates), np.zeros((self.ndim + 1,) * 2)
        if frozen is not None:
            kernel_ratio = frozen[rows]
            ratio += kernel_share * kernel_ratio
            by_log = weights * divergence.slope(np.log(ratio))
        for block in blocks if frozen is None else ():
            span = slice(self.spans[block].start - first, self.spans[block].stop - first)
            kernel_ratio[span], pullback = self.neighbours[block].ratio(variates[:, span])
            ratio[span] += kernel_share * kernel_ratio[span]
            by_log[span] = weights[span] * divergence.slope(np.log(ratio[span]))
            by_kernel = by_log[span] * kernel_share / ratio[span]
            by_variates[:, span], by_weight[span], by_response = pullback(by_kernel, shares)
            by_scale[-1, -1] += by_response

        by_interval = np.zeros((2, 0))
        size = turns + len(point.coefficients)
        gradient, bend = np.empty(size), np.zeros((size, size) if curvature else 0)
        if curvature:
            # The kernel estimate's part is taken from the spread of the rows' pulls.
            pulls = by_variates / np.sqrt(np.maximum(weights, 0.1))
            per_turn = pulls @ pulls.T + 1e-3 * np.eye(self.ndim)
            bend[:turns, :turns] = (
                np.eye(len(rest))[:, None, :, None] * per_turn[:, None]
            ).reshape(turns, turns)
        if blend:
            by_logit, guided = blend.by_logit(kernel_ratio, ratio), by_log * blend.guided() / ratio
            logits = size - len(by_logit)
            by_guide, gradient[turns:logits] = blend.guess.pullback(guided)
            by_variates += by_guide
            gradient[logits:] = by_logit @ by_log
            if shares:
                by_interval = blend.guess.by_interval(guided)
            if curvature:
                bend[logits:, logits:] = (by_logit * by_log) @ by_logit.T
                for root in blend.guess.roots(guided):
                    jacobian = _jacobian(root, rest)
                    bend[:logits, :logits] += jacobian @ jacobian.T
        gradient[:turns] = (rest @ by_variates.T).ravel()
        if shares:
            by_scale[:-1, :-1] = by_variates @ variates.T
        log_ratio = np.log(ratio)
        own = divergence.value(log_ratio)
        return Evaluation(
            weights @ own,
            gradient,
            bend,
            by_scale,
            log_ratio,
            kernel_ratio,
            own + by_weight,
            by_interval,
        )


def _jacobian(slopes: Slopes, rest: Array) -> Array:
    """Return each row's derivatives with respect to the turns and the guide's coefficients."""
    by_turn = (rest[:, None] * slopes.variates).reshape(-1, rest.shape[1])
    return np.concatenate([by_turn, slopes.coefficients])
