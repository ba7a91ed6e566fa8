"""polars and Arrow columns as pandas ones. Neither library is needed until its data arrive."""

from typing import Any

import numpy as np
import pandas as pd


def from_polars(column: Any) -> pd.Series:
    """Return a polars column with its time zone, its order of levels and its precision."""
    kind = column.dtype
    if kind.is_nested():
        return pd.Series(np.fromiter(column.to_list(), object, len(column)))
    values = column.to_numpy()
    if str(kind).startswith("Enum"):
        values = pd.Categorical(values, kind.categories.to_list(), ordered=True)
    elif str(kind).startswith("Categorical"):
        values = pd.Categorical(values)
    elif getattr(kind, "time_zone", None):
        values = pd.DatetimeIndex(values, tz="UTC").tz_convert(kind.time_zone)
    elif kind.is_integer() and values.dtype.kind == "f":
        values = values.astype(float)  # With a null, small integers arrive as float32.
    return pd.Series(values)


def from_arrow(column: Any) -> pd.Series:
    """Return an Arrow array. A dictionary keeps its nulls, and its order if it is ordered."""
    if not _is_dictionary(column):
        return column.to_pandas(date_as_object=False)
    values = pd.Categorical(column.to_pylist())
    if column.type.ordered:
        values = values.set_categories(_dictionary(column), ordered=True)
    return pd.Series(values)


def from_arrow_table(table: Any) -> pd.DataFrame:
    """Return an Arrow table, with the row labels that pandas may have stored in it."""
    factors = {}
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if _is_dictionary(column):  # to_pandas() fails if null is one of the dictionary's values.
            factors[name] = from_arrow(column).array.set_categories(_dictionary(column))
            table = table.set_column(place, name, column.cast(column.type.value_type))
    frame = table.to_pandas(date_as_object=False)
    for name in factors.keys() & set(frame.columns):
        frame[name] = factors[name]
    return frame


def _is_dictionary(column: Any) -> bool:
    return hasattr(column.type, "ordered")


def _dictionary(column: Any) -> list[Any]:
    chunks = getattr(column, "chunks", [column])
    levels = dict.fromkeys(level for chunk in chunks for level in chunk.dictionary.to_pylist())
    return [level for level in levels if pd.notna(level)]
