"""The distribution of a response about its curve, from the held-out residuals."""

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.special import ndtr, ndtri

from rdr._typing import Array
from rdr.prediction.crossfit import CrossFit
from rdr.prediction.curves import LARGEST, LocationScale

DISCRETE = 4  # With this many rows to each distinct response, quantiles are observed values.
ANCHORS = np.linspace(0, 1, 21)  # The ranks of the location at which residuals are tabulated.
SCORES = np.linspace(-4, 4, 161)  # The normal scores of the levels at which they are.
WINDOW = 2.0  # The window on those ranks is normal, with a deviation of WINDOW / rows ** 0.4.
TUNED = 4  # Bands widen by this over the rows, since the curve was tuned on the same residuals.
BACKGROUND = 1e-9  # Every row's least weight in a window, so that no window is empty.


class ResidualDistribution:
    """The distribution of ``location + spread * e``, within the observed range.

    The standardised residual e is drawn from those of the held-out rows with a like location. So
    its shape may change along the curve, as it does when a response nears a bound.
    """

    def __init__(self, data: CrossFit, curve: LocationScale) -> None:
        self.curve, y, counted = curve, data.sample.response.values, data.sample.weights > 0
        observed = np.unique(y[counted])
        discrete = DISCRETE * len(observed) <= data.ndistinct * counted.mean()
        self._support = observed if discrete else None

        judged = data.judging_weights > 0
        weights = data.judging_weights[judged]
        location, spread = curve.held_out_location[judged], curve.held_out_spread[judged]
        order = np.argsort(location, kind="stable")
        self._locations, self._ranks = location[order], plotting_positions(weights[order])
        width = WINDOW / len(weights) ** 0.4 if data.sample.x.shape[1] else np.inf
        gaps = (self._rank(location) - ANCHORS[:, None]) / width
        windows = weights * (np.exp(-(gaps**2) / 2) + BACKGROUND)

        with np.errstate(over="ignore"):
            residuals = np.clip((y[judged] - location) / spread, -LARGEST, LARGEST)
        self._means = windows @ (spread * residuals) / (windows @ spread)
        residuals *= curve.relative_errors[judged] * (1 + TUNED / len(weights))
        order = np.argsort(residuals, kind="stable")
        table = [
            np.interp(ndtr(SCORES), plotting_positions(window), residuals[order])
            for window in windows[:, order]
        ]
        self._quantiles = RegularGridInterpolator((ANCHORS, SCORES), np.array(table))

    def quantiles(self, location: Array, spread: Array, levels: Array) -> Array:
        """Return the quantiles at n x m levels. Outside (0, 1] they are infinite."""
        scores = np.clip(ndtri(np.clip(levels, 0, 1)), SCORES[0], SCORES[-1])
        residuals = self._quantiles((self._rank(location)[:, None], scores))
        values = location[:, None] + spread[:, None] * residuals
        values = np.clip(values, self.curve.low, self.curve.high)
        if self._support is not None:
            halfway = self._support[1:] / 2 + self._support[:-1] / 2
            values = self._support[np.searchsorted(halfway, values)]
        return np.select([levels <= 0, levels > 1], [-np.inf, np.inf], values)

    def mean(self, location: Array, spread: Array) -> Array:
        """Return the mean, which adds the residuals' mean to the location (Duan's smearing)."""
        shift = spread * np.interp(self._rank(location), ANCHORS, self._means)
        return np.clip(location + shift, *self.curve.limits)

    def _rank(self, location: Array) -> Array:
        return np.interp(location, self._locations, self._ranks)


def plotting_positions(weights: Array) -> Array:
    """Return i / (n + 1) for n sorted rows, the chance that a new row falls below the i-th.

    With unequal weights, the new row is given the weight of a typical one.
    """
    typical = weights @ weights / weights.sum()
    return (np.cumsum(weights) + (typical - weights) / 2) / (weights.sum() + typical)
