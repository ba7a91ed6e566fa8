"""The scale on which a column is judged: a power that makes it symmetric, in robust units."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array

FARTHEST = 1e30  # Deviations. Squares of greater values could overflow.
BOUND = 1e3  # Deviations. Regressions see values clipped here, to stay well conditioned.
LEAST_NOISE = 1e-4  # A variance. No value is expected to be predicted more closely.
RESOLUTION = 1e-9  # Deviations. Closer values differ only by rounding, and count as tied.
FEW_VALUES = 4  # A column with no more values than this is coarse.
END_PILE = 0.2  # So is one with this share of its rows at either end, or half of them anywhere.
FEW_ROWS = 50  # Fewer cannot tell skewness from outliers.
POWER_VALUES = 15  # Fewer values, much tied, are a rating or a small count, and keep their scale.
LEAST_GAIN = 0.03  # A power must lower the skewness by this much to be worth taking.


@dataclass(frozen=True, eq=False)
class Column:
    """A column in robust standard deviations from its median, after a root or logarithm if skewed.

    Attributes
    ----------
    zero : float
        What 0 becomes.
    noise : float
        The variance due to rounding, which no prediction can explain.
    binary : bool
        Whether it has two values at most.
    coarse : bool
        Whether it has so many ties that a residual would mean little.
    transformed : bool
        Whether a root or logarithm was taken.
    coded : ndarray
        A mask of the rows at either end whose value looks like a code for a missing one.
    """

    values: Array
    zero: float
    noise: float
    binary: bool
    coarse: bool
    transformed: bool
    coded: Array


def rescale(raw: Array, rows: Array, powers: bool) -> Column:
    """Put a column on the scale that some of its `rows` suggest, with or without a power."""
    ordered = np.sort(raw[rows])
    if ordered[0] == ordered[-1]:
        ordered = np.sort(raw)
    center, spread = _center_and_spread(ordered)
    if spread == 0:
        return Column(np.zeros(len(raw)), 0.0, 0.0, True, True, False, np.zeros(len(raw), bool))
    values, origin = np.append(raw, 0.0), _origin(raw, center, spread)
    power, start = _power(ordered - origin) if powers and origin > -np.inf else (1.0, 0.0)
    if power < 1:
        values, ordered = (_raised(each - origin, power, start) for each in (values, ordered))
        center, spread = _center_and_spread(ordered)
    values, ordered = _standardized(values, center, spread), _standardized(ordered, center, spread)
    levels, counts = np.unique(ordered, return_counts=True)
    shares = counts / len(ordered)
    piled = shares.max() > 0.5 or max(shares[0], shares[-1]) > END_PILE
    step = 0.0
    if 1 < len(levels) < len(ordered) / 2:
        step = float(np.average(np.diff(levels), weights=np.minimum(counts[1:], counts[:-1])))
    binary = len(levels) <= 2 and bool(np.isin(values[:-1], levels).all())
    coarse = piled or len(levels) <= FEW_VALUES
    noise, codes = step**2 / 12 + LEAST_NOISE, [e for e in (raw.min(), raw.max()) if _is_code(e)]
    return Column(values[:-1], values[-1], noise, binary, coarse, power < 1, np.isin(raw, codes))


def robust_spread(residuals: Array) -> Array:
    """Return the median absolute value of each column, scaled to estimate a normal deviation."""
    return np.median(np.abs(residuals), axis=0) / ndtri(0.75)


def unit_columns(values: Array) -> Array:
    """Return columns whose inner products are correlations, with far values pulled in."""
    clipped = np.clip(values, -3, 3)
    clipped -= clipped.mean(axis=0)
    return clipped / (np.linalg.norm(clipped, axis=0) + 1e-9)


def chance_correlation(n: int, p: int) -> float:
    """Return a squared correlation that the best of p unrelated columns seldom reaches."""
    return 1 - p ** (-3 / n)


def _center_and_spread(ordered: Array) -> tuple[float, float]:
    """Return the median, and the MAD of the values that differ from it."""
    n = len(ordered)
    center = ordered[(n - 1) // 2] / 2 + ordered[n // 2] / 2
    deviations = np.sort(np.abs(ordered - center))
    deviations = deviations[deviations > 4 * np.spacing(abs(center))]
    return center, deviations[(len(deviations) - 1) // 2] / ndtri(0.75) if len(deviations) else 0.0


def _standardized(values: Array, center: float, spread: float) -> Array:
    with np.errstate(over="ignore"):
        units = np.clip((values - center) / spread, -FARTHEST, FARTHEST)
    return np.rint(units / RESOLUTION) * RESOLUTION


def _is_code(value: float) -> bool:
    """Return whether a value is all nines, as 99, 999.9 and -9 are."""
    return re.fullmatch(r"(-9+|99+)(\.9+)?", f"{value:.15g}") is not None


def _origin(raw: Array, center: float, spread: float) -> float:
    """Return the value from which powers are taken, or -inf if none are.

    It is 0, unless some values are negative. If those are too few to show a long tail on their own
    scale, it is a little below the least of them.
    """
    least = raw.min()
    if least >= 0:
        return 0.0
    return least - spread / 4 if len(raw) < FEW_ROWS and center - 3 * spread < least else -np.inf


def _power(ordered: Array) -> tuple[float, float]:
    """Return 1, 1/2 or 0 (the logarithm), and what to add first so that 0 has a logarithm."""
    positive = ordered[ordered > 0]
    start = positive[0] / 2 if len(positive) < len(ordered) else positive[0] * RESOLUTION
    # Values set apart by a gap wider than the rest's range do not make a column skewed.
    apart = np.flatnonzero(np.diff(positive) > positive[:-1] - positive[0])
    positive = positive[: apart[apart > 0.6 * len(positive)].min(initial=len(positive)) + 1]
    if len(positive) < 8 or len(np.unique(positive)) < min(POWER_VALUES, len(positive) / 2):
        return 1.0, 0.0
    deciles = positive[[len(positive) // 10, len(positive) // 2, -1 - len(positive) // 10]]
    if not deciles[0] < deciles[1] < deciles[2]:
        return 1.0, 0.0

    def skewness(power: float) -> float:
        low, middle, high = _raised(deciles, power, start)
        return ((high - middle) - (middle - low)) / (high - low)

    # This skewness has a standard error near 1 / sqrt(n) in a normal sample.
    if skewness(1) < 1 / np.sqrt(len(positive)):
        return 1.0, 0.0
    return min((1.0, 0.5, 0.0), key=lambda q: abs(skewness(q)) + LEAST_GAIN * (q < 1)), start


def _raised(values: Array, power: float, start: float) -> Array:
    return values**power if power else np.log(values + start)
