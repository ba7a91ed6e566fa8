"""The data as every estimator sees them: plain arrays, in safe units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from rdr._parallel import share
from rdr._typing import Array

ROUNDING = 4e-15  # Relative differences up to this are rounding error.
FARTHEST = 1e8  # MADs. A cell beyond this has no weight, and its square could overflow.


def is_constant(x: Array) -> Array:
    """Return whether each column's values are equal, but for rounding error."""
    low, high = x.min(axis=0), x.max(axis=0)
    return high / 2 - low / 2 <= ROUNDING * np.abs(high / 2 + low / 2) / 2


@dataclass(frozen=True, eq=False)
class Sample:
    """Finite predictors of full rank, and a response that is not constant.

    A categorical response holds the codes 0, 1, ... of its classes. `groups` holds the codes of
    the user's own slices, if there are any. The last `imagined` rows were not observed, and do
    not count when the estimator adapts to the sample's size.
    """

    x: Array
    y: Array
    categorical: bool = False
    groups: Array | None = None
    imagined: int = 0

    @property
    def nobs(self) -> int:
        """The number of rows that were observed."""
        return len(self.y) - self.imagined

    @cached_property
    def levels(self) -> Array:
        """Each row's place among the distinct responses, from 0."""
        return np.unique(self.y, return_inverse=True)[1]

    @property
    def classical_units(self) -> "Units":
        """The columns, centred and scaled to at most 1 so that no square overflows."""
        low, high = self.x.min(axis=0), self.x.max(axis=0)
        center, scale = low / 2 + high / 2, high / 2 - low / 2
        values = self.x - center
        values /= scale
        return Units(values, center, scale, np.ones(len(scale), bool))

    @cached_property
    def robust_units(self) -> "Units":
        """The columns, centred at their medians and scaled by their typical deviations."""
        n, third = len(self.x), max(len(self.x) // 3, 1)
        values = np.empty(self.x.shape, order="F")

        def standardize_column(j: int) -> tuple[float, float, bool]:
            ordered = np.sort(self.x[:, j])
            center = ordered[(n - 1) // 2] / 2 + ordered[n // 2] / 2
            deviations = np.sort(np.abs(ordered - center))
            # Values that differ only by rounding, as 0.3 and 0.1 + 0.2 do, count as equal.
            blur = max(ROUNDING * abs(center) / 4, 1e-6 * deviations[int(0.8 * (n - 1))])
            deviations = deviations[deviations > blur]
            scale = deviations[(len(deviations) - 1) // 2] / ndtri(0.75)
            with np.errstate(over="ignore"):
                values[:, j] = np.clip((self.x[:, j] - center) / scale, -FARTHEST, FARTHEST)
            # No robust scatter survives a dummy, or any column with a third of its cells equal.
            return center, scale, bool((ordered[third:] - blur > ordered[:-third]).all())

        columns = share(standardize_column, range(self.x.shape[1]))
        return Units(values, *map(np.array, zip(*columns, strict=True)))


@dataclass(frozen=True, eq=False)
class Units:
    """Predictors as ``(x - center) / scale``, and which columns a scatter may see."""

    values: Array
    center: Array
    scale: Array
    continuous: Array
