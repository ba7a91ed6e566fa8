"""Predictions of classes, unordered or ordered."""

from functools import cached_property

import numpy as np

from rdr._typing import Array
from rdr.prediction.base import Predictor, predictor_for
from rdr.prediction.crossfit import CrossFit
from rdr.prediction.logit import Probabilities, first_reaching
from rdr.sample.responses import Classes, Ordered


class ClassPredictor(Predictor):
    """The probability of each class, and the likeliest."""

    def __init__(self, data: CrossFit) -> None:
        super().__init__(data)
        self.measures = {"accuracy": "Accuracy", "log_loss": "Log loss"}
        self._codes = data.sample.response.values.astype(int)

    def probabilities(self, variates: Array) -> Array:
        return self._logit.predict(variates)

    def typical(self, variates: Array) -> Array:
        return self.probabilities(variates).argmax(axis=1)

    @property
    def held_out(self) -> Array:
        """The probabilities."""
        return self._logit.held_out

    def measure(self, name: str, held_out: Array) -> float:
        if name == "accuracy":
            by_row = held_out.argmax(axis=1) == self._codes
        else:
            by_row = -np.log(held_out[np.arange(len(held_out)), self._codes])
        return float(np.average(by_row, weights=self.data.judging_weights))

    @cached_property
    def _logit(self) -> Probabilities:
        return Probabilities(self.data, self._codes, int(self.data.largest) + 1)


class OrderedPredictor(ClassPredictor):
    """Classes with an order, and so with quantiles."""

    def quantiles(self, variates: Array, levels: Array) -> Array:
        return first_reaching(self.probabilities(variates), levels)


@predictor_for.register
def _unordered(response: Classes, data: CrossFit) -> Predictor:
    return ClassPredictor(data)


@predictor_for.register
def _ordered(response: Ordered, data: CrossFit) -> Predictor:
    return OrderedPredictor(data)
