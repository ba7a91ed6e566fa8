"""A place in the search."""

from dataclasses import dataclass

import numpy as np

from rdr._typing import Array
from rdr.subspace import turn


@dataclass(frozen=True, eq=False)
class Point:
    """A subspace, with the coefficients of the density ratio on it.

    Attributes
    ----------
    frame : ndarray
        An orthogonal p x p matrix whose first `ndim` columns span the subspace.
    coefficients : ndarray
        The guide's, then the logits of the mixture. Empty for the published index.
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
        frame = turn(self.frame, turns.reshape(-1, self.ndim)) if turns.any() else self.frame
        changes, first = step[self.nturns :].copy(), len(self.coefficients) - self.nlogs
        # The index has long valleys that are straight in the numbers and curved in their logs.
        changes[first:] = np.log1p(np.maximum(changes[first:], -0.8))
        return Point(frame, self.ndim, self.coefficients + changes, self.nlogs)
