"""The search for the index's highest local maximum, from a few starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from rdr._typing import Array
from rdr.estimators.renyi.blocks import Partition
from rdr.estimators.renyi.index import Index
from rdr.estimators.renyi.ratios import DensityRatio
from rdr.estimators.renyi.starts import informed_starts
from rdr.estimators.renyi.trials import ROUGH, Trials, settled
from rdr.estimators.renyi.widening import Widening
from rdr.optimize.ascent import Ascent, ascend
from rdr.optimize.objective import Evaluation
from rdr.optimize.point import Point
from rdr.sample.partitions import thinned
from rdr.sample.whitening import Whitened
from rdr.subspace import complete, orthonormal

START_ROWS = 1500  # Starts are found on about this many rows, which places them well enough.
TRIAL_ROWS = 4000  # Trial runs use at least this many rows, ...
ROWS_PER_COLUMN = 20  # ... and this many for each column.
TRIAL_BLOCK = 180  # Their blocks have this size, if that halves the pairs.

MOST_WIDENED = 2000  # Free loadings. With more, one trial run takes seconds and fits mostly noise.

GROWTH = 8  # A large sample is reached in stages, each this many times the last, ...
LAST_GROWTH = 30  # ... but for the last, which may be this many.
STAGE_STEPS = 15  # A stage begins within a few standard errors of its maximum.
RETUNINGS = 3  # A data-driven bandwidth is chosen again at the maximum, and soon settles.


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

    def trials(self, basis: Array) -> Trials:
        """Return trials on the first batches, in small blocks if there is a working model."""
        partition = self.partition
        if self.ratio.adapts and partition.block_size > 2 * TRIAL_BLOCK:
            partition = Partition.of(self.white, TRIAL_BLOCK)
        index = self.index_on(self.white, self.ratio, self.first_batches(partition), basis)
        return Trials(index, self.maxiter)

    def first_batches(self, partition: Partition) -> Partition:
        """Return as much of a partition as trial runs use."""
        rows = max(TRIAL_ROWS, ROWS_PER_COLUMN * self.white.z.shape[1])
        return partition.first(ceil(rows / len(partition.batches[0])))

    def pilot(self, ndim: int, given: Array | None, extra_starts: Sequence[Array] = ()) -> "Pilot":
        """Find the best maximum on the first batches, roughly.

        The informed starts are used unless one is `given`. All `extra_starts` get a trial run.
        """
        starts = informed_starts(self.start_rows, ndim) if given is None else [given]
        trials = self.trials(starts[0])
        index = trials.index
        if given is None or extra_starts:
            best = trials.best([*trials.promising(starts), *extra_starts])
            point, here = best.point, best.last
        else:  # The directions are good, so the coefficients settle before they move.
            point, here = settled(index, complete(given)).point, None
        if not self.ratio.adapts:
            return Pilot(self, index, point, index.evaluate(point, curvature=True))
        best = trials.rough(point, here)
        if given is None and 0 < point.nturns <= MOST_WIDENED:
            best = Widening(trials, self.start_rows).from_maximum(best)
        return Pilot(self, index, best.point, best.last)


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
