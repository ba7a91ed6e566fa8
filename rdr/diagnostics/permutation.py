"""Sequential permutation tests of the dimension."""

from functools import partial

import numpy as np
from scipy.special import bdtrc

from rdr._typing import Array
from rdr.diagnostics.refits import sensitivity
from rdr.diagnostics.work import Runner, check_work
from rdr.estimators.base import Estimator
from rdr.sample.partitions import thinned
from rdr.sample.shuffles import Shuffles
from rdr.sample.whitening import Whitened
from rdr.subspace import complete

ROUNDS = 9, 14, 19, 29, 39, 59, 99  # The numbers of permutations after which a test may stop.
FAR_FROM_SIGNIFICANT = 0.002  # The chance of so many as large, were the p-value just at the level.
FEWEST_TO_REJECT = 39  # Permutations. They can give p = 0.025.
OVERWHELMING = 10.0  # Standard deviations above the permutations' mean, which chance never gives.
PILOT_ROWS = 500  # Fitting a link is slow, so in twice as many rows these are tried first.


def permutation_tests(
    estimator: Estimator,
    white: Whitened,
    max_dim: int,
    permutations: int,
    level: float,
    rng: np.random.Generator,
    runner: Runner,
) -> list[tuple[float, int, float]]:
    """Test d = k against d > k for k = 0, 1, ..., until one is not rejected.

    Returns each test's statistic, number of permutations and p-value. A permutation keeps the
    response with its k variates and shuffles the other coordinates, then repeats the searches.
    """
    check_work(2 * permutations, white.nobs, "Use fewer permutations, or select_dimension().")
    slow = estimator.fits_link and white.nobs > 2 * PILOT_ROWS
    hasty = slow and permutations >= FEWEST_TO_REJECT and level >= 1 / (FEWEST_TO_REJECT + 1)
    tests: list[tuple[float, int, float]] = []
    for k in range(max_dim):
        seeds = rng.integers(2**63, size=permutations).tolist()
        test = partial(_permuted, estimator, k, level, hasty, runner)
        if hasty:
            observed, null = test(thinned(white, PILOT_ROWS), seeds[:FEWEST_TO_REJECT])
        if not (hasty and _is_overwhelming(observed, null)):
            observed, null = test(white, seeds)
        tests.append((observed, len(null), (1 + np.sum(null >= observed)) / (1 + len(null))))
        if tests[-1][2] > level:
            break
    return tests


def first_accepted(pvalues: Array, level: float) -> int:
    """Return the first k whose test is not rejected, or the number of tests."""
    return int(np.argmax(np.append(pvalues > level, True)))


def null_shuffles(estimator: Estimator, white: Whitened, k: int) -> Shuffles:
    """Return the shuffles of a sample whose first coordinates are its k variates."""
    if k == 0:
        return Shuffles(white, white.z[:, :0])
    estimate = estimator.fit(white, k).oriented()
    white = estimate.white
    z = white.z @ complete(estimate.basis)
    if estimator.fits_link:
        # Its variates follow the response more closely than the true ones, and would leave another
        # direction too little to gain in a shuffled sample. So each row's are fitted without it.
        found = sensitivity(estimator, estimate)
        sizes = 1 if found.groups is None else np.bincount(found.groups)[found.groups, None]
        z[:, :k] += sizes * np.einsum("np,npk->nk", white.z, found.steps)
    return Shuffles(white.with_predictors(z), estimate.variates)


def _permuted(
    estimator: Estimator,
    k: int,
    level: float,
    hasty: bool,
    runner: Runner,
    white: Whitened,
    seeds: list[int],
) -> tuple[float, Array]:
    """Return the statistic, and its values in rounds of permutations until the verdict is clear.

    Only a `hasty` test stops early in order to reject.
    """
    observed, null = estimator.dimension_test(white, k).statistic, np.zeros(0)
    shuffle = partial(_shuffled_statistic, estimator, null_shuffles(estimator, white, k))
    for count in [*(each for each in ROUNDS if each < len(seeds)), len(seeds)]:
        more = runner.map(f"permutations, d = {k}", shuffle, seeds[len(null) : count])
        null = np.append(null, more)
        far = bdtrc(np.sum(null >= observed) - 1, count, level) < FAR_FROM_SIGNIFICANT
        if far or (hasty and _is_overwhelming(observed, null)):
            break
    return observed, null


def _is_overwhelming(observed: float, null: Array) -> bool:
    bar = max(null.max(), null.mean() + OVERWHELMING * null.std())
    return len(null) >= FEWEST_TO_REJECT and bool(observed > bar)


def _shuffled_statistic(estimator: Estimator, shuffles: Shuffles, seed: int) -> float:
    return estimator.dimension_test(shuffles.draw(seed), shuffles.ndim).statistic
