"""What the tests of terms take from each kind of response."""

from functools import singledispatch

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri

from rdr._typing import Array
from rdr.diagnostics.inference.least_squares import TINY, Span
from rdr.sample.multiple import Multiple
from rdr.sample.responses import Response
from rdr.sample.stratified import Stratified

MOST_LOG_HAZARD = 10.0  # Log hazard ratios level off here, so that a far row cannot overflow.
SHRINKAGE = 0.01  # Of Cox's model, which has no maximum where a level has no event.
TOLERANCE = 1e-7  # Of its gradient, in standard errors.


@singledispatch
def response_scores(response: Response, weights: Array) -> Array:
    """Return n x m functions of the response, whose means the tests compare.

    Classes give their indicators. An ordered response gives its normal scores: the mean of the
    normal quantiles over each row's rank interval.
    """
    if not response.graded:
        return response.features(weights)
    low, high = response.rank_intervals(weights)
    density = np.exp(-(ndtri([low, high]) ** 2) / 2) / np.sqrt(2 * np.pi)
    return ((density[0] - density[1]) / np.maximum(high - low, TINY))[:, None]


@response_scores.register
def _of_several(response: Multiple, weights: Array) -> Array:
    return np.hstack([response_scores(margin, weights) for margin in response.margins])


@response_scores.register
def _within_strata(response: Stratified, weights: Array) -> Array:
    scores = response_scores(response.pooled, weights)
    if response.pooled.graded:
        for rows, part in response.parts:
            scores[rows] = response_scores(part, weights[rows])
    return scores


def martingale_residuals(span: Span, root_weights: Array, survival: Array) -> Array:
    r"""Return the weighted :math:`\delta - e^\eta \Lambda(t)` of Cox's model on some regressors.

    They have mean 0 however the censoring depends on the predictors, as other residuals do not.
    `survival` holds each row's stratum, the rank of its time, and its event indicator.
    """
    strata, times, events = survival.T
    roots, shape = root_weights[:, 0], (strata.max() + 1, times.max() + 1)
    cells, weights = np.ravel_multi_index((strata, times), shape), roots**2
    deaths = np.bincount(cells, weights * events, np.prod(shape)).reshape(shape)
    penalty = SHRINKAGE * np.average(events, weights=weights)

    def fit(point: Array) -> tuple[float, Array, Array]:
        """Return Breslow's partial log likelihood, the residuals, and the levelling's slope."""
        bounded = np.tanh(span.fitted(point[:, None])[:, 0] / roots / MOST_LOG_HAZARD)
        risks = np.exp(MOST_LOG_HAZARD * bounded)
        leaving = np.bincount(cells, weights * risks, deaths.size).reshape(shape)
        at_risk = np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1] + TINY
        value = (weights * events) @ np.log(risks) - np.sum(deaths * np.log(at_risk))
        hazards = np.cumsum(deaths / at_risk, axis=1)[strata, times]
        return value, roots * (events - risks * hazards), 1 - bounded**2

    def loss(point: Array) -> tuple[float, Array]:
        value, residuals, slopes = fit(point)
        gradient = span.fitted((residuals * slopes)[:, None])[:, 0]
        return penalty * point @ point / 2 - value, penalty * point - gradient

    options = {"gtol": TOLERANCE, "ftol": 0}
    found = minimize(loss, np.zeros(len(roots)), jac=True, method="L-BFGS-B", options=options)
    return fit(found.x)[1][:, None]
