"""The file format of saved results: a zip of NumPy arrays and one JSON document.

In the document, None, booleans, numbers, strings and lists stand for themselves. Anything else is
an object with one key, which names its kind; `_Reader.read` lists the kinds. Nothing is pickled.
"""

import dataclasses
import datetime
import importlib
import io
import json
import os
import sys
import uuid
import zipfile
import zlib
from contextlib import suppress
from decimal import Decimal
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.bandwidths import Bandwidth
from rdr.divergences import Divergence
from rdr.exceptions import StorageError
from rdr.kernels import Kernel
from rdr.scatter import Scatter

FORMAT, VERSION = "rdr-results", 1


def to_bytes(record: Any) -> bytes:
    """Return the contents of the file that holds `record`."""
    writer, buffer = _Writer(), io.BytesIO()
    plain = writer.write(record)
    try:
        _Reader(writer.arrays).read(plain)
    except Exception as error:
        raise StorageError(
            f"The result cannot be saved, since it would not load: {error}"
        ) from error
    document = json.dumps({"format": FORMAT, "version": VERSION, "record": plain})
    np.savez(buffer, document=np.frombuffer(document.encode(), np.uint8), **writer.arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def write(record: Any, path: str | os.PathLike[str]) -> None:
    """Save a record. The old file, if there is one, is replaced only by a whole new one."""
    contents, target = to_bytes(record), Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def unpickle(contents: bytes) -> Any:
    """Return the object that `to_bytes` was given the record of. Pickles refer to this by name."""
    return restore(io.BytesIO(contents))


def restore(file: IO[bytes]) -> Any:
    """Return the object in an open file, rebuilt by the class that its record names."""
    try:
        with zipfile.ZipFile(file) as archive:
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
        document = json.loads(arrays["document"].tobytes())
        kind, version = document["format"], int(document["version"])
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError) as error:
        raise StorageError(
            "This is not a saved rdr result, or it is truncated or damaged."
        ) from error
    if kind != FORMAT or version > VERSION:
        raise StorageError(
            f"The file is in a newer format, version {version}, and this release reads up to "
            f"version {VERSION}. Upgrade renyi-dr to open it."
        )
    record = _Reader(arrays).read(document["record"])
    return record["class"]._restore(record)


def _imported(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return reduce(getattr, name.split(".") if name else [], importlib.import_module(module))


def _reference(value: Any) -> str:
    """Return the shortest name by which another process can import a module, class or function."""
    if isinstance(value, ModuleType):
        modules, name = [value.__name__], ""
    else:
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "?")
        # Ufuncs do not all know their module.
        parts = (getattr(value, "__module__", None) or "scipy.special").split(".")
        modules = ["numpy", *(".".join(parts[:end]) for end in range(1, len(parts) + 1))]
    for module in modules:
        # A script or notebook, which is __main__, is not there for another process to import.
        if module != "__main__" and getattr(sys.modules.get(module), "__spec__", None):
            with suppress(AttributeError):
                if _imported(f"{module}:{name}") is value:
                    return f"{module}:{name}"
    raise StorageError(
        f"{value!r} cannot be saved, because another process could not import it. That rules out "
        "lambdas and anything defined in a function, a script or a notebook. Move it to a module, "
        "or compute the column before the fit."
    )


