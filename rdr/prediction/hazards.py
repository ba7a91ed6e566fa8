r"""Survival curves, by a penalised hazard regression on splines of the variates.

Time is measured by the marginal cumulative hazard :math:`u = -\log S_{KM}(t)`, and cut into
intervals with equal numbers of events. In interval j a row's hazard on that scale is constant:
:math:`\log \lambda_j(v) = a_j + f(v) + z_j g(v)`, where :math:`z_j` rises with time. With
:math:`g = 0` this is Cox's model, and :math:`g` lets hazards converge or cross.
"""

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.prediction.crossfit import CrossFit
from rdr.prediction.logit import HOPELESS, PENALTIES
from rdr.prediction.newton import maximize
from rdr.prediction.splines import SplineDesign, model_weights, roughness_cost
from rdr.sample.censored import Censored

INTERVAL_EVENTS, MOST_INTERVALS = 8, 30  # Eight events fix an interval's baseline to about a third.
KNOTS, MOST_KNOTS = 0.8, 100  # This many for each variate, times the root of the number of events.
TIME_VARYING = 0.5  # The prior spread of g beside that of f, so that hazards lean to proportional.
BASELINE_PENALTY = 0.01  # Keeps the a_j of an interval that a fold empties finite.
LOG_HAZARDS = -40.0, 15.0  # Beyond these, survival is 1 or 0 to rounding error.
LAST_STEP = 3.0  # The most that one time adds to u. Kaplan and Meier's last step may be infinite.
LEAST_LOG_LIKELIHOOD = -20.0  # Well below that of any event that a fit expects.


