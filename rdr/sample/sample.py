"""A weighted sample, in plain arrays."""

from copy import copy
from functools import cached_property

import numpy as np

from rdr._typing import Array
from rdr.sample.responses import Response
from rdr.sample.units import Units, robust_units


class Sample:
    """Rows of finite predictors and a response.

    A refit keeps every row and multiplies the weights: by 0 to leave a row out, by 2 for one that
    a bootstrap drew twice. So arrays with an entry for each row always line up.

    Parameters
    ----------
    x : ndarray
        The n x p predictors.
    weights : ndarray, optional
        Case weights, which average 1 until a refit multiplies them.
    clusters : ndarray, optional
        Codes 0, 1, ... of the clusters of dependent rows. By default rows are independent.
    """

    def __init__(
        self,
        x: Array,
        response: Response,
        weights: Array | None = None,
        clusters: Array | None = None,
    ) -> None:
        self.x, self.response, self.clusters = x, response, clusters
        self.weights = np.ones(len(x)) if weights is None else weights

    @property
    def nobs(self) -> int:
        """n, the number of rows."""
        return len(self.x)

    @cached_property
    def robust_units(self) -> Units:
        """The columns in MADs from their medians. Reweighted copies share them."""
        return robust_units(self.x)

    def reweighted(self, multipliers: Array) -> "Sample":
        """Return the same rows with their weights multiplied."""
        other = copy(self)
        other.weights = self.weights * multipliers
        return other

    def take(self, rows: Array) -> "Sample":
        """Return some rows."""
        clusters = self.clusters
        if clusters is not None:
            clusters = np.unique(clusters[rows], return_inverse=True)[1]
        return Sample(self.x[rows], self.response.take(rows), self.weights[rows], clusters)

    def with_predictors(self, x: Array) -> "Sample":
        """Return the same rows with other predictors."""
        return Sample(x, self.response, self.weights, self.clusters)

    def with_response(self, response: Response) -> "Sample":
        """Return the same rows with another response."""
        other = copy(self)
        other.response = response
        return other

    def appended(self, x: Array, response: Response) -> "Sample":
        """Return the sample with one more row, of weight 1 and in a cluster of its own.

        `response` already has that row.
        """
        longer = self.take(np.append(np.arange(self.nobs), 0))
        longer.x[-1], longer.weights[-1], longer.response = x, 1, response
        if longer.clusters is not None:
            longer.clusters[-1] = longer.clusters.max() + 1
        return longer
