"""The values of a record as JSON, and back.

None, booleans, numbers, strings and lists stand for themselves. Anything else is an object with
one key, which names its kind. `Reader` lists the kinds, and no kind is ever taken off that list.
"""

import datetime
import reprlib
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.bandwidths import Bandwidth
from rdr.divergences import Divergence
from rdr.exceptions import StorageError
from rdr.kernels import Kernel
from rdr.penalties import Penalty
from rdr.scatter import Scatter
from rdr.storage.names import import_name, imported, named_zone, zone_name

PARTS = (Kernel, Bandwidth, Divergence, Scatter, Penalty)

Form = tuple[str, Any]  # A kind, and the simpler values from which `Reader` rebuilds one.


class Writer:
    """Turns values into JSON, and sets their arrays aside.

    Parameters
    ----------
    objects : list, optional
        Takes the values that have no exact form, for a pickler. Without it such a value is
        written as its nearest plain value, where that means the same, or is refused.
    """

    def __init__(self, objects: list[Any] | None) -> None:
        self.arrays: dict[str, Array] = {}
        self.objects = objects

    def write(self, value: Any) -> Any:
        """Return the JSON form of any value."""
        if value is pd.NA or value is pd.NaT:
            return None
        if type(value) in (np.bool_, np.int64, np.float64, np.str_):
            value = value.item()
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [self.write(item) for item in value]
        form = _scalar(value) or _collection(value) or _labelled(value) or _column(value)
        if form := form or self._array(value) or self._code(value):
            kind, content = form
            return {kind: self.write(content)}
        if self.objects is None:
            return self.write(_nearest_plain(value))
        self.objects.append(value)
        return {"pickled": len(self.objects) - 1}

    def _array(self, value: Any) -> Form | None:
        if type(value) is not np.ndarray:
            return None
        if value.dtype == object or value.dtype.kind == "T":  # NumPy would pickle these.
            if value.ndim == 1:
                return "objects", value.tolist()
            return "reshaped", [value.ravel(), list(value.shape)]
        if value.dtype.hasobject:
            return None
        self.arrays[name := f"array{len(self.arrays)}"] = value
        return "array", name

    def _code(self, value: Any) -> Form | None:
        if not isinstance(value, PARTS):
            return ("import", name) if (name := import_name(value)) else None
        if self.objects is not None and not type(value).__module__.startswith("rdr."):
            return None  # The user's class may have its own idea of how it is pickled.
        state: Any = object.__getstate__(value)  # With __slots__, a pair of dicts.
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        return "part", [type(value), (attributes or {}) | slots]


def _scalar(value: Any) -> Form | None:
    if isinstance(value, np.generic) and value.dtype.kind in "biufcmM":
        return "scalar", np.asarray(value)
    if isinstance(value, datetime.datetime):
        zone = None if value.tzinfo is None else zone_name(value.tzinfo)
        exact = value.tzinfo is None or zone is not None
        return ("timestamp", [pd.Timestamp(value).isoformat(), zone]) if exact else None
    if isinstance(value, datetime.timedelta):
        return "timedelta", pd.Timedelta(value).isoformat()
    if type(value) in (datetime.date, datetime.time, Decimal, Fraction, complex, uuid.UUID):
        return type(value).__name__.lower(), str(value)
    if isinstance(value, pd.Period):
        return "period", [str(value), value.freqstr]
    if isinstance(value, pd.Interval):
        return "interval", [value.left, value.right, value.closed]
    return ("bytes", value.hex()) if isinstance(value, bytes) else None


def _collection(value: Any) -> Form | None:
    if type(value) in (tuple, set, frozenset):
        return type(value).__name__, list(value)
    if type(value) is dict:
        return "dict", [list(item) for item in value.items()]
    return ("steps", [value.start, value.stop, value.step]) if type(value) is range else None


def _labelled(value: Any) -> Form | None:
    if isinstance(value, pd.RangeIndex):
        return "range", [value.start, value.stop, value.step, value.name]
    if isinstance(value, pd.MultiIndex):
        return "multiindex", [value.get_level_values(i) for i in range(value.nlevels)]
    if isinstance(value, pd.DatetimeIndex) and value.tz and zone_name(value.tz) is None:
        return None
    if isinstance(value, pd.Index):
        return "index", [value.array, value.name]
    if isinstance(value, pd.Series):
        return "series", [value.array, value.index]
    if isinstance(value, pd.DataFrame):
        return "frame", [[column.array for _, column in value.items()], value.index, value.columns]
    return None