class HazardRegression:
    """The cumulative hazard at any time, given the variates.

    Attributes
    ----------
    times : ndarray
        The distinct observed times.
    held_out : ndarray
        Each row's hazards in the intervals, as fitted without its fold.
    """

    def __init__(self, data: CrossFit, response: Censored) -> None:
        (n, ndim), weights = data.sample.x.shape, data.sample.weights
        self.times, nevents = np.unique(response.values), response.events.sum()
        steps = np.minimum(-np.log1p(-response.hazards(weights)[0]), LAST_STEP)
        self._clock = np.r_[0, steps.cumsum()]  # u before the first time, and after each.
        count = np.clip(nevents // INTERVAL_EVENTS, 1, MOST_INTERVALS)
        ends = self._clock[response.times[response.events] + 1]
        cuts = np.quantile(ends, np.arange(1, count) / count, method="lower") if nevents else []
        self._edges = np.unique(np.r_[0, cuts, self._clock[-1]])
        count = len(self._edges) - 1
        self._trend = TIME_VARYING * ndtri((np.arange(count) + 0.5) / count)

        # An event survives up to its time, and fails in that time's step of u.
        self._exposures = self._elapsed(self._clock[response.times + ~response.events])
        self._steps = self._elapsed(self._clock[response.times + 1]) - self._exposures
        design = SplineDesign(data, int(min(KNOTS * ndim * np.sqrt(nevents), MOST_KNOTS)))
        self._basis, weights = design.basis, weights * design.leverage_weights

        fits = [np.zeros(count + 2 * (design.whole.shape[1] - 1)) for _ in data.folds]
        paths, starts, losses = [], [], []
        for penalty, cost in zip(n * PENALTIES, roughness_cost(PENALTIES), strict=True):
            hazards = np.ones((n, count))
            for k, (held_out, matrix) in enumerate(design.folds()):
                fits[k] = self._fit(matrix, weights * ~held_out, penalty, fits[k])
                hazards[held_out] = self._hazards(matrix[held_out], fits[k])
            paths.append(hazards)
            starts.append(fits[0])
            losses.append(cost - data.judging_weights @ _tempered(self.log_likelihoods(hazards)))
            if losses[-1] > min(losses) + HOPELESS:
                break
        best = round(float(model_weights(np.array(losses)) @ np.arange(len(losses))))
        self.held_out = paths[best]
        self._coefficients = self._fit(design.whole, weights, n * PENALTIES[best], starts[best])

    def predict(self, variates: Array) -> Array:
        """Return the hazards of new rows in each interval."""
        return self._hazards(self._basis(variates), self._coefficients)

    def survival(self, hazards: Array, times: Array) -> Array:
        """Return each row's chance of outlasting each time."""
        clock = self._clock[np.searchsorted(self.times, times, side="right")]
        return np.exp(-hazards @ self._elapsed(clock).T)

    def quantiles(self, hazards: Array, levels: Array) -> Array:
        """Return the first time by which each level is reached, or else the last time."""
        columns = []
        widths = np.diff(self._edges)
        before = np.cumsum(hazards * widths, axis=1) - hazards * widths
        for needed in -np.log1p(-levels):
            clock = np.clip((needed - before) / hazards, 0, widths).sum(axis=1)
            columns.append(np.searchsorted(self._clock[1:-1], clock))
        return self.times[np.array(columns, int).reshape(len(levels), len(hazards)).T]

    def log_likelihoods(self, hazards: Array) -> Array:
        r"""Return :math:`-\sum_j \lambda_j e_j + \delta \log(1 - e^{-\lambda \Delta})` by row.

        Here e is the row's exposure in each interval, and an event has the step :math:`\Delta`.
        """
        final = np.einsum("ij,ij->i", hazards, self._steps)
        failure = np.log(-np.expm1(-np.where(final > 0, final, np.inf)))
        return failure - np.einsum("ij,ij->i", hazards, self._exposures)

    def _elapsed(self, clock: Array) -> Array:
        """Return how much of each interval has passed at each value of u."""
        return np.clip(clock[:, None] - self._edges[:-1], 0, np.diff(self._edges))

    def _hazards(self, matrix: Array, coefficients: Array) -> Array:
        baseline, curves = np.split(coefficients, [len(self._trend)])
        f, g = curves.reshape(2, -1) @ matrix[:, 1:].T
        return np.exp(np.clip(baseline + f[:, None] + g[:, None] * self._trend, *LOG_HAZARDS))

    def _fit(self, matrix: Array, weights: Array, penalty: float, start: Array) -> Array:
        r"""Maximise the penalised likelihood.

        With :math:`m = \lambda \Delta` and :math:`q = m / (e^m - 1)`, a row's derivative in
        :math:`\log \lambda_j` is :math:`\delta q - \lambda_j e_j`, and minus its second is
        :math:`\delta q (q + m - 1) + \lambda_j e_j`.
        """
        x, z = matrix[:, 1:], self._trend
        penalties = np.r_[np.full(len(z), BASELINE_PENALTY), np.full(2 * x.shape[1], penalty)]
        powers = np.vander(z, 3, increasing=True)

        def evaluate(coefficients: Array) -> tuple[float, Array]:
            hazards = self._hazards(matrix, coefficients)
            return weights @ self.log_likelihoods(
                hazards
            ) - penalties @ coefficients**2 / 2, hazards

        def newton_step(coefficients: Array, hazards: Array) -> tuple[Array, float]:
            m, expected = hazards * self._steps, hazards * self._exposures
            q = m * np.exp(-m) / np.where(m > 0, -np.expm1(-m), 1)
            first = weights[:, None] * (q - expected)
            second = weights[:, None] * (q * (q + m - 1) + expected)
            gradient = np.r_[first.sum(axis=0), (x.T @ (first @ powers[:, :2])).T.ravel()]
            gradient -= penalties * coefficients
            mixed = np.hstack([second.T @ x, (second * z).T @ x])
            ff, fg, gg = ((x.T * moment) @ x for moment in (second @ powers).T)
            curves = np.block([[ff, fg], [fg, gg]])
            information = np.block([[np.diag(second.sum(axis=0)), mixed], [mixed.T, curves]])
            step = np.linalg.solve(information + np.diag(penalties), gradient)
            return step, step @ gradient / 2

        return maximize(evaluate, newton_step, start)


def _tempered(log_likelihoods: Array) -> Array:
    """Bound the say of a row that outlives its prediction, whose loss grows exponentially."""
    return np.logaddexp(log_likelihoods, LEAST_LOG_LIKELIHOOD)
