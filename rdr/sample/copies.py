"""Telling copies of a row from rows that are equal by chance.

A copy brings no new evidence. But where the response and the predictors all take few values, as in
a contingency table, independent rows are bound to be equal, and their number is the evidence.
"""

import numpy as np

from rdr._moments import row_lengths
from rdr._typing import Array
from rdr.sample.whitening import Whitened

FEWEST_COPIED = 16  # Fewer distinct rows than this are the cells of a table.
TIED = 0.9  # Values are discrete if there are fewer than this many for each distinct row.
DECIMALS = 10  # Distances that agree to this many places are those of equal rows.


def originals(white: Whitened) -> Array:
    """Return a code for each row that only its copies share, from 0 in the order of the response.

    Rows that are equal by chance count as copies only so far as the whole table is repeated.
    """
    ranks, rows = white.order.ranks, white.order.rows
    if ranks[rows[-1]] == white.nobs - 1:
        return ranks
    counts, places = np.bincount(ranks), np.argsort(rows)
    if len(counts) < max(FEWEST_COPIED, white.z.shape[1] + 2):
        return places
    if _discrete(white, rows[np.cumsum(counts) - 1]):
        return places // np.gcd.reduce(counts)
    return ranks


def _discrete(white: Whitened, distinct: Array) -> bool:
    """Return whether distinct rows often share a response, and often share their predictors."""
    few, z = TIED * len(distinct), white.z[distinct]
    if white.response.levels.max() + 1 >= few:
        return False
    # From a point that is off centre, unequal rows are at unequal distances.
    off_center = np.sqrt(np.arange(len(z))) @ z / len(z) ** 1.5
    return len(np.unique(np.log1p(row_lengths(z - off_center)).round(DECIMALS))) < few
