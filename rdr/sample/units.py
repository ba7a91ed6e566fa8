"""Putting each column of the predictors in units in which no square overflows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rdr._parallel import thread_map
from rdr._typing import Array

ROUNDING = 4e-15  # Relative differences up to this are rounding error: some 20 units of float64.
FARTHEST = 1e8  # MADs. A cell beyond this has no weight, and its square could overflow.
TIE_WIDTH = 1e-6  # Cells this close, as a share of the column's spread, count as equal.
CHUNK_CELLS = 100_000  # Sorted at once: enough to hide Python's cost, few enough for the cache.
SPREAD_QUANTILE = 0.8  # Of the deviations, as that spread: high enough to clear most ties.
SOME_TIES = 0.01  # From this chance of a tie, as with a tenth of zeros, cells can be gross.
GROSS = 3.0  # A cell is gross beyond this many root mean squares of the sound deviations, ...
FEW_CELLS = 4  # ... times 1 + 4 / k if those are only k, much as Student's quantiles grow.
LEAST_SOUND, MOST_GROSS = 0.25, 0.25  # Shares of the cells that are off the median, and of all.
FALL = 8  # The power by which a gross cell's weight falls. Twice as far, it adds no variance.


@dataclass(frozen=True, eq=False)
class Units:
    """Predictors as ``values = (x - center) / scale``.

    Attributes
    ----------
    ties : ndarray
        For each column, the chance that two of its cells are equal.
    continuous : ndarray
        A mask of the columns that a scatter may see.
    reach : ndarray
        For each column, the size in `values` beyond which a cell is gross. It is infinite in a
        column without ties, which is left to the scatter.
    """

    values: Array
    center: Array
    scale: Array
    ties: Array
    continuous: Array
    reach: Array

    def soundness(self, columns: Array) -> Array:
        """Return each row's weight in (0, 1], from its worst cell in a mask of the columns."""
        columns = columns & (self.reach < np.inf)
        excess = np.abs(self.values[:, columns]) / self.reach[columns]
        return excess.max(axis=1, initial=1) ** -FALL


def is_constant(x: Array) -> Array:
    """Return whether each column's values are equal, but for rounding error."""
    low, high = x.min(axis=0), x.max(axis=0)
    return high / 2 - low / 2 <= ROUNDING * np.abs(high / 2 + low / 2) / 2


def range_units(x: Array) -> Units:
    """Return the columns centred at their mid-ranges, and scaled to at most 1."""
    low, high = x.min(axis=0), x.max(axis=0)
    center, scale = low / 2 + high / 2, high / 2 - low / 2
    values = x - center
    values /= scale
    p = len(scale)
    return Units(values, center, scale, np.zeros(p), np.ones(p, bool), np.full(p, np.inf))


def robust_units(x: Array) -> Units:
    """Return the columns centred at their medians, and scaled by a MAD.

    It is that of the cells that are neither at the median nor gross.
    """
    values, width = np.empty(x.shape, order="F"), max(CHUNK_CELLS // len(x), 1)

    def standardize_columns(first: int) -> tuple[Array, ...]:
        columns = slice(first, first + width)
        center, scale, *ties = _summaries(np.sort(x[:, columns].T.copy()))
        with np.errstate(over="ignore"):
            values[:, columns] = np.clip((x[:, columns] - center) / scale, -FARTHEST, FARTHEST)
        return center, scale, *ties

    chunks = thread_map(standardize_columns, range(0, x.shape[1], width))
    return Units(values, *map(np.concatenate, zip(*chunks, strict=True)))


def _summaries(ordered: Array) -> tuple[Array, ...]:
    """Return all but the values of `Units`, from an array whose rows are the sorted columns."""
    p, n = ordered.shape
    center = ordered[:, (n - 1) // 2] / 2 + ordered[:, n // 2] / 2
    deviations = np.sort(np.abs(ordered - center[:, None]))
    # Values that differ only by rounding, as 0.3 and 0.1 + 0.2 do, count as equal.
    spread = deviations[:, int(SPREAD_QUANTILE * (n - 1))]
    tie = np.maximum(ROUNDING * np.abs(center) / 4, TIE_WIDTH * spread)[:, None]
    at_center = (deviations <= tie).sum(axis=1)
    # Each cell is tied with those between it and the first of its run.
    places = np.arange(1, n)
    firsts = np.maximum.accumulate((ordered[:, 1:] - tie > ordered[:, :-1]) * places, axis=1)
    ties = (places - firsts).sum(axis=1) / max(n * (n - 1) / 2, 1)
    # No robust scatter survives a dummy, or any column with a third of its cells equal.
    continuous = (ordered[:, max(n // 3, 1) :] - tie > ordered[:, : -max(n // 3, 1)]).all(axis=1)
    ends, reach = np.full(p, n), np.full(p, np.inf)
    nearest = deviations[np.arange(p), np.minimum(at_center, n - 1)]
    for j in np.flatnonzero((ties > SOME_TIES) & (deviations[:, -1] / GROSS > nearest)):
        ends[j], reach[j] = _sound_cells(deviations[j], at_center[j])
    scale = deviations[np.arange(p), (at_center + ends - 1) // 2] / ndtri(0.75)
    scale[at_center == n] = 1  # Only a penalised fit admits a constant column. Any scale serves.
    return center, scale, ties, continuous, reach / scale


def _sound_cells(deviations: Array, at_center: int) -> tuple[int, float]:
    """Return how many of a column's sorted deviations are sound, and the reach of those.

    The sound ones grow from the smallest, until the next is beyond their reach. Unlike a median,
    this finds the gap even where most of the cells that differ from a tie are gross.
    """
    sizes = deviations[at_center:]
    m, counts = len(sizes), np.arange(1, len(sizes) + 1)
    fewest = int(max(LEAST_SOUND * m, m - MOST_GROSS * len(deviations), min(FEW_CELLS, m / 2), 1))
    unit = sizes[fewest - 1]
    with np.errstate(over="ignore"):
        sizes = np.minimum(sizes / unit, FARTHEST)
    reaches = GROSS * (1 + FEW_CELLS / counts) * np.sqrt(np.cumsum(sizes**2) / counts)
    reaches = np.maximum(reaches, sizes)  # So that equal cells are judged alike.
    last = np.argmax((np.append(sizes[1:], np.inf) > reaches) & (counts >= fewest))
    return at_center + int(last) + 1, float(reaches[last]) * float(unit) if last + 1 < m else np.inf


def standardize(values: Array, weights: Array) -> Array:
    """Return one column with weighted mean 0 and sample variance 1, without overflow."""
    low, high = values[weights > 0].min(), values[weights > 0].max()
    scaled = (np.clip(values, low, high) - (low / 2 + high / 2)) / (high / 2 - low / 2 or 1)
    scaled -= weights @ scaled / weights.sum()
    return scaled / (np.sqrt(weights @ scaled**2 / (weights.sum() - 1)) or 1)
