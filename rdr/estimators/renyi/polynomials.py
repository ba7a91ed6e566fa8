"""Smooth functions of the variates: Hermite polynomials, with the tails drawn in, and a plane.

All products up to a total degree span a space that rotating the variates leaves as it is, and a
ridge penalty that depends only on the degree is unchanged too. So a fitted surface depends on
the subspace, not on its basis.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from rdr._compiled import compiled, inner
from rdr._typing import Array
from rdr.estimators.renyi.flexibility import Terms

BEND = 2.0  # Variates are drawn in from about this many spreads out, ...
REACH = 3.0  # ... toward a sphere of this radius.
HIGHEST_DEGREES = (10, 8)  # In one dimension, and in more. Higher ones add time and no accuracy.
MOST_TERMS = 70  # Each step factors a matrix of more than this order.
LEAST_FACTOR = 1e-6  # Of a prior variance, which keeps its inverse finite.


@dataclass(eq=False)
class Surfaces:
    """Some surfaces at n rows. Surface s is a sum of the first ``sizes[s]`` terms.

    Attributes
    ----------
    terms, heights : ndarray
        The values of the m polynomials and then the k variates, and those of the c surfaces.
    slopes : ndarray
        c x k x n, the derivatives of the heights with respect to the variates.
    """

    sizes: Array
    terms: Array
    heights: Array
    slopes: Array


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Orthonormal Hermite products in k variables, lowest degree first.

    Attributes
    ----------
    powers : ndarray
        k x m, the degree of each term in each variable.
    lower : ndarray
        k x m, the place of the term whose degree in that variable is one less.
    top_factor : float
        What multiplies the prior variance of the highest degree.
    """

    powers: Array
    lower: Array
    top_factor: float = 1.0

    @property
    def size(self) -> int:
        """The number of terms in a whole surface, the variates included."""
        return sum(self.powers.shape)

    def shrinking(self, first: int, count: int, lowest: int) -> Terms:
        """Return the first `count` polynomials less the constant, whose coefficient is at `first`.

        Their prior variance starts to decay above the degree `lowest`.
        """
        degrees = self.degrees[1:count]
        factors = np.where(degrees == self.degrees[-1], self.top_factor, 1)
        return Terms(first + np.arange(1, count), np.maximum(degrees - lowest, 0), factors)

    def terms(self, variates: Array) -> Array:
        """Return the values of all terms at k x n variates."""
        return self.at(variates, np.zeros(0, int), np.zeros(0)).terms

    @property
    def degrees(self) -> Array:
        """The total degree of each term."""
        return self.powers.sum(axis=0)

    def at(self, variates: Array, sizes: Array, coefficients: Array) -> Surfaces:
        """Evaluate at k x n variates the surfaces whose coefficients lie end to end."""
        return Surfaces(sizes, *_surfaces(variates, self.powers, self.lower, sizes, coefficients))


def polynomials(ndim: int, budget: float) -> Polynomials:
    """Return the polynomials up to the degree at which their number reaches a budget.

    The last degree comes in gradually as the budget grows, so that one more row changes little.
    """
    degree, highest = 1, HIGHEST_DEGREES[:ndim][-1]
    while degree < highest and comb(ndim + degree, ndim) < budget:
        if comb(ndim + degree + 1, ndim) > MOST_TERMS:
            break
        degree += 1
    fewer, count = comb(ndim + degree - 1, ndim), comb(ndim + degree, ndim)
    share = min((budget - fewer) / (count - fewer), 1)
    return replace(_of_degree(ndim, degree), top_factor=max(share**2, LEAST_FACTOR))


@cache
def _of_degree(ndim: int, highest: int) -> Polynomials:
    terms = [
        tuple(axes.count(axis) for axis in range(ndim))
        for degree in range(highest + 1)
        for axes in combinations_with_replacement(range(ndim), degree)
    ]
    place = {term: i for i, term in enumerate(terms)}
    lower = [
        [place.get((*term[:axis], term[axis] - 1, *term[axis + 1 :]), 0) for term in terms]
        for axis in range(ndim)
    ]
    return Polynomials(np.array(terms).T.copy(), np.array(lower))


@compiled
def _surfaces(
    variates: Array, powers: Array, lower: Array, sizes: Array, coefficients: Array
) -> tuple[Array, Array, Array]:
    r"""Return the terms, heights and slopes of `Surfaces`.

    The polynomials are taken at :math:`v = R u / \sqrt{B^2 + |u|^2}`, for `REACH` and `BEND`. Their
    slopes follow from :math:`H_j' = \sqrt{j} H_{j-1}` and
    :math:`\partial v / \partial u = R (I - v v^\top / R^2) / \sqrt{B^2 + |u|^2}`.
    """
    (k, n), m = variates.shape, powers.shape[1]
    shrink, inside = np.zeros(n), np.zeros((k, n))
    for axis in range(k):
        _add_product(shrink, variates[axis], variates[axis])
    for i in range(n):
        shrink[i] = 1 / np.sqrt(BEND**2 + shrink[i])
    for axis in range(k):
        _add_product(inside[axis], variates[axis], shrink)

    terms = np.zeros((m + k, n))
    for axis in range(k):
        _add_multiple(terms[m + axis], 1.0, variates[axis])
    for i in range(n):
        terms[0, i] = 1
    for term in range(1, m):  # Hermite's recurrence, in the first variable that the term has.
        axis = 0
        while powers[axis, term] == 0:
            axis += 1
        power, before = powers[axis, term], lower[axis, term]
        new, x, last, older = terms[term], inside[axis], terms[before], terms[lower[axis, before]]
        up, down = REACH / np.sqrt(power), np.sqrt(1 - 1 / power)
        for i in range(n):
            new[i] = up * x[i] * last[i] - down * older[i]

    heights, slopes, place = np.zeros((len(sizes), n)), np.zeros((len(sizes), k, n)), 0
    for s in range(len(sizes)):
        for term in range(min(sizes[s], m)):
            _add_multiple(heights[s], coefficients[place], terms[term])
            for axis in range(k):
                if powers[axis, term]:
                    rate = coefficients[place] * np.sqrt(powers[axis, term])
                    _add_multiple(slopes[s, axis], rate, terms[lower[axis, term]])
            place += 1
        outward = np.zeros(n)
        for axis in range(k):
            _add_product(outward, slopes[s, axis], inside[axis])
        for axis in range(k):
            slope, x = slopes[s, axis], inside[axis]
            for i in range(n):
                slope[i] = (slope[i] - x[i] * outward[i]) * REACH * shrink[i]
        for axis in range(sizes[s] - m):  # The plane, in a surface that has one.
            _add_multiple(heights[s], coefficients[place], variates[axis])
            _add_multiple(slopes[s, axis], coefficients[place], terms[0])
            place += 1
    return terms, heights, slopes


@inner
def _add_product(total: Array, first: Array, second: Array) -> None:
    for i in range(total.size):
        total[i] += first[i] * second[i]


@inner
def _add_multiple(total: Array, factor: float, values: Array) -> None:
    for i in range(total.size):
        total[i] += factor * values[i]
