"""A sample as the tests of terms see it, whichever estimator it was fitted by."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.special import ndtri

from rdr._typing import Array
from rdr.diagnostics.distinct import distinct_rows
from rdr.diagnostics.inference.least_squares import TINY, Span, squares
from rdr.diagnostics.inference.scores import response_scores
from rdr.sample.censored import Censored
from rdr.sample.multiple import Multiple
from rdr.sample.partitions import systematic
from rdr.sample.sample import Sample
from rdr.sample.stratified import Stratified
from rdr.sample.whitening import Whitened

SPREAD_QUANTILE = 0.85  # Of a column's deviations: it outlasts 15% of bad cells, and allows skew.
FAR = 6.0  # Spreads beyond which a cell lowers its row's weight, so that leverage is bounded.
GROSS = 100.0  # And beyond which it does so faster, so that the cell's square is bounded too.
AT_MEDIAN = 1e-6  # MADs within which a cell is tied with its column's median.
UNUSUAL = 4.0  # Times the mean leverage, above which a row's chance to be in a subsample grows.


class Linear(NamedTuple):
    """The regression on the constant and all of x, from which each term's own is derived.

    Attributes
    ----------
    basis : ndarray
        Orthonormal. Coordinates are in this basis.
    to_slopes : ndarray
        The p rows of x's part in each of its vectors.
    of_x, of_scores : ndarray
        The coordinates of the weighted predictors, and of the centred scores.
    fitted : ndarray
        The scores' fitted values.
    """

    basis: Array
    to_slopes: Array
    of_x: Array
    of_scores: Array
    fitted: Array
    leverage: Array


@dataclass(frozen=True, eq=False)
class Rows:
    """Weighted rows, in an order that depends on their values alone.

    Attributes
    ----------
    x : ndarray
        The predictors, less their medians and over `scale`.
    scores : ndarray
        The `response_scores`, times `root_weights`.
    root_weights : ndarray
        The n x 1 square roots of the weights, in which a row with a far cell counts less.
    nindicators : int
        The last so many columns of `x` mark the strata after the first.
    survival : ndarray, optional
        For censored times, each row's stratum, the rank of its time, and whether it is an event.
    largest_tie : float
        The share of the commonest response.
    has_spread : bool
        Whether the response has a spread apart from its mean. Classes and two values have none,
        and censoring distorts it.
    copied : bool
        Whether copies of rows were merged.
    """

    x: Array
    scale: Array
    scores: Array
    root_weights: Array
    clusters: Array | None
    nindicators: int
    survival: Array | None
    largest_tie: float
    has_spread: bool
    copied: bool

    @classmethod
    def of(cls, sample: Sample, white: Whitened) -> "Rows":
        """Prepare a sample. Any whitening of it gives the rows' order, and shows their copies."""
        response, units = sample.response, sample.robust_units
        kept, weights = distinct_rows(white)
        x = np.asfortranarray(units.values[kept])
        spreads = np.array([_spread(column) for column in x.T])
        x /= spreads
        farthest = np.maximum(x.max(axis=1), -x.min(axis=1))
        lowered = FAR / np.maximum(farthest, FAR) * GROSS / np.maximum(farthest, GROSS)
        root_weights = (np.sqrt(weights) * lowered)[:, None]
        scores = response_scores(response, sample.weights)[kept] * root_weights

        strata, survival = np.zeros(len(kept), int), None
        if isinstance(response, Stratified):
            strata, response = response.strata[kept], response.pooled
            x = np.hstack([x, strata[:, None] == np.arange(1, strata.max() + 1)])
        if isinstance(response, Censored):
            survival = np.column_stack([strata, response.times[kept], response.events[kept]])
        margins = response.margins if isinstance(response, Multiple) else [response]
        ties = [np.bincount(margin.levels, sample.weights) for margin in margins]
        return cls(
            x,
            units.scale * spreads,
            scores,
            root_weights,
            _recoded(sample.clusters, kept),
            int(strata.max()),
            survival,
            largest_tie=max(float(masses.max() / masses.sum()) for masses in ties),
            has_spread=response.graded and survival is None and sum(map(len, ties)) > 2,
            copied=len(kept) < int(np.count_nonzero(sample.weights)),
        )

    @property
    def nunits(self) -> int:
        """The number of independent rows or clusters."""
        return len(self.x) if self.clusters is None else int(self.clusters.max()) + 1

    @cached_property
    def linear(self) -> Linear:
        """The regression on all the columns."""
        design = np.ones((len(self.x), self.x.shape[1] + 1), order="F")  # Factored in place.
        design[:, 1:] = self.x
        design *= self.root_weights
        basis, triangle = qr(design, overwrite_a=True, mode="economic", check_finite=False)
        to_slopes, of_scores = np.linalg.pinv(triangle)[1:], basis.T @ self.scores
        fitted = basis @ of_scores
        of_scores[0] = 0  # The first vector is the constant's.
        return Linear(basis, to_slopes, triangle[:, 1:], of_scores, fitted, squares(basis, axis=1))

    def without(self, columns: Array) -> Span:
        """Return the linear model in all other columns."""
        basis = self.linear.basis
        return Span(basis, basis @ self._own(columns), basis[:, :0], self.linear.leverage)

    def fit_without(self, columns: Array, coordinates: Array) -> tuple[Array, Array]:
        """Regress some values on all other columns. Return the fit's coordinates and its slopes."""
        own = self._own(columns)
        fitted = coordinates - own @ (own.T @ coordinates)
        slopes = self.linear.to_slopes @ fitted
        slopes[columns] = 0
        return fitted, slopes

    def _own(self, columns: Array) -> Array:
        """Return the coordinates of a basis of some columns' residuals from the others."""
        # A column's row of `to_slopes` is orthogonal to every other column, and so is its residual.
        return np.linalg.qr(self.linear.to_slopes[columns].T)[0]

    def transformed(self, transform: Array) -> "Rows":
        """Return the same rows with the predictors ``x @ transform``."""
        predictors, indicators = np.hsplit(self.x, [len(transform)])
        return replace(self, x=np.hstack([predictors @ transform, indicators]))

    def thinned(self, most: int) -> "Rows":
        """Return a weighted `subsample` of about `most` rows."""
        if len(self.x) <= most:
            return self
        response = Span.of(self.root_weights).residual_basis(self.scores)
        kept, chances = subsample(most, self.linear.leverage, squares(response, axis=1))
        enlarged = (chances.mean() / chances[:, None]) ** 0.5
        return replace(
            self,
            x=np.asfortranarray(self.x[kept]),
            scores=self.scores[kept] * enlarged,
            root_weights=self.root_weights[kept] * enlarged,
            clusters=_recoded(self.clusters, kept),
            survival=None if self.survival is None else self.survival[kept],
        )


def subsample(most: int, *leverages: Array) -> tuple[Array, Array]:
    """Return a systematic sample of about `most` rows, and the chance that each had.

    A row that stands out in one of the `leverages` has a higher chance, so a rare level or a rare
    response is kept whole.
    """
    excess = np.max([values / (UNUSUAL * values.mean() + TINY) for values in leverages], axis=0)
    chances = np.minimum(np.maximum(excess, 1) * most / len(excess), 1)
    kept = np.flatnonzero(systematic(chances))
    return kept, chances[kept]


def _spread(deviations: Array) -> float:
    """Return a scale that is the standard deviation of a normal column, and not 0 for a dummy."""
    sizes = np.abs(deviations[np.abs(deviations) > AT_MEDIAN])
    if not len(sizes):
        return 1.0
    return float(np.quantile(sizes, SPREAD_QUANTILE) / ndtri((1 + SPREAD_QUANTILE) / 2))


def _recoded(clusters: Array | None, kept: Array) -> Array | None:
    return None if clusters is None else np.unique(clusters[kept], return_inverse=True)[1]
