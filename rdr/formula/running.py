"""Running terms, whose value in one row depends on other rows: cumsum, shift, x - x.mean()."""

import ast

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.factors import Factor, Rows, Value

MOST_PROBED = 10  # Columns of a matrix, or levels, whose rows are tried on their own.

_ROW_BY_ROW = {"I", "C", "center", "standardize", "scale", "bs", "cr", "cc", "te"}
_OPERATORS = ast.operator | ast.unaryop | ast.cmpop
_ARITHMETIC = ast.BinOp | ast.UnaryOp | ast.Compare | ast.Constant | ast.keyword | _OPERATORS


def is_running(factor: Factor, rows: Rows, complete: Array) -> bool:
    """Return whether a factor depends on other rows. If so, it keeps its value in all of them.

    Code can call anything, so the test is by trial: does a part of the rows get the same values
    on its own as among the rest? `complete` marks the rows in which no column is missing.
    """
    if factor.bare or _is_elementwise(ast.parse(factor.code.strip(), mode="eval").body, factor):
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
    tolerance = _rounding(whole)
    for part in _parts(whole, complete):
        try:
            same = _agree(factor.evaluate(rows.take(part)), whole.iloc[part], tolerance)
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


def _is_elementwise(node: ast.AST, factor: Factor) -> bool:
    """Return whether code is only arithmetic, ufuncs and patsy's functions, which need no trial."""
    if isinstance(node, ast.Name):
        return node.id in factor.uses or np.isscalar(factor.namespace.get(node.id))
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        ufunc = getattr(np, name.removeprefix("np."), None) if name.startswith("np.") else None
        known = name in _ROW_BY_ROW or (isinstance(ufunc, np.ufunc) and not ufunc.signature)
        if not known or name.partition(".")[0] in factor.namespace:
            return False
        arguments = node.args[:1] if name == "C" and node.args else [*node.args, *node.keywords]
        return all(_is_elementwise(argument, factor) for argument in arguments)
    if isinstance(node, ast.MatMult) or not isinstance(node, _ARITHMETIC):
        return False
    return all(_is_elementwise(child, factor) for child in ast.iter_child_nodes(node))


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


def _rounding(whole: Value) -> tuple[float, float]:
    """Return the relative and absolute error that a sum taken in another order may have."""
    values = whole.to_numpy()
    if values.dtype != float or not np.isfinite(values).any():
        return 0, 0
    values = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        single = np.array_equal(values, values.astype(np.float32)) and (values % 1).any()
    relative = 1e-6 if single else 1e-9
    return relative, relative * float(np.median(np.abs(values)))


def _agree(first: Value, second: Value, tolerance: tuple[float, float]) -> bool:
    """Return whether two values are equal, but for rounding error."""
    missing = first.isna().to_numpy()
    if not np.array_equal(missing, second.isna().to_numpy()):
        return False
    a, b = first.to_numpy()[~missing], second.to_numpy()[~missing]
    if a.dtype != float or b.dtype != float:
        return bool((a.astype(object) == b.astype(object)).all())
    return bool(np.allclose(a, b, *tolerance))
