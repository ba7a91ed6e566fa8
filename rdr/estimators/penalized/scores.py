"""Scores of columns that are not in the working model."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdr._moments import cluster_sums
from rdr._typing import Array
from rdr.estimators.penalized.index_model import CONTAMINATION, IndexModel
from rdr.estimators.penalized.problem import Problem

LARGEST_SIZE = 2.5  # Standard deviations at which a column's absolute value is cut off.


class Scores(NamedTuple):
    """The gradient in some loadings that are now 0, its information, and each row's part in it."""

    total: Array
    information: Array
    by_row: Array


def efficient_scores(model: IndexModel, x: Array) -> Scores:
    """Return the scores of further columns, net of the model's own link and loadings.

    What a column shares with the model's own adds nothing to them, and is taken out first. Left in,
    it would measure how far the fit is from its maximum.
    """
    block = model.block(x - model.x @ np.linalg.lstsq(model.x, x, rcond=None)[0])
    shared = model.information(model.own, block)
    explained = model.covariance @ shared
    information = model.information(block, block) - shared.T @ explained
    residual = (block.residual - model.own.residual @ explained).reshape(
        *model.predictors.shape, -1
    )
    by_row = np.einsum("kn,knj->nj", model.rows.scores, residual)
    total = block.gradient - model.own.gradient @ explained
    return Scores(total, (information + information.T) / 2, by_row)


def design_effects(model: IndexModel, x: Array, clusters: Array) -> Array:
    """Return how many times the variance of each column's score exceeds what the model assumes.

    The model takes weights for counts, and rows and outcomes for independent. So this is 1 for a
    single outcome without weights or clusters.
    """
    outcomes = model.outcomes
    by_predictor = model.rows.scores[:, :, None] * model.slopes
    scores = by_predictor.reshape(-1, len(outcomes), *model.variates.shape).sum(axis=0)
    assumed = np.sum(scores**2, axis=(0, 2)) / outcomes.weights @ x**2
    actual = sum(np.sum(cluster_sums(x * s[:, None], clusters) ** 2, 0) for s in scores.sum(0).T)
    return np.asarray(actual / (assumed + 1e-12))


def forward_selection(x: Array, target: Array, most: int, least: float) -> tuple[list[int], Array]:
    """Return up to `most` columns that each had a squared z above `least`, and the residuals."""
    kept: list[int] = []
    residuals = target = target - target.mean()
    while len(kept) < most:
        squares = (residuals @ x) ** 2
        if squares.max() <= least * (residuals @ residuals):
            break
        kept.append(int(squares.argmax()))
        residuals = target - x[:, kept] @ np.linalg.lstsq(x[:, kept], target, rcond=None)[0]
    return kept, residuals


class Screen:
    """Finds columns along which a new direction may start, whatever its link.

    A column shows itself by its value, by its size, or by its product with the present variates.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def seeds(self, model: IndexModel | None) -> list[int]:
        """Return two columns that are associated with the scores of the linear predictors."""
        x, outcomes = self.problem.x, self.problem.outcomes
        if model is None:
            scores = outcomes.evaluate(
                np.zeros((outcomes.npredictors, len(x))), CONTAMINATION
            ).scores
            by_value, by_size = _association(scores, x), _association(scores, self._sizes)
            return sorted({int(np.argmax(by_value + by_size / 2)), int(np.argmax(by_size))})
        scores = model.rows.scores
        products = (scores[:, None] * np.tanh(model.variates.T)).reshape(-1, len(x))
        total = _association(np.vstack([scores, products]), x) + _association(scores, self._sizes)
        return [int(column) for column in np.argsort(-total)[:2]]

    @cached_property
    def _sizes(self) -> Array:
        """The columns' absolute values, standardized. They show a symmetric link."""
        sizes = np.minimum(np.abs(self.problem.x), LARGEST_SIZE)
        sizes -= sizes.mean(axis=0)
        sizes /= np.sqrt(np.einsum("ij,ij->j", sizes, sizes) / len(sizes)) + 1e-6
        return sizes


def _association(scores: Array, x: Array) -> Array:
    """Return each standardized column's sum of squared z statistics with some rows of scores."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores /= np.linalg.norm(scores, axis=1, keepdims=True) + 1e-12
    return np.asarray(np.sum((scores @ x) ** 2, axis=0))
