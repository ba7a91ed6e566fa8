"""The rows that are evidence. A copy of another row is none."""

import numpy as np

from rdr._typing import Array
from rdr.sample.partitions import independent_units
from rdr.sample.whitening import Whitened


def distinct_rows(white: Whitened) -> tuple[Array, Array]:
    """Return one of each set of copies that has weight, in order, and each set's total weight.

    Clusters are left as they are.
    """
    rows = white.counted_rows
    if white.sample.clusters is not None:
        return rows, white.weights[rows]
    units = independent_units(white)[rows]
    first = np.sort(np.unique(units, return_index=True)[1])
    return rows[first], np.bincount(units, white.weights[rows])[units[first]]
