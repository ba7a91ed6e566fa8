"""Several responses, which share one subspace."""

from functools import cached_property

import numpy as np

from rdr._typing import Array
from rdr.sample.responses import Numeric, Response


class Multiple(Response):
    """An n x m array of numbers. Only the order within each column is used."""

    description = "several responses"

    @cached_property
    def margins(self) -> list[Numeric]:
        """Each response on its own."""
        return [Numeric(column) for column in self.values.T]

    @cached_property
    def levels(self) -> Array:
        """Each row's place among the distinct rows of responses, by the sum of their ranks."""
        ranks = np.array([margin.mid_ranks(np.ones(len(self.values))) for margin in self.margins])
        keys = np.column_stack([np.sort(ranks, axis=0).sum(axis=0).round(12), ranks.T])
        return np.unique(keys, axis=0, return_inverse=True)[1].ravel()

    def features(self, weights: Array) -> Array:
        return np.hstack([margin.features(weights) for margin in self.margins])

    def coordinates(self, weights: Array) -> Array:
        return Numeric(self.levels).coordinates(weights)

    def targets(self, weights: Array) -> Array:
        return np.hstack([margin.targets(weights) for margin in self.margins])

    def _cut(self, weights: Array, count: int) -> Array:
        return Numeric(self.levels).slices(weights, count)