def _zone(zone: datetime.tzinfo | None) -> str | None:
    """Return a time zone's name in the IANA database. Any other is kept as an offset from UTC."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


class _Writer:
    """Turns values into JSON, and sets their arrays aside."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def write(self, value: Any) -> Any:
        """Return the JSON form of any value."""
        if value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, list):
            return [self.write(item) for item in value]
        kind, content = self._scalar(value) or self._container(value) or self._code(value)
        return {kind: self.write(content)}

    def _scalar(self, value: Any) -> tuple[str, Any] | None:
        if isinstance(value, datetime.datetime | np.datetime64):
            stamp = pd.Timestamp(value)
            return "timestamp", [stamp.isoformat(), _zone(stamp.tz)]
        if isinstance(value, datetime.timedelta | np.timedelta64):
            return "timedelta", pd.Timedelta(value).isoformat()
        if isinstance(value, datetime.date | datetime.time | Decimal | uuid.UUID):
            return type(value).__name__.lower(), str(value)
        if isinstance(value, pd.Period):
            return "period", [str(value), value.freqstr]
        if isinstance(value, pd.Interval):
            return "interval", [value.left, value.right, value.closed]
        return ("bytes", value.hex()) if isinstance(value, bytes) else None

    def _container(self, value: Any) -> tuple[str, Any] | None:
        if isinstance(value, tuple | set):
            return "tuple" if isinstance(value, tuple) else "set", list(value)
        if isinstance(value, dict):
            return "dict", [list(item) for item in value.items()]
        if isinstance(value, pd.RangeIndex):
            return "range", [value.start, value.stop, value.step, value.name]
        if isinstance(value, pd.MultiIndex):
            return "multiindex", [value.get_level_values(i) for i in range(value.nlevels)]
        if isinstance(value, pd.Index):
            return "index", [value.array, value.name]
        if isinstance(value, pd.Series):
            return "series", [value.array, value.index]
        if isinstance(value, pd.Categorical):
            return "categorical", [value.codes, value.categories, value.ordered]
        if isinstance(value, pd.api.extensions.ExtensionArray):
            if (
                isinstance(value, pd.arrays.NumpyExtensionArray)
                and value.dtype.name in np.sctypeDict
            ):
                return self._container(value.to_numpy())
            with suppress(TypeError, NotImplementedError, KeyError, ValueError):
                if pd.api.types.pandas_dtype(str(value.dtype)) == value.dtype:
                    return "column", [list(value), str(value.dtype)]
            return "objects", list(value)  # The values survive, though the dtype has no name.
        if not isinstance(value, np.ndarray):
            return None
        if value.dtype == object:
            return "objects", value.tolist()
        self.arrays[name := f"array{len(self.arrays)}"] = value
        return "array", name

    def _code(self, value: Any) -> tuple[str, Any]:
        if isinstance(value, Kernel | Bandwidth | Divergence | Scatter):
            return "part", [type(value), vars(value)]
        return "import", _reference(value)


@dataclasses.dataclass
class _Reader:
    """Turns JSON back into values."""

    arrays: dict[str, Array]

    def read(self, value: Any) -> Any:
        """Return the value that some JSON stands for."""
        if isinstance(value, list):
            return [self.read(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        kinds: dict[str, Any] = {
            "timestamp": lambda c: (
                pd.Timestamp(c[0]).tz_convert(c[1]) if c[1] else pd.Timestamp(c[0])
            ),
            "timedelta": pd.Timedelta,
            "date": datetime.date.fromisoformat,
            "time": datetime.time.fromisoformat,
            "decimal": Decimal,
            "uuid": uuid.UUID,
            "period": lambda c: pd.Period(*c),
            "interval": lambda c: pd.Interval(*c),
            "bytes": bytes.fromhex,
            "tuple": tuple,
            "set": set,
            "dict": dict,
            "range": lambda c: pd.RangeIndex(*c[:3], name=c[3]),
            "multiindex": pd.MultiIndex.from_arrays,
            "index": lambda c: pd.Index(c[0], c[0].dtype, name=c[1], tupleize_cols=False),
            "series": lambda c: pd.Series(c[0], c[1], c[0].dtype),
            "categorical": lambda c: pd.Categorical.from_codes(*c),
            "column": lambda c: pd.array(*c),
            "objects": lambda c: np.fromiter(c, object, len(c)),
            "array": self.arrays.get,
            "part": lambda c: _part(*c),
            "import": _needed,
        }
        return kinds[kind](self.read(content))


def _part(kind: type, state: dict[str, Any]) -> Any:
    part: Any = object.__new__(kind)
    for name, value in state.items():
        object.__setattr__(part, name, value)
    return part


def _needed(reference: str) -> Any:
    try:
        return _imported(reference)
    except (ImportError, AttributeError) as error:
        raise StorageError(
            f"The saved result needs {reference}, which cannot be imported."
        ) from error
