r"""Predictions of a number: its typical value, its quantiles and its mean.

A value that many rows share, such as a cost of 0, is a point mass :math:`a_j` with a probability
:math:`p_j(v)` from a logit. The other rows have a curve of their own, and the distribution
:math:`G` about it. So :math:`F(t \mid v) = \sum_j p_j(v) 1(a_j \le t) + p_0(v) G(t \mid v)`. With
no such value :math:`F = G`, and with no other rows :math:`p_0 = 0`.
"""

from functools import cached_property

import numpy as np

from rdr._typing import Array
from rdr.prediction.base import Predictor, predictor_for
from rdr.prediction.crossfit import CrossFit
from rdr.prediction.curves import LocationScale
from rdr.prediction.logit import Probabilities, first_reaching
from rdr.prediction.residuals import ResidualDistribution
from rdr.sample.censored import Censored
from rdr.sample.responses import Numeric

MASS_SHARE = 0.05  # The least share of a point mass. A smaller one moves no usual band.
FEWEST_ROWS = 10  # That can support a point mass, or a curve of the rest.


class NumericPredictor(Predictor):
    """A robust curve, and the distribution above. Each part is fitted when first needed."""

    def __init__(self, data: CrossFit) -> None:
        super().__init__(data)
        self.y, self.measures = data.sample.response.values, {"rsquared": "R-squared"}
        self._masses = _point_masses(self.y, data.sample.weights)
        self._others = ~np.isin(self.y, self._masses)

    @cached_property
    def curve(self) -> LocationScale:
        """The location and spread of all rows."""
        return LocationScale(self.data)

    def typical(self, variates: Array) -> Array:
        return self.curve.predict(variates)[0]

    def mean(self, variates: Array) -> Array:
        curve = self._rest.curve.predict(variates) if self._rest else ()
        return self._mean(self._shares(variates), curve)

    def quantiles(self, variates: Array, levels: Array) -> Array:
        r"""Invert the distribution function.

        Let :math:`P_j` be the probability of the masses up to :math:`a_j`, with :math:`P_0 = 0` and
        :math:`a_0 = -\infty`. The quantile is :math:`\min_j \max(a_j, G^{-1}((\tau - P_j) / p_0))`.
        """
        shares = self._shares(variates)
        if not self._rest:
            return self._masses[first_reaching(shares, levels)]
        curve, other = self._rest.curve.predict(variates), shares[:, -1:]
        left = np.tile(levels, (len(variates), 1))
        quantiles = self._rest.quantiles(*curve, left / other)
        for j, mass in enumerate(self._masses):
            left = left - shares[:, j, None]
            candidates = np.maximum(mass, self._rest.quantiles(*curve, left / other))
            quantiles = np.minimum(quantiles, candidates)
        return np.minimum(quantiles, self.y.max())

    def survival(self, variates: Array, times: Array) -> Array:
        return self._uncensored.survival(variates, times)

    @property
    def held_out(self) -> Array:
        """The means."""
        rest = self._rest
        shares = self._logit.held_out if self._logit else np.ones((len(self.y), 1))
        curve = (rest.curve.held_out_location, rest.curve.held_out_spread) if rest else ()
        return self._mean(shares, curve)

    def measure(self, name: str, held_out: Array) -> float:
        """Return one less the mean squared error over the response's variance."""
        errors, weights = self.y - held_out, self.data.judging_weights
        deviations = self.y - weights / weights.sum() @ self.y
        size = np.abs(deviations).max()  # Keeps the squares finite.
        return float(1 - weights @ (errors / size) ** 2 / (weights @ (deviations / size) ** 2))

    @cached_property
    def _logit(self) -> Probabilities | None:
        """The probabilities of the point masses and then of the rest, if there are masses."""
        if not len(self._masses):
            return None
        codes = np.where(self._others, len(self._masses), np.searchsorted(self._masses, self.y))
        return Probabilities(self.data, codes, codes.max() + 1)

    @cached_property
    def _rest(self) -> ResidualDistribution | None:
        """The distribution of the rows outside the point masses, if there are any."""
        if not self._others.any():
            return None
        data = self.data.reweighted(self._others)
        return ResidualDistribution(data, self.curve if self._others.all() else LocationScale(data))

    @cached_property
    def _uncensored(self) -> Predictor:
        """The response as times that were all observed."""
        return predictor_for(Censored(self.y, events=np.ones(len(self.y), bool)), self.data)

    def _shares(self, variates: Array) -> Array:
        return self._logit.predict(variates) if self._logit else np.ones((len(variates), 1))

    def _mean(self, shares: Array, curve: tuple[Array, ...]) -> Array:
        mean = shares[:, : len(self._masses)] @ self._masses
        return mean + shares[:, -1] * self._rest.mean(*curve) if self._rest else mean


@predictor_for.register
def _(response: Numeric, data: CrossFit) -> Predictor:
    return NumericPredictor(data)


def _point_masses(y: Array, weights: Array) -> Array:
    """Return the values that many rows share. If too little else is left, return all values."""
    values, levels, counts = np.unique(y, return_inverse=True, return_counts=True)
    common = (np.bincount(levels, weights) >= MASS_SHARE * weights.sum()) & (counts >= FEWEST_ROWS)
    if common.any() and (counts[~common].sum() < FEWEST_ROWS or (~common).sum() == 1):
        return values
    return values[common]
