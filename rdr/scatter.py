"""Estimates of the predictors' location and scatter, which define the whitening."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.special import chdtr, chdtri

from rdr._moments import cross_products, moments, squared_distances, weighted_median
from rdr._radial import RadialInfluence, RadialWeights
from rdr._typing import Array
from rdr.exceptions import ConvergenceWarning

__all__ = ["MCD", "Classical", "Robust", "Scatter", "StudentT"]

MOST_STEPS = 1000  # Of any iteration here. Real tables take some tens, and at most about 100.
TAPER_TAILS = 0.05, 1e-4  # The normal law's, between which a row's weight falls from 1 to 0.
OUTER_TAIL = 0.025  # Beyond this a row is far: the usual cutoff of a reweighted estimate.
FULL_STEPS = 100  # Later ones shrink, since a weighted median jumps and can set up a cycle.
TAPER_TOL = 0.003  # A weight in [0, 1] that changes less has no visible effect on a fit.
T_TOL = 1e-5  # Relative. Convergence is slow, so the last change understates the error.
FLOOR = 1e-6  # As a share of the scatter of all rows: enough to keep it invertible.
QUADRATURE_POINTS = 2000  # They give the consistency factor to four digits.
T_SCALE_STEPS = 20  # Of a fixed-point iteration that gains about a digit in each.


class Scatter(ABC):
    """Base class: give `estimate`.

    Attributes
    ----------
    robust : bool
        If true, `estimate` sees only the continuous columns, each centred at its median and
        scaled by its MAD, and its distances decide each row's robustness weight.
    redescends : bool
        Whether a far enough row has no pull at all. If not, a row with a gross cell in a column
        of few values reaches `estimate` with its weight lowered.
    """

    robust: ClassVar[bool] = True
    redescends: ClassVar[bool] = True

    @abstractmethod
    def estimate(self, x: Array, weights: Array) -> tuple[Array, Array]:
        """Return the location and scatter of n x p data whose rows count `weights` times.

        Parameters
        ----------
        x : ndarray
            The n x p data.
        weights : ndarray
            Each row's case weight, which may be 0 or fractional.

        Returns
        -------
        tuple of ndarray
            The location, of length p, and the p x p scatter.
        """

    def update(
        self, x: Array, weights: Array, location: Array, scatter: Array
    ) -> tuple[Array, Array]:
        """Return `estimate`, given its value under similar weights. Override this to save work.

        Parameters
        ----------
        x : ndarray
            The n x p data.
        weights : ndarray
            Each row's case weight, which may be 0 or fractional.
        location : ndarray
            The location under similar weights.
        scatter : ndarray
            The scatter under those weights.

        Returns
        -------
        tuple of ndarray
            The location, of length p, and the p x p scatter.
        """
        return self.estimate(x, weights)

    def pull(self, squares: Array, p: int) -> Array:
        """Return the weight in the estimate of rows at these squared distances, to first order.

        Parameters
        ----------
        squares : ndarray
            Squared distances.
        p : int
            The number of columns.

        Returns
        -------
        ndarray
            Of the same shape.
        """
        return robustness_weights(squares, p)

    def influence(self, squares: Array, weights: Array, p: int) -> RadialInfluence:
        """Return how rows at these squared distances move the estimate, for standard errors.

        The default is that of a mean and covariance with the fixed weights of `pull`.

        Parameters
        ----------
        squares : ndarray
            Squared distances.
        weights : ndarray
            Each row's case weight, which may be 0 or fractional.
        p : int
            The number of columns.

        Returns
        -------
        RadialInfluence
            Each row's weights in the change of the location and of the scatter.
        """
        pull = self.pull(squares, p) if self.robust else np.ones(len(squares))
        pull = pull / np.average(pull, weights=weights)
        return RadialInfluence(pull, pull, -pull)


@dataclass(frozen=True)
class Classical(Scatter):
    """The sample mean and covariance."""

    robust: ClassVar[bool] = False

    def estimate(self, x: Array, weights: Array) -> tuple[Array, Array]:
        location, covariance = moments(x, weights)
        return location, covariance / (1 - 1 / weights.sum())


@dataclass(frozen=True)
class Robust(Scatter):
    r"""A redescending M-estimate, started from the medians and MADs.

    Squared distances are rescaled to the median of :math:`\chi^2_p`. A row has full weight up to
    that law's 95% point and none beyond its 99.99% point, so even a tight cluster of outliers has
    no pull. The result is scaled to be consistent at the normal law.
    """

    def estimate(self, x: Array, weights: Array) -> tuple[Array, Array]:
        return self.update(x, weights, np.zeros(x.shape[1]), np.eye(x.shape[1]))

    def update(
        self, x: Array, weights: Array, location: Array, scatter: Array
    ) -> tuple[Array, Array]:
        p, squares = x.shape[1], squared_distances(x, location, scatter)
        floor = _floor(x, weights)
        middle = _middle(p, weights.sum())
        pull = np.full(len(x), -1.0)
        for step in range(MOST_STEPS):
            previous, pull = pull, _taper(squares * (middle / weighted_median(squares, weights)), p)
            if step > FULL_STEPS:
                pull = previous + (pull - previous) * FULL_STEPS / step
            if np.abs(pull - previous).max() < TAPER_TOL:
                break
            location, scatter = moments(x, weights * pull)
            squares = squared_distances(x, location, scatter + floor)
        else:
            _warn_unconverged(self)
        return location, (scatter + floor) * _consistency(p)

    def influence(self, squares: Array, weights: Array, p: int) -> RadialInfluence:
        factor = _middle(p, weights.sum()) / weighted_median(squares, weights)
        return RadialWeights(squares, weights, p, lambda s: _taper(s * factor, p)).of_moments()


@dataclass(frozen=True)
class StudentT(Scatter):
    r"""The M-estimate that weights a row by :math:`1 / (1 + d^2)`, as under a Cauchy law.

    It uses every row, so it is efficient under heavy tails, but a tight cluster of outliers can
    mask itself. It is scaled so that the median squared distance is that of :math:`\chi^2_p`.
    """

    redescends: ClassVar[bool] = False

    def estimate(self, x: Array, weights: Array) -> tuple[Array, Array]:
        p, pull = x.shape[1], 1 / (1 + np.einsum("ij,ij->i", x, x))
        floor = _floor(x, weights)
        for _ in range(MOST_STEPS):
            location, scatter = moments(x, weights * pull)
            squares = squared_distances(x, location, scatter + floor)
            previous, pull = pull, 1 / (1 + squares)
            if np.abs(pull / previous - 1).max() < T_TOL:
                break
        else:
            _warn_unconverged(self)
        return location, (scatter + floor) * weighted_median(squares, weights) / chdtri(p, 0.5)

    def pull(self, squares: Array, p: int) -> Array:
        return (p + 3) / (1 + squares)

    def influence(self, squares: Array, weights: Array, p: int) -> RadialInfluence:
        # Before the last rescaling, the distances are such that the weights average 1 / (p + 1).
        factor = 1.0
        for _ in range(T_SCALE_STEPS):
            mean = np.average(1 / (1 + factor * squares), weights=weights)
            factor *= p * mean / (1 - mean)
        return RadialWeights(squares, weights, p, lambda s: 1 / (1 + factor * s)).of_median()


@dataclass(frozen=True)
class MCD(Scatter):
    """The minimum covariance determinant, by concentration steps from `Robust`, reweighted.

    Parameters
    ----------
    support : float
        The share of rows whose covariance has the least determinant, in [0.5, 1).
    """

    support: float = 0.75

    def __post_init__(self) -> None:
        if not 0.5 <= self.support < 1:
            raise ValueError(f"support must be at least 0.5 and below 1, not {self.support!r}.")

    def estimate(self, x: Array, weights: Array) -> tuple[Array, Array]:
        p = x.shape[1]
        location, scatter = Robust().estimate(x, weights)
        floor, inside = FLOOR * scatter, None
        for _ in range(MOST_STEPS):
            squares = squared_distances(x, location, scatter + floor)
            edge = np.quantile(squares, self.support, weights=weights, method="inverted_cdf")
            previous, inside = inside, squares <= edge
            if previous is not None and np.array_equal(inside, previous):
                break
            location, scatter = moments(x, weights * inside)
        else:
            _warn_unconverged(self)
        cutoff = _quantile(p, OUTER_TAIL)
        kept = squares * chdtri(p, 0.5) <= cutoff * weighted_median(squares, weights)
        location, scatter = moments(x, weights * kept)
        return location, (scatter + floor) * (1 - OUTER_TAIL) / chdtr(p + 2, cutoff)

    def influence(self, squares: Array, weights: Array, p: int) -> RadialInfluence:
        edge = weighted_median(squares, weights) * _quantile(p, OUTER_TAIL) / _quantile(p, 0.5)
        return RadialWeights(squares, weights, p, lambda s: 1.0 * (s <= edge)).of_moments()


NAMES = {"classical": Classical, "robust": Robust, "t": StudentT, "mcd": MCD}


def robustness_weights(squares: Array, p: int) -> Array:
    """Return 1 for rows inside the normal law's 97.5% ellipsoid, and less the further out."""
    cutoff = _quantile(p, OUTER_TAIL)
    return (cutoff / np.maximum(squares, cutoff)) ** 2


