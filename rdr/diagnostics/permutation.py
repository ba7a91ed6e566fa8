"""Sequential permutation tests of the dimension."""

from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.refits import sensitivity
from rdr.diagnostics.work import Runner, check_work
from rdr.estimators.base import Estimator
from rdr.sample.partitions import thinned
from rdr.sample.shuffles import Shuffles
from rdr.sample.whitening import Whitened
from rdr.subspace import complete

FIRST_ROUND = 39  # Permutations after which a test may stop. They can give p = 0.025.
FAR_FROM_SIGNIFICANT = 0.25  # With p = 0.05, a first round has this share one time in 30,000.
OVERWHELMING = 10.0  # Standard deviations above the first round's mean, which chance never gives.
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
    costly = estimator.fits_link and white.nobs > 2 * PILOT_ROWS and level >= 1 / (FIRST_ROUND + 1)
    samples = [thinned(white, PILOT_ROWS), white] if costly else [white]
    tests: list[tuple[float, int, float]] = []
    for k in range(max_dim):
        seeds, label = rng.integers(2**63, size=permutations).tolist(), f"permutations, d = {k}"
        for sample in samples:
            observed = estimator.dimension_test(sample, k).statistic
            shuffle = partial(_shuffled_statistic, estimator, null_shuffles(estimator, sample, k))
            null = np.array(runner.map(label, shuffle, seeds[:FIRST_ROUND]))
            if costly and observed > max(null.max(), null.mean() + OVERWHELMING * null.std()):
                break
        else:
            if np.mean(null >= observed) < max(FAR_FROM_SIGNIFICANT, 2 * level):
                null = np.append(null, runner.map(label, shuffle, seeds[FIRST_ROUND:]))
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


def _shuffled_statistic(estimator: Estimator, shuffles: Shuffles, seed: int) -> float:
    return estimator.dimension_test(shuffles.draw(seed), shuffles.ndim).statistic
