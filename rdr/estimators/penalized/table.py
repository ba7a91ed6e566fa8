"""The predictors, cleaned and standardized once for all the fits that a penalty makes."""

from dataclasses import replace

import numpy as np

from rdr._typing import Array
from rdr.estimators.penalized.cells import TRUSTED, Imputer, principal_axes, row_spreads
from rdr.estimators.penalized.index_model import IndexModel
from rdr.estimators.penalized.outcomes import Outcomes
from rdr.estimators.penalized.pairs import with_products
from rdr.estimators.penalized.problem import Problem
from rdr.estimators.penalized.subset import STEPS, Search
from rdr.sample.partitions import independent_units
from rdr.sample.sample import Sample
from rdr.sample.units import is_constant
from rdr.sample.whitening import Whitened, Whitening

FAR_ROW = 2.0  # A row whose cells spread this many times more than is usual starts to lose weight.
LEARNING_ROWS = 500  # Enough to place the imputer's cutoffs and axes.
MOST_COMPONENTS = 1000  # Each ridge path costs their cube. Later ones would be shrunken most.
SOUND_ODDS = 2.0  # The log Bayes factor that far cells need, to be kept.
DECIMALS = 7  # Standardized columns whose projections agree to this many places are duplicates.


class Table:
    """The predictors, cleaned and standardized. Refits share it.

    All that it takes from the response is whether far cells are errors or a long tail.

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

        repaired = self.imputer.repaired(z)
        spoiled = not np.array_equal(repaired, z)
        self._standardize(repaired, sample)
        if spoiled and self._far_cells_are_sound(sample, z):
            self.imputer = replace(self.imputer, trusting=True)
            self._standardize(self.imputer.repaired(z), sample)

    def _standardize(self, z: Array, sample: Sample) -> None:
        """Take `z` for the columns, and scale it in place."""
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

    def _far_cells_are_sound(self, sample: Sample, z: Array) -> bool:
        """Return whether the best subset fits better with its cells as they were in `z`.

        A long tail moves the response with it, and an error does not.
        """
        problem, places = self.problem(sample)
        some = slice(None, None, -(-len(problem.x) // LEARNING_ROWS))
        rows = np.unique(places, return_index=True)[1][-len(problem.x) :][some]
        problem = problem.with_columns(problem.x).take(np.arange(len(problem.x))[some])
        subset = Search(problem).best(most=2)
        model, kept, imputer = subset.model, list(subset.terms), self.imputer
        cells = z[:, kept][rows]
        x = (imputer.center[kept] + cells * imputer.scale[kept] - self.center[kept]) / self.scale[
            kept
        ]
        x = np.where(np.abs(cells) < TRUSTED * imputer.spreads[kept], x, model.x)
        restored, repaired = (
            IndexModel(each, model.outcomes, model.loadings, model.link).fitted(2 * STEPS)
            for each in (x, model.x)
        )
        return subset.odds > 0 and restored.evidence > repaired.evidence + SOUND_ODDS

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

    def problem(self, sample: Sample) -> tuple[Problem, Array]:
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
        response, x = sample.response.take(rows), self.x[rows]
        outcomes = Outcomes.of(response, weights)
        if response.values.ndim > 1:
            outcomes = with_products(outcomes, x, self.components[rows])
        outcomes = replace(outcomes, weights=outcomes.weights * self.robustness[rows])
        return Problem(x, self.components[rows], self.terms, outcomes, units[first]), places


def _first_of_duplicates(z: Array) -> Array:
    """Return the columns that are not a copy of an earlier one, in any units or with any sign."""
    probes = np.random.default_rng(0).normal(size=(2, len(z)))
    prints = np.abs(probes @ np.tanh(z)).round(DECIMALS)
    return np.sort(np.unique(prints[0] + 1j * prints[1], return_index=True)[1])
