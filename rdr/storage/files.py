"""Writing a file so that a failure leaves the old one as it was."""

import errno
import os
import stat
import uuid
from pathlib import Path

ANYONE_MAY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def replace(path: str | bytes | os.PathLike[str], contents: bytes) -> None:
    """Write a file. An error names `path`, and not the draft that is written first."""
    target = Path(os.fsdecode(path)).expanduser()
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(contents)  # A pipe or a device must stay what it is.
        else:
            _through_draft(target.resolve(), contents)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _through_draft(target: Path, contents: bytes) -> None:
    mode = target.stat().st_mode if target.exists() else None
    # Renaming asks only the folder's permission, and os.access lets the superuser do anything.
    if mode is not None and not (mode & ANYONE_MAY_WRITE and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if mode is not None:
                draft.chmod(mode)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
