"""Refitting under other weights, and the sensitivity of an estimator that has no rows' scores."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimate, Estimator, Sensitivity
from rdr.estimators.components import split
from rdr.exceptions import ConvergenceWarning, LimitError
from rdr.sample.partitions import folds

GROUPS = 100  # Of a jackknife by refits. Its standard errors are then good to 7%.
MOST_STEPS = 2 * 10**8  # Numbers held for all rows' steps: 1.6 GB.
NUISANCE = 80  # About the most coefficients that a step has for each link, beside the loadings.


class Refit(NamedTuple):
    """A refit's basis, in the full estimate's coordinates and rotated to lie nearest it."""

    basis: Array
    converged: bool


def refit(estimator: Estimator, start: Estimate, multipliers: Array) -> Refit:
    """Redo the whitening and the fit from `start`, with the case weights multiplied."""
    white = estimator.whiten(start.white.sample.reweighted(multipliers), start)
    estimate = estimator.fit(white, start.ndim, start)
    return Refit(start.express(estimate), estimate.converged)


def warn_unless_converged(flags: Sequence[bool]) -> None:
    """Say how many refits stopped at their limit. A worker's own warning would be lost."""
    if stopped := len(flags) - sum(flags):
        message = f"{stopped} of {len(flags)} refits stopped before they converged. Raise maxiter."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)


def sensitivity(estimator: Estimator, estimate: Estimate) -> Sensitivity:
    """Return each row's step: from its score or, if the estimator has none, by grouped refits."""
    n = estimate.white.nobs
    nuisance = NUISANCE * (len(split(estimate.white)) if estimator.fits_link else 1)
    if n * (estimate.basis.size + nuisance) > MOST_STEPS:
        raise LimitError(
            f"Influence and standard errors for {n:,} rows and {estimate.basis.size} loadings are "
            f"past the limit: rows times (loadings + {nuisance}) may be {MOST_STEPS:,}. Fit a "
            "sample of the rows for those. The directions, transform and predict have no limit."
        )
    return estimator.sensitivity(estimate) or _by_grouped_refits(estimator, estimate)


def _by_grouped_refits(estimator: Estimator, estimate: Estimate) -> Sensitivity:
    masks, basis = folds(estimate.white, GROUPS), estimate.basis
    task = partial(refit, estimator, estimate)
    refits = Runner().map("jackknife", task, [~mask for mask in masks])
    warn_unless_converged([each.converged for each in refits])
    steps = np.array([each.basis for each in refits])
    steps -= basis @ (basis.T @ steps)
    groups = np.argmax(masks, axis=0)
    steps = (steps / np.bincount(groups)[:, None, None])[groups]
    # A row's share of its group's step says nothing of the row, so none counts as accurate.
    return Sensitivity(estimate, steps, np.full(len(groups), np.inf), groups=groups)
