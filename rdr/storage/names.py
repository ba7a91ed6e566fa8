"""The names by which another process finds code and time zones."""

import datetime
import importlib
import os
import sys
from contextlib import suppress
from functools import reduce
from types import ModuleType
from typing import Any

from rdr.exceptions import StorageError


def import_name(value: Any) -> str | None:
    """Return the shortest name that imports a module, class or function, such as rdr:RenyiDR."""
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
            with suppress(StorageError):
                if imported(f"{module}:{name}") is value:
                    return f"{module}:{name}"
    return None


def imported(reference: str) -> Any:
    """Return what `import_name` gave the name of."""
    module, _, name = reference.partition(":")
    try:
        return reduce(getattr, name.split(".") if name else [], importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise StorageError(
            f"The saved result needs {reference}, which cannot be imported."
        ) from error


def zone_name(zone: datetime.tzinfo) -> str | int | None:
    """Return a zone as pandas takes it: by its IANA name, or as a fixed offset in seconds.

    A zone that has neither, such as one built from a daylight-saving rule, gives None.
    """
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # pytz says zone.
        return name
    if (offset := zone.utcoffset(None)) is not None:
        return int(offset.total_seconds())
    path = getattr(zone, "_filename", "")  # An old dateutil knows only the file that it read.
    if os.path.isabs(path) and "zoneinfo" not in path:
        path = os.path.realpath(path)  # /etc/localtime is a link into the database.
    name = path.replace(os.sep, "/").rpartition("zoneinfo/")[2]
    return f"dateutil/{name}" if name and not os.path.isabs(name) else None


def named_zone(name: str | int) -> str | datetime.timezone:
    """Return what `zone_name` gave the name of, for `tz_convert`."""
    return name if isinstance(name, str) else datetime.timezone(datetime.timedelta(seconds=name))
