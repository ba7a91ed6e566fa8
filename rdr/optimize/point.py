"""A place in the search, and the coordinates of a step from it."""

from dataclasses import dataclass

import numpy as np

from rdr._typing import Array
from rdr.subspace import turn

STEEPEST_FALL = 0.8  # The share of its value that a positive number may lose in one step.


@dataclass(frozen=True, eq=False)
class Point:
    """A subspace, with any nuisance coefficients of the objective.

    A step, and so a gradient, holds the (p - k) x k *turns* of the basis toward the rest of the
    frame, and then the changes of the coefficients.

    Attributes
    ----------
    frame : ndarray
        An orthogonal p x p matrix whose first `ndim` columns span the subspace.
    nlogs : int
        How many of the last coefficients are logarithms of positive numbers.
    """

    frame: Array
    ndim: int
    coefficients: Array
    nlogs: int = 0

    @property
    def basis(self) -> Array:
        """The p x k orthonormal basis."""
        return self.frame[:, : self.ndim]

    @property
    def nturns(self) -> int:
        """How many leading entries of a step turn the subspace."""
        return (len(self.frame) - self.ndim) * self.ndim

    def moved(self, step: Array) -> "Point":
        """Return the point one step away."""
        turns = step[: self.nturns]
        frame = turn(self.frame, turns.reshape(-1, self.ndim)) if turns.size else self.frame
        changes, first = step[self.nturns :].copy(), len(self.coefficients) - self.nlogs
        # The index has long valleys that are straight in the numbers and curved in their logs.
        changes[first:] = np.log1p(np.maximum(changes[first:], -STEEPEST_FALL))
        return Point(frame, self.ndim, self.coefficients + changes, self.nlogs)

    def within(self) -> "Point":
        """Return the point in the coordinates of its own subspace, where nothing can turn."""
        return Point(np.eye(self.ndim), self.ndim, self.coefficients, self.nlogs)
