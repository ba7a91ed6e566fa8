"""Several responses, which share one subspace."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.sample.responses import Numeric, Response

DECIMALS = 10  # Sums of ranks, or of scores, that agree to this many places are tied.


@dataclass(frozen=True, eq=False)
class Multiple(Response):
    """An n x m array of numbers. Only the order within each column is used.

    Attributes
    ----------
    combinations : ndarray, optional
        m x c: the sums of normal `scores` that say what the margins do not, once they are chosen.
    """

    combinations: Array | None = field(default=None, kw_only=True)
    description = "several responses"

    @cached_property
    def margins(self) -> list[Numeric]:
        """Each response on its own."""
        return [Numeric(column) for column in self.values.T]

    @cached_property
    def scores(self) -> Array:
        """The n x m normal scores. They ignore the weights, so a refit has the same ones."""
        return ndtri(self._ranks.T)

    @cached_property
    def components(self) -> list[Numeric]:
        """The margins, and then the `combinations`."""
        if self.combinations is None:
            return self.margins
        sums = (self.scores @ self.combinations).round(DECIMALS)
        return self.margins + [Numeric(column) for column in sums.T]

    @cached_property
    def levels(self) -> Array:
        """Each row's place among the distinct rows of responses, by the sum of their ranks.

        Ties go by one response after another, in an order that ignores how they were listed.
        """
        sums = self._ranks.sum(axis=0).round(DECIMALS)
        keys = np.vstack([sums, self._ranks[np.argsort(self._ranks @ np.exp(sums / sums.max()))]])
        return np.unique(keys.T, axis=0, return_inverse=True)[1].ravel()

    def features(self, weights: Array) -> Array:
        return np.hstack([each.features(weights) for each in self.components])

    def coordinates(self, weights: Array) -> Array:
        return Numeric(self.levels).coordinates(weights)

    def targets(self, weights: Array) -> Array:
        return np.hstack([margin.targets(weights) for margin in self.margins])

    def _cut(self, weights: Array, count: int) -> Array:
        return Numeric(self.levels).slices(weights, count)

    @cached_property
    def _ranks(self) -> Array:
        return np.array([margin.mid_ranks(np.ones(len(self.values))) for margin in self.margins])
