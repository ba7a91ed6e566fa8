"""The variates of each row under directions that were fitted without it.

Directions are chosen to suit their own rows, which therefore look more predictable than new ones.
Every penalty, band, probability and measure of fit is judged on the held-out rows of these folds.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rdr._typing import Array
from rdr.estimators.base import Estimate, Estimator
from rdr.sample import partitions
from rdr.sample.responses import Response
from rdr.sample.sample import Sample
from rdr.sample.units import FARTHEST
from rdr.sample.whitening import Whitened

FOLDS = 5
CROWDED = 5  # With fewer rows per loading, a fold's fit is much worse than the whole sample's.
CROWDED_FOLDS = 10  # So there are more folds, and each leaves out less.
PLENTIFUL = 50  # With more rows per loading, their own errors are within 2% of new rows'.
MOST_ROWS = 20_000  # A curve in a few variates gains little from more.
ENOUGH_HELD_OUT = 8000  # Rows that settle a penalty, and a band's level to half a point.
ENOUGH_REFITTED = 2000  # Where each fold costs a fit. They settle the level to one point.


class Fold(NamedTuple):
    """A mask of rows, and the variates of all rows under directions fitted to the others."""

    held_out: Array
    variates: Array


@dataclass(frozen=True, eq=False)
class CrossFit:
    """What a predictor is fitted to.

    Attributes
    ----------
    sample : Sample
        The rows, with the variates as their predictors.
    folds : tuple of Fold
        No row is held out twice. In a large sample, some never are.
    rows : ndarray
        Each row's position in the estimate's sample. They are in an order of their own.
    ndistinct : float
        The number of rows, with duplicates counted once.
    largest : float
        The largest response of the whole sample. For classes, that is the last code.
    reach : float
        The share of its observed range by which a curve may go beyond that range.
    """

    sample: Sample
    folds: tuple[Fold, ...]
    rows: Array
    ndistinct: float
    largest: float
    reach: float = 0.0

    @property
    def judging_weights(self) -> Array:
        """The case weights of the rows that some fold holds out, and 0 for the others."""
        return self.sample.weights * np.any([fold.held_out for fold in self.folds], axis=0)

    def reweighted(self, multipliers: Array) -> "CrossFit":
        """Return the same rows and folds, with their weights multiplied."""
        return replace(self, sample=self.sample.reweighted(multipliers))

    def with_response(self, response: Response) -> "CrossFit":
        """Return the same rows and folds, with another response."""
        return replace(self, sample=self.sample.with_response(response))

    def take(self, rows: Array) -> "CrossFit":
        """Return some rows."""
        folds = tuple(Fold(fold.held_out[rows], fold.variates[rows]) for fold in self.folds)
        ndistinct = self.ndistinct * len(rows) / len(self.rows)
        sample = self.sample.take(rows)
        return replace(self, sample=sample, folds=folds, rows=self.rows[rows], ndistinct=ndistinct)


def cross_fit(estimator: Estimator, estimate: Estimate) -> CrossFit:
    """Refit the directions without each fold, unless rows are so plentiful that it cannot matter.

    Each refit searches afresh. One that started from `estimate` would remember the held-out rows.
    """
    white = estimate.white
    rows, weights = _subsample(white)
    variates = _variates(estimate, rows)
    rows_per_loading = _informative_rows(white) / max(estimate.params.size, 1)
    refit = 0 < estimate.ndim < white.sample.x.shape[1] and rows_per_loading < PLENTIFUL
    count = CROWDED_FOLDS if refit and rows_per_loading < CROWDED else FOLDS
    enough = ENOUGH_REFITTED if refit else ENOUGH_HELD_OUT
    folds: list[Fold] = []
    for mask in partitions.folds(white, count):
        own = variates
        if refit:
            multipliers = ~mask / white.weights[~mask].mean()  # The kept weights still average 1.
            trained = estimator.whiten(white.sample.reweighted(multipliers))
            own = _aligned(estimator.fit(trained, estimate.ndim), rows, variates)
        folds.append(Fold(mask[rows], own))
        if sum(fold.held_out.sum() for fold in folds) >= enough and white.sample.clusters is None:
            break
    sample = Sample(variates, white.response.take(rows), weights)
    ndistinct = len(np.unique(white.order.ranks[rows]))
    return CrossFit(sample, tuple(folds), rows, ndistinct, white.response.values.max())


def _subsample(white: Whitened) -> tuple[Array, Array]:
    """Return up to about `MOST_ROWS` rows in order, and weights that undo their uneven chances.

    Half are shared equally among the distinct responses, so that a rare class keeps its rows.
    """
    rows = white.counted_rows
    weights = white.weights[rows] / white.weights[rows].mean()
    if len(rows) > MOST_ROWS:
        levels = white.response.levels[rows]
        evenly = 1 / (np.bincount(levels)[levels] * (levels.max() + 1))
        chances = np.minimum(MOST_ROWS * (evenly + weights / weights.sum()) / 2, 1)
        drawn = partitions.systematic(chances)
        drawn[[0, -1]] = True  # Predictions may reach the ends of the observed range.
        rows, weights = rows[drawn], (weights * chances.max() / chances)[drawn]
    return rows, weights


def _informative_rows(white: Whitened) -> float:
    """Return Kish's effective number of rows or clusters, outside the commonest response."""
    levels, weights, clusters = white.response.levels, white.weights, white.sample.clusters
    weights = weights * (levels != np.bincount(levels, weights).argmax())
    totals = weights if clusters is None else np.bincount(clusters, weights)
    return float(totals.sum() ** 2 / (totals @ totals))


def _variates(estimate: Estimate, rows: Array) -> Array:
    return np.clip(estimate.variates[rows], -FARTHEST, FARTHEST)


def _aligned(refit: Estimate, rows: Array, target: Array) -> Array:
    """Return a refit's variates, rotated to lie nearest `target` on the refit's own rows."""
    variates = _variates(refit, rows)
    weights = refit.white.weights[rows] * refit.white.robustness[rows]
    left, _, right = np.linalg.svd((variates.T * weights) @ target, full_matrices=False)
    return variates @ left @ right
