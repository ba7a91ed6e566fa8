"""What is known against each row so far, over all the checks that have been made."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.special import ndtr, ndtri

from rdr._typing import Array
from rdr.diagnostics.outliers.tails import tail_pvalues

DOUBT = 0.05  # Rows with p-values below this are ordered by them, and the rest by their deviates.
GROUP_ROWS, GROUP_SHARE = 15, 0.02  # Far rows that reach both are a minority, and not outliers.
FOLDED_ROWS = 300  # With fewer rows, the two tails of symmetric values are pooled.
LONG_TAIL = 60  # Rows. A tail's length is measured this far in, past any few outliers.
MANY_ROWS = 20_000  # More are thinned to measure a spread, and their ordinary cells are skipped.


class Kind(IntEnum):
    """What is strange about a row."""

    ROW = 0  # The predictors are far from the other rows' in several columns.
    CELL = 1  # A cell is far from the rest of its column.
    CELL_GIVEN_ROW = 2  # A cell is far from what the row's other cells suggest.
    RESPONSE = 3  # The response is far from the other responses.
    RESPONSE_GIVEN_ROW = 4  # The response is far from what the predictors suggest.
    CLASS = 5  # The variates are far from those of the row's class, and like another's.


# One wild cell trips several checks. These weights on their deviates pick the plainest reason.
PLAINNESS = {Kind.CELL: 2.0, Kind.ROW: 0.6}


@dataclass(frozen=True, eq=False)
class Check:
    """One way to be strange, as deviates that are about standard normal if the data are normal.

    Attributes
    ----------
    share : float
        The check's share of the level.
    zero : float
        The deviate that stands for 0 in the data.
    unexplained : ndarray, optional
        What is left of each deviate after allowing for something else about its row.
    reluctance : float
        How much more reluctant than usual to be to believe in a long tail.
    """

    kind: Kind
    deviates: Array
    share: float
    column: int = 0
    zero: float = np.nan
    unexplained: Array | None = None
    reluctance: float = 1.0


class Evidence:
    """The strongest finding against each of n rows.

    Attributes
    ----------
    pvalues : ndarray
        The least of the checks' p-values, each divided by its check's share of the level.
    deviates : ndarray
        The greatest of the checks' deviates, less allowances for their number and for long tails.
    remoteness : ndarray
        A number below 1/2 that rises with the row's distance from the medians. It breaks ties.
    findings : ndarray
        n x 3: the `Kind`, column and sign of the check that speaks most against the row.
    """

    def __init__(self, n: int) -> None:
        self.pvalues, self.deviates, self.remoteness = np.ones(n), np.zeros(n), np.zeros(n)
        self.findings, self._strengths = np.zeros((n, 3), np.int32), np.zeros(n)

    def add(self, check: Check, rows: Array) -> None:
        """Make a check whose deviates belong to some rows."""
        deviates = check.deviates
        if check.kind == Kind.ROW:
            self._add_tail(check, rows, 1, check.share)
        elif len(rows) < FOLDED_ROWS and _symmetric(deviates):
            self._add_tail(check, rows, np.where(deviates < 0, -1, 1), check.share)
        else:
            self._add_tail(check, rows, 1, check.share / 2)
            self._add_tail(check, rows, -1, check.share / 2)

    def _add_tail(self, check: Check, rows: Array, sign: Array | int, share: float) -> None:
        n, folded, values = len(rows), np.ndim(sign) > 0, sign * check.deviates
        residual = check.kind == Kind.RESPONSE_GIVEN_ROW
        sizes = values
        if check.unexplained is not None:
            sizes = np.minimum(values, sign * check.unexplained)

        # A long tail of errors is of interest in itself. A predictor's long tail is not.
        some = np.flatnonzero(sizes > (2 if n > MANY_ROWS and not residual else 0))
        scores = sizes[some] if residual else _shortened(sizes[some], values, folded)
        # About the deviate whose normal tail is 1 / share times the score's.
        scores = scores**2 / np.sqrt(scores**2 - 4 * np.log(share))
        self.deviates[rows[some]] = np.maximum(self.deviates[rows[some]], scores)
        self._blame(check, rows, some, scores / (1 + scores))

        share *= n / len(self.pvalues)
        if n * ndtr(-sizes.max()) > share:
            return
        most = n if residual else max(GROUP_ROWS - 1, int(GROUP_SHARE * n))
        zero = abs(check.zero) if folded else float(sign * check.zero)
        top, pvalues = tail_pvalues(values, most, check.reluctance, zero, folded)
        # No tail is taken to be shorter than the normal law's.
        pvalues = np.maximum(pvalues, n * ndtr(-sizes[top])) / share
        self.pvalues[rows[top]] = np.minimum(self.pvalues[rows[top]], pvalues)
        top = top[pvalues < DOUBT]
        self._blame(check, rows, top, 1 + sizes[top] * PLAINNESS.get(check.kind, 1))

    def _blame(self, check: Check, rows: Array, some: Array, strengths: Array) -> None:
        stronger = strengths > self._strengths[rows[some]]
        some = some[stronger]
        self._strengths[rows[some]] = strengths[stronger]
        self.findings[rows[some], :2] = check.kind, check.column
        self.findings[rows[some], 2] = np.sign(check.deviates[some])


def thinned(values: Array, most: int = MANY_ROWS) -> Array:
    """Return evenly spaced entries, no more than `most` of them."""
    return values[:: -(-len(values) // most)]


def _symmetric(values: Array) -> bool:
    """Return whether the skewness of the outer quintiles is within about 1.3 standard errors."""
    low, middle, high = np.sort(values)[[len(values) // 5, len(values) // 2, -1 - len(values) // 5]]
    return abs(high + low - 2 * middle) < 1.5 * (high - low) / np.sqrt(len(values))


def _shortened(sizes: Array, values: Array, folded: bool) -> Array:
    """Map the sizes toward a normal tail, by how much longer the tail of the values is.

    A small sample's tail may be nothing but its outliers, so it is left as it is.
    """
    n, sides = len(values), 1 + folded
    if n < LONG_TAIL:
        return sizes
    depth = min(LONG_TAIL, n // 5) * sides
    normal = -ndtri(depth / (n * sides))
    length = max(np.partition(values, -depth)[-depth] / normal, 1)
    ratios = sizes / (length * normal)
    return normal * np.minimum(ratios, ratios ** (1 / length))
