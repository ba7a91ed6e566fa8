"""Running terms, whose value in one row depends on other rows: cumsum, shift, x - x.mean()."""

import ast

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.factors import Factor, Rows, Value

MOST_PROBED = 10  # Columns of a matrix, or levels, whose rows are tried on their own.


def is_running(factor: Factor, rows: Rows, complete: Array) -> bool:
    """Return whether a factor depends on other rows. If so, it keeps its value in all of them.

    Code can call anything, so the test is by trial: does a part of the rows get the same values
    on its own as among the rest? `complete` marks the rows in which no column is missing.
    """
    if factor.bare:
        return False
    try:
        factor.learn_state(rows)
        whole = factor.evaluate(rows)
    except DataError as error:
        # Code such as x.astype(int) fails on missing values, but may not need to see them.
        if complete.all():
            raise
        if complete.any() and is_running(factor, rows.take(complete), complete[complete]):
            raise DataError(
                f"{factor.label!r} depends on other rows, and fails on the incomplete ones. Make "
                f"it a column first. {error}"
            ) from error
        return False
    for part in _parts(whole, complete):
        try:
            same = _agree(factor.evaluate(rows.take(part)), whole.iloc[part])
        except DataError:
            same = False
        if not same:
            factor.whole = whole
            return True
    return False


def handles_missing(factor: Factor) -> bool:
    """Return whether a factor's own NaN says which rows to drop, as for ``x.shift()``.

    A comparison does not qualify, since it reads a missing value as False.
    """
    if factor.whole is None or factor.marked or factor.whole.to_numpy().dtype != float:
        return False
    nodes = ast.walk(ast.parse(factor.code.strip(), mode="eval"))
    return not any(isinstance(node, ast.Compare) for node in nodes)


def _parts(whole: Value, complete: Array) -> list[Array]:
    """Return sets of rows that a running term is unlikely to treat as it does the whole."""
    kept = np.flatnonzero(complete)
    if not len(kept):
        return []
    values = whole.to_numpy()[kept]
    # Alone, a row gets one value from such a term whatever it holds, so an extreme differs.
    if values.dtype == float:
        values = np.nan_to_num(values.reshape(len(kept), -1)[:, :MOST_PROBED])
        extremes = [*values.argmin(axis=0), *values.argmax(axis=0)]
    else:
        extremes = list(np.flatnonzero(~pd.Series(values).duplicated())[:MOST_PROBED])
    alone = np.unique(kept[[*extremes, -1]])[:, None]
    parts = [*alone, kept[1::2], kept, np.flatnonzero(~complete)]
    return [part for part in parts if 0 < len(part) < len(whole)]


def _agree(first: Value, second: Value) -> bool:
    """Return whether two values are equal, but for rounding error."""
    missing = first.isna().to_numpy()
    if not np.array_equal(missing, second.isna().to_numpy()):
        return False
    a, b = first.to_numpy()[~missing], second.to_numpy()[~missing]
    if a.dtype != float or b.dtype != float:
        return bool((a.astype(object) == b.astype(object)).all())
    single = bool(np.array_equal(b, b.clip(-3e38, 3e38).astype(np.float32)) and (b % 1).any())
    return bool(np.allclose(a, b, rtol=1e-6 if single else 1e-9, atol=0))
