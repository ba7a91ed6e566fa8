"""Predictions of a right-censored time. None goes beyond the longest follow-up."""

from functools import cached_property

import numpy as np

from rdr._typing import Array
from rdr.prediction.base import Predictor, predictor_for
from rdr.prediction.crossfit import CrossFit
from rdr.prediction.hazards import HazardRegression
from rdr.sample.censored import Censored

MEAN_POINTS = 200  # The most times at which a survival curve is found, for its area.


class CensoredPredictor(Predictor):
    """Survival curves, with their quantiles and their areas."""

    def __init__(self, data: CrossFit, response: Censored) -> None:
        super().__init__(data)
        self.response, self.measures = response, {"concordance": "Concordance"}

    @cached_property
    def regression(self) -> HazardRegression:
        """The hazards."""
        return HazardRegression(self.data, self.response)

    def typical(self, variates: Array) -> Array:
        return self.quantiles(variates, np.array([0.5]))[:, 0]

    def quantiles(self, variates: Array, levels: Array) -> Array:
        return self.regression.quantiles(self.regression.predict(variates), levels)

    def mean(self, variates: Array) -> Array:
        return self._restricted_mean(self.regression.predict(variates))

    def survival(self, variates: Array, times: Array) -> Array:
        return self.regression.survival(self.regression.predict(variates), times)

    @property
    def held_out(self) -> Array:
        """The restricted mean times."""
        return self._restricted_mean(self.regression.held_out)

    def measure(self, name: str, held_out: Array) -> float:
        """Return Harrell's C: how often a row that outlasts an event was predicted to.

        Pairs are taken within folds, so that one fit predicts both rows.
        """
        balance = comparable = 0.0
        for fold, _ in self.data.folds:
            weights, levels = self.data.sample.weights[fold], self.response.levels[fold]
            events, predicted = self.response.events[fold], held_out[fold]
            later = levels > levels[events, None]
            agree = np.where(later, np.sign(predicted - predicted[events, None]), 0)
            comparable += np.einsum("i,ij,j", weights[events], later, weights)
            balance += float(weights[events] @ agree @ weights)
        return 0.5 + balance / (2 * comparable) if comparable else np.nan

    def _restricted_mean(self, hazards: Array) -> Array:
        """Return the area under each curve. Between the times that are used, it is interpolated."""
        times = self.regression.times
        used = times[np.unique(np.linspace(0, len(times) - 1, MEAN_POINTS).round().astype(int))]
        lower = np.searchsorted(used, times[:-1], side="right") - 1
        onward, widths = (times[:-1] - used[lower]) / np.diff(used)[lower], np.diff(times)
        areas = np.bincount(np.r_[lower, lower + 1], np.r_[1 - onward, onward] * np.tile(widths, 2))
        return times[0] + self.regression.survival(hazards, used[: len(areas)]) @ areas


@predictor_for.register
def _(response: Censored, data: CrossFit) -> Predictor:
    return CensoredPredictor(data, response)
