"""An order of the rows that ignores their storage, the columns' units and the response's sign."""

import numpy as np

from rdr._typing import Array
from rdr.sample.units import standardize

DECIMALS = 7  # Log distances that agree to this many places are equal but for rounding error.


class RowOrder:
    """Rows sorted by response, then by distance from a point that is off centre.

    The point is off centre so that mirror images differ. The response rises or falls, whichever
    puts the rows that are further out later, so its sign changes nothing.

    Attributes
    ----------
    rows : ndarray
        The rows, in order.
    ranks : ndarray
        Each row's place among the distinct rows. Duplicates share one.
    """

    def __init__(self, levels: Array, z: Array, weights: Array) -> None:
        n, reach = len(levels), np.log1p(np.einsum("ij,ij->i", z, z))
        if (reach - reach.mean()) @ levels < 0:
            levels = levels.max() - levels
        if levels.max() == n - 1:  # No ties.
            self.ranks, self.rows = levels, np.empty_like(levels)
            self.rows[levels] = np.arange(n)
            return
        offsets = z - (weights * standardize(levels, weights)) @ z / n
        lengths = np.log1p(np.einsum("ij,ij->i", offsets, offsets)).round(DECIMALS)
        self.rows = np.lexsort((lengths, levels))
        distinct = (np.diff(lengths[self.rows]) != 0) | (np.diff(levels[self.rows]) != 0)
        self.ranks = np.zeros(n, int)
        self.ranks[self.rows[1:]] = np.cumsum(distinct)
