"""Sequential tests of the dimension."""

from dataclasses import replace
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.influence import check_size
from rdr.diagnostics.work import Runner, check_work
from rdr.estimation.base import Estimator
from rdr.estimation.whitening import Whitened
from rdr.subspace import complete

FIRST_ROUND = 39  # Permutations after which a test stops if a quarter exceed its statistic.
STRATUM = 10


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
    check_work(2 * permutations, len(white.z), "Use fewer permutations, or select_dimension().")
    tests: list[tuple[float, int, float]] = []
    for k in range(max_dim):
        observed = estimator.evidence(white, k)
        shuffle = partial(_shuffled, estimator, _variates_first(estimator, white, k), k)
        seeds, label = rng.integers(2**63, size=permutations).tolist(), f"permutations, d = {k}"
        null = np.array(runner.map(label, shuffle, seeds[:FIRST_ROUND]))
        if np.mean(null >= observed) < max(0.25, 2 * level):
            null = np.append(null, runner.map(label, shuffle, seeds[FIRST_ROUND:]))
        tests.append((observed, len(null), (1 + np.sum(null >= observed)) / (1 + len(null))))
        if tests[-1][2] > level:
            break
    return tests


def first_accepted(pvalues: Array, level: float) -> int:
    """Return the first k whose test is not rejected, or the number of tests."""
    return int(np.argmax(np.append(pvalues > level, True)))


def _variates_first(estimator: Estimator, white: Whitened, k: int) -> Whitened:
    """Turn the coordinates so that each row's first k are its variates, as fitted without it.

    Fitted variates follow the response more closely than the true ones do. Shuffled samples built
    on them leave less for another direction to gain, and a true k is rejected too often.
    """
    if k == 0:
        return white
    estimate = estimator.search(white, k)
    check_size(estimate)
    z = white.z @ complete(estimate.basis)
    z[:, :k] += np.einsum("np,npk->nk", white.z, estimator.linearize(estimate).steps)
    return replace(white, z=z)


def _shuffled(estimator: Estimator, white: Whitened, k: int, seed: int) -> float:
    # A distrusted row swaps only with rows trusted about as little, so its weight still fits it.
    order = np.lexsort((white.ranks, white.trust.round(7)))
    place, distrusted = np.arange(len(order)), np.count_nonzero(white.trust < 1)
    strata = np.where(place < distrusted, place // STRATUM, len(order))
    partners = order[np.lexsort((np.random.default_rng(seed).random(len(order)), strata))]
    z = white.z.copy()
    z[order, k:] = white.z[partners, k:]
    return estimator.evidence(replace(white, z=z), k)
