r"""Divergences, written as functions of each row's log density ratio.

With :math:`\ell_i = \log f(y_i, u_i) / (f(y_i) f(u_i))`, the index is
``index(mean(value(l)))``. The search maximises the mean, so `index` must be increasing.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import log1p
from numbers import Real

import numpy as np

from rdr._typing import Array

__all__ = ["Divergence", "Hellinger", "KullbackLeibler", "Renyi"]


class Divergence(ABC):
    """Base class: give `value` and `slope`, each acting elementwise on an array."""

    @abstractmethod
    def value(self, log_ratio: Array) -> Array:
        """Return each row's contribution: increasing, and 0 at a log ratio of 0.

        Parameters
        ----------
        log_ratio : ndarray
            Each row's log density ratio.

        Returns
        -------
        ndarray
            Of the same shape.
        """

    @abstractmethod
    def slope(self, log_ratio: Array) -> Array:
        """Return the derivative of `value`.

        Parameters
        ----------
        log_ratio : ndarray
            Each row's log density ratio.

        Returns
        -------
        ndarray
            Of the same shape.
        """

    def index(self, mean: float) -> float:
        """Return the index that is reported for a mean contribution.

        Parameters
        ----------
        mean : float
            The weighted mean of `value` over the rows.

        Returns
        -------
        float
        """
        return mean


@dataclass(frozen=True)
class Renyi(Divergence):
    r""":math:`\log(\operatorname{mean}_i r_i^{\alpha - 1}) / (\alpha - 1)`, the paper's (4).

    Parameters
    ----------
    alpha : float
        The order, in (0, 1]. At 1 the index is its limit, the mean log ratio.
    """

    alpha: float = 0.8

    def __post_init__(self) -> None:
        if isinstance(self.alpha, bool) or not isinstance(self.alpha, Real):
            raise TypeError(f"alpha must be a number, not {self.alpha!r}.")
        if not 0 < self.alpha <= 1:
            raise ValueError(f"alpha must be above 0 and at most 1, not {self.alpha}.")
        object.__setattr__(self, "alpha", float(self.alpha))

    def value(self, log_ratio: Array) -> Array:
        # expm1 here and log1p in index() keep every digit as alpha approaches 1.
        power = self.alpha - 1
        return np.expm1(power * log_ratio) / power if power else log_ratio

    def slope(self, log_ratio: Array) -> Array:
        return np.exp((self.alpha - 1) * log_ratio)

    def index(self, mean: float) -> float:
        power = self.alpha - 1
        return log1p(power * mean) / power if power else mean


@dataclass(frozen=True)
class KullbackLeibler(Renyi):
    """The mean log ratio: `Renyi` at ``alpha=1``."""

    alpha: float = field(default=1.0, init=False, repr=False)


@dataclass(frozen=True)
class Hellinger(Renyi):
    r"""The squared Hellinger distance, :math:`2 (1 - \operatorname{mean}_i r_i^{-1/2})`.

    It has the same maximum as `Renyi` at ``alpha=0.5``, on another scale.
    """

    alpha: float = field(default=0.5, init=False, repr=False)

    def index(self, mean: float) -> float:
        return mean


NAMES = {
    "renyi": Renyi,
    "kl": KullbackLeibler,
    "kullbackleibler": KullbackLeibler,
    "hellinger": Hellinger,
}
