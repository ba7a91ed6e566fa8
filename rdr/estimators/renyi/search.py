"""The search for the index's highest local maximum, from a few starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np
from scipy.linalg.lapack import dposv

from rdr._typing import Array
from rdr.estimators.renyi.blocks import Partition
from rdr.estimators.renyi.further_starts import exchanges, machine_start
from rdr.estimators.renyi.index import Index
from rdr.estimators.renyi.ratios import DensityRatio
from rdr.estimators.renyi.starts import elliptical, informed_starts
from rdr.optimize.ascent import Ascent, ascend, ascend_coefficients
from rdr.optimize.objective import Evaluation
from rdr.optimize.point import Point
from rdr.sample.partitions import thinned
from rdr.sample.whitening import Whitened
from rdr.subspace import complete, distance, orthonormal

# Tolerances, as gains in the summed index. A move of one standard error is worth 0.5.
ROUGH = 0.05  # Enough for comparing one fit's index with another's.
LOOSE = 2.0  # Enough for starting another ascent.
TRIAL_TOL, TRIAL_STEPS = 0.5, 4  # A trial run: a few steps tell a good start from a poor one.
ROUGH_STEPS = 25  # An ascent that takes more is creeping along a direction of noise.
SETTLING_STEPS = 30  # For the coefficients alone, which seldom need ten.

START_ROWS = 1500  # Starts are found on about this many rows, which places them well enough.
TRIAL_ROWS = 4000  # Trial runs use at least this many rows, ...
ROWS_PER_COLUMN = 20  # ... and this many for each column.
TRIAL_BLOCK = 180  # Their blocks have this size, if that halves the pairs.
MOST_TRIALS = 2  # Where a third start is the best, the wider search mostly finds its maximum.
TRAILING_SHARE, TRAILING_GAIN = 0.15, 5.0  # A start further behind the best gets no trial.
DISTINCT = 0.4  # Starts nearer than this lead to the same maximum.

WEAK = 0.16  # A direction with a larger standard error may be noise.
# Skewed predictors mislead the first starts, and give several directions more local maxima.
DOUBTFUL = 0.07
SAME = 0.15  # A trial run that ends this near a maximum is on its way there.
MOST_EXCHANGES = 2
FAR_BEHIND = 0.25
HOPELESS = 6.0  # A trial run that is this far below a maximum will not overtake it.
CLEARLY_HIGHER = 2.0  # The wider the search, the higher the noise that it finds.

GROWTH = 8  # A large sample is reached in stages, each this many times the last, ...
LAST_GROWTH = 30  # ... but for the last, which may be this many.
STAGE_STEPS = 15  # A stage begins within a few standard errors of its maximum.
RETUNINGS = 3  # A data-driven bandwidth is chosen again at the maximum, and soon settles.


def tolerance(nobs: int, nturns: int = 0) -> float:
    """Return a gain in the summed index that is too small to seek.

    It is 1e-5 up to 9,000 rows and 80 free loadings, and 1 at a million rows. With more loadings
    it rises to 0.5% of their sampling variance. Beyond that an ascent creeps on by fitting noise.
    """
    for_rows = min(max(1e-7 * (nobs / 2000) ** 3, 1e-5), nobs * 1e-6)
    return max(for_rows, min(1e-7 * (nturns / 40) ** 7, nturns * 2.5e-3))


@dataclass(frozen=True, eq=False)
class Search:
    """A search on the rows of `white`.

    Attributes
    ----------
    index_on : callable
        Builds the index of a ratio on some rows and batches, with its bandwidth chosen at a basis.
    """

    index_on: Callable[[Whitened, DensityRatio, Partition, Array], Index]
    white: Whitened
    ratio: DensityRatio
    partition: Partition
    maxiter: int

    @cached_property
    def start_rows(self) -> Whitened:
        """The rows on which starts are found."""
        return thinned(self.white, max(START_ROWS, ROWS_PER_COLUMN * self.white.z.shape[1]))

    def trial_index(self, basis: Array) -> Index:
        """Return the index on the first batches, in small blocks if there is a working model."""
        partition = self.partition
        if self.ratio.adapts and partition.block_size > 2 * TRIAL_BLOCK:
            partition = Partition.of(self.white, TRIAL_BLOCK)
        return self.index_on(self.white, self.ratio, self.first_batches(partition), basis)

    def first_batches(self, partition: Partition) -> Partition:
        """Return as much of a partition as trial runs use."""
        rows = max(TRIAL_ROWS, ROWS_PER_COLUMN * self.white.z.shape[1])
        return partition.first(ceil(rows / len(partition.batches[0])))

    def pilot(self, ndim: int, given: Array | None, extra_starts: Sequence[Array] = ()) -> "Pilot":
        """Find the best maximum on the first batches, roughly.

        The informed starts are used unless one is `given`. All `extra_starts` get a trial run.
        """
        starts = informed_starts(self.start_rows, ndim) if given is None else [given]
        index = self.trial_index(starts[0])
        if given is None or extra_starts:
            best = self.best_trial(index, [*promising(index, starts), *extra_starts])
            point, here = best.point, best.last
        else:  # The directions are good, so the coefficients settle before they move.
            point, here = settled(index, complete(given)).point, None
        if not self.ratio.adapts:
            return Pilot(self, index, point, index.evaluate(point, curvature=True))
        best = self._rough(index, point, here)
        if given is None and point.nturns:
            best = self._widened(index, best)
        return Pilot(self, index, best.point, best.last)

    def best_trial(self, index: Index, starts: list[Array], rival: float = -np.inf) -> Ascent:
        """Return the best end of a few steps from each start.

        A run is given up half way if it is too far behind an earlier one, or the `rival` value.
        """
        steps, trials = min(self.maxiter, TRIAL_STEPS) // 2, []
        for basis in starts:
            point = index.start(complete(basis))
            if point.ndim > 2 and not self.white.response.graded:
                # The logit starts flat. The kernel estimate alone would lead the directions astray.
                point = settled(index, point.frame).point
            trial = ascend(index, point, TRIAL_TOL, steps)
            if trial.value > _trailing(rival):
                trial = ascend(index, trial.point, TRIAL_TOL, steps, here=trial.last)
            trials.append(trial)
            rival = max(rival, trial.value)
        return max(trials, key=lambda trial: trial.value)

    def _rough(self, index: Index, point: Point, here: Evaluation | None) -> Ascent:
        """Ascend far enough to compare one maximum with another, and end with the curvature."""
        tol = max(ROUGH, tolerance(0, point.nturns))
        ascent = ascend(index, point, tol, min(self.maxiter, ROUGH_STEPS), here=here)
        if ascent.last.curvature is None:
            return replace(ascent, last=index.evaluate(ascent.point, curvature=True))
        return ascent

    def _convincing(self, errors: Array) -> bool:
        """Return whether directions with these standard errors need no further search."""
        if len(errors) == 1 or not DOUBTFUL < errors[-1] < WEAK:
            return bool(errors[-1] < WEAK)
        # These predictors are centred robustly, so heavy tails alone do not look skewed.
        return elliptical(self.start_rows.sample.x, self.start_rows.weights)

    def _widened(self, index: Index, best: Ascent) -> Ascent:
        """While a direction is poorly determined, look for a better one to take its place."""
        ndim = best.point.ndim
        for attempt in range(min(ndim, MOST_EXCHANGES)):
            errors, axes = standard_errors(best.point, best.last)
            if self._convincing(errors):
                break
            kept = best.point.basis @ axes[:, :-1]
            starts = [] if attempt else [machine_start(self.start_rows, ndim)]
            starts += exchanges(self.start_rows, kept, ripples=errors[-1] > WEAK)
            # A start that the kernel estimate puts far behind has lost a direction that was kept.
            least = _trailing(index.kernel_score(best.point.basis), FAR_BEHIND)
            starts = _distinct(starts, [best.point.basis])
            if not (starts := [each for each in starts if index.kernel_score(each) > least]):
                break
            rival = self.best_trial(index, starts, best.value)
            same = distance(rival.point.basis, best.point.basis, "spectral") < SAME
            if same or rival.value < best.value - HOPELESS:
                break
            rival = self._rough(index, rival.point, rival.last)
            if rival.value < best.value + CLEARLY_HIGHER:
                break
            best = rival
        return best


@dataclass(frozen=True, eq=False)
class Pilot:
    """A search's rough maximum on its first batches, with the index and its curvature `there`."""

    search: Search
    index: Index
    point: Point
    there: Evaluation

    @property
    def directions(self) -> Array:
        """An orthonormal basis in the coordinates that the search's rows were whitened from."""
        return orthonormal(self.search.white.whitening.root @ self.point.basis)

    def finish(self, tol: float) -> tuple[Index, Ascent]:
        """Choose the prior, follow the maximum to all rows, and converge there."""
        search, index, point = self.search, self.index, self.point
        first = search.first_batches(search.partition)
        count, batches = len(first.batches), len(search.partition.batches)
        here: Evaluation | None
        index, here = index.tuned(point, self.there)
        if index.partition.block_size != first.block_size:
            index, here = search.index_on(search.white, index.ratio, first, point.basis), None
        # Which isolated rows a surface takes for outliers depends on the path to it. So the last
        # ascent begins afresh from the directions, and a refit from the result stays there.
        if search.ratio.adapts and point.ndim > 1 and tol < ROUGH and count == batches:
            point, here = settled(index, point.frame).point, None
        while count < batches:
            # The sampling error of these rows alone dwarfs the tolerance.
            loose, steps = 1e-3 * len(index.rows) ** 0.8, min(search.maxiter, STAGE_STEPS)
            point = ascend(index, point, loose, steps, here=here).point
            count = batches if LAST_GROWTH * count > batches else GROWTH * count
            first = search.partition.first(count)
            index = search.index_on(search.white, index.ratio, first, point.basis)
            index, here = index.tuned(point, index.evaluate(point, curvature=True))
        ascent = ascend(index, point, tol, search.maxiter, here=here)
        for _ in range(RETUNINGS):
            if not index.tune_bandwidth(ascent.point.basis):
                break
            ascent = ascend(index, ascent.point, tol, search.maxiter)
        return index, ascent