def _column(value: Any) -> Form | None:
    if not isinstance(value, pd.api.extensions.ExtensionArray):
        return None
    if isinstance(value, pd.Categorical):
        return "categorical", [value.codes, value.categories, value.ordered]
    if isinstance(value.dtype, pd.DatetimeTZDtype):
        zone = zone_name(value.tz)
        return None if zone is None else ("zoned", [np.asarray(value.tz_convert(None)), zone])
    if isinstance(value.dtype, np.dtype) or type(value) is pd.arrays.NumpyExtensionArray:
        return "plain", np.asarray(value)
    with suppress(TypeError, NotImplementedError, KeyError, ValueError):
        if pd.api.types.pandas_dtype(str(value.dtype)) == value.dtype:
            return "column", [list(value), str(value.dtype)]
    return None


def _nearest_plain(value: Any) -> Any:
    """Return the plain value that serves for one with no form of its own, or refuse."""
    if isinstance(value, pd.DatetimeIndex | datetime.datetime):  # As labels, instants are enough.
        return pd.to_datetime(value, utc=True)
    if isinstance(value, pd.arrays.DatetimeArray):
        raise StorageError(
            f"A column in the time zone {value.tz!r} cannot be saved, because the zone has no "
            "name. Give it one before the fit, as in column.dt.tz_convert('Europe/London')."
        )
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return np.fromiter(value, object, len(value))
    if isinstance(value, np.recarray | np.memmap):
        return np.asarray(value)
    for plain in tuple, list, set, dict:
        if isinstance(value, plain) and not hasattr(value, "__missing__"):
            return plain(value)
    if callable(value):
        raise StorageError(
            f"{value!r} cannot be saved, because another process could not import it. That rules "
            "out lambdas and anything defined in a function, a script or a notebook. Move it to a "
            "module, compute the column before the fit, or use cloudpickle."
        )
    raise StorageError(
        f"{reprlib.repr(value)} cannot be saved, because the format has no place for the class "
        f"{type(value).__name__}. Use plain numbers or text, compute the column before the fit, "
        "or use pickle."
    )


class Reader:
    """Turns JSON back into values, given the arrays and objects that `Writer` set aside."""

    def __init__(self, arrays: dict[str, Array], objects: Sequence[Any]) -> None:
        self.kinds = dict(_KINDS, array=arrays.__getitem__, pickled=objects.__getitem__)

    def read(self, value: Any) -> Any:
        """Return the value that some JSON stands for."""
        if isinstance(value, list):
            return [self.read(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        return self.kinds[kind](self.read(content))


def _timestamp(text: str, zone: str | int | None) -> pd.Timestamp:
    stamp = pd.Timestamp(text)
    return stamp if zone is None else stamp.tz_convert(named_zone(zone))


def _frame(columns: list[Any], index: pd.Index, names: pd.Index) -> pd.DataFrame:
    series = {j: pd.Series(values, dtype=values.dtype) for j, values in enumerate(columns)}
    return pd.DataFrame(series, range(len(index))).set_axis(index).set_axis(names, axis=1)


def _part(kind: type, state: dict[str, Any]) -> Any:
    part: Any = object.__new__(kind)
    for name, value in state.items():
        object.__setattr__(part, name, value)
    return part


_KINDS: dict[str, Callable[[Any], Any]] = {
    "scalar": lambda array: array[()],
    "timestamp": lambda c: _timestamp(*c),
    "timedelta": pd.Timedelta,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "decimal": Decimal,
    "fraction": Fraction,
    "complex": complex,
    "uuid": uuid.UUID,
    "period": lambda c: pd.Period(*c),
    "interval": lambda c: pd.Interval(*c),
    "bytes": bytes.fromhex,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "steps": lambda c: range(*c),
    "range": lambda c: pd.RangeIndex(*c[:3], name=c[3]),
    "multiindex": pd.MultiIndex.from_arrays,
    "index": lambda c: pd.Index(c[0], c[0].dtype, name=c[1], tupleize_cols=False),
    "series": lambda c: pd.Series(c[0], c[1], c[0].dtype),
    "frame": lambda c: _frame(*c),
    "categorical": lambda c: pd.Categorical.from_codes(*c),
    "zoned": lambda c: pd.DatetimeIndex(c[0], tz="UTC").tz_convert(named_zone(c[1])).array,
    "plain": lambda array: array,
    "column": lambda c: pd.array(*c),
    "objects": lambda c: np.fromiter(c, object, len(c)),
    "reshaped": lambda c: c[0].reshape(c[1]),
    "part": lambda c: _part(*c),
    "import": imported,
}
