"""Kernels, written as functions of the squared distance in bandwidths.

A kernel is applied to the length of the difference between two rows' variates, so the index
does not change when the basis is rotated. For the Gaussian this is the paper's product kernel.
Constant factors cancel in the density ratio. The built-in kernels have variance 1 on the line,
so one bandwidth rule serves them all.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rdr._compiled import compiled
from rdr._typing import Array

__all__ = ["Biweight", "Epanechnikov", "Gaussian", "Kernel"]


class Kernel(ABC):
    """Base class: give `value` and `slope`, each acting elementwise on an array."""

    @abstractmethod
    def value(self, squares: Array) -> Array:
        """Return the kernel at squared distances `squares`.

        Parameters
        ----------
        squares : ndarray
            Squared distances.

        Returns
        -------
        ndarray
            Of the same shape.
        """

    @abstractmethod
    def slope(self, squares: Array) -> Array:
        """Return the derivative of `value` with respect to the squared distance.

        Parameters
        ----------
        squares : ndarray
            Squared distances.

        Returns
        -------
        ndarray
            Of the same shape.
        """

    def value_and_decay(self, squares: Array) -> tuple[Array, Array]:
        """Return `value`, and `slope` times -2. An override may use up `squares`.

        Parameters
        ----------
        squares : ndarray
            Squared distances.

        Returns
        -------
        tuple of ndarray
            Both of the same shape.
        """
        return self.value(squares), -2 * self.slope(squares)


@dataclass(frozen=True)
class Gaussian(Kernel):
    r"""The paper's kernel, :math:`\exp(-q / 2)` at squared distance :math:`q`."""

    def value(self, squares: Array) -> Array:
        return _gaussian(np.array(squares, float).ravel()).reshape(np.shape(squares))

    def slope(self, squares: Array) -> Array:
        return -0.5 * self.value(squares)

    def value_and_decay(self, squares: Array) -> tuple[Array, Array]:
        if type(self) is not Gaussian:  # A subclass may have its own value and slope.
            return super().value_and_decay(squares)
        values = _gaussian(squares.ravel()).reshape(squares.shape)
        return values, values


@dataclass(frozen=True)
class Epanechnikov(Kernel):
    r""":math:`(1 - q / 5)_+` at squared distance :math:`q`."""

    def value(self, squares: Array) -> Array:
        return np.maximum(1 - squares / 5, 0)

    def slope(self, squares: Array) -> Array:
        return (squares < 5) * (-1 / 5)


@dataclass(frozen=True)
class Biweight(Kernel):
    r""":math:`(1 - q / 7)_+^2` at squared distance :math:`q`."""

    def value(self, squares: Array) -> Array:
        return np.maximum(1 - squares / 7, 0) ** 2

    def slope(self, squares: Array) -> Array:
        return np.maximum(1 - squares / 7, 0) * (-2 / 7)


NAMES = {"gaussian": Gaussian, "epanechnikov": Epanechnikov, "biweight": Biweight}


@compiled
def _gaussian(squares: Array) -> Array:
    """Overwrite a flat array with ``exp(-squares / 2)``, to an absolute error below 1e-13."""
    for i in range(squares.size):
        # libm's exp does not vectorise; a short series raised to the 64th power does.
        x = min(squares[i], 90.0) * (-0.5 / 64)
        tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
        value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))
        for _ in range(6):
            value *= value
        squares[i] = value
    return squares
