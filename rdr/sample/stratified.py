"""A response that is compared only within strata, for partial reduction."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from rdr._typing import Array
from rdr.sample.responses import LEAST_MASS, Response


def some_weight(weights: Array) -> Array:
    """Return a stratum's weights or, if a refit has left all of it out, negligible equal ones."""
    return weights if weights.any() else np.full(len(weights), LEAST_MASS)


@dataclass(frozen=True, eq=False)
class Stratified(Response):
    """Any response, with its own distribution in each stratum.

    Attributes
    ----------
    pooled : Response
        The response of all rows, without their strata.
    strata : ndarray
        The codes 0, 1, ... of the rows' strata.
    """

    pooled: Response = field(kw_only=True)
    strata: Array = field(kw_only=True)
    description = "strata"

    @property
    def parts(self) -> list[tuple[Array, Response]]:
        return self._parts

    @cached_property
    def _parts(self) -> list[tuple[Array, Response]]:
        members = (np.flatnonzero(self.strata == code) for code in np.unique(self.strata))
        return [(rows, self.pooled.take(rows)) for rows in members]

    @cached_property
    def levels(self) -> Array:
        """Each row's place in the order of the strata, and of the responses within them."""
        keys = self.strata * (self.pooled.levels.max() + 1) + self.pooled.levels
        return np.unique(keys, return_inverse=True)[1]

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), pooled=self.pooled.take(rows), strata=self.strata[rows])

    def appended(self, value: float | Array, stratum: int = 0) -> Self:
        """Return the response with one more row, in the slice of its stratum's nearest response."""
        rows, part = self.parts[stratum]
        longer = self.take(np.append(np.arange(len(self.values)), rows[part.nearest(value)]))
        pooled = self.pooled.appended(value)
        return replace(longer, values=pooled.values, pooled=pooled)

    def rank_intervals(self, weights: Array) -> Array:
        return self._joined([part.rank_intervals(own).T for part, own in self._weighted(weights)]).T

    def features(self, weights: Array) -> Array:
        """Return each stratum's own features, centred there and 0 elsewhere."""
        return self._side_by_side(lambda part, own: part.features(own), weights)

    def coordinates(self, weights: Array) -> Array:
        return self._joined([part.coordinates(own) for part, own in self._weighted(weights)])

    def targets(self, weights: Array) -> Array:
        """Return each stratum's own targets, centred there and 0 elsewhere."""
        return self._side_by_side(lambda part, own: part.targets(own), weights)

    def slices(self, weights: Array, count: int) -> Array:
        """Return the codes of up to `count` slices in each stratum."""
        labels = self._cut(weights, count) if self.given_slices is None else self.given_slices
        crossed = np.unique(self.strata * (labels.max() + 1) + labels, return_inverse=True)[1]
        return Response.slices(replace(self, given_slices=crossed), weights, count)

    def _cut(self, weights: Array, count: int) -> Array:
        return self._joined([part.slices(own, count) for part, own in self._weighted(weights)])

    def _side_by_side(self, read: Callable[[Response, Array], Array], weights: Array) -> Array:
        blocks = []
        for part, own in self._weighted(weights):
            block = read(part, own)
            blocks.append(block - own @ block / own.sum())
        return self._joined([block_diag(*blocks)])

    def _weighted(self, weights: Array) -> list[tuple[Response, Array]]:
        return [(part, some_weight(weights[rows])) for rows, part in self.parts]

    def _joined(self, values: list[Array]) -> Array:
        """Put values that run through the strata in turn into the order of the rows."""
        return np.concatenate(values)[np.argsort(np.argsort(self.strata, kind="stable"))]
