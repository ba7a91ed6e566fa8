"""A sample as the tests of terms see it, whichever estimator it was fitted by."""

from dataclasses import dataclass, replace
from functools import cached_property, singledispatch

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.diagnostics.inference.least_squares import TINY, Span, squares
from rdr.sample.responses import Response
from rdr.sample.sample import Sample

SPREAD_QUANTILE = 0.85  # Of a column's deviations: it outlasts 15% of bad cells, and allows skew.
FAR = 6.0  # Spreads beyond which a cell lowers its row's weight, so that leverage is bounded.
COPIES = (
    0.1  # Equal rows are copies when rows that differ in x alone, or in y alone, are this rare.
)
UNUSUAL = 4.0  # Times the mean leverage, above which a row's chance to be in a subsample grows.


@singledispatch
def response_scores(response: Response, weights: Array) -> Array:
    """Return n x m functions of the response, whose means the tests compare.

    An ordered response gives the mean of the normal quantiles over each row's rank interval.
    """
    if not response.graded:
        return response.features(weights)
    low, high = response.rank_intervals(weights)
    density = np.exp(-(ndtri([low, high]) ** 2) / 2) / np.sqrt(2 * np.pi)
    return ((density[0] - density[1]) / (high - low))[:, None]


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
    largest_tie : float
        The share of the commonest response.
    has_spread : bool
        Whether the response has a spread apart from its mean, as classes and two values do not.
    copied : bool
        Whether copies of rows were merged.
    """

    x: Array
    scale: Array
    scores: Array
    root_weights: Array
    clusters: Array | None
    largest_tie: float
    has_spread: bool
    copied: bool

    @classmethod
    def of(cls, sample: Sample, order: Array) -> "Rows":
        """Prepare a sample, given the `order` of its rows."""
        response, units = sample.response, sample.robust_units
        kept, weights = _without_copies(sample, order[sample.weights[order] > 0])
        x = np.asfortranarray(units.values[kept])
        spreads = np.array([_spread(column) for column in x.T])
        x /= spreads
        farthest = np.maximum(x.max(axis=1), -x.min(axis=1))
        root_weights = (np.sqrt(weights) * FAR / np.maximum(farthest, FAR))[:, None]
        ties = np.bincount(response.levels, sample.weights)
        return cls(
            x,
            units.scale * spreads,
            response_scores(response, sample.weights)[kept] * root_weights,
            root_weights,
            _recoded(sample.clusters, kept),
            largest_tie=float(ties.max() / ties.sum()),
            has_spread=response.graded and len(ties) > 2,
            copied=len(kept) < int(np.count_nonzero(sample.weights)),
        )

    @property
    def nunits(self) -> int:
        """The number of independent rows or clusters."""
        return len(self.x) if self.clusters is None else int(self.clusters.max()) + 1

    @cached_property
    def linear(self) -> tuple[Array, Array]:
        """An orthonormal basis of the constant and x, and the p rows of x's part in each vector."""
        basis, triangle = np.linalg.qr(np.hstack([self.root_weights, self.x * self.root_weights]))
        return basis, np.linalg.pinv(triangle)[1:]

    def without(self, columns: Array) -> tuple[Span, Array]:
        """Return the linear model in all other columns, and the map to its slopes.

        The slopes of some weighted values are ``map @ (span.shared.T @ values)``.
        """
        basis, to_slopes = self.linear
        # A column's row of `to_slopes` is orthogonal to every other column, and so is its residual.
        own = np.linalg.qr(to_slopes[columns].T)[0]
        to_slopes = to_slopes - to_slopes @ own @ own.T
        to_slopes[columns] = 0
        return Span(basis, basis @ own, basis[:, :0]), to_slopes

    def transformed(self, transform: Array) -> "Rows":
        """Return the same rows with the predictors ``x @ transform``."""
        return replace(self, x=self.x @ transform)

    def thinned(self, most: int) -> "Rows":
        """Return a weighted `subsample` of about `most` rows."""
        if len(self.x) <= most:
            return self
        basis = self.linear[0]
        response = Span.of(self.root_weights).residual_basis(self.scores)
        kept, chances = subsample(most, squares(basis, axis=1), squares(response, axis=1))
        enlarged = (chances.mean() / chances[:, None]) ** 0.5
        return replace(
            self,
            x=self.x[kept],
            scores=self.scores[kept] * enlarged,
            root_weights=self.root_weights[kept] * enlarged,
            clusters=_recoded(self.clusters, kept),
        )


def subsample(most: int, *leverages: Array) -> tuple[Array, Array]:
    """Return a systematic sample of about `most` rows, and the chance that each had.

    A row that stands out in one of the `leverages` has a higher chance, so a rare level or a rare
    response is kept whole.
    """
    excess = np.max([values / (UNUSUAL * values.mean() + TINY) for values in leverages], axis=0)
    chances = np.minimum(np.maximum(excess, 1) * most / len(excess), 1)
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return kept, chances[kept]


def _spread(deviations: Array) -> float:
    """Return a scale that is the standard deviation of a normal column, and not 0 for a dummy."""
    sizes = np.abs(deviations[np.abs(deviations) > 1e-6])
    if not len(sizes):
        return 1.0
    return float(np.quantile(sizes, SPREAD_QUANTILE) / ndtri((1 + SPREAD_QUANTILE) / 2))


def _recoded(clusters: Array | None, kept: Array) -> Array | None:
    return None if clusters is None else np.unique(clusters[kept], return_inverse=True)[1]


def _without_copies(sample: Sample, rows: Array) -> tuple[Array, Array]:
    """Return the rows and their weights, with each set of copies merged into one row.

    Discrete data has equal rows by chance, and those are independent. But then rows that agree in
    x often differ in y, and rows that agree in y differ in x. Copies lack one or the other.
    """
    weights, levels = sample.weights[rows], sample.response.levels[rows]
    if sample.clusters is not None or levels.max() == sample.nobs - 1:
        return rows, weights
    # Rows are equal in x if they are equal in a combination with irrational coefficients.
    keys = np.zeros(len(rows))
    for j, column in enumerate(sample.robust_units.values.T):
        keys += np.sin(j + 1.0) * column[rows]
    patterns = np.unique(keys, return_inverse=True)[1]
    _, first, codes = np.unique(
        patterns * (levels.max() + 1) + levels, return_index=True, return_inverse=True
    )
    every, same = len(rows) * (len(rows) - 1.0), _equal_pairs(codes)
    same_x, same_y = _equal_pairs(patterns), _equal_pairs(levels)
    y_follows_x = same_x - same < COPIES * same_x * (1 - same_y / every)
    x_follows_y = same_y - same < COPIES * same_y * (1 - same_x / every)
    if not (y_follows_x or x_follows_y):
        return rows, weights
    in_order = np.argsort(first)
    return rows[first[in_order]], np.bincount(codes, weights)[in_order]


def _equal_pairs(codes: Array) -> float:
    counts = np.bincount(codes).astype(float)
    return float(counts @ (counts - 1))
