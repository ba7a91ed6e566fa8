"""Smooth models of the response given the variates, which guide the refined density ratio.

A kernel estimate sees any kind of dependence but blurs a sharp one. A guide is exact about the
common kinds, so the index mixes the two.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr, ndtri, softmax

from rdr._typing import Array
from rdr.estimation.surfaces import Polynomials, polynomials

KNOTS = np.linspace(-2.4, 2.4, 9)  # Normal scores at which the transform T may bend.
EDGE = 30.0  # The normal score that stands for infinity.

_SIDES = np.array([[-1.0], [1.0]])
_RAMP_STARTS = np.r_[-np.inf, KNOTS][:, None, None]
_RAMP_ENDS = np.r_[KNOTS, np.inf][:, None, None]
_RAMP_ZEROS = np.clip(0, _RAMP_STARTS, _RAMP_ENDS)


@dataclass(frozen=True, eq=False)
class Slopes:
    """Each row's derivatives with respect to its variates (k x n) and the coefficients (m x n)."""

    variates: Array
    coefficients: Array


@dataclass(frozen=True, eq=False)
class Guess:
    """A guide's density ratios, and the derivatives of a weighted sum of their logarithms.

    Each function takes the rows' weights.

    Attributes
    ----------
    pullback : callable
        The gradient in the k x n variates, and in the coefficients.
    roots : callable
        Slopes whose outer products add up to a positive stand-in for minus the Hessian.
    by_interval : callable
        The gradient in the 2 x n ends of the rows' rank intervals.
    """

    ratio: Array
    pullback: Callable[[Array], tuple[Array, Array]]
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
        self.polynomials, self.nscale, self.precision = _ordered_prior(ndim, terms, nobs)
        # The linear pieces of T, at both ends of each row's interval.
        self.ramps = np.minimum(np.maximum(self.scores, _RAMP_STARTS), _RAMP_ENDS) - _RAMP_ZEROS

    def start(self, variates: Array, weights: Array) -> Array:
        terms = self.polynomials.at(variates).values
        m, coefficients = len(terms), np.zeros(len(self.precision))
        target = ndtri(ndtr(self.scores).mean(axis=0))
        pull, spread = weights, 0.7
        for _ in range(4):  # A robust ridge regression of the normal scores.
            normal = (terms * pull) @ terms.T + spread**2 * self.precision[:m, :m]
            coefficients[:m] = np.linalg.solve(normal, terms @ (pull * target))
            squares = (target - coefficients[:m] @ terms) ** 2
            pull = weights / (1 + squares / (3 * spread**2)) ** 2
            spread = np.sqrt(2 * (pull @ squares) / pull.sum() + 0.01)
        coefficients[m] = np.log(min(spread, 1))
        return coefficients

    def guess(self, variates: Array, coefficients: Array) -> Guess:
        terms, ramps = self.polynomials.at(variates), self.ramps
        m, nscale = len(terms.values), self.nscale
        both = np.zeros((2, m))
        both[0], both[1, :nscale] = coefficients[:m], coefficients[m : m + nscale]
        (location, log_scale), to_variates = terms.surfaces(both)
        sharpness = np.exp(-np.maximum(log_scale, -30))
        steepness = np.exp(coefficients[m + nscale :])
        flat_ramps = ramps.reshape(len(ramps), -1)
        ends = ((steepness @ flat_ramps).reshape(2, -1) - location) * sharpness
        tails = ndtr(np.copysign(1, -ends[0] - ends[1]) * ends)  # The nearer tail keeps its digits.
        probability = np.abs(tails[1] - tails[0]) + 1e-60
        by_end = np.exp(-0.5 * ends**2) * (_SIDES / (2 * np.pi) ** 0.5) / probability

        def to_surfaces(of_ends: Array) -> Array:
            """Turn 2 x n derivatives in the ends into those in m and log s."""
            (low, high), moments = of_ends, of_ends * ends
            return -np.array([(low + high) * sharpness, moments[0] + moments[1]])

        def pullback(weights: Array) -> tuple[Array, Array]:
            of_ends = by_end * weights
            of_surfaces = to_surfaces(of_ends)
            of_terms = of_surfaces @ terms.values.T
            of_shape = flat_ramps @ (of_ends * sharpness).ravel() * steepness
            return to_variates(of_surfaces), np.concatenate(
                [of_terms[0], of_terms[1, :nscale], of_shape]
            )

        def slopes(of_ends: Array) -> Slopes:
            of_surfaces = to_surfaces(of_ends)
            of_shape = np.einsum("gen,en->gn", ramps, of_ends * sharpness) * steepness[:, None]
            parts = terms.values * of_surfaces[0], terms.values[:nscale] * of_surfaces[1], of_shape
            return Slopes(to_variates(of_surfaces), np.concatenate(parts))

        def roots(weights: Array) -> list[Slopes]:
            # The log probability is concave in the ends: one part for their shift, one for the gap.
            shift = by_end * (ends - np.clip(-by_end[0] - by_end[1], ends[0], ends[1]))
            shift *= np.sqrt(weights / (shift[0] + shift[1] + 1e-100))
            return [slopes(shift), slopes(_SIDES * np.sqrt(-by_end[0] * by_end[1] * weights))]

        def by_interval(weights: Array) -> Array:
            scores = np.clip(self.scores, -8, 8)
            rate = (
                steepness[KNOTS.searchsorted(scores)] * np.exp(scores**2 / 2) * (2 * np.pi) ** 0.5
            )
            by_rank = weights * (by_end * sharpness * rate - _SIDES / self.mass)
            return np.where(np.abs(scores) < 8, by_rank, 0)

        return Guess(probability / self.mass, pullback, roots, by_interval)


@lru_cache(32)
def _ordered_prior(ndim: int, terms: int, nobs: int) -> tuple[Polynomials, int, Array]:
    """Return the polynomials, how many of them log s uses, and the prior's precision.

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
    return basis, len(of_scale), block_diag(np.diag(of_location), np.diag(of_scale), of_shape)


class ClassGuide(Guide):
    """A multinomial logit with one surface for each class, whose shares are `masses`."""

    def __init__(self, levels: Array, masses: Array, ndim: int, terms: int) -> None:
        self.levels, self.masses = levels, masses
        self.polynomials = polynomials(ndim, min(terms, 240 // len(masses)))
        of_class = 1 / (4 * 0.2 ** np.maximum(self.polynomials.degrees - 1.0, 0))
        self.precision = np.diag(np.tile(of_class, len(masses)))

    def guess(self, variates: Array, coefficients: Array) -> Guess:
        terms, levels = self.polynomials.at(variates), self.levels
        logits, to_variates = terms.surfaces(coefficients.reshape(len(self.masses), -1))
        chances = softmax(logits + np.log(self.masses)[:, None], axis=0)
        observed = levels == np.arange(len(chances))[:, None]
        own, surprise = (chances * observed).sum(axis=0), observed - chances

        def pullback(weights: Array) -> tuple[Array, Array]:
            return to_variates(surprise * weights), (surprise * weights @ terms.values.T).ravel()

        def roots(weights: Array) -> list[Slopes]:
            # The contrast between the observed class and the rest carries most of the information.
            of_logits = surprise * np.sqrt(weights * own / np.maximum(1 - own, 1e-12))
            by_term = (of_logits[:, None] * terms.values).reshape(len(coefficients), -1)
            return [Slopes(to_variates(of_logits), by_term)]

        # The surfaces' constants take up any change in the classes' shares.
        return Guess(own / self.masses[levels], pullback, roots, lambda w: np.zeros((2, len(w))))
