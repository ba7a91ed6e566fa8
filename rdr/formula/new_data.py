"""Reading new data as the columns that a model was fitted to."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from rdr.exceptions import DataError
from rdr.formula.columns import encode, is_time, plain
from rdr.formula.factors import Rows
from rdr.formula.sources import Source
from rdr.formula.syntax import MATRIX, stand_in
from rdr.formula.tables import as_array, as_frame, is_table, pick


def new_rows(data: Any, source: Source, constants: list[Hashable], fitted_row: int) -> Rows:
    """Return the complete rows of new data. A matrix may lack the constants of `fitted_row`."""
    frame, formula = _frame(data, source, constants), source.formula
    columns, complete = {}, np.ones(len(frame), bool)
    for place in formula.places(formula.factors):
        name, fitted = formula.columns[place], source.columns[place]
        if name in constants and not source.text and name not in frame.columns:
            column = pd.Series(fitted.iloc[fitted_row], frame.index)
        else:
            column = pick(frame, name)
        column = _conform(plain(column, widen=source.lenient), fitted, name, source.lenient)
        if isinstance(data, pd.Series | Mapping):
            column = _narrowed(column, fitted)
        columns[stand_in(place)] = column
        complete &= column.notna().to_numpy()
    return Rows(columns, frame.index, np.flatnonzero(complete))


def _frame(data: Any, source: Source, constants: list[Hashable]) -> pd.DataFrame:
    """Return new data as a frame with the source's column names."""
    formula = source.formula
    names = [formula.columns[place] for place in formula.places(formula.factors)]
    if isinstance(data, pd.Series):
        one_row = data.name not in formula.columns and len(data) > 0
        if one_row and data.index.isin(formula.columns).any():
            return pd.DataFrame([data.to_dict()], [0 if data.name is None else data.name])
        if data.name is not None:
            return data.to_frame()
    if is_table(data):
        frame = as_frame(data)
        fitted_to_array = names == [f"x{j + 1}" for j in range(len(names))] and not source.text
        numbered = [str(name).removeprefix("column_") for name in frame.columns]
        if fitted_to_array and numbered == [str(j) for j in range(len(numbered))]:
            return frame.set_axis(_names_for(frame.shape, names, constants), axis=1)
        return frame
    if source.text and not (len(formula.factors) == 1 and MATRIX.fullmatch(formula.factors[0])):
        return as_frame(data)
    matrix = as_array(data)
    if matrix.ndim < 2:
        matrix = matrix.reshape((-1, 1) if len(names) == 1 else (1, -1))
    return pd.DataFrame(matrix, columns=_names_for(matrix.shape, names, constants))


def _names_for(
    shape: tuple[int, ...], names: list[Hashable], constants: list[Hashable]
) -> list[Hashable]:
    """Return the names of a matrix's columns, which may or may not include the constants."""
    if shape[1] == len(names) - len(constants):
        names = [name for name in names if name not in constants]
    if shape[1:] != (len(names),):
        raise DataError(f"The model has {len(names)} columns, but the data's shape is {shape}.")
    return names


def _conform(column: pd.Series, fitted: pd.Series, name: Hashable, lenient: bool) -> pd.Series:
    """Return a plain column of the fitted one's kind, so that code treats the two alike."""
    if fitted.dtype == "category":
        codes = encode(column, fitted.cat.categories.tolist(), name)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=fitted.dtype), column.index)
    if column.dtype == "category":
        column = plain(column.astype(object))
    if column.dtype == fitted.dtype or column.isna().all():
        return column
    if fitted.dtype.kind == "f":
        if column.dtype == "boolean":
            return column.astype("Float64").pipe(plain)
        if column.dtype.kind != "f":
            raise DataError(f"{name!r} held numbers in the fit. Convert it with pd.to_numeric.")
        return column
    if fitted.dtype == "boolean" and column.dropna().isin([0, 1]).all():
        return column.astype("boolean")
    if fitted.dtype == object and column.dtype.kind == "M" and infer_dtype(fitted) == "date":
        return column.dt.date
    if fitted.dtype.kind == "M" and column.dtype == object and infer_dtype(column) == "date":
        column = pd.to_datetime(column)
    if not (is_time(fitted) and is_time(column)):
        raise DataError(
            f"{name!r} had the dtype {fitted.dtype} in the fit, not {column.dtype}. Convert it."
        )
    zone, fitted_zone = _zone(column), _zone(fitted)
    if zone and (fitted_zone or lenient):
        return column.dt.tz_convert(fitted_zone)  # The same instant gets the same hour and day.
    if zone or fitted_zone:
        raise DataError(
            f"{name!r} had the time zone {fitted_zone} in the fit, and now has {zone}. "
            "Set or remove it with .dt.tz_localize()."
        )
    return column


def _narrowed(column: pd.Series, fitted: pd.Series) -> pd.Series:
    """Undo the widening that float32 values get when a row or a dict is taken from a frame."""
    if fitted.dtype not in (np.float16, np.float32) or column.dtype != float:
        return column
    with np.errstate(over="ignore"):
        short = column.astype(fitted.dtype)
    return short if short.astype(float).equals(column) else column


def _zone(column: pd.Series) -> Any:
    return getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)
