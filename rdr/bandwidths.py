"""Bandwidth rules, in units of the spread of the variable that is smoothed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

__all__ = ["Bandwidth", "CrossValidated", "Fixed", "Scott", "Silverman"]


class Bandwidth(ABC):
    """Base class: give `width`."""

    @abstractmethod
    def width(self, nobs: float, ndim: int) -> float:
        """Return the bandwidth for `ndim` variables of unit spread, observed on `nobs` rows.

        Parameters
        ----------
        nobs : float
            The number of rows.
        ndim : int
            The number of variables.

        Returns
        -------
        float
            In units of the variables' spread.
        """

    def factor(self, score: Callable[[float], float]) -> float:
        """Return a multiplier of `width`. ``score(multiplier)`` is the leave-one-out index.

        Parameters
        ----------
        score : callable
            Maps a multiplier to the leave-one-out index that it gives.

        Returns
        -------
        float
        """
        return 1.0


@dataclass(frozen=True)
class Silverman(Bandwidth):
    r"""The paper's rule, :math:`(4 / (k + 2))^{1 / (k + 4)} n^{-1 / (k + 4)}`."""

    def width(self, nobs: float, ndim: int) -> float:
        return float((4 / ((ndim + 2) * nobs)) ** (1 / (ndim + 4)))


@dataclass(frozen=True)
class Scott(Bandwidth):
    r""":math:`n^{-1 / (k + 4)}`."""

    def width(self, nobs: float, ndim: int) -> float:
        return float(nobs ** (-1 / (ndim + 4)))


@dataclass(frozen=True)
class Fixed(Bandwidth):
    """The same bandwidth, `value` spreads, for the response and for every variate."""

    value: float

    def __post_init__(self) -> None:
        if not 0 < self.value < inf:
            raise ValueError(f"A fixed bandwidth must be positive and finite, not {self.value!r}.")

    def width(self, nobs: float, ndim: int) -> float:
        return float(self.value)


@dataclass(frozen=True)
class CrossValidated(Silverman):
    """Silverman's rule times the one of `factors` that has the best leave-one-out index."""

    factors: tuple[float, ...] = (0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8)

    def __post_init__(self) -> None:
        object.__setattr__(self, "factors", tuple(map(float, self.factors)))
        if not self.factors or not all(0 < factor < inf for factor in self.factors):
            raise ValueError(f"factors must be positive numbers, not {self.factors!r}.")

    def factor(self, score: Callable[[float], float]) -> float:
        return max(self.factors, key=score)


NAMES = {"silverman": Silverman, "scott": Scott, "cv": CrossValidated}
