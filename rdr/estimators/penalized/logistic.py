"""Ridge logistic regression, as the first direction between two classes.

Least squares on the labels gives the rows far from the boundary as much say as those near it. Where
the classes nearly separate, its held-out log loss is up to 1.4 times that of a logit.
"""

import numpy as np
from scipy.special import expit

from rdr._typing import Array
from rdr.estimators.penalized.problem import Problem
from rdr.estimators.penalized.regression import Regression

STRENGTHS = np.logspace(3.5, -1, 10)  # On unit variances: from the class means to a logit.
MOST_COMPONENTS = 150  # With more, any labels separate, and the steps are slow.
STEPS = 4  # Of Newton's method, from the solution at the last strength.
FLOOR = 0.002  # Added to each held-out probability, so that no one wrong label picks the strength.
FREE = 1e-6  # The intercept's penalty.


def suits_logit(problem: Problem) -> bool:
    """Return whether there is one response with two values, no clusters and few components."""
    outcomes = problem.outcomes
    two = len(outcomes) == 1 and len(np.unique(outcomes.targets)) == 2 and not outcomes.scaled
    return two and not problem.is_clustered and problem.components.shape[1] <= MOST_COMPONENTS


def ridge_logit(x: Array, labels: Array, weights: Array, free: Array) -> Regression:
    """Return the fit whose strength has the best leave-one-out likelihood.

    With H minus the Hessian and ``v = w p (1 - p)``, leaving out a row lowers the coefficients by
    about one Newton step, ``inv(H) x w (y - p) / (1 - v x' inv(H) x)``.

    Parameters
    ----------
    x : ndarray
        Uncorrelated components.
    labels : ndarray
        Booleans.
    free : ndarray
        The components that the inner estimator will refit.
    """
    design, signs = np.column_stack([np.ones(len(x)), x]), np.where(labels, 1, -1)
    coefficients, least = np.zeros(design.shape[1]), np.inf
    for strength in STRENGTHS:
        penalties = np.r_[FREE, np.full(x.shape[1], strength)]
        for _ in range(STEPS):
            p = expit(design @ coefficients)
            scores, variances = weights * (labels - p), weights * p * (1 - p)
            inverse = np.linalg.inv((design.T * variances) @ design + np.diag(penalties))
            coefficients = coefficients + inverse @ (scores @ design - penalties * coefficients)
        steps = design @ inverse
        steps *= (scores / (1 - variances * np.sum(steps * design, axis=1)))[:, None]
        logits = np.sum(design * (coefficients - steps), axis=1)
        loss = -weights @ np.log(FLOOR + expit(signs * logits))
        if loss >= least:
            break
        least, loadings, changes = loss, coefficients[1:], x * steps[:, 1:]
    penalized = ~np.isin(np.arange(x.shape[1]), free)
    held_out = x @ loadings - changes.sum(axis=1)
    return Regression(loadings, loadings * penalized, held_out, changes @ penalized)
