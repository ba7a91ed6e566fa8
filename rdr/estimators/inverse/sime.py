"""Sliced inverse median estimation, and the spatial median."""

from functools import cached_property

import numpy as np

from rdr._moments import row_lengths
from rdr._typing import Array
from rdr.estimators.inverse.centers import NEAR, Bending, BetweenSlices
from rdr.estimators.inverse.resistant import ResistantEstimator
from rdr.estimators.inverse.slicing import Slices
from rdr.sample.whitening import Whitened

COINCIDENT = 1e-12  # Whitened points this close are one point.
LEAST_STEP = 1e-10  # Far below what leaving out one row of a million does to a median.
MOST_STEPS = 1000  # The iteration is linear, and takes some tens of steps.
FLAT = 1e-12  # A relative curvature below this is none, as along the line through two rows.
NEAREST_EVERY = 5  # Steps between tests of the nearest row, each of which costs one more.


class SliceMedians(BetweenSlices):
    """The matrix of the slices' spatial medians."""

    def __init__(self, white: Whitened, slices: Slices) -> None:
        medians = [spatial_median(white.z[rows], white.weights[rows]) for rows in slices.rows()]
        super().__init__(white, slices, np.array(medians))

    def center_influence(self) -> Array:
        r"""Return :math:`B_h^{-1} s`, with :math:`B_h = E_h (I - s s^\top) / r`.

        A row lies at the distance r from its slice's median, along the unit vector s.
        """
        return self._influence_and_signs[0]

    def bending(self) -> Bending:
        r"""Return :math:`a = -B_h^{-1} s` and b = s.

        The median solves :math:`E_h s = 0`. When z and the median both move by V times themselves,
        s moves by :math:`V s - s\, s^\top V s`, and the first term averages 0.
        """
        influence, signs = self._influence_and_signs
        return Bending(-influence, signs, with_shift=False)

    @cached_property
    def _influence_and_signs(self) -> tuple[Array, Array]:
        slices, p = self.slices, self.white.z.shape[1]
        offsets = self.white.z - self.centers[slices.labels]
        lengths = row_lengths(offsets)[:, None]
        lengths = np.maximum(lengths, NEAR * np.median(lengths) + COINCIDENT)
        signs = offsets / lengths
        influence, inverse_lengths = np.empty_like(signs), slices.means(1 / lengths)[:, 0]
        for rows, size, diagonal in zip(slices.rows(), slices.sizes, inverse_lengths, strict=True):
            if p == 1:  # B would be 0. The mean of 1 / r stands for the density at the median.
                influence[rows] = signs[rows] / diagonal
                continue
            # B is diagonal * I less F'F, so a slice of few rows needs no p x p matrix.
            factor = signs[rows] * np.sqrt(slices.weights[rows, None] / size / lengths[rows])
            _, singular, axes = np.linalg.svd(factor, full_matrices=False)
            values = diagonal - singular**2
            gains = 1 / np.where(values > FLAT * diagonal, values, np.inf) - 1 / diagonal
            influence[rows] = signs[rows] / diagonal + (signs[rows] @ axes.T * gains) @ axes
        return influence, signs


class SIMEEstimator(ResistantEstimator):
    """Sliced inverse median estimation."""

    def robust_centers(self, white: Whitened, slices: Slices) -> SliceMedians:
        return SliceMedians(white, slices)


def spatial_median(points: Array, weights: Array) -> Array:
    """Return the point with the least weighted sum of distances to the rows of `points`.

    This is Weiszfeld's iteration with Vardi and Zhang's step off a data point. The iteration only
    creeps up on a median that is itself a data point, so the nearest one is tested directly.
    """
    if not weights.all():
        points, weights = points[weights > 0], weights[weights > 0]
    damped = weights / (1 + row_lengths(points))
    median: Array = damped @ points / damped.sum()
    for iteration in range(1, MOST_STEPS):
        step, lengths = _weiszfeld(points, weights, median)
        if step @ step < LEAST_STEP**2:
            break
        nearest = points[lengths.argmin()]
        if iteration % NEAREST_EVERY == 0 and not _weiszfeld(points, weights, nearest)[0].any():
            return nearest
        median = median + step
    return median


def _weiszfeld(points: Array, weights: Array, here: Array) -> tuple[Array, Array]:
    """Return the step from `here`, which is zero at the median, and the distances to the rows."""
    offsets = points - here
    lengths = row_lengths(offsets)
    apart = lengths > COINCIDENT
    closeness = weights * apart / np.maximum(lengths, COINCIDENT)
    resultant, held = closeness @ offsets, weights @ ~apart
    strength = np.sqrt(resultant @ resultant)
    if strength <= held * (1 - 1e-9) or strength == 0:
        return np.zeros_like(here), lengths
    return resultant * (1 - held / strength) / closeness.sum(), lengths
