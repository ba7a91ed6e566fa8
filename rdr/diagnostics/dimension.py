"""Choosing the dimension: by cross-validation, by influence and by the bootstrap."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.influence import leave_one_out
from rdr.diagnostics.work import Runner, check_work
from rdr.estimation.base import Estimate, Estimator
from rdr.estimation.density import held_out_scores
from rdr.estimation.whitening import Whitened, whiten
from rdr.subspace import METRICS, distance

FOLDS = 5
MOST_ROWS = 5000  # Cross-validation uses an even share of a larger sample.
TOLL = 6.0  # What each direction must add to the summed held-out log ratio.
STEADY = 1.5  # A dimension within this factor of the steadiest counts as steady too.


@dataclass(frozen=True, eq=False)
class Validation:
    """Cross-validated mean log density ratios for k = 0, 1, ..., and the k that they choose.

    `errors` are the standard errors of the gains over k - 1.
    """

    scores: Array
    errors: Array
    ndim: int
    nobs: int


def cross_validate(
    estimator: Estimator, white: Whitened, max_dim: int, runner: Runner, patient: bool = True
) -> Validation:
    """Score each dimension on held-out rows. Unless `patient`, stop at the first that loses."""
    estimator, white = estimator.roughly(), white.thinned(max(MOST_ROWS, 20 * white.z.shape[1]))
    (n, p), weights = white.z.shape, np.sqrt(white.trust)
    folds = _folds(white.ranks)
    masks = [mask for fold in range(FOLDS) if 0 < (mask := folds == fold).sum() < n]

    def held_out(score: "partial[Array]") -> Array:
        return weights * np.select(masks, runner.map("folds", score, masks))

    scores, ndim = [np.zeros(n)], 0
    for k in range(1, max_dim + 1):
        scores.append(held_out(partial(estimator.validate, estimator.search(white, k))))
        if (scores[k] - scores[ndim]).sum() > TOLL * (k - ndim):
            ndim = k
        elif not patient and k > 1:
            break
    # Each fold starts from a fit that saw its rows, which flatters noise. Where that could
    # explain the score, the folds are searched afresh and must clearly beat no structure.
    if ndim and scores[ndim].sum() < 20 + 2 * p * ndim:
        fresh = held_out(partial(_afresh, estimator, white, ndim))
        if fresh.sum() < np.sqrt(n) * fresh.std():
            ndim = 0
    errors = np.diff(scores, axis=0, prepend=0).std(axis=1) * np.sqrt(n)
    return Validation(np.sum(scores, axis=1) / weights.sum(), errors / weights.sum(), ndim, n)


def _folds(ranks: Array) -> Array:
    """Return each row's fold. Each run of five ranks is spread over the folds in a new order.

    So folds are balanced and keep duplicates together. Blocks take every m-th rank, and so would
    each lie in one fold if the order repeated.
    """
    runs = np.tile(np.arange(FOLDS), (ranks.max() // FOLDS + 1, 1))
    return np.random.default_rng(0).permuted(runs, axis=1).ravel()[ranks]


def _afresh(estimator: Estimator, white: Whitened, ndim: int, held_out: Array) -> Array:
    trained = estimator.search(replace(white, counts=1.0 - held_out), ndim)
    return held_out_scores(white, trained.basis, held_out)


def influences(estimator: Estimator, white: Whitened, max_dim: int, runner: Runner) -> Array:
    """Return the max_dim x n sample influences (9) for k = 1, 2, ..."""
    estimates = (estimator.search(white, k) for k in range(1, max_dim + 1))
    return np.array(
        [leave_one_out(estimator, e, estimator.linearize(e), "auto", runner).sif for e in estimates]
    )


def bootstrap(
    estimator: Estimator,
    white: Whitened,
    max_dim: int,
    resamples: int,
    rng: np.random.Generator,
    runner: Runner,
) -> Array:
    """Return max_dim x metrics x resamples distances (11, 12, 13) from the full estimates."""
    check_work(resamples * max_dim, len(white.z), 'Use fewer resamples, or method="cv".')
    estimates = [estimator.search(white, k) for k in range(1, max_dim + 1)]
    seeds = rng.integers(2**63, size=resamples).tolist()
    found = runner.map("bootstrap", partial(_resample, estimator, estimates), seeds)
    return np.stack(found, axis=-1)


def _resample(estimator: Estimator, estimates: list[Estimate], seed: int) -> Array:
    white = estimates[0].white
    n = len(white.z)
    drawn = white.order[np.random.default_rng(seed).integers(n, size=n)]
    # A row drawn twice is counted twice, not copied: a copy would be its own nearest neighbour.
    again = whiten(white.sample, estimator.scatter, np.bincount(drawn, minlength=n).astype(float))
    bases = [(e.basis, e.express(estimator.resume(e, again))) for e in estimates]
    return np.array([[distance(*pair, metric) for metric in METRICS] for pair in bases])


def steadiest(means: Array) -> int:
    """Return the highest dimension before the variability rises clear of its least value."""
    k = int(np.argmin(means)) + 1
    while k < len(means) and means[k] <= STEADY * means.min():
        k += 1
    return k
