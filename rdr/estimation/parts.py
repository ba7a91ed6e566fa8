"""The settings that define the index, and which pairs of rows enter it."""

from dataclasses import dataclass, field

import numpy as np

from rdr._typing import Array
from rdr.bandwidths import Bandwidth, Silverman
from rdr.divergences import Divergence, Renyi
from rdr.estimation.whitening import Whitened
from rdr.kernels import Gaussian, Kernel

EXACT_ROWS = 1000  # Up to here, the refined index pairs every row with every other, ...
BLOCK_ROWS = 300  # ... and from there on with the others in a moving block of this size.
RING_ROWS = 2000  # Evaluated together: enough to hide Python's cost, few enough for the cache.


@dataclass(frozen=True)
class Parts:
    """What defines the index.

    Attributes
    ----------
    refined : bool
        Turns on ranks, trust weights, leaving a row out of its own estimate, and the mixture.
    block_size : int, optional
        How many rows each row is paired with. By default only the refined index of a large sample
        has a limit.
    """

    kernel: Kernel = field(default_factory=Gaussian)
    bandwidth: Bandwidth = field(default_factory=Silverman)
    divergence: Divergence = field(default_factory=Renyi)
    refined: bool = True
    block_size: int | None = None

    def block(self, nobs: int) -> int:
        """Return the size of the block of rows around each row: `nobs` if the index is exact."""
        default = BLOCK_ROWS if self.refined and nobs > EXACT_ROWS else nobs
        return min(self.block_size or default, nobs)

    def rings(self, white: Whitened) -> list[Array]:
        """Arrange the rows in rings, on which every block spans the range of the response."""
        nobs = white.sample.nobs
        if self.block(nobs) == nobs:
            return [np.arange(len(white.z))]
        hands = white.deal(round(nobs / self.block(nobs)))
        count = min(-(-nobs // RING_ROWS), max(len(hands) // 2, 1))
        return [np.concatenate(hands[ring::count]) for ring in range(count)]

    def weights(self, white: Whitened) -> Array:
        """Return each row's weight in the index."""
        # The mixture itself discounts a distant row that is wrong, so distance need do less.
        return white.counts * np.sqrt(white.trust) if self.refined else white.counts
