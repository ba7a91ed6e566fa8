"""What a design must satisfy before anything is estimated from it."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from rdr._typing import Array
from rdr.exceptions import DataError, LimitError
from rdr.sample.responses import Numeric
from rdr.sample.sample import Sample
from rdr.sample.units import FARTHEST, is_constant, range_units

MOST_COLUMNS = 1000
MOST_PENALIZED_COLUMNS = 50_000
FEWEST_PENALIZED_ROWS = 10  # Fewer leave too little to cross-validate.
MANY_TERMS = 50  # More than a user would check one by one.
PENALIZED = 'RenyiDR with penalty="ridge" or "sparse"'
# A fit and its summary hold about twelve copies of the cells, and these must fit in 8 GB.
MOST_CELLS = 6 * 10**7
PER_ROW = 5  # Columns that take as much memory as a row's ranks, weights and other numbers.
COLLINEAR = 1e-6  # The share of its spread below which a column counts as explained by others.


def check_cells(nrows: int, p: int, culprit: str = "") -> None:
    """Refuse a matrix that is too wide or too large for any fit, before it is built."""
    if p > MOST_PENALIZED_COLUMNS or nrows * (p + PER_ROW) > MOST_CELLS:
        raise LimitError(
            f"{nrows:,} rows by {p:,} predictor columns are past the limit of "
            f"{MOST_PENALIZED_COLUMNS:,} columns, and {MOST_CELLS:,} for rows times "
            f"(columns + {PER_ROW}).{culprit} Use fewer predictors, or sample the rows."
        )


def check_size(nrows: int, terms: Mapping[Hashable, Array], wide: bool, spare: int = 0) -> None:
    """Refuse terms that are too many for the limits, or for the rows even without `spare`.

    A design that may be `wide` can have more columns than rows.
    """
    widest = max(terms, key=lambda term: len(terms[term]))
    p, width = sum(map(len, terms.values())), len(terms[widest])
    culprit = f" The term {widest!r} alone has {width:,} columns." if width > 1 else ""
    check_cells(nrows, p, culprit)
    if wide:
        return
    if p > MOST_COLUMNS:
        raise LimitError(
            f"{p:,} predictor columns are past the limit of {MOST_COLUMNS:,} for a fit without a "
            f"penalty.{culprit} Use fewer predictors, or {PENALIZED}."
        )
    if nrows < p - spare + 2:
        cure = f"more rows, or {PENALIZED}" if nrows >= FEWEST_PENALIZED_ROWS else "or more rows"
        raise DataError(
            f"There are too few rows: {p} predictor columns need at least {p + 2} complete rows, "
            f"and there are {nrows}.{culprit} Use fewer predictors, {cure}."
        )


def may_be_wide(
    penalized: bool | None, nrows: int, ndropped: int, terms: Mapping[Hashable, Array]
) -> bool:
    """Return whether columns may be constant, collinear or more than the rows.

    Where a penalty is left to the data, as `penalized` None says, that needs a table of many
    columns. In a narrow one, these are mistakes that the user would rather hear of. So is a table
    that is wide only because one factor names the rows, or because missing values cost most rows.
    """
    if penalized is False or nrows < FEWEST_PENALIZED_ROWS:
        return False
    widths = [len(columns) for columns in terms.values()]
    p, largest = sum(widths), max(widths)
    if penalized or len(widths) > MOST_COLUMNS:
        return True
    if (largest > nrows / 2 and len(widths) > 1) or ndropped >= nrows:
        return False
    return nrows < 2 * p or (len(widths) > MANY_TERMS and nrows < 10 * p)


def check_finite(values: Array, names: Sequence[Hashable], labels: Sequence[Hashable]) -> None:
    """Refuse an infinity in an n x p array."""
    infinite = np.isinf(values)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        raise DataError(
            f"{names[column]!r} is infinite in row {labels[row]}, as the log of 0 would be. "
            "Mend the value, or set it to NaN to leave the row out."
        )


def check_rank(sample: Sample, names: Sequence[Hashable]) -> None:
    """Refuse collinear columns, and name them."""
    if relation := _first_relation(sample):
        others = ", ".join(repr(names[j]) for j in relation[:-1])
        name = names[relation[-1]]
        cure = f"Leave one of them out, or use {PENALIZED}."
        if str(name).startswith(("cr(", "cc(", "te(")):
            cure = "Give the spline constraints='center'."
        raise DataError(
            f"The predictors are collinear: {name!r} is a linear function of {others}. {cure}"
        )


def has_full_rank(sample: Sample) -> bool:
    """Return whether a fit without a penalty can use all the columns."""
    n, p = sample.x.shape
    if p > MOST_COLUMNS or n < p + 2 or is_constant(sample.x).any():
        return False
    return not _first_relation(sample)


def independent_columns(x: Array) -> Array:
    """Return a mask of the columns that are neither constant nor collinear with earlier ones."""
    kept: Array = ~is_constant(x)
    response = Numeric(x[:, 0])
    while 1 < kept.sum() < len(x) and (relation := _first_relation(Sample(x[:, kept], response))):
        kept[np.flatnonzero(kept)[relation[-1]]] = False
    return kept


def _first_relation(sample: Sample) -> list[int]:
    """Return the columns of the first linear relation, if there is one."""
    x = range_units(sample.x).values
    mean, gram = x.mean(axis=0), x.T @ x
    lengths = np.sqrt(gram.diagonal())
    gram -= len(x) * np.outer(mean, mean)
    if np.linalg.eigvalsh(gram / np.outer(lengths, lengths))[0] > 1e-9:
        return []
    # One gross row can make sound columns look collinear, so look again with all rows alike long.
    units = sample.robust_units
    rows = np.column_stack([np.ones(len(x)), units.values])
    rows /= np.abs(rows).max(axis=1, keepdims=True)
    rows = rows[np.abs(units.values).max(axis=1) < FARTHEST]  # Clipped cells break a relation.
    if len(rows) <= x.shape[1]:
        return []
    triangle = np.asarray(np.linalg.qr(rows / (np.linalg.norm(rows, axis=0) + 1e-300), mode="r"))
    for j in np.flatnonzero(np.abs(triangle.diagonal()) < COLLINEAR):
        weights = solve_triangular(triangle[:j, :j], triangle[:j, j])[1:]
        return [*np.flatnonzero(np.abs(weights) > 1e-4).tolist(), int(j) - 1]
    return []
