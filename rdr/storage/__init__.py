"""Saving, loading and pickling.

A model or a result describes itself as a record, a dict of plain values, in its `_record` method,
and its class's `_restore` rebuilds it. The record names that class by its public name.
"""

import os
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from rdr.exceptions import StorageError
from rdr.storage import archive, files

if TYPE_CHECKING:
    from rdr.models.results import DimensionReductionResults

File = str | os.PathLike[str] | IO[bytes]


def save(results: "DimensionReductionResults", file: File) -> None:
    """Write a result to a path or a binary buffer, having checked that it loads."""
    contents = archive.pack(results._record())
    _check_loads(contents, results)
    if isinstance(file, str | bytes | os.PathLike):
        files.replace(file, contents)
    else:
        file.write(contents)


def load(path: File) -> "DimensionReductionResults":
    """Open what a result's `save` wrote.

    The file holds a formula, and loading runs it. Trust a saved result as you would a script.

    Parameters
    ----------
    path : str, path or binary file
        The file's name, or an open file or buffer, which is read from its current position.

    Returns
    -------
    DimensionReductionResults
        Results of the class that was saved.

    Raises
    ------
    StorageError
        If the file is damaged, is in a newer format, or needs code that cannot be imported.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        if not (contents := path.read()):
            raise StorageError("There is nothing to read. After saving to a buffer, call seek(0).")
        return archive.unpack(contents)
    with open(os.path.expanduser(path), "rb") as file:
        contents = file.read()
    try:
        return archive.unpack(contents)
    except StorageError as error:
        raise StorageError(f"Cannot load {os.fspath(path)!r}. {error}") from error.__cause__


def reduce(record: dict[str, Any]) -> tuple[Any, ...]:
    """Return what `__reduce__` should: the archive, and the objects that it has no form for.

    Those are left to the pickler, so that `copy` and cloudpickle can take a notebook's functions.
    """
    objects: list[Any] = []
    return unpickle, (archive.pack(record, objects), objects)


def unpickle(contents: bytes, objects: Sequence[Any] = ()) -> Any:
    """Return the model or result that `reduce` took apart. Pickles refer to this by name."""
    return archive.unpack(contents, objects)


def _check_loads(contents: bytes, results: "DimensionReductionResults") -> None:
    """Refuse an archive that does not load, or whose formula then gives other data."""
    try:
        saved, fitted = archive.unpack(contents).model, results.model
    except StorageError as error:
        raise StorageError(
            f"The result cannot be saved, since it would not load: {error.__cause__ or error}"
        ) from error
    for again, values in (saved.endog, fitted.endog), (saved.exog, fitted.exog):
        if again.shape != values.shape or not np.allclose(again, values, rtol=1e-9, atol=0):
            raise StorageError(
                "The result cannot be saved, since its formula no longer gives the values that "
                "were fitted. A term is random, or uses something that has changed. Compute that "
                "column before the fit."
            )
