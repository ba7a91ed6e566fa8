"""The strength of each direction, and choosing the dimension by the subspace's steadiness."""

from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.influence import leave_one_out
from rdr.diagnostics.refits import Refit, refit, sensitivity, warn_unless_converged
from rdr.diagnostics.work import Runner, check_work
from rdr.estimators.base import Estimate, Estimator
from rdr.estimators.renyi.density import density_on
from rdr.sample.partitions import bootstrap_counts, thinned
from rdr.sample.whitening import Whitened
from rdr.subspace import METRICS, distance

STEADY = 1.5  # A dimension within this factor of the steadiest counts as steady too.
STRENGTH_ROWS = 5000  # Strengths are measured on about this many rows, to about 0.01.


def strengths(white: Whitened, variates: Array) -> Array:
    """Return what each variate adds to the mean log density ratio, given those before it."""
    some = thinned(white.with_predictors(variates), STRENGTH_ROWS)
    means = [0.0]
    for k in range(1, variates.shape[1] + 1):
        index, point = density_on(Estimate(some, np.eye(variates.shape[1], k)))
        log_ratios = np.log(index.by_row(point, lambda ratios: ratios.values))
        means.append(np.average(log_ratios, weights=some.weights))
    # A further variate cannot lose information, though its density may be harder to estimate.
    return np.diff(np.maximum.accumulate(means))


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
