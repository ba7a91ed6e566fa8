"""The standardized data that a penalty sees, and the directions that it returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from rdr._typing import Array
from rdr.estimators.penalized.index_model import Link
from rdr.estimators.penalized.outcomes import Outcomes
from rdr.estimators.penalized.symmetric import symmetric_variates

# Phase retrieval has many local maxima, and finds others on fewer components than on all.
COARSE_COMPONENTS = (15, 30)


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows of a `Table`, with their outcomes.

    Attributes
    ----------
    terms : ndarray
        The code of each column's term: 0, 1, ..., without decreasing.
    clusters : ndarray
        The code of each row's cluster. Without clusters, each row has its own.
    """

    x: Array
    components: Array
    terms: Array
    outcomes: Outcomes
    clusters: Array

    @cached_property
    def edges(self) -> Array:
        """Term t holds the columns from ``edges[t]`` up to ``edges[t + 1]``."""
        return np.flatnonzero(np.diff(self.terms, prepend=-1, append=-1))

    @property
    def nterms(self) -> int:
        """The number of terms."""
        return len(self.edges) - 1

    @property
    def is_clustered(self) -> bool:
        """Whether any cluster has more than one row."""
        return len(np.unique(self.clusters)) < len(self.x)

    @cached_property
    def is_plain(self) -> bool:
        """Whether there is one outcome, and rows are independent, with weights of at most 1."""
        light = self.outcomes.weights.max() < 1 + 1e-9
        return len(self.outcomes) == 1 and not self.is_clustered and light

    @property
    def independent_share(self) -> float:
        """What a log likelihood is multiplied by, to count Kish's effective clusters as rows."""
        totals = np.bincount(self.clusters, self.outcomes.weights)
        return min(float(totals.sum() / (totals @ totals)), 1)

    @cached_property
    def symmetric_variates(self) -> Array:
        """Leave-one-out variates, as columns, in which a single outcome is symmetric."""
        if len(self.outcomes) > 1:
            return np.zeros((len(self.x), 0))
        ranks, count = ndtr(self.outcomes.normal_scores[0]), self.components.shape[1]
        sizes = [size for size in COARSE_COMPONENTS if size < count] + [count]
        return np.hstack([symmetric_variates(self.components[:, :size], ranks) for size in sizes])

    def columns(self, terms: tuple[int, ...]) -> Array:
        """Return the columns of some terms, in their order."""
        return np.array([j for t in terms for j in range(self.edges[t], self.edges[t + 1])], int)

    def take(self, rows: Array) -> "Problem":
        """Return some rows."""
        outcomes, clusters = self.outcomes.take(rows), self.clusters[rows]
        return Problem(self.x[rows], self.components[rows], self.terms, outcomes, clusters)

    def with_columns(self, x: Array) -> "Problem":
        """Return the same rows with other columns, each of which is a term."""
        return replace(self, x=x, terms=np.arange(x.shape[1]))


@dataclass(frozen=True, eq=False)
class Directions:
    """A penalised fit of the working model.

    Attributes
    ----------
    loadings : ndarray
        The d directions of the `link`, as columns.
    rotated : bool
        Whether the loadings are those of a problem's components, rather than of its columns.
    evidence : float
        The log Bayes factor against no dependence, net of the search. Only a subset has one.
    free : ndarray
        The columns, or components, whose loadings are not shrunken.
    shrunken : ndarray
        The rest of each direction, as loadings.
    optimism : ndarray
        What each row's value of ``x @ shrunken`` owes to its own response.
    """

    loadings: Array
    link: Link
    free: Array
    shrunken: Array
    optimism: Array
    rotated: bool = False
    evidence: float = -np.inf

    def predictors(self, problem: Problem) -> Array:
        """Return the linear predictors of other rows."""
        x = problem.components if self.rotated else problem.x
        return self.link.predictors(x @ self.loadings)
