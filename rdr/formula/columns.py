"""Deciding what a column holds: numbers, levels, or something that needs the user's word."""

import re
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_complex_dtype, is_numeric_dtype

from rdr._typing import Array
from rdr.exceptions import DataError, LimitError

MOST_LEVELS = 1000
MOST_IMPLIED_LEVELS = 100  # Text with more distinct values is a factor only if the user says so.

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_TIMES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
_DRESSED_NUMBER = re.compile(
    r"\s*[-+−(<>]?\s*[$€£¥]?\s*[-+]?[.,]?\d[\d\s.,']*([eE][-+]?\d+)?\s*[%$€£¥)]?\s*"
)
_DATE = re.compile(
    r"\s*(\d{4}-\d\d\b|\d{1,4}([-/.])\d{1,2}\2\d{1,4}|\d{8}T|\d{1,2}:\d\d"
    r"|(\d{1,2}[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[- ]\d)",
    re.IGNORECASE,
)


def plain(column: pd.Series) -> pd.Series:
    """Return a copy with one of few dtypes: float64, boolean, category, object or a time."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return column.copy()
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return column.astype(object).astype("category")
    if is_complex_dtype(dtype):
        raise DataError(
            f"{column.name!r} holds complex numbers. Use their real and imaginary parts."
        )
    if is_bool_dtype(dtype):
        return column.astype("boolean").copy()
    if is_numeric_dtype(dtype):
        values = column.to_numpy(float, na_value=np.nan, copy=True)
    elif _is_time(column):
        return column.copy()
    else:
        values = column.to_numpy(object, na_value=None, copy=True)
        kind = infer_dtype(values[pd.notna(values)])
        if kind == "boolean":
            return column.astype("boolean")
        if kind in _NUMBERS:
            values = values.astype(float)
    return pd.Series(values, column.index, values.dtype, column.name, copy=False)


def conform(column: pd.Series, fitted: pd.Series, name: Hashable) -> pd.Series:
    """Return a new plain column in the fitted one's dtype, so that code treats the two alike."""
    if fitted.dtype == "category":
        codes = encode(column, fitted.cat.categories.tolist(), name)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=fitted.dtype), column.index)
    if column.dtype == "category":
        column = plain(column.astype(object))
    if column.dtype == fitted.dtype or column.isna().all():
        return column
    if fitted.dtype == float and column.dtype == "boolean":
        return column.astype("Float64").pipe(plain)
    if fitted.dtype == "boolean" and column.dropna().isin([0, 1]).all():
        return column.astype("boolean")
    if fitted.dtype == float:
        raise DataError(f"{name!r} held numbers in the fit. Convert it with pd.to_numeric.")
    if not (_is_time(fitted) and _is_time(column)):
        raise DataError(
            f"{name!r} had the dtype {fitted.dtype} in the fit, not {column.dtype}. Convert it."
        )
    return column


def _is_time(column: pd.Series) -> bool:
    return column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype)


def is_factor(column: pd.Series, name: Hashable, response: bool) -> bool:
    """Return whether a plain column holds levels or numbers. Refuse one that could be either."""
    if column.dtype != object and not _is_time(column):
        return bool(column.dtype != float)
    present = column.dropna()
    if _is_time(column) or infer_dtype(present) in _TIMES:
        raise DataError(
            f"{name!r} holds dates or times. Turn it into a number, such as days since the first, "
            "or leave it out."
        )
    text = pd.Series(present.astype(str).unique(), dtype=object)
    factor = f"If its values are categories, write C({name}) or give it the category dtype."
    twins = text[text.str.strip().duplicated(keep=False)]
    if len(twins):
        raise DataError(
            f"{name!r} has values that differ only in spaces, such as "
            f"{twins.iloc[-1]!r}. Tidy them with .str.strip(). {factor}"
        )
    if len(text) <= 2 and len(text) < len(present) / 2:
        return True  # Two values make one dummy, however they are read.
    if text.head(200).str.match(_DATE).mean() > 0.5:
        raise DataError(
            f"{name!r} holds dates stored as text, such as {text[0]!r}. Turn it into a number, "
            f"such as days since the first, or leave it out. {factor}"
        )
    if text.head(200).str.fullmatch(_DRESSED_NUMBER).mean() > 0.5:
        parsed = pd.to_numeric(text, errors="coerce")
        if response and len(text) <= 10 and (parsed % 1 == 0).all():
            return True  # Class labels such as "0", "1" and "2".
        example = text[parsed.isna().idxmax()]
        raise DataError(
            f"{name!r} holds numbers stored as text, such as {example!r}. Convert it with "
            f"pd.to_numeric, after mending any values that are not numbers. {factor}"
        )
    if len(text) > min(max(len(present) / 4, 10), MOST_IMPLIED_LEVELS):
        kind = LimitError if len(text) > MOST_LEVELS else DataError
        raise kind(
            f"{name!r} has {len(text):,} distinct values in {len(present):,} rows, like an "
            f"identifier. Leave it out, or make it the index. {factor} A factor has a limit of "
            f"{MOST_LEVELS:,} levels."
        )
    return True


def learn_levels(column: pd.Series, name: Hashable, order: Any = None) -> list[Any]:
    """Return the levels that occur in a column: in the given order, its own, or sorted."""
    if order is None and isinstance(column.dtype, pd.CategoricalDtype):
        order = column.cat.categories
    seen = column.dropna().unique().tolist()
    if len(seen) > MOST_LEVELS:
        raise LimitError(
            f"{name!r} has {len(seen):,} levels, and the limit is {MOST_LEVELS:,}. "
            "Merge its rare levels, or leave it out."
        )
    if column.dtype == float and (column.abs() >= 2**53).any():
        raise DataError(
            f"{name!r} holds codes that are too long to tell apart as numbers. Give it the "
            "category dtype, or make it text."
        )
    if order is None:
        order = sorted(seen, key=lambda v: (0, v) if isinstance(v, Real) else (1, str(v)))
    occurring = set(seen)
    # Whole numbers are named alike, whether or not a missing value made the column float.
    return [
        int(v) if isinstance(v, float) and v.is_integer() else v for v in order if v in occurring
    ]


def encode(column: pd.Series, levels: list[Any], name: Hashable) -> Array:
    """Return each value's place among `levels`, and -1 where it is missing."""
    codes, distinct = pd.factorize(column)
    places = {level: place for place, level in enumerate(levels)}
    for value in distinct.tolist():
        if value not in places:
            known = ", ".join(map(repr, levels[:10])) + ", ..." * (len(levels) > 10)
            raise DataError(
                f"{name!r} has the level {value!r}, which is not among the model's: {known}. "
                "Recode or drop those rows."
            )
    return np.array([*map(places.get, distinct.tolist()), -1])[codes]
