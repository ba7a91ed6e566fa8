"""Right-censored times."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.sample.responses import FREQUENCIES, LEAST_MASS, Numeric, Response


@dataclass(frozen=True, eq=False)
class Censored(Response):
    """Times that are events, or else only lower bounds.

    Ranks come from the Kaplan-Meier estimate F, and a censored row's interval runs from F(t) to 1.
    F only relabels the times, so it need not be right: censoring may depend on the predictors.

    Attributes
    ----------
    events : ndarray
        Whether each time is that of an event.
    """

    events: Array = field(kw_only=True)
    description = "censored times"

    @cached_property
    def times(self) -> Array:
        """Each row's place among the distinct times, from 0."""
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def levels(self) -> Array:
        """Each row's place in the order of time. A censored row outlasts an event at its time."""
        return np.unique(2 * self.times + ~self.events, return_inverse=True)[1]

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), events=self.events[rows])

    def appended(self, value: float | Array) -> Self:
        """Return the response with one more event."""
        return replace(super().appended(value), events=np.append(self.events, True))

    def hazards(self, weights: Array) -> tuple[Array, Array]:
        """Return the hazard h and the weight at risk R, at each distinct time."""
        at_risk = np.cumsum(np.bincount(self.times, weights)[::-1])[::-1] + LEAST_MASS
        hazards = np.bincount(self.times, weights * self.events) / at_risk
        return np.clip(hazards, LEAST_MASS, 1 - LEAST_MASS), at_risk

    def rank_intervals(self, weights: Array) -> Array:
        edges = np.concatenate([[0], 1 - np.cumprod(1 - self.hazards(weights)[0]), [1]])
        return edges[self._ends]

    def through_ranks(self, weights: Array, grad_intervals: Array) -> Array:
        r"""Turn a gradient in the `rank_intervals` into one in the weights.

        With :math:`F_j = 1 - S_j` and :math:`S_j = \prod_{l \le j} (1 - h_l)`, we have
        :math:`\partial F_j = S_j \sum_{l \le j} \partial h_l / (1 - h_l)`. And
        :math:`\partial h_l / \partial w_i` is 1 for an event at time l, less :math:`h_l` while row
        i is at risk, over :math:`R_l`.
        """
        hazards, at_risk = self.hazards(weights)
        grad_edges = np.bincount(self._ends.ravel(), grad_intervals.ravel(), len(hazards) + 2)
        later = np.cumsum((grad_edges[1:-1] * np.cumprod(1 - hazards))[::-1])[::-1]
        rates = later / ((1 - hazards) * at_risk)
        return self.events * rates[self.times] - np.cumsum(hazards * rates)[self.times]

    def features(self, weights: Array) -> Array:
        """Return the means of `Numeric.features` over each row's rank interval.

        Like martingale residuals, they have a constant mean wherever the time does not depend on
        the predictors, whatever the censoring does.
        """
        low, high = self.rank_intervals(weights)[:, :, None]
        middles = np.cos(np.pi * FREQUENCIES * (low + high) / 2)
        return middles * np.sinc(FREQUENCIES * (high - low) / 2) / np.sqrt(FREQUENCIES)

    def coordinates(self, weights: Array) -> Array:
        """Return the normal score of the middle of each rank interval."""
        return ndtri(self.mid_ranks(weights))

    def targets(self, weights: Array) -> Array:
        """Return the mid-ranks, standardized as if uniform. Like `features`, they have no bias."""
        return np.sqrt(12) * (self.mid_ranks(weights)[:, None] - 0.5)

    def _cut(self, weights: Array, count: int) -> Array:
        return Numeric(self.mid_ranks(weights)).slices(weights, count)

    @cached_property
    def _ends(self) -> Array:
        """The places of the intervals' ends among 0, F at each distinct time, and 1."""
        last = self.times.max() + 2
        return np.array([self.times + ~self.events, np.where(self.events, self.times + 1, last)])
