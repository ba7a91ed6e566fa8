"""Smooth models of the response given the variates, which guide the refined density ratio.

A kernel estimate sees any kind of dependence but blurs a sharp one. A guide is exact about the
common kinds, so the index mixes the two.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dposv
from scipy.special import ndtr, ndtri, softmax

from rdr._typing import Array
from rdr.estimation.intervals import EDGE, KNOTS, chances, curvature_roots, from_ends
from rdr.estimation.surfaces import Polynomials, Slopes, polynomials


@dataclass(eq=False)
class Guess:
    """A guide's density ratios, and the derivatives of their weighted logarithms.

    Each function takes the rows' weights.

    Attributes
    ----------
    slopes : callable
        The first derivatives.
    roots : callable
        Slopes whose outer products add up to a positive stand-in for minus the Hessian.
    by_interval : callable
        The gradient in the 2 x n ends of the rows' rank intervals.
    """

    ratio: Array
    slopes: Callable[[Array], Slopes]
    roots: Callable[[Array], list[Slopes]]
    by_interval: Callable[[Array], Array]


class Guide(ABC):
    """A model of the response, with a normal prior of the given `precision` on its coefficients."""

    precision: Array
    nlogs = 0  # How many of the last coefficients are logarithms.

    @abstractmethod
    def guess(self, variates: Array, coefficients: Array) -> Guess:
        """Return the density ratios of the rows at k x n variates."""

    def start(self, variates: Array, weights: Array) -> Array:
        """Return coefficients from which to search."""
        return np.zeros(len(self.precision))


class OrderedGuide(Guide):
    r"""The model :math:`T(y) = m(u) + s(u) \varepsilon` with normal errors, on the ranks of y.

    T is increasing, and piecewise linear in the normal score. A row's likelihood is the
    probability of its rank interval, so ties and counts need no special care and the ratio is
    bounded. The coefficients are those of m, of log s, and the log slopes of T.
    """

    nlogs = len(KNOTS) + 1

    def __init__(self, intervals: Array, ndim: int, terms: int, nobs: int) -> None:
        self.mass = intervals[1] - intervals[0]
        self.scores = np.clip(ndtri(intervals), -EDGE, EDGE)
        self.polynomials, self.sizes, self.precision = _ordered_prior(ndim, terms, nobs)

    def start(self, variates: Array, weights: Array) -> Array:
        m, coefficients = self.sizes[0], np.zeros(len(self.precision))
        terms = self.polynomials.at(variates, self.sizes[:0], coefficients).terms
        target = ndtri(ndtr(self.scores).mean(axis=0))
        pull, spread = weights, 0.7
        for _ in range(4):  # A robust ridge regression of the normal scores.
            normal = (terms * pull) @ terms.T + spread**2 * self.precision[:m, :m]
            coefficients[:m] = dposv(normal, terms @ (pull * target))[1]
            squares = (target - coefficients[:m] @ terms) ** 2
            pull = weights / (1 + squares / (3 * spread**2)) ** 2
            spread = np.sqrt(2 * (pull @ squares) / pull.sum() + 0.01)
        coefficients[m] = np.log(0.7 * min(spread, 1))  # Stray rows still inflate the spread.
        return coefficients

    def guess(self, variates: Array, coefficients: Array) -> Guess:
        surfaces = self.polynomials.at(variates, self.sizes, coefficients)
        steepness = np.exp(coefficients[-self.nlogs :])
        ratio, by_end, ends, sharpness = chances(
            self.scores, self.mass, steepness, surfaces.heights
        )

        def slopes(of_ends: Array) -> Slopes:
            return Slopes(surfaces, *from_ends(of_ends, ends, sharpness, self.scores, steepness))

        def by_interval(weights: Array) -> Array:
            pieces, by_rank, of_mass = self._by_rank
            return weights * (by_end * sharpness * steepness[pieces] * by_rank - of_mass)

        return Guess(
            ratio,
            lambda weights: slopes(by_end * weights),
            lambda weights: [slopes(root) for root in curvature_roots(by_end, ends, weights)],
            by_interval,
        )

    @cached_property
    def _by_rank(self) -> tuple[Array, Array, Array]:
        """Each end's piece of T, and the derivatives of its score and the log mass in its rank."""
        free = np.abs(self.scores) < 8  # The ranks 0 and 1 never move.
        by_rank = free * np.exp((free * self.scores) ** 2 / 2) * (2 * np.pi) ** 0.5
        return KNOTS.searchsorted(self.scores), by_rank, free * [[-1], [1]] / self.mass


@lru_cache(32)
def _ordered_prior(ndim: int, terms: int, nobs: int) -> tuple[Polynomials, Array, Array]:
    """Return the polynomials, how many of them m and log s use, and the prior's precision.

    The prior variance of a term falls geometrically with its degree.
    """
    basis = polynomials(ndim, terms)
    of_location = 1 / (2.25 * (0.3 if terms < 50 else 0.45) ** basis.degrees)
    degrees = basis.degrees[basis.degrees <= (4 if ndim < 3 else 2)]
    of_scale = np.where(degrees, 1 / (0.3 * 0.3**degrees), 0.05)
    bends = np.diff(np.eye(len(KNOTS) + 1), axis=0)
    # Stretching T, m and s together changes no ratio, so T's log slope at the median is held at 0.
    middle = (np.abs(np.arange(len(KNOTS) + 1) - len(KNOTS) / 2) < 1) / 2
    of_shape = bends.T @ bends / 0.16 + nobs * np.outer(middle, middle)
    sizes = np.array([len(of_location), len(of_scale)])
    return basis, sizes, block_diag(np.diag(of_location), np.diag(of_scale), of_shape)


class ClassGuide(Guide):
    """A multinomial logit with one surface for each class, whose shares are `masses`."""

    def __init__(self, levels: Array, masses: Array, ndim: int, terms: int) -> None:
        self.levels, self.masses = levels, masses
        self.polynomials = polynomials(ndim, min(terms, 240 // len(masses)))
        of_class = 1 / (4 * 0.2 ** np.maximum(self.polynomials.degrees - 1.0, 0))
        self.precision = np.diag(np.tile(of_class, len(masses)))
        self.sizes = np.full(len(masses), len(of_class))

    def guess(self, variates: Array, coefficients: Array) -> Guess:
        surfaces, levels = self.polynomials.at(variates, self.sizes, coefficients), self.levels
        shares = softmax(surfaces.heights + np.log(self.masses)[:, None], axis=0)
        observed = levels == np.arange(len(shares))[:, None]
        own, surprise = (shares * observed).sum(axis=0), observed - shares

        def slopes(weights: Array) -> Slopes:
            return Slopes(surfaces, surprise * weights, surprise[:0])

        def roots(weights: Array) -> list[Slopes]:
            # The contrast between the observed class and the rest carries most of the information.
            return [slopes(np.sqrt(weights * own / np.maximum(1 - own, 1e-12)))]

        # The surfaces' constants take up any change in the classes' shares.
        return Guess(own / self.masses[levels], slopes, roots, lambda w: np.zeros((2, len(w))))
