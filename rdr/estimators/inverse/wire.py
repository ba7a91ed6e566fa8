"""Weighted inverse regression, whose slice means resist outliers and inliers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rdr._moments import row_lengths
from rdr._typing import Array
from rdr.estimators.inverse.centers import NEAR, Bending, BetweenSlices, CenterEstimator
from rdr.estimators.inverse.slicing import Slices
from rdr.sample.whitening import Whitened

Weight = Callable[[Array], Array]

WEIGHTS: dict[str, Weight] = {
    "balanced": lambda r: r / (1 + r**2),
    "contour": lambda r: 1 / r,
    "canonical": lambda r: 1 / (1 + r**2),
}
LEAST_RADIUS = 1e-12  # So that 1 / r is finite for a row at the centre.
FAR_RADII = np.array([3.0, 6.0])  # Between which the weight's fall is measured.
DAMPED_SHARE = 0.85  # Of that fall. The continuous columns' loadings shrink by the rest too.
MOST_DAMPING = 1.25  # Toward 2, a rare level's variance would collapse.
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
        return Bending(z * slopes[:, None], z)

    def shift_slopes(self, vectors: Array) -> Array:
        r"""Return the derivatives for :math:`J_h = E_h[\kappa I + a z^\top]`."""
        a, z = self.bending()
        weights, kappa = self.white.weights, self.weight(self._floored_radii)
        mean = (weights * kappa) @ self.centers[self.slices.labels] / weights.sum()
        bent = np.tensordot(z.T, self.effects(a, vectors, np.arange(len(z))), 1)
        return self.shift_effects(mean, vectors) + bent

    @property
    def _floored_radii(self) -> Array:
        return np.maximum(self.radii, NEAR * np.median(self.radii))


@dataclass(frozen=True)
class WIREEstimator(CenterEstimator):
    """Weighted inverse regression."""

    weight: str | Weight = "balanced"

    @property
    def damping(self) -> float:
        weight = WEIGHTS[self.weight] if isinstance(self.weight, str) else self.weight
        near, far = np.broadcast_to(np.asarray(weight(FAR_RADII), float), 2)
        if not near > far > 0:
            return 0.0
        return min(DAMPED_SHARE * float(np.log2(near / far)), MOST_DAMPING)

    def candidate(self, white: Whitened) -> WeightedMeans:
        weight = WEIGHTS[self.weight] if isinstance(self.weight, str) else self.weight
        return WeightedMeans(white, self.slices(white), weight)
