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
from rdr.formula.arrow import from_arrow
from rdr.formula.disguises import as_factor, check_labelled_numbers, check_spellings, check_units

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


def plain(column: pd.Series, widen: bool = False) -> pd.Series:
    """Return a copy with one of few dtypes: a float, boolean, category, object or a time.

    Integers become float64, which cannot overflow. A shorter float stays as it is unless `widen`,
    since 0.2 in float32 equals 0.2, but exceeds it once widened.
    """
    dtype = column.dtype
    if dtype == np.float64 or isinstance(dtype, pd.CategoricalDtype):
        return column.copy()
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return from_arrow(column.array.__arrow_array__()).set_axis(column.index).rename(column.name)
    if is_complex_dtype(dtype):
        raise DataError(
            f"{column.name!r} holds complex numbers. Use their real and imaginary parts."
        )
    if is_bool_dtype(dtype):
        return column.astype("boolean").copy()
    if is_numeric_dtype(dtype):
        stored = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
        short = stored in (np.float16, np.float32) and not widen
        values = column.to_numpy(stored if short else float, na_value=np.nan, copy=True)
    elif is_time(column):
        return column.copy()
    else:
        values = column.to_numpy(object, na_value=None, copy=True)
        kind = infer_dtype(values[pd.notna(values)])
        if kind == "boolean":
            return column.astype("boolean")
        if kind in _NUMBERS:
            values = values.astype(float)
    return pd.Series(values, column.index, values.dtype, column.name, copy=False)


def is_time(column: pd.Series) -> bool:
    """Return whether a column has a dtype for dates, durations or periods."""
    return column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype)


def is_factor(column: pd.Series, name: Hashable, response: bool, lenient: bool) -> bool:
    """Return whether a plain column holds levels or numbers. Refuse one that could be either."""
    if column.dtype == "category" and not lenient:
        check_labelled_numbers(column, name)
    if column.dtype != object and not is_time(column):
        return bool(column.dtype.kind != "f")
    present = column.dropna()
    if is_time(column) or infer_dtype(present) in _TIMES:
        raise DataError(
            f"{name!r} holds dates or times. Turn it into a number, such as days since the first, "
            "or leave it out."
        )
    _check_flat(present, name)
    text = pd.Series(present.astype(str).unique(), dtype=object)
    factor = f"If its values are categories, write {as_factor(name)} or give it the category dtype."
    twins = text[text.str.strip().duplicated(keep=False)]
    if len(twins):
        raise DataError(
            f"{name!r} has values that differ only in spaces, such as "
            f"{twins.iloc[-1]!r}. Tidy them with .str.strip(). {factor}"
        )
    if not lenient:
        check_spellings(text.head(MOST_LEVELS), name, factor)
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
    if not lenient:
        check_units(text.head(200), name, factor)
    if len(text) > min(max(len(present) / 4, 10), MOST_IMPLIED_LEVELS):
        kind = LimitError if len(text) > MOST_LEVELS else DataError
        raise kind(
            f"{name!r} has {len(text):,} distinct values in {len(present):,} rows, like an "
            f"identifier. Leave it out, or make it the index. {factor} A factor has a limit of "
            f"{MOST_LEVELS:,} levels."
        )
    return True


def _check_flat(present: pd.Series, name: Hashable) -> None:
    if len(present) and isinstance(present.iloc[0], list | dict | set | np.ndarray):
        raise DataError(
            f"{name!r} holds several values in each cell. Split it into columns, or leave it out."
        )


def learn_levels(column: pd.Series, name: Hashable, order: Any = None) -> list[Any]:
    """Return the levels that occur in a column: in the given order, its own, or sorted."""
    if order is None and isinstance(column.dtype, pd.CategoricalDtype):
        order = column.cat.categories
    _check_flat(column.dropna(), name)
    seen = plain(column, widen=True).dropna().unique().tolist()
    if len(seen) > MOST_LEVELS:
        raise LimitError(
            f"{name!r} has {len(seen):,} levels, and the limit is {MOST_LEVELS:,}. "
            "Merge its rare levels, or leave it out."
        )
    if column.dtype.kind == "f" and (column.astype(float).abs() >= 2**53).any():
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
    codes, distinct = pd.factorize(column.astype(float) if column.dtype.kind == "f" else column)
    places = {level: place for place, level in enumerate(levels)}
    for value in distinct.tolist():
        if value not in places and isinstance(value, float):  # A level in the other precision.
            twins = [v for v in levels if isinstance(v, float) and _same_in_float32(v, value)]
            if twins:
                places[value] = places[twins[0]]
        if value not in places:
            known = ", ".join(map(repr, levels[:10])) + ", ..." * (len(levels) > 10)
            raise DataError(
                f"{name!r} has the level {value!r}, which is not among the model's: {known}. "
                "Recode or drop those rows."
            )
    return np.array([*map(places.get, distinct.tolist()), -1])[codes]


def _same_in_float32(first: float, second: float) -> bool:
    """Return whether one number is the other, rounded to float32."""
    with np.errstate(over="ignore"):
        return float(np.float32(first)) == second or float(np.float32(second)) == first
