"""Sequential tests of the dimension."""

from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.refits import sensitivity
from rdr.diagnostics.work import Runner, check_work
from rdr.estimators.base import Estimator
from rdr.sample.whitening import Whitened
from rdr.subspace import complete

FIRST_ROUND = 39  # Permutations after which a test may stop.
FAR_FROM_SIGNIFICANT = 0.25  # With p = 0.05, a first round has this share one time in 30,000.
STRATUM = 10  # About the fewest distinct rows that are shuffled among themselves.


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
    tests: list[tuple[float, int, float]] = []
    for k in range(max_dim):
        observed = estimator.dimension_test(white, k).statistic
        shuffle = partial(_shuffled, estimator, k, *_null_sample(estimator, white, k))
        seeds, label = rng.integers(2**63, size=permutations).tolist(), f"permutations, d = {k}"
        null = np.array(runner.map(label, shuffle, seeds[:FIRST_ROUND]))
        if np.mean(null >= observed) < max(FAR_FROM_SIGNIFICANT, 2 * level):
            null = np.append(null, runner.map(label, shuffle, seeds[FIRST_ROUND:]))
        tests.append((observed, len(null), (1 + np.sum(null >= observed)) / (1 + len(null))))
        if tests[-1][2] > level:
            break
    return tests


def first_accepted(pvalues: Array, level: float) -> int:
    """Return the first k whose test is not rejected, or the number of tests."""
    return int(np.argmax(np.append(pvalues > level, True)))


def _null_sample(estimator: Estimator, white: Whitened, k: int) -> tuple[Whitened, list[Array]]:
    """Return the sample with its k variates as the first coordinates, and its `_strata`."""
    if k == 0:
        return white, _strata(white, white.z[:, :0])
    estimate = estimator.fit(white, k).oriented()
    z = white.z @ complete(estimate.basis)
    strata = _strata(white, z[:, :k].round(7))
    if estimator.fits_link:
        # Its variates follow the response more closely than the true ones, and would leave another
        # direction too little to gain in a shuffled sample. So each row's are fitted without it.
        z[:, :k] += np.einsum("np,npk->nk", white.z, sensitivity(estimator, estimate).steps)
    return white.with_predictors(z), strata


def _strata(white: Whitened, variates: Array) -> list[Array]:
    """Return sets of rows whose variates are alike, but not all equal.

    Shuffling within them keeps any relation between the variates and the other coordinates. A
    downweighted row goes with rows of about the same robustness weight, which then still fits.
    """

    def halves(rows: Array) -> list[Array]:
        if not variates.size or len(np.unique(variates[rows, 0])) < 2 * STRATUM:
            return [rows]
        widest = variates[rows, np.ptp(variates[rows], axis=0).argmax()]
        low, high = np.array_split(rows[np.lexsort((white.order.ranks[rows], widest))], 2)
        return halves(low) + halves(high)

    order = np.lexsort((white.order.ranks, white.robustness.round(7)))
    downweighted, others = np.split(order, [np.count_nonzero(white.robustness < 1)])
    return np.split(downweighted, range(STRATUM, len(downweighted), STRATUM)) + halves(others)


def _shuffled(
    estimator: Estimator, k: int, white: Whitened, strata: list[Array], seed: int
) -> float:
    partners = np.concatenate([*map(np.random.default_rng(seed).permutation, strata)])
    z = white.z.copy()
    z[np.concatenate(strata), k:] = white.z[partners, k:]
    return estimator.dimension_test(white.with_predictors(z), k).statistic
