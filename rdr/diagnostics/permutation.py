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

USUAL = 199  # Permutations, unless the user says or they are slow.
ROUNDS = 4, 6, 9, 14, 19, 29, 39, 59, 99  # The numbers of permutations after which a test may stop.
FEWEST = 19  # Unless it is hasty. Fewer give too rough a p-value.
FAR_FROM_SIGNIFICANT = 0.002  # The chance of so many as large, were the p-value just at the level.

SLOW_ROWS = 1000  # Above this, fitting a link to each permutation is slow, and a test is hasty.
PILOT_ROWS = 300  # It tries this many rows first, ...
HASTY = 39  # ... and rejects after so many permutations, which can give p = 0.025, ...
OVERWHELMING = 10.0  # ... at this many standard deviations above them, which chance never gives.


def usual_permutations(estimator: Estimator, white: Whitened, level: float) -> int:
    """Return the default number of permutations."""
    return HASTY if _is_hasty(estimator, white, level) else USUAL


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
    hasty = _is_hasty(estimator, white, level) and permutations >= HASTY
    tests: list[tuple[float, int, float]] = []
    for k in range(max_dim):
        seeds = rng.integers(2**63, size=permutations).tolist()
        test = partial(_permuted, estimator, k, level, hasty, runner)
        if hasty:
            observed, null = test(thinned(white, PILOT_ROWS), seeds[:HASTY])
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

    Any test stops if it is far from significant. A `hasty` one gives up the p-value's precision
    too, and stops when the remaining permutations could not make it reject.
    """
    observed, null = estimator.dimension_test(white, k).statistic, np.zeros(0)
    shuffle = partial(_shuffled_statistic, estimator, null_shuffles(estimator, white, k))
    for count in [*(each for each in ROUNDS if each < len(seeds)), len(seeds)]:
        more = runner.map(f"permutations, d = {k}", shuffle, seeds[len(null) : count])
        null = np.append(null, more)
        as_large = np.sum(null >= observed)
        cannot_reject = (1 + as_large) / (1 + len(seeds)) > level
        far = bdtrc(as_large - 1, count, level) < FAR_FROM_SIGNIFICANT
        if (far and count >= FEWEST) or (
            hasty and (cannot_reject or _is_overwhelming(observed, null))
        ):
            break
    return observed, null


def _is_hasty(estimator: Estimator, white: Whitened, level: float) -> bool:
    return estimator.fits_link and white.nobs > SLOW_ROWS and level >= 1 / (HASTY + 1)


def _is_overwhelming(observed: float, null: Array) -> bool:
    bar = max(null.max(), null.mean() + OVERWHELMING * null.std())
    return len(null) >= HASTY and bool(observed > bar)


def _shuffled_statistic(estimator: Estimator, shuffles: Shuffles, seed: int) -> float:
    return estimator.dimension_test(shuffles.draw(seed), shuffles.ndim).statistic
