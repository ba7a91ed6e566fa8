"""Several responses, which share one subspace."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.sample.responses import Numeric, Response

DECIMALS = 10  # Sums of ranks, or of scores, that agree to this many places are tied.


class Combinations(NamedTuple):
    """Functions of several responses' normal scores that say what the margins do not.

    Attributes
    ----------
    sums : ndarray
        m x c multipliers of the scores.
    pairs : list of tuple
        The responses whose correlation varies. Each pair gives its sum and its difference.
    """

    sums: Array
    pairs: list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Partnered(Numeric):
    """A pair's sum with its difference as the `partner`, or the difference with the sum."""

    partner: Array = field(kw_only=True)

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), partner=self.partner[rows])


@dataclass(frozen=True, eq=False)
class Multiple(Response):
    """An n x m array of numbers. Only the order within each column is used.

    Attributes
    ----------
    combinations : Combinations, optional
        None until an estimator has chosen them.
    """

    combinations: Combinations | None = field(default=None, kw_only=True)
    description = "several responses"

    @cached_property
    def margins(self) -> list[Numeric]:
        """Each response on its own."""
        return [Numeric(column) for column in self.values.T]

    @cached_property
    def scores(self) -> Array:
        """The n x m normal scores, with unit spread. They ignore the weights, as refits need."""
        return _unit(ndtri(self._ranks.T))

    @cached_property
    def components(self) -> list[Numeric]:
        """The margins, and then the `combinations`."""
        if self.combinations is None:
            return self.margins
        sums = (self.scores @ self.combinations.sums).round(DECIMALS)
        found = self.margins + [Numeric(column) for column in sums.T]
        for j, k in self.combinations.pairs:
            first, second = self.scores[:, j], self.scores[:, k]
            both = np.round([first + second, first - second], DECIMALS)
            found += [Partnered(own, partner=_unit(other)) for own, other in (both, both[::-1])]
        return found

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


def _unit(scores: Array) -> Array:
    """Standardize scores, which may be constant within a stratum."""
    return (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 10.0**-DECIMALS)
