"""The file format: a zip of NumPy arrays, of which one is a JSON document. Nothing is pickled."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from rdr.exceptions import StorageError
from rdr.storage import migrations
from rdr.storage.values import Reader, Writer

FORMAT = "rdr-results"


def pack(record: dict[str, Any], objects: list[Any] | None = None) -> bytes:
    """Return the archive of a record.

    A value that the format cannot hold is appended to `objects`, or refused if there is no list.
    """
    writer, buffer = Writer(objects), io.BytesIO()
    document = {"format": FORMAT, "version": migrations.current(), "record": writer.write(record)}
    text = np.frombuffer(json.dumps(document).encode(), np.uint8)
    np.savez(buffer, document=text, **writer.arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def unpack(contents: bytes, objects: Sequence[Any] = ()) -> Any:
    """Return the model or result in an archive, rebuilt by the class that its record names."""
    with _failing_as("This is not a saved rdr result, or it is truncated or damaged."):
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
        document = json.loads(arrays["document"].tobytes())
        version = document["version"]
        if document["format"] != FORMAT or version < 1:
            raise ValueError(f"The format is {document['format']!r}, version {version}.")
        if version > migrations.current():
            raise StorageError(
                f"The file is in a newer format, version {version}, and this release reads up to "
                f"version {migrations.current()}. Upgrade renyi-dr to open it."
            )
    with _failing_as("The saved result is damaged, or the code that its formula uses has changed."):
        record = migrations.upgrade(Reader(arrays, objects).read(document["record"]), version)
        return record["class"]._restore(record)


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    """Turn any failure into a StorageError, since damage can surface as any exception at all."""
    try:
        yield
    except (StorageError, MemoryError):
        raise
    except Exception as error:
        raise StorageError(f"{message} ({type(error).__name__}: {error})") from error
