"""The inverse of minus an objective's Hessian, as an ascent learns it."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from rdr._typing import Array

JITTER = 1e-10  # Relative rounding error in a curvature.


class InverseCurvature:
    r""":math:`H = c H_0 + \sum_t (s_t v_t^\top + v_t s_t^\top)`, after BFGS updates of a first one.

    Only the updates' vectors are kept, so no matrix is inverted or rewritten.

    Parameters
    ----------
    first : callable
        Multiplies a vector by :math:`H_0`.
    """

    def __init__(self, first: Callable[[Array], Array], size: int) -> None:
        self.first, self.factor = first, 1.0
        self.steps, self.partners = np.zeros((2, 0, size))

    @classmethod
    def of(cls, curvature: Array) -> Self:
        """Return the inverse of a positive definite matrix."""
        lifted = curvature.copy().T
        lifted.flat[:: len(lifted) + 1] *= 1 + JITTER
        root, failed = dpotrf(lifted, clean=False, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The objective's curvature is not positive definite.")
        return cls(lambda vector: dpotrs(root, vector)[0], len(root))

    def times(self, vector: Array) -> Array:
        """Return H times a vector."""
        image = self.factor * self.first(vector)
        if len(self.steps):
            image += self.partners @ vector @ self.steps + self.steps @ vector @ self.partners
        return image

    def update(self, step: Array, change: Array) -> None:
        """Make H ``(I - s y' / s'y) H (I - y s' / s'y) + s s' / s'y``, for a step s and change y.

        Where the objective curves upward, no positive H fits, and the next step is doubled.
        """
        bend = step @ change
        if bend <= JITTER * np.sqrt((step @ step) * (change @ change)):
            self.factor, self.partners = 2 * self.factor, 2 * self.partners
            return
        image = self.times(change) / bend
        partner = step * ((1 + change @ image) / (2 * bend)) - image
        self.steps = np.concatenate([self.steps, step[None]])
        self.partners = np.concatenate([self.partners, partner[None]])
