"""Weighted inverse regression, whose slice means resist outliers and inliers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rdr._moments import row_lengths
from rdr._typing import Array
from rdr.estimators.inverse.centers import BetweenSlices, CenterEstimator
from rdr.estimators.inverse.slicing import Slices
from rdr.sample.whitening import Whitened

Weight = Callable[[Array], Array]

WEIGHTS: dict[str, Weight] = {
    "balanced": lambda r: r / (1 + r**2),
    "contour": lambda r: 1 / r,
    "canonical": lambda r: 1 / (1 + r**2),
}
LEAST_RADIUS = 1e-12  # So that 1 / r is finite for a row at the centre.


class WeightedMeans(BetweenSlices):
    r"""The matrix of the slices' means of :math:`\kappa(\|z\|) z`."""

    def __init__(self, white: Whitened, slices: Slices, weight: Weight) -> None:
        radii = np.maximum(row_lengths(white.z), LEAST_RADIUS)
        kappa = np.broadcast_to(np.asarray(weight(radii), float), radii.shape)
        if not np.isfinite(kappa).all() or kappa.min() < 0 or not kappa.any():
            raise ValueError("weight must return finite values, none negative and not all zero.")
        self.weighted = white.z * kappa[:, None]
        super().__init__(white, slices, slices.means(self.weighted))

    def center_influence(self) -> Array:
        r"""Return :math:`\kappa(\|z\|) z - m_h`."""
        return self.weighted - self.centers[self.slices.labels]


@dataclass(frozen=True)
class WIREEstimator(CenterEstimator):
    """Weighted inverse regression."""

    weight: str | Weight = "balanced"

    def candidate(self, white: Whitened) -> WeightedMeans:
        weight = WEIGHTS[self.weight] if isinstance(self.weight, str) else self.weight
        return WeightedMeans(white, self.slices(white), weight)
