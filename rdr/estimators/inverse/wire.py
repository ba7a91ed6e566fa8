"""Weighted inverse regression, whose slice means resist outliers and inliers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rdr._moments import row_lengths
from rdr._typing import Array
from rdr.estimators.inverse.centers import NEAR, Bending, BetweenSlices
from rdr.estimators.inverse.resistant import ResistantEstimator
from rdr.estimators.inverse.slicing import Slices
from rdr.sample.whitening import Whitened

Weight = Callable[[Array], Array]

WEIGHTS: dict[str, Weight] = {
    "balanced": lambda r: r / (1 + r**2),
    "contour": lambda r: 1 / r,
    "canonical": lambda r: 1 / (1 + r**2),
}
LEAST_RADIUS = 1e-12  # So that 1 / r is finite for a row at the centre.
LOG_STEP = 1e-4  # Of the difference that gives the slope of a weight, which may be the user's.


class WeightedMeans(BetweenSlices):
    r"""The matrix of the slices' means of :math:`\kappa(\|z\|) z`."""

    def __init__(self, white: Whitened, slices: Slices, weight: Weight) -> None:
        radii = np.maximum(row_lengths(white.z), LEAST_RADIUS)
        kappa = np.broadcast_to(np.asarray(weight(radii), float), radii.shape)
        if not np.isfinite(kappa).all() or kappa.min() < 0 or not kappa.any():
            raise ValueError("weight must return finite values, none negative and not all zero.")
        self.weight, self.radii = weight, radii
        self.weighted = white.z * kappa[:, None]
        super().__init__(white, slices, slices.means(self.weighted))

    def center_influence(self) -> Array:
        r"""Return :math:`\kappa(\|z\|) z - m_h`."""
        return self.weighted - self.centers[self.slices.labels]

    def bending(self) -> Bending:
        r"""Return :math:`a = z \kappa'(r) / r` and b = z, for :math:`r = \|z\|`.

        They come from :math:`d(\kappa z) = \kappa\, dz + a\, z^\top dz`.
        """
        radii, z = self._floored_radii, self.white.z
        rise = self.weight(radii * np.exp(LOG_STEP)) - self.weight(radii / np.exp(LOG_STEP))
        slopes = rise / (2 * LOG_STEP * radii**2)
        return Bending(z * slopes[:, None], z, with_shift=True)

    def shift_gains(self) -> Array:
        r"""Return :math:`E_h \kappa`, since :math:`J_h = E_h[\kappa I + a z^\top]`."""
        kappa = np.broadcast_to(self.weight(self._floored_radii), self.radii.shape)
        return self.slices.means(kappa[:, None]) * np.ones(self.centers.shape)

    @property
    def _floored_radii(self) -> Array:
        return np.maximum(self.radii, NEAR * np.median(self.radii))


@dataclass(frozen=True)
class WIREEstimator(ResistantEstimator):
    """Weighted inverse regression."""

    weight: str | Weight = "balanced"

    def robust_centers(self, white: Whitened, slices: Slices) -> WeightedMeans:
        weight = WEIGHTS[self.weight] if isinstance(self.weight, str) else self.weight
        return WeightedMeans(white, slices, weight)
