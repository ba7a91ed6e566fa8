"""WIRE and SIME: inverse regression on slice centers that resist outliers and inliers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rdr._typing import Array
from rdr.estimation.classical import CenterEstimator, between, change_between
from rdr.estimation.spectral import Candidate, Change
from rdr.estimation.whitening import Whitened

Weight = Callable[[Array], Array]

WEIGHTS: dict[str, Weight] = {
    "balanced": lambda r: r / (1 + r**2),
    "contour": lambda r: 1 / r,
    "canonical": lambda r: 1 / (1 + r**2),
}


@dataclass(frozen=True)
class WIREEstimator(CenterEstimator):
    """Weighted inverse regression."""

    weight: str | Weight = "balanced"

    def candidate(self, white: Whitened) -> Candidate:
        weight = WEIGHTS[self.weight] if isinstance(self.weight, str) else self.weight
        radii = np.maximum(_lengths(white.z), 1e-12)
        weights = np.broadcast_to(np.asarray(weight(radii), float), radii.shape)
        if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
            raise ValueError("weight must return finite values, none negative and not all zero.")
        slices, weighted = self.slices(white), white.z * weights[:, None]
        means = slices.means(weighted)

        def change() -> Change:
            return change_between(white, slices, means, weighted - means[slices.labels])

        return Candidate(between(slices, means), change)


class SIMEEstimator(CenterEstimator):
    """Sliced inverse medians."""

    def candidate(self, white: Whitened) -> Candidate:
        slices, z = self.slices(white), white.z
        medians = np.array([spatial_median(z[rows], white.counts[rows]) for rows in slices.rows()])

        def change() -> Change:
            offsets = z - medians[slices.labels]
            lengths = _lengths(offsets)[:, None]
            # The floor keeps a row that lies on its median from making the curvature infinite.
            lengths = np.maximum(lengths, 0.1 * np.median(lengths) + 1e-12)
            signs, p = offsets / lengths, z.shape[1]
            bends = slices.means(1 / lengths)[:, :, None] * np.eye(p)
            bends -= slices.second_moments(signs / np.sqrt(lengths)) * (p > 1)
            pulls = slices.apply(np.linalg.pinv(bends, hermitian=True), signs)
            return change_between(white, slices, medians, pulls)

        return Candidate(between(slices, medians), change)


def spatial_median(points: Array, counts: Array) -> Array:
    """Return the point with the least weighted sum of distances to the rows of `points`.

    This is Weiszfeld's iteration with Vardi and Zhang's step off a data point. The iteration only
    creeps up on a median that is itself a data point, so the nearest one is tested directly.
    """
    if not counts.all():
        points, counts = points[counts > 0], counts[counts > 0]
    pull = counts / (1 + _lengths(points))
    median: Array = pull @ points / pull.sum()
    for iteration in range(1000):
        step, lengths = _weiszfeld(points, counts, median)
        if step @ step < 1e-20:
            break
        nearest = points[lengths.argmin()]
        if iteration % 5 == 4 and not _weiszfeld(points, counts, nearest)[0].any():
            return nearest
        median = median + step
    return median


def _weiszfeld(points: Array, counts: Array, here: Array) -> tuple[Array, Array]:
    """Return the step from `here`, which is zero at the median, and the distances to the rows."""
    offsets = points - here
    lengths = _lengths(offsets)
    apart = lengths > 1e-12
    pull = counts * apart / np.maximum(lengths, 1e-12)
    resultant, held = pull @ offsets, counts @ ~apart
    strength = np.sqrt(resultant @ resultant)
    if strength <= held * (1 - 1e-9) or strength == 0:
        return np.zeros_like(here), lengths
    return resultant * (1 - held / strength) / pull.sum(), lengths


def _lengths(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))
