"""Replacing gross errors cell by cell. With hundreds of columns, nearly every row has one.

A cell is an error if it is far from what the rest of its row predicts. The prediction is a
projection on principal axes whose number grows by stages, so that each stage is fitted to data
that the last has cleaned. In a spectrum, this finds errors that are ordinary for their column.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.sample.units import FARTHEST

CUTOFF = 4.0  # Spreads of the residuals. A normal cell passes it 6 times in 100,000.
# Real tables have long tails of sound cells, and replacing those cost a tenth in held-out error. So
# unless more than the share COMMON of the cells pass the cutoff, it is LENIENCE times as far.
COMMON = 0.006
LENIENCE = 1.6
TRUSTED = 50.0  # Spreads of a column. Beyond, a cell is an error even in a table with long tails.
TAIL = 0.1  # The quantile that measures each side's spread. A tenth of a side may be errors.
MOST_SKEW = 4.0  # The cutoff grows with the ratio of the two sides' spreads, up to this.
LEAST_SPREAD = 1e-6  # Of a column's own. Smaller residuals are rounding error.
LEAST_TIED_SPREAD = 1.0  # In a column with many ties, whose quantiles may all be equal.
RANKS = (1, 2, 3, 4, 5, 6, 8, 11, 15)  # After a longer stride, the axes fit the last replacements.
LEAST_EXPLAINED = 0.1  # Of the residual variance. A stage that explains less is the last.
ROWS_PER_AXIS = 5  # With fewer rows, or columns, the axes would follow the errors themselves.


@dataclass(frozen=True, eq=False)
class Stage:
    """Principal `axes`, p x k, the `spreads` of each column's residuals, and their `cutoff`."""

    axes: Array
    spreads: Array
    cutoff: float

    def repair(self, z: Array, filled: Array) -> Array:
        """Return `z` with its errors replaced. `filled` is the last stage's result."""
        for _ in range(2):  # An error pulls the first prediction towards itself.
            predicted = filled @ self.axes @ self.axes.T
            filled = np.where(_errors(z - predicted, self.spreads, self.cutoff), predicted, z)
        return filled


@dataclass(frozen=True, eq=False)
class Imputer:
    """Finds and replaces the errors in any rows.

    Attributes
    ----------
    center, scale : ndarray
        The columns' robust units.
    spreads : ndarray
        Of each column about its median, in those units, allowing for its skew.
    stages : tuple of Stage
    trusting : bool
        Whether the table's far cells are sound, so that only absurd ones are replaced.
    """

    center: Array
    scale: Array
    spreads: Array
    stages: tuple[Stage, ...]
    trusting: bool = False

    @classmethod
    def learn(cls, z: Array, center: Array, scale: Array, continuous: Array) -> "Imputer":
        """Learn from rows in their robust units. Columns that are not `continuous` have ties."""
        least = np.where(continuous, LEAST_SPREAD, LEAST_TIED_SPREAD)
        spreads = _spreads(z, least)
        filled = _clipped(z, spreads)
        stages: list[Stage] = []
        unexplained = np.inf
        for rank in RANKS:
            axes = principal_axes(filled, rank if ROWS_PER_AXIS * rank <= min(z.shape) else 0)
            predicted = filled @ axes @ axes.T
            before, unexplained = unexplained, np.sum((filled - predicted) ** 2)
            if stages and unexplained > (1 - LEAST_EXPLAINED) * before:
                break
            residual_spreads = _spreads(z - predicted, least)
            far = np.mean(_errors(z - predicted, residual_spreads, CUTOFF))
            stages.append(Stage(axes, residual_spreads, CUTOFF * (1 if far > COMMON else LENIENCE)))
            filled = stages[-1].repair(z, filled)
        return cls(center, scale, spreads, tuple(stages))

    def standardized(self, x: Array) -> Array:
        """Return rows in the columns' robust units."""
        with np.errstate(over="ignore"):
            return np.clip((x - self.center) / self.scale, -FARTHEST, FARTHEST)

    def repaired(self, z: Array) -> Array:
        """Return `standardized` rows with their errors replaced."""
        filled = _clipped(z, self.spreads)
        for stage in self.stages:
            filled = stage.repair(z, filled)
        return np.where(np.abs(z) < TRUSTED * self.spreads, z, filled) if self.trusting else filled


def row_spreads(sizes: Array) -> Array:
    """Return each row's spread, at least 1, as a column. A row that is far throughout is sound."""
    spreads: Array = np.maximum(np.median(sizes, axis=1, keepdims=True) / ndtri(0.75), 1)
    return spreads


def principal_axes(z: Array, most: int) -> Array:
    """Return up to `most` leading right singular vectors, from the smaller matrix of products."""
    wide = len(z) < z.shape[1]
    eigenvalues, vectors = np.linalg.eigh(z @ z.T if wide else z.T @ z)
    rank = int(np.sum(eigenvalues > 1e-13 * eigenvalues[-1]))  # The rest is rounding error.
    leading = len(eigenvalues) - 1 - np.arange(min(most, rank))
    if not wide:
        return vectors[:, leading]
    axes: Array = z.T @ (vectors[:, leading] / np.sqrt(eigenvalues[leading]))
    return axes


def _errors(residuals: Array, spreads: Array, cutoff: float) -> Array:
    """Return a mask of the residuals that are far for both their column and their row."""
    sizes = np.abs(residuals) / spreads
    return np.asarray(sizes > cutoff * row_spreads(sizes))


def _clipped(z: Array, spreads: Array) -> Array:
    """Pull far cells in, rather than replace them: other columns may yet bear them out."""
    limits = CUTOFF * spreads * row_spreads(np.abs(z) / spreads)
    return np.clip(z, -limits, limits)


def _spreads(residuals: Array, least: Array) -> Array:
    """Return each column's spread on its longer side, widened by the ratio of the two sides."""
    low, middle, high = np.quantile(residuals, [TAIL, 0.5, 1 - TAIL], axis=0)
    longer, shorter = (
        np.maximum(high - middle, middle - low),
        np.minimum(high - middle, middle - low),
    )
    skew = longer / np.maximum(shorter, longer / MOST_SKEW + LEAST_SPREAD)
    spreads: Array = np.maximum(skew * longer / ndtri(1 - TAIL) + np.abs(middle) / CUTOFF, least)
    return spreads
