"""Predictions of unordered classes."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from rdr._typing import Array
from rdr.prediction.base import Predictor, predictor_for
from rdr.prediction.crossfit import CrossFit
from rdr.prediction.logit import Probabilities
from rdr.sample.responses import Classes, Response


class ClassPredictor(Predictor):
    """The probability of each class, and the likeliest."""

    measures: ClassVar = {"accuracy": "Accuracy", "log_loss": "Log loss"}

    def __init__(self, data: CrossFit) -> None:
        super().__init__(data)
        self.codes = data.sample.response.values.astype(int)
        self.logit = Probabilities(data, self.codes, self.codes.max() + 1)

    def probabilities(self, variates: Array) -> Array:
        return self.logit.predict(variates)

    def typical(self, variates: Array) -> Array:
        return self.probabilities(variates).argmax(axis=1)

    def residuals(self, variates: Array, response: Response) -> Array:
        return 1 - _own(self.probabilities(variates), response.values.astype(int))

    @cached_property
    def accuracy(self) -> float:
        """The share of held-out rows whose likeliest class is their own."""
        right = self.logit.held_out.argmax(axis=1) == self.codes
        return float(np.average(right, weights=self.data.judging_weights))

    @cached_property
    def log_loss(self) -> float:
        """The mean of minus the log probability that held-out rows give their own class."""
        own, weights = _own(self.logit.held_out, self.codes), self.data.judging_weights
        return float(np.average(-np.log(own), weights=weights))


@predictor_for.register
def _(response: Classes, data: CrossFit) -> Predictor:
    return ClassPredictor(data)


def _own(probabilities: Array, codes: Array) -> Array:
    return probabilities[np.arange(len(codes)), codes]
