"""Bringing the record of an older format up to date, one version at a time.

To change what a record holds, append a function to `STEPS`, which raises the version, and add a
file in the new format to tests/saved. A step gets the record with its values and classes already
read. It is a result's, which has the model's under "model", or a pickled model's alone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Record = dict[str, Any]


def _from_version_1(record: Record) -> Record:
    """Version 1 had one response, no study design, rotation or gains, and the search's state."""
    source = record.get("model", record)["source"]
    source.update(responses=[source.pop("response")], study={})
    if "params" in record:
        record["rotation"] = np.eye(record["params"].shape[1])
        record["gains"] = np.zeros((0, 3))
    inner = "value", "scatter", "basis", "summits"
    return {name: value for name, value in record.items() if name not in inner}


# STEPS[0] turns version 1 into version 2, and so on.
STEPS: list[Callable[[Record], Record]] = [_from_version_1]


def current() -> int:
    """Return the version of the format that this release writes."""
    return len(STEPS) + 1


def upgrade(record: Record, version: int) -> Record:
    """Return a record of some version as the current version would have it."""
    for step in STEPS[version - 1 :]:
        record = step(record)
    return record
