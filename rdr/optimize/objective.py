"""What the optimiser may ask of the function that it maximises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rdr._typing import Array
from rdr.optimize.point import Point


@dataclass(eq=False)
class Evaluation:
    """An objective at one point. Derivatives are in the coordinates of `Point.moved`.

    Attributes
    ----------
    curvature : ndarray, optional
        A positive definite stand-in for minus the Hessian.
    """

    value: float
    gradient: Array
    curvature: Array | None = None

    def add(self, other: "Evaluation", sign: int = 1) -> None:
        """Add, or take away, another part of the same sum, in place."""
        self.value += sign * other.value
        self.gradient += sign * other.gradient
        if self.curvature is not None and other.curvature is not None:
            self.curvature += other.curvature if sign > 0 else -other.curvature


class Objective(ABC):
    """A weighted sum over rows, on the scale of a log likelihood: give `evaluate`.

    Attributes
    ----------
    newton_gain : float
        While a step promises more than this, fresh curvature is worth what it costs.
    """

    newton_gain: float = np.inf

    @abstractmethod
    def evaluate(self, point: Point, curvature: bool = False) -> Evaluation:
        """Return the value and the gradient, and the curvature if it is asked for and known."""

    def within(self, basis: Array) -> "Objective":
        """Return the objective of the coefficients alone on a subspace, at `Point.within`."""
        raise NotImplementedError

    def row_derivatives(self, point: Point) -> tuple[Array, Array]:
        """Return the gradient, and the value's derivative in the log of each row's case weight.

        The gradient of a row's derivative is that row's score.
        """
        raise NotImplementedError

    def row_curvature(self, point: Point) -> Array:
        """Return a column for each row, whose outer product is most of that row's curvature."""
        raise NotImplementedError
