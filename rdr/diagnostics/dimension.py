"""Choosing the dimension: by cross-validation, by influence and by the bootstrap."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.influence import leave_one_out
from rdr.diagnostics.permutation import first_accepted
from rdr.diagnostics.refits import Refit, refit, sensitivity, warn_unless_converged
from rdr.diagnostics.work import Runner, check_work
from rdr.estimators.base import Estimate, Estimator
from rdr.estimators.inverse.spectral import large_sample_tests
from rdr.estimators.renyi.density import held_out_log_ratios
from rdr.sample.partitions import bootstrap_counts, folds, thinned
from rdr.sample.whitening import Whitened
from rdr.subspace import METRICS, distance

FOLDS = 5
MOST_ROWS = 5000  # Cross-validation uses an even share of a larger sample.
TOLL = 6.0  # What each direction must add to the summed held-out log ratio.
LEVEL = 0.05  # Of the large-sample tests that choose a dimension.
MOST_CHOSEN = 5  # The highest dimension that fit() considers by itself.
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


def choose_dimension(estimator: Estimator, white: Whitened, runner: Runner) -> tuple[int, str]:
    """Return a dimension, and the words that complete "The dimension was chosen by"."""
    pvalues = []
    for _, _, pvalue in large_sample_tests(estimator, white):
        pvalues.append(pvalue)
        if pvalue > LEVEL:
            break
    if pvalues:
        ndim = first_accepted(np.array(pvalues), LEVEL)
        return ndim, "large-sample tests at 5%, which assume normal predictors"
    most = min(estimator.max_ndim(white), MOST_CHOSEN)
    found = cross_validate(estimator, white, most, runner, patient=False)
    rows = f" on {found.nobs:,} of the rows" * (found.nobs < white.nobs)
    capped = f", which looks no higher than {most}" * (found.ndim == MOST_CHOSEN)
    return found.ndim, f"{FOLDS}-fold cross-validation{rows}{capped}"


def cross_validate(
    estimator: Estimator, white: Whitened, max_dim: int, runner: Runner, patient: bool = True
) -> Validation:
    """Score each dimension on held-out rows. Unless `patient`, stop at the first that loses."""
    estimator, white = estimator.roughly(), thinned(white, max(MOST_ROWS, 20 * white.z.shape[1]))
    (n, p), weights = white.z.shape, white.weights * np.sqrt(white.robustness)
    masks = folds(white, FOLDS)

    def held_out(ndim: int, start: Estimate | None) -> Array:
        task = partial(_log_ratios_without, estimator, white, ndim, start)
        return weights * np.select(masks, runner.map("folds", task, masks))

    scores, ndim = [np.zeros(n)], 0
    for k in range(1, max_dim + 1):
        scores.append(held_out(k, estimator.fit(white, k)))
        if (scores[k] - scores[ndim]).sum() > TOLL * (k - ndim):
            ndim = k
        elif not patient and k > 1:
            break
    # Each fold starts from a fit that saw its rows, which flatters noise. Where that could
    # explain the score, the folds are searched afresh and must clearly beat no structure.
    if ndim and scores[ndim].sum() < 20 + 2 * p * ndim:
        fresh = held_out(ndim, None)
        if fresh.sum() < np.sqrt(n) * fresh.std():
            ndim = 0
    errors = np.diff(scores, axis=0, prepend=0).std(axis=1) * np.sqrt(n)
    return Validation(np.sum(scores, axis=1) / weights.sum(), errors / weights.sum(), ndim, n)


def _log_ratios_without(
    estimator: Estimator, white: Whitened, ndim: int, start: Estimate | None, held_out: Array
) -> Array:
    return held_out_log_ratios(estimator.fit(white.reweighted(~held_out), ndim, start))


def influences(estimator: Estimator, white: Whitened, max_dim: int, runner: Runner) -> Array:
    """Return the max_dim x n sample influences for k = 1, 2, ..."""
    steps = (sensitivity(estimator, estimator.fit(white, k)) for k in range(1, max_dim + 1))
    return np.array([leave_one_out(estimator, each, "auto", runner).sif for each in steps])


def bootstrap(
    estimator: Estimator,
    white: Whitened,
    max_dim: int,
    resamples: int,
    rng: np.random.Generator,
    runner: Runner,
) -> Array:
    """Return max_dim x metrics x resamples distances from the full estimates."""
    check_work(resamples * max_dim, white.nobs, 'Use fewer resamples, or method="cv".')
    estimates = [estimator.fit(white, k) for k in range(1, max_dim + 1)]
    seeds = rng.integers(2**63, size=resamples).tolist()
    found = runner.map("bootstrap", partial(_resample, estimator, estimates), seeds)
    warn_unless_converged([each.converged for refits in found for each in refits])
    bases = [np.array([each.basis for each in refits]) for refits in zip(*found, strict=True)]
    pairs = zip(estimates, bases, strict=True)
    return np.array([[distance(e.basis, b, metric) for metric in METRICS] for e, b in pairs])


def _resample(estimator: Estimator, estimates: list[Estimate], seed: int) -> list[Refit]:
    counts = bootstrap_counts(estimates[0].white, seed)
    return [refit(estimator, estimate, counts) for estimate in estimates]


def steadiest(means: Array) -> int:
    """Return the highest dimension before the variability rises clear of its least value."""
    k = int(np.argmin(means)) + 1
    while k < len(means) and means[k] <= STEADY * means.min():
        k += 1
    return k
