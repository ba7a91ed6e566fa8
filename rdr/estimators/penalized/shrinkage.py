"""Shrunken directions: the working model, fitted by a series of penalised regressions.

With as many columns as rows, a fitted variate can reproduce the response whatever the truth. So the
link is always fitted to leave-one-out variates, which the penalty's leverages give at no cost.
"""

from dataclasses import replace

import numpy as np

from rdr._typing import Array
from rdr.estimators.penalized.index_model import IndexModel, Link
from rdr.estimators.penalized.logistic import ridge_logit, suits_logit
from rdr.estimators.penalized.outcomes import Outcomes
from rdr.estimators.penalized.problem import Directions, Problem
from rdr.estimators.penalized.regression import Regression, Regressor
from rdr.estimators.penalized.subset import Search, Subset
from rdr.penalties import Penalty, Ridge

MOST_LEADING = 30  # Components among which a symmetric link, or a second direction, is sought.
ROUNDS = 4
SETTLED = 0.01  # A round's gain for each row, below which the next would not be worth its time.
CLEAR_GAIN = 2.0  # In log likelihood. A round's start has seen the response, which flatters it.
DECISIVE = 0.2  # For each row. After a smaller gain, the mean of the two directions beats either.


def shrunken_directions(penalty: Penalty, problem: Problem, ndim: int) -> Directions:
    """Return the best directions found, which are at least `ndim` where that can be."""
    regress = Regressor(penalty, problem)
    fits = [regress(target) for target in _contrasts(problem)]
    if penalty == Ridge() and suits_logit(problem):
        targets, weights = problem.outcomes.targets[0], problem.outcomes.weights
        fits = [ridge_logit(regress.x, targets > targets.mean(), weights, regress.free)]
    if len(problem.outcomes) == 1:  # Several outcomes already give a direction each.
        fits = _refined(regress, problem, fits[0], ndim)
    model = _linked(fits, problem.outcomes, None)
    loadings, shrunken, _, optimism = map(np.column_stack, zip(*fits, strict=True))
    loadings, rotated = loadings @ model.loadings, not penalty.selects
    return Directions(loadings, model.link, regress.free, shrunken, optimism, rotated)


def _refined(
    regress: Regressor, problem: Problem, first: Regression, ndim: int
) -> list[Regression]:
    """Follow the link from the `first`, linear, fit, and from the best curved start."""
    linear = _linked([first], problem.outcomes.on_straighter_scale(first.held_out), None)
    curved = _curved_start(problem, linear, ndim)
    starts, best, to_beat = [linear], ([first], linear), linear.link_evidence + CLEAR_GAIN
    if ndim > 1:
        starts, to_beat = [curved.model], -np.inf
    elif curved.odds > linear.link_evidence:
        starts.append(curved.model)
    for model in starts:
        last = -np.inf
        for _ in range(ROUNDS):
            fits = [regress(model.working_response(k)) for k in range(model.ndim)]
            model = _linked(fits, model.outcomes, model.link)
            if model.link_evidence > to_beat:
                best, to_beat = (fits, model), model.link_evidence + CLEAR_GAIN
            if not model.link_evidence > last + max(1, SETTLED * len(model.x)):
                break
            last = model.link_evidence
    (refined, *more), model = best
    gain = (model.link_evidence - linear.link_evidence) / problem.outcomes.weights.sum()
    if more or refined is first or gain > DECISIVE:
        return best[0]
    scale = np.copysign(
        first.held_out.std() / refined.held_out.std(),
        np.cov(first.held_out, refined.held_out)[0, 1],
    )
    return [Regression(*(a + scale * b for a, b in zip(first, refined, strict=True)))]


def _curved_start(problem: Problem, linear: IndexModel, ndim: int) -> Subset:
    """Return the best model on the linear variate, the symmetric ones and leading components."""
    leading = problem.components[:, : min(MOST_LEADING, len(problem.x) // 5)]
    columns = np.column_stack([linear.variates, problem.symmetric_variates, leading])
    few = problem.with_columns(columns / (columns.std(axis=0) + 1e-12))
    return Search(replace(few, outcomes=linear.outcomes)).best(ndim, most=max(ndim, 2))


def _linked(fits: list[Regression], outcomes: Outcomes, link: Link | None) -> IndexModel:
    """Fit the link to the leave-one-out variates."""
    variates = np.column_stack([fit.held_out for fit in fits])
    return IndexModel(variates, outcomes, np.eye(len(fits)), link).fitted(6, hold_loadings=True)


def _contrasts(problem: Problem) -> Array:
    """Return the principal components of the outcomes' targets, as rows."""
    targets = problem.outcomes.targets - problem.outcomes.targets.mean(axis=1, keepdims=True)
    sizes, contrasts = np.linalg.svd(targets, full_matrices=False)[1:]
    return np.asarray(contrasts[sizes >= 1e-8 * sizes[0]] * np.sqrt(len(problem.x)))
