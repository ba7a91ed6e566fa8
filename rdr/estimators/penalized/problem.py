"""The standardized data that a penalty sees, and the directions that it returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from rdr._typing import Array
from rdr.estimators.penalized.cells import Imputer, principal_axes, row_spreads
from rdr.estimators.penalized.index_model import Link
from rdr.estimators.penalized.outcomes import Outcomes
from rdr.estimators.penalized.symmetric import symmetric_variates
from rdr.sample.partitions import independent_units
from rdr.sample.sample import Sample
from rdr.sample.units import is_constant
from rdr.sample.whitening import Whitened, Whitening

FAR_ROW = 2.0  # A row whose cells spread this many times more than is usual starts to lose weight.
LEARNING_ROWS = 500  # Enough to place the imputer's cutoffs and axes.
MOST_COMPONENTS = 1000  # Each ridge path costs their cube. Later ones would be shrunken most.
DECIMALS = 7  # Standardized columns whose projections agree to this many places are duplicates.


class Table:
    """The predictors, cleaned and standardized. It never sees the response, so refits share it.

    Parameters
    ----------
    terms : ndarray
        The code of each column's term.

    Attributes
    ----------
    columns : ndarray
        The sample's columns that are in `x`: all but the constants and the duplicates.
    x : ndarray
        ``(sample.x[:, columns] - center) / scale``, with gross errors replaced.
    robustness : ndarray
        A weight in (0, 1] that bounds the pull of a row that is far in most columns.
    axes, components : ndarray
        The principal axes of `x` as columns, and ``x @ axes``.
    """

    def __init__(self, sample: Sample, terms: Array) -> None:
        self.source, self.all_terms = sample.x, terms
        varying = np.flatnonzero(~is_constant(sample.x))
        varying = varying[np.argsort(terms[varying], kind="stable")]
        units = sample.robust_units
        distinct = varying[_first_of_duplicates(units.values[:, varying])]
        self.nconstants, self.nduplicates = len(terms) - len(varying), len(varying) - len(distinct)
        self.columns = distinct
        self.terms = np.unique(terms[self.columns], return_inverse=True)[1]

        z = units.values[:, distinct]
        by_length = np.argsort(np.einsum("ij,ij->i", z, z))
        rows = by_length[:: -(-len(z) // LEARNING_ROWS)]
        by_column = units.center[distinct], units.scale[distinct], units.continuous[distinct]
        self.imputer = Imputer.learn(z[rows], *by_column)
        spreads = row_spreads(np.abs(z) / self.imputer.spreads)[:, 0]
        self.robustness = np.minimum(FAR_ROW / spreads, 1) ** 2

        z = self.imputer.repaired(z)
        shares = sample.weights * self.robustness / (sample.weights @ self.robustness)
        mean = shares @ z
        z -= mean
        sd = np.sqrt(np.einsum("i,ij,ij->j", shares, z, z))
        sd[sd < 10.0**-DECIMALS] = 1  # The column varies only in rows without weight.
        z /= sd
        self.x = z
        self.center = self.imputer.center + mean * self.imputer.scale
        self.scale = self.imputer.scale * sd
        self.axes = principal_axes(z * np.sqrt(shares)[:, None], MOST_COMPONENTS)
        self.components = z @ self.axes

    def repaired(self, x: Array) -> Array:
        """Return any complete rows of the sample's columns, with their gross errors replaced."""
        imputer, x = self.imputer, x.copy()
        z = imputer.standardized(x[:, self.columns])
        filled = imputer.repaired(z)
        replacements = imputer.center + filled * imputer.scale
        x[:, self.columns] = np.where(filled == z, x[:, self.columns], replacements)
        return x

    def white(self, sample: Sample) -> Whitened:
        """Return a sample on its principal components, which is enough to order its rows."""
        whitening = Whitening(np.zeros(0), np.zeros((0, 0)))
        return Whitened(sample, whitening, self.components, self.robustness, self.robustness)

    def problem(self, sample: Sample) -> tuple["Problem", Array]:
        """Return the rows that have weight, and the place of each of the sample's rows, or -1.

        Duplicate rows are merged, so that leaving one out leaves out its copies.
        """
        used = np.flatnonzero(sample.weights > 0)
        white = self.white(sample).take(used)
        _, first, merged = np.unique(white.order.ranks, return_index=True, return_inverse=True)
        rows, places = used[first], np.full(sample.nobs, -1)
        places[used] = merged
        weights, units = np.bincount(merged, white.weights), independent_units(white)
        if sample.clusters is None:  # Copies of a row are no further evidence.
            weights *= (units.max() + 1) / len(units)
        outcomes = Outcomes.of(sample.response.take(rows), weights)
        outcomes = replace(outcomes, weights=outcomes.weights * self.robustness[rows])
        return Problem(
            self.x[rows], self.components[rows], self.terms, outcomes, units[first]
        ), places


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
    def independent_share(self) -> float:
        """What a log likelihood is multiplied by, to count each cluster as one row."""
        return min(len(np.unique(self.clusters)) / float(self.outcomes.weights.sum()), 1)

    @cached_property
    def symmetric_variates(self) -> Array:
        """Leave-one-out variates, as columns, in which the first outcome is symmetric."""
        return symmetric_variates(self.components, ndtr(self.outcomes.normal_scores[0]))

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


def _first_of_duplicates(z: Array) -> Array:
    """Return the columns that are not a copy of an earlier one, in any units or with any sign."""
    probes = np.random.default_rng(0).normal(size=(2, len(z)))
    prints = np.abs(probes @ np.tanh(z)).round(DECIMALS)
    return np.sort(np.unique(prints[0] + 1j * prints[1], return_index=True)[1])
