"""The kinds of response, and all that an estimator may ask of one.

A new kind is a subclass of `Response`. What depends on the kind in a higher layer, such as its
working model or its predictions, is looked up by the subclass, in one place.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from rdr._typing import Array
from rdr.sample.units import standardize

LEAST_MASS = 1e-9  # A response with no weight still gets a rank interval, so its log is finite.
FREQUENCIES = np.arange(1, 5)  # Of the cosines of the rank. Four see a link with three turns.


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """The response of each row.

    Attributes
    ----------
    given_slices : ndarray, optional
        The codes of the user's own slices.
    graded : bool
        Whether similarity falls off with the distance between `coordinates`. If not, two responses
        are either equal or unrelated.
    """

    values: Array
    given_slices: Array | None = None
    graded: ClassVar[bool] = True
    description: ClassVar[str]  # What a model that cannot take this kind says that it got.

    @cached_property
    def levels(self) -> Array:
        """Each row's place among the distinct responses, from 0. This is the responses' order."""
        return np.unique(self.values, return_inverse=True)[1]

    @property
    def parts(self) -> list[tuple[Array, "Response"]]:
        """The rows of each stratum, with their response. Without strata there is one part."""
        return [(np.arange(len(self.values)), self)]

    def take(self, rows: Array) -> Self:
        """Return the response of some rows."""
        slices = None if self.given_slices is None else self.given_slices[rows]
        return replace(self, values=self.values[rows], given_slices=slices)

    def nearest(self, value: float | Array) -> int:
        """Return the row whose response is nearest to a value."""
        return int(np.abs(self.values - value).reshape(len(self.values), -1).sum(axis=1).argmin())

    def appended(self, value: float | Array) -> Self:
        """Return the response with one more row, in the slice of the nearest response."""
        longer = self.take(np.append(np.arange(len(self.values)), self.nearest(value)))
        return replace(longer, values=np.concatenate([self.values, [value]]))

    def rank_edges(self, weights: Array) -> Array:
        """Return the points that cut (0, 1) into a piece for each level, as long as its mass."""
        mass = np.bincount(self.levels, weights)
        edges = np.zeros(len(mass) + 1)
        np.cumsum(np.maximum(mass / mass.sum(), LEAST_MASS), out=edges[1:])
        return edges / edges[-1]

    def rank_intervals(self, weights: Array) -> Array:
        """Return the 2 x n ends of each row's rank interval, F(y-) and F(y)."""
        return self.rank_edges(weights)[np.array([self.levels, self.levels + 1])]

    def through_ranks(self, weights: Array, grad_intervals: Array) -> Array:
        r"""Turn a gradient in the `rank_intervals` into one in the weights.

        An end is :math:`F(t) = \sum_i w_i 1(y_i \le t) / W`, so
        :math:`\partial F(t) / \partial w_i = (1(y_i \le t) - F(t)) / W`.
        """
        edges, ends = self.rank_edges(weights), np.concatenate([self.levels, self.levels + 1])
        grad_edges = np.bincount(ends, grad_intervals.ravel(), len(edges))
        at_or_above = np.cumsum(grad_edges[::-1])[::-1]
        return (at_or_above[self.levels + 1] - grad_edges @ edges) / weights.sum()

    def mid_ranks(self, weights: Array) -> Array:
        """Return the middle of each row's rank interval."""
        low, high = self.rank_intervals(weights)
        return (low + high) / 2

    def slices(self, weights: Array, count: int) -> Array:
        """Return each row's slice, from 0. Tied responses share one, and none is empty."""
        labels = self._cut(weights, count) if self.given_slices is None else self.given_slices
        filled = np.bincount(labels, weights) > 0
        return np.maximum(np.cumsum(filled) - 1, 0)[labels]

    @abstractmethod
    def features(self, weights: Array) -> Array:
        """Return n x m bounded functions of the response, whose means say much of its law."""

    @abstractmethod
    def coordinates(self, weights: Array) -> Array:
        """Return n numbers whose differences measure how unlike two responses are."""

    def targets(self, weights: Array) -> Array:
        """Return n x m numbers whose mean given the predictors is the regression function."""
        return self.coordinates(weights)[:, None] if self.graded else self.features(weights)

    @abstractmethod
    def _cut(self, weights: Array, count: int) -> Array:
        """Return the codes of about `count` slices."""


class Numeric(Response):
    """Numbers, which may be tied."""

    description = "a numeric response"

    def features(self, weights: Array) -> Array:
        """Return cosines of the rank, damped so that the smoothest count most."""
        return np.cos(np.pi * np.outer(self.mid_ranks(weights), FREQUENCIES)) / np.sqrt(FREQUENCIES)

    def coordinates(self, weights: Array) -> Array:
        """Return the standardized response."""
        return standardize(self.values, weights)

    def _cut(self, weights: Array, count: int) -> Array:
        """Cut slices that are as equal as the ties allow.

        A tie that would fill more than one counts as one, so that the rest are still cut finely.
        """
        mass = np.bincount(self.levels, weights)
        if np.count_nonzero(mass) <= count:
            return self.levels
        largest = np.sort(np.partition(mass, -count)[-count:])[::-1]
        caps = (mass.sum() - np.cumsum(largest) + largest) / np.arange(count, 0, -1)
        mass = np.minimum(mass, caps[np.argmax(largest <= caps)])
        middles = (np.cumsum(mass) - mass / 2) * count / mass.sum()
        return middles.astype(int)[self.levels]


class Ordered(Numeric):
    """Classes that have an order, as the codes 0, 1, ..."""

    description = "an ordered response"

    def _cut(self, weights: Array, count: int) -> Array:
        return self.levels


class Classes(Response):
    """Unordered classes, as the codes 0, 1, ..."""

    graded = False
    description = "a categorical response"

    def features(self, weights: Array) -> Array:
        """Return an indicator of each class."""
        return (self.levels[:, None] == np.arange(self.levels.max() + 1)).astype(float)

    def coordinates(self, weights: Array) -> Array:
        """Return the codes."""
        return self.levels.astype(float)

    def _cut(self, weights: Array, count: int) -> Array:
        return self.levels
