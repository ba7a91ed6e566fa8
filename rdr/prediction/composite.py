"""Predictors made of others: one for each of several responses, or one for each stratum."""

from collections.abc import Callable

import numpy as np

from rdr._typing import Array
from rdr.prediction.base import Predictor, predictor_for
from rdr.prediction.crossfit import CrossFit
from rdr.sample.multiple import Multiple
from rdr.sample.stratified import Stratified


class MultiplePredictor(Predictor):
    """Each response on its own. The second axis of what it returns runs over the responses."""

    def __init__(self, data: CrossFit, response: Multiple) -> None:
        super().__init__(data)
        self.margins = [predictor_for(y, data.with_response(y)) for y in response.margins]
        self.measures = self.margins[0].measures

    def typical(self, variates: Array) -> Array:
        return np.stack([margin.typical(variates) for margin in self.margins], axis=1)

    def mean(self, variates: Array) -> Array:
        return np.stack([margin.mean(variates) for margin in self.margins], axis=1)

    def quantiles(self, variates: Array, levels: Array) -> Array:
        return np.stack([margin.quantiles(variates, levels) for margin in self.margins], axis=1)

    def measure(self, name: str, held_out: Array) -> Array:
        return np.array([y.measure(name, held_out[:, j]) for j, y in enumerate(self.margins)])

    @property
    def held_out(self) -> Array:
        return np.stack([margin.held_out for margin in self.margins], axis=1)


class StratifiedPredictor(Predictor):
    """A predictor for each stratum. The code of a row's stratum follows its variates."""

    def __init__(self, data: CrossFit, response: Stratified) -> None:
        super().__init__(data)
        self._strata = response.strata
        self.parts = [
            predictor_for(part, data.take(rows).with_response(part))
            for rows, part in response.parts
        ]
        self._pooled = predictor_for(response.pooled, data.with_response(response.pooled))
        self.measures = self._pooled.measures

    def typical(self, variates: Array) -> Array:
        return self._joined(variates, lambda part, v: part.typical(v))

    def mean(self, variates: Array) -> Array:
        return self._joined(variates, lambda part, v: part.mean(v))

    def quantiles(self, variates: Array, levels: Array) -> Array:
        return self._joined(variates, lambda part, v: part.quantiles(v, levels))

    def probabilities(self, variates: Array) -> Array:
        return self._joined(variates, lambda part, v: part.probabilities(v))

    def survival(self, variates: Array, times: Array) -> Array:
        return self._joined(variates, lambda part, v: part.survival(v, times))

    def measure(self, name: str, held_out: Array) -> float | Array:
        return self._pooled.measure(name, held_out)

    @property
    def held_out(self) -> Array:
        return self._joined(self._strata[:, None], lambda part, _: part.held_out)

    def _joined(self, variates: Array, ask: Callable[[Predictor, Array], Array]) -> Array:
        """Ask each stratum's predictor about its own rows, and keep the rows' order."""
        codes = variates[:, -1]
        answers = [ask(part, variates[codes == k, :-1]) for k, part in enumerate(self.parts)]
        return np.concatenate(answers)[np.argsort(np.argsort(codes, kind="stable"))]


@predictor_for.register
def _several(response: Multiple, data: CrossFit) -> Predictor:
    return MultiplePredictor(data, response)


@predictor_for.register
def _by_stratum(response: Stratified, data: CrossFit) -> Predictor:
    return StratifiedPredictor(data, response)
