"""The search for the index's highest local maximum, from a few starts."""

from collections.abc import Callable
from math import ceil

import numpy as np

from rdr._typing import Array
from rdr.estimators.renyi.blocks import Partition
from rdr.estimators.renyi.index import Index
from rdr.optimize.ascent import Ascent, ascend, ascend_coefficients
from rdr.optimize.point import Point
from rdr.subspace import complete, distance

# Tolerances, as gains in the summed index. A move of one standard error is worth 0.5.
ROUGH = 0.05  # Enough for comparing one fit's index with another's.
LOOSE = 2.0  # Enough for starting another ascent.
TRIAL_TOL, TRIAL_STEPS = 0.5, 4  # A trial run: a few steps tell a good start from a poor one.
SETTLING_STEPS = 30  # For the coefficients alone, which seldom need ten.

TRIAL_ROWS = 4000  # Trial runs use at least this many rows, ...
ROWS_PER_COLUMN = 20  # ... and this many for each column.
MOST_TRIALS = 3  # A fourth start was almost never the best.
TRAILING_SHARE, TRAILING_GAIN = 0.15, 5.0  # A start further behind the best gets no trial.
DISTINCT = 0.4  # Starts nearer than this lead to the same maximum.

GROWTH = 8  # A large sample is reached in stages, each this many times the last, ...
LAST_GROWTH = 30  # ... but for the last, which may be this many.
STAGE_STEPS = 15  # A stage begins within a few standard errors of its maximum.
RETUNINGS = 3  # A data-driven bandwidth is chosen again at the maximum, and soon settles.


def tolerance(nobs: int) -> float:
    """Return a gain in the summed index too small to seek: 1e-7 to 2,000 rows, 1 at a million."""
    return min(1e-7 * max(nobs / 2000, 1) ** 3, nobs * 1e-6)


def maximize(
    index_on: Callable[[Partition, Array], Index],
    partition: Partition,
    starts: list[Array],
    extra_starts: list[Array],
    tol: float,
    maxiter: int,
) -> Ascent:
    """Give the promising starts a trial run on the first batches, and follow the best to all rows.

    `index_on` builds the index on some batches, tuned at a basis. All `extra_starts` get a trial.
    """
    batches = partition.batches
    count = ceil(max(TRIAL_ROWS, ROWS_PER_COLUMN * len(starts[0])) / len(batches[0]))
    index = index_on(partition.first(count), starts[0])
    point = _best_trial(index, _promising(index, starts) + extra_starts, maxiter)

    # Which isolated rows a surface takes for outliers depends on the path to it. So the last ascent
    # begins as one from given directions does, and a refit from the result stays there.
    given = len(starts) == 1
    path_matters = point.coefficients.size and point.ndim > 1 and count >= len(batches)
    restart = path_matters and tol < ROUGH and not given
    if restart:
        point = index.start(ascend(index, point, ROUGH, maxiter).point.frame)
    if given or restart:  # The directions are good, so the coefficients settle before they move.
        point = ascend_coefficients(index, point, LOOSE, SETTLING_STEPS).point

    while count < len(batches):
        # The sampling error of these rows alone dwarfs the tolerance.
        point = ascend(index, point, 1e-3 * len(index.rows) ** 0.8, min(maxiter, STAGE_STEPS)).point
        count = len(batches) if LAST_GROWTH * count > len(batches) else GROWTH * count
        index = index_on(partition.first(count), point.basis)

    ascent = ascend(index, point, tol, maxiter)
    for _ in range(RETUNINGS):
        if not index.tune_bandwidth(ascent.point.basis):
            break
        ascent = ascend(index, ascent.point, tol, maxiter)
    return ascent


def _promising(index: Index, starts: list[Array]) -> list[Array]:
    """Return the best starts by the kernel estimate, less those that trail far or repeat one."""
    if len(starts) == 1:
        return starts
    scores = np.array([index.kernel_score(basis) for basis in starts])
    least = scores.max() - TRAILING_SHARE * abs(scores.max()) - TRAILING_GAIN
    kept: list[Array] = []
    for i in np.argsort(-scores, kind="stable"):
        new = (distance(starts[i], other, "spectral") > DISTINCT for other in kept)
        if scores[i] >= least and all(new):
            kept.append(starts[i])
    return kept[:MOST_TRIALS]


def _best_trial(index: Index, starts: list[Array], maxiter: int) -> Point:
    """Return where the best of a few steps from each start ends."""
    points = [index.start(complete(basis)) for basis in starts]
    if len(points) == 1:
        return points[0]
    trials = [ascend(index, point, TRIAL_TOL, min(maxiter, TRIAL_STEPS)) for point in points]
    return max(trials, key=lambda trial: trial.value).point