def settled(index: Index, frame: Array, tol: float = LOOSE) -> Ascent:
    """Return the index's maximum over the coefficients alone, from a fresh start at a frame."""
    return ascend_coefficients(index, index.start(frame), tol, SETTLING_STEPS)


def standard_errors(point: Point, there: Evaluation) -> tuple[Array, Array]:
    """Return the angle by which each axis of the subspace may be off, least first, and the axes."""
    assert there.curvature is not None
    k, turns = point.ndim, point.nturns
    covariance = dposv(there.curvature, np.eye(len(there.gradient), turns))[1][:turns]
    variances, axes = np.linalg.eigh(
        np.einsum("jajb->ab", covariance.reshape(-1, k, turns // k, k))
    )
    return np.sqrt(np.abs(variances)), axes


def promising(index: Index, starts: list[Array]) -> list[Array]:
    """Return the best starts by the kernel estimate, less those that trail far or repeat one."""
    if len(starts) == 1:
        return starts
    scores = np.array([index.kernel_score(basis) for basis in starts])
    least = _trailing(scores.max())
    close = [starts[i] for i in np.argsort(-scores, kind="stable") if scores[i] >= least]
    return _distinct(close, [])[:MOST_TRIALS]


def _trailing(best: float, share: float = TRAILING_SHARE) -> float:
    """Return the value below which a start is too far behind the best."""
    return best - share * abs(best) - TRAILING_GAIN


def _distinct(bases: list[Array], known: list[Array]) -> list[Array]:
    """Return the bases that are near neither a `known` one nor an earlier one."""
    kept: list[Array] = []
    for basis in bases:
        if all(distance(basis, other, "spectral") > DISTINCT for other in known + kept):
            kept.append(basis)
    return kept
