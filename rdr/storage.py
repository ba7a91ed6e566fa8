"""Opening saved results."""

import os

from rdr import _archive
from rdr.models.results import DimensionReductionResults


def load(path: str | os.PathLike[str]) -> DimensionReductionResults:
    """Open a file that a result's `save` wrote.

    The file holds a formula, and loading runs it. Trust a saved result as you would a script.
    """
    with open(path, "rb") as file:
        return _archive.restore(file)