def _warn_unconverged(scatter: Scatter) -> None:
    warnings.warn(
        f"The {type(scatter).__name__} scatter stopped after {MOST_STEPS} steps, before it "
        "converged. Another scatter= may suit these predictors better.",
        ConvergenceWarning,
        stacklevel=3,
    )


def _floor(x: Array, weights: Array) -> Array:
    """Return a trace of every row's scatter, since most rows may lie on a hyperplane."""
    pull = weights / (x.shape[1] + np.einsum("ij,ij->i", x, x))
    return cross_products(x, 0.0, pull) * (FLOOR / weights.sum())


def _middle(p: int, count: float) -> float:
    """Return the median that squared distances are rescaled to.

    In a small sample a row's distance grows as its weight falls, so it is given more room.
    """
    return _quantile(p, 0.5) / (1 + 2 * p / count)


def _taper(squares: Array, p: int) -> Array:
    start, end = (_quantile(p, tail) for tail in TAPER_TAILS)
    return np.minimum(np.maximum(end - squares, 0) / (end - start), 1)


@cache
def _quantile(p: int, above: float) -> float:
    return float(chdtri(p, above))


@cache
def _consistency(p: int) -> float:
    """Return the factor that undoes the shrinking of a normal covariance by `_taper`."""
    squares = chdtri(p, (np.arange(QUADRATURE_POINTS) + 0.5) / QUADRATURE_POINTS)
    return float(p / np.average(squares, weights=_taper(squares, p)))
