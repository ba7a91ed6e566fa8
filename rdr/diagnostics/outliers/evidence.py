"""What is known against each row so far, over all the checks that have been made."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from rdr._typing import Array
from rdr.diagnostics.outliers.scales import Column
from rdr.diagnostics.outliers.tails import Prior, tail_pvalues

DOUBT = 0.05  # Rows with p-values below this are ordered by them, and the rest by their deviates.
GROUP_ROWS, GROUP_SHARE = 15, 0.02  # Far rows that reach both are a minority, and not outliers.
LARGE_GROUP = 0.25  # So is this share of a small sample.
CODE_CHANCE = 0.02  # At most the chance that a clean column ends at a value such as 99 or 999.
FOLDED_ROWS = 300  # With more rows, each tail of a column is long enough to be judged alone.
LONG_TAIL = 60  # Rows. A tail's length is measured this far in, past any few outliers.
DAMPING = 0.7  # A power on sizes beyond there and 2, where real predictors' tails lengthen.
MANY_ROWS = 20_000  # With more, cells within two deviations are not scored, to save time.


class Kind(IntEnum):
    """What is strange about a row."""

    ROW = 0  # The predictors are far from the other rows' in several columns.
    CELL = 1  # A cell is far from the rest of its column.
    CELL_GIVEN_ROW = 2  # A cell is far from what the row's other cells suggest.
    RESPONSE = 3  # The response is far from the other responses.
    RESPONSE_GIVEN_ROW = 4  # The response is far from what the predictors suggest.
    CLASS = 5  # The variates are far from those of the row's class, and like another's.


# One wild cell trips several checks. These weights on their deviates pick the plainest reason.
PLAINNESS = {Kind.CELL: 10.0, Kind.ROW: 0.6}


@dataclass(frozen=True, eq=False)
class Check:
    """One way to be strange, as deviates that are about standard normal if the data are normal.

    Attributes
    ----------
    share : float
        The check's share of the level.
    source : Column, optional
        The column, if the deviates are its own values.
    unexplained : ndarray, optional
        What is left of each deviate after allowing for something else about its row.
    prior : Prior
        What is expected of the length of the deviates' tail.
    """

    kind: Kind
    deviates: Array
    share: float
    column: int = 0
    source: Column | None = None
    unexplained: Array | None = None
    prior: Prior = field(default_factory=Prior)


class Evidence:
    """The strongest finding against each of n rows.

    Attributes
    ----------
    of_predictors, of_response : ndarray
        The least of those checks' p-values, each divided by its check's share of the level.
    deviates : ndarray
        The greatest of the checks' deviates, less allowances for their number and for long tails.
    remoteness : ndarray
        A number below 1/2 that rises with the row's distance from the medians. It breaks ties.
    findings : ndarray
        n x 3: the `Kind`, column and sign of the check that speaks most against the row.
    """

    def __init__(self, n: int) -> None:
        self.of_predictors, self.of_response = np.ones(n), np.ones(n)
        self.deviates, self.remoteness = np.zeros(n), np.zeros(n)
        self.findings, self._strengths = np.zeros((n, 3), np.int32), np.zeros(n)

    @property
    def pvalues(self) -> Array:
        """The product. A clean sample seldom has its strangest error and cells in one row."""
        return self.of_predictors * self.of_response

    def add(self, check: Check, rows: Array) -> None:
        """Make a check whose deviates belong to some rows."""
        signs: list[Array | int] = [1, -1]
        if check.kind == Kind.ROW:
            signs = [1]
        elif _folded(check):
            signs = [np.where(check.deviates < 0, -1, 1)]
        for sign in signs:
            side = _Side(check, sign, check.share / len(signs))
            some, scores = side.scores()
            self.deviates[rows[some]] = np.maximum(self.deviates[rows[some]], scores)
            self._blame(check, rows, some, scores / (1 + scores))
            top, pvalues = side.pvalues(len(rows) / len(self.deviates))
            least = self.of_response if check.kind >= Kind.RESPONSE else self.of_predictors
            least[rows[top]] = np.minimum(least[rows[top]], pvalues)
            top = top[pvalues < DOUBT]
            self._blame(check, rows, top, 1 + side.sizes[top] * PLAINNESS.get(check.kind, 1))

    def _blame(self, check: Check, rows: Array, some: Array, strengths: Array) -> None:
        stronger = strengths > self._strengths[rows[some]]
        some = some[stronger]
        self._strengths[rows[some]] = strengths[stronger]
        self.findings[rows[some], :2] = check.kind, check.column
        self.findings[rows[some], 2] = np.sign(check.deviates[some])


class _Side:
    """One tail of a check's deviates or, if `sign` has an entry for each row, both at once."""

    def __init__(self, check: Check, sign: Array | int, share: float) -> None:
        self.check, self.sign, self.share, self.folded = check, sign, share, np.ndim(sign) > 0
        self.values = self.sizes = sign * check.deviates
        if check.unexplained is not None:
            self.sizes = np.minimum(self.values, sign * check.unexplained)
        # A long tail or a far group of errors is of interest. Those of a predictor are not.
        self.errors = check.kind == Kind.RESPONSE_GIVEN_ROW

    def scores(self) -> tuple[Array, Array]:
        """Return some rows, and about the deviates whose tails are 1 / share times theirs."""
        skipped = len(self.sizes) > MANY_ROWS and not self.errors
        some = np.flatnonzero(self.sizes > (2 if skipped else 0))
        sizes = self.sizes[some]
        if not self.errors:
            sizes = _shortened(sizes, self.values, self.folded)
        return some, sizes**2 / np.sqrt(sizes**2 - 4 * np.log(self.share))

    def pvalues(self, portion: float) -> tuple[Array, Array]:
        """Return the top rows and their p-values, if the check saw this portion of the sample."""
        n, source, share = len(self.sizes), self.check.source, self.share * portion
        # No tail is taken to be shorter than the normal law's, unless a power shortened it. The
        # deviates' unit is a median of n, which is worth about n / 2 degrees of freedom.
        stretch = 2 if source and source.transformed else 1
        least = -stdtrit(n / 2, 1 / n) / stretch
        if self.sizes.max() < least:
            return np.empty(0, int), np.empty(0)
        group = min(max(GROUP_ROWS, GROUP_SHARE * n), LARGE_GROUP * n)
        most = n if self.errors else int(np.ceil(group)) - 1
        zero = source.zero if source else np.nan
        zero = abs(zero) if self.folded else float(self.sign * zero)
        top, pvalues = tail_pvalues(
            self.values, least, most, self.check.prior, zero, self.folded, not self.errors
        )
        pvalues = np.maximum(pvalues, n * stdtr(n / 2, -stretch * self.sizes[top]))
        if source:
            pvalues[source.coded[top] & (pvalues < 0.5)] *= CODE_CHANCE
        return top, pvalues / share


def thinned(values: Array, most: int) -> Array:
    """Return evenly spaced entries, no more than `most` of them."""
    return values[:: -(-len(values) // most)]


def _folded(check: Check) -> bool:
    """Return whether to pool a check's two tails, which doubles the rows that tell their length."""
    if len(check.deviates) >= FOLDED_ROWS:  # The longer side of the errors then sets the tail.
        return check.kind == Kind.RESPONSE_GIVEN_ROW
    # The short side of a column with a pile at one end would make its long side look bounded.
    return _symmetric(check.deviates) and not (check.source and check.source.coarse)


def _symmetric(values: Array) -> bool:
    """Return whether the skewness of the outer quintiles is within about 1.7 standard errors."""
    low, middle, high = np.sort(values)[[len(values) // 5, len(values) // 2, -1 - len(values) // 5]]
    return abs(high + low - 2 * middle) < 2 * (high - low) / np.sqrt(len(values))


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
    knee = max(normal, 2)
    ratios = sizes / (length * knee)
    return knee * np.minimum(ratios, ratios ** (DAMPING / length))
