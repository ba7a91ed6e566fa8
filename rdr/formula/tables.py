"""Reading the containers that people hold their data in."""

from collections.abc import Hashable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.sparse import issparse

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.arrow import from_arrow, from_arrow_table, from_polars
from rdr.formula.checks import check_cells


def is_table(data: Any) -> bool:
    """Return whether `data` has named columns."""
    named = isinstance(data, np.ndarray) and data.dtype.names
    mapping = isinstance(data, Mapping) and not issparse(data)
    return bool(named or mapping or hasattr(data, "columns"))


def is_matrix(values: Any) -> bool:
    """Return whether `values` has rows of more than one cell."""
    if isinstance(values, list) and values and isinstance(values[0], list | np.ndarray):
        return np.size(values[0]) > 1
    shape: Any = getattr(values, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def matrix_columns(matrix: Any, name: Hashable) -> dict[str, Any]:
    """Return the columns of a matrix x under the names x[0], x[1], ..."""
    columns = matrix.items() if isinstance(matrix, pd.DataFrame) else enumerate(as_array(matrix).T)
    return {f"{name}[{j}]": column for j, (_, column) in enumerate(columns)}


def as_frame(data: Any) -> pd.DataFrame:
    """Return a pandas, polars or Arrow table, a record array or a dict of columns as a frame."""
    if isinstance(data, pd.DataFrame):
        return data
    if not is_table(data):
        raise TypeError(
            f"data must be a DataFrame or a dict of columns, not {type(data).__name__}."
        )
    if hasattr(data, "get_columns"):
        data = {column.name: column for column in data.get_columns()}
    if isinstance(data, Mapping):
        return _from_columns(data)
    if hasattr(data, "column_names") and hasattr(data, "set_column"):
        return from_arrow_table(data)
    return pd.DataFrame(data.to_pandas() if hasattr(data, "to_pandas") else data)


def _from_columns(data: Mapping[Any, Any]) -> pd.DataFrame:
    """Return a dict of columns and matrices, or of one row's values, as a frame."""
    if not any(is_list_like(values) or hasattr(values, "is_null") for values in data.values()):
        return pd.DataFrame([data])
    columns: dict[Hashable, Any] = {}
    for name, values in data.items():
        columns.update(matrix_columns(values, name) if is_matrix(values) else {name: values})
    indexes = [column.index for column in columns.values() if isinstance(column, pd.Series)]
    first = next(iter(columns))
    index = indexes[0] if indexes else as_series(columns[first], first).index
    return pd.DataFrame({name: along(columns[name], index, name) for name in columns}, index)


def as_series(values: Any, name: Hashable) -> pd.Series:
    """Return one column, in any container, as a Series. It keeps a name of its own."""
    if is_table(values):
        values = as_frame(values)
        if values.shape[1] == 1:
            values = values.iloc[:, 0]
    if isinstance(values, pd.Series):
        return values if values.name is not None else values.rename(name)
    if hasattr(values, "is_null") and hasattr(values, "name"):  # A polars column.
        return from_polars(values).rename(values.name or name)
    if hasattr(values, "is_null") and hasattr(values, "to_pandas"):
        return from_arrow(values).rename(name)
    if not isinstance(values, pd.api.extensions.ExtensionArray | pd.Index):
        values = as_array(values)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise DataError(f"{name!r} must be one column, not an array of shape {values.shape}.")
    return pd.Series(values, name=name)


def as_array(values: Any) -> Array:
    """Return an array in native byte order, with masked cells missing and no number made text."""
    if issparse(values):
        check_cells(values.shape[0], values.shape[1] if values.ndim == 2 else 1)
        return np.asarray(values.toarray())
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    array = np.asarray(values)
    if array.dtype.kind == "T" or (array.dtype.kind in "US" and not isinstance(values, np.ndarray)):
        return np.asarray(values, object)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def along(values: Any, index: pd.Index, name: Hashable) -> pd.Series:
    """Return a column in the order of `index`: by label if it has labels, else by position."""
    series = as_series(values, name)
    if isinstance(values, pd.Series | pd.DataFrame) and not series.index.equals(index):
        unique = series.index.is_unique and index.is_unique
        if not (unique and len(series) == len(index) and index.isin(series.index).all()):
            raise DataError(
                f"The row labels (index) of {name!r} and of the other columns disagree. "
                "Align them, or pass plain arrays to pair the rows by position."
            )
        return series.reindex(index)
    if len(series) != len(index):
        raise DataError(
            f"{name!r} has {len(series)} rows, but the other columns have {len(index)}."
        )
    return series.set_axis(index)


def pick(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the one column of that name."""
    if name not in frame.columns:
        raise no_such("column", name, frame.columns)
    column = frame[name]
    if isinstance(column, pd.DataFrame):
        raise DataError(f"More than one column is named {name!r}. Rename or drop all but one.")
    return column


def all_columns(frame: pd.DataFrame) -> list[pd.Series]:
    """Return every column of a frame, each of which must have a name of its own."""
    if not frame.columns.is_unique:
        pick(frame, frame.columns[frame.columns.duplicated()][0])
    return [column for _, column in frame.items()]


def no_such(kind: str, name: Hashable, known: Iterable[Hashable]) -> DataError:
    """Return the error for an unknown name, with the nearest known one as a hint."""
    folded = {str(other).casefold(): other for other in known}
    nearest = get_close_matches(str(name).casefold(), folded, 1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    return DataError(f"There is no {kind} named {name!r}.{hint}")


def subset_positions(index: pd.Index, subset: Any) -> Array:
    """Return the positions of the rows that a mask, a slice or some labels select."""
    if not isinstance(subset, slice):
        if pd.api.types.infer_dtype(as_series(subset, "subset")) == "boolean":
            mask = along(subset, index, "subset").astype("boolean").fillna(False)
            return np.flatnonzero(mask.to_numpy(bool))
        labels = pd.unique(as_series(subset, "subset")).tolist()
        if len(subset) == len(index) > 2 and set(labels) <= {0, 1}:
            raise DataError("subset holds 0s and 1s, which could be row labels. Make it boolean.")
        subset = labels
    try:
        return pd.Series(np.arange(len(index)), index).loc[subset].to_numpy()
    except KeyError as error:
        raise DataError(f"subset names rows that are not in the data: {error}") from None
