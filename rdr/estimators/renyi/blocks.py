"""Which pairs of rows enter the kernel estimate."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from rdr._typing import Array
from rdr.sample.partitions import scattered
from rdr.sample.whitening import Whitened

BATCH_ROWS = 2000  # Evaluated together: enough to hide Python's cost, few enough for the cache.


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows in batches, within which each row is paired with the `block_size` rows around it.

    A batch is a run of the `scattered` order, closed in a circle, so any `block_size` consecutive
    rows span the range of the response. A refit keeps the partition.

    Attributes
    ----------
    nobs : int
        The number of rows that it was made for.
    """

    batches: list[Array]
    block_size: int
    nobs: int

    @classmethod
    def of(cls, white: Whitened, block_size: int) -> "Partition":
        """Arrange a sample's rows."""
        n = white.nobs
        if block_size == n:
            return cls([np.arange(n)], n, n)
        count = min(ceil(n / BATCH_ROWS), max(n // (2 * block_size), 1))
        return cls(np.array_split(scattered(white), count), block_size, n)

    def reach(self, batch: Array) -> int:
        """Return how many rows on each side a row is paired with. Half a batch is all of it."""
        exact = self.block_size == self.nobs
        return len(batch) // 2 if exact else min(self.block_size, len(batch)) // 2

    def first(self, count: int) -> "Partition":
        """Return the first batches alone."""
        return replace(self, batches=self.batches[:count])

    def extended(self, nobs: int) -> "Partition":
        """Return the partition of a sample that has had rows appended, up to `nobs` in all."""
        *others, last = self.batches
        placed = sum(map(len, self.batches))
        return replace(self, batches=[*others, np.append(last, np.arange(placed, nobs))])
