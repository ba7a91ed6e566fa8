"""Smooth functions of the variates: Hermite polynomials, with the tails drawn in.

All products up to a total degree span a space that rotating the variates leaves as it is, and a
ridge penalty that depends only on the degree is unchanged too. So a fitted surface depends on
the subspace, not on its basis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from rdr._compiled import hermite_products
from rdr._typing import Array

BEND = 2.0  # Variates are drawn in from about this many spreads out, ...
REACH = 3.0  # ... toward a sphere of this radius.
HIGHEST_DEGREE = 8


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Orthonormal Hermite products in k variables, lowest degree first.

    Attributes
    ----------
    powers : ndarray
        k x m, the degree of each term in each variable.
    derivatives : ndarray
        k x m x m, mapping a surface's coefficients to those of its partial derivatives.
    """

    powers: Array
    derivatives: Array

    @property
    def degrees(self) -> Array:
        """The total degree of each term."""
        return self.powers.sum(axis=0)

    def at(self, variates: Array) -> "Terms":
        """Evaluate every term at k x n variates."""
        shrink = 1 / np.sqrt(BEND**2 + np.einsum("ij,ij->j", variates, variates))
        inside = variates * shrink
        values = hermite_products(REACH * inside, self.powers)
        return Terms(values, self.derivatives, inside, REACH * shrink)


@dataclass(frozen=True, eq=False)
class Terms:
    """The m x n values of the polynomials at some variates."""

    values: Array
    derivatives: Array
    inside: Array
    stretch: Array

    def surfaces(self, coefficients: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Return the c x n values of c surfaces, and a function that differentiates them.

        That function turns c x n derivatives in the values into k x n ones in the variates.
        """
        k, n = self.inside.shape
        partials = (self.derivatives @ coefficients.T).transpose(0, 2, 1)
        slopes = (partials.reshape(-1, len(self.values)) @ self.values).reshape(k, -1, n)

        def to_variates(of_values: Array) -> Array:
            of_bounded = np.einsum("kcn,cn->kn", slopes, of_values)
            of_bounded -= self.inside * np.einsum("kn,kn->n", self.inside, of_bounded)
            return of_bounded * self.stretch

        return coefficients @ self.values, to_variates


@cache
def polynomials(ndim: int, most_terms: int) -> Polynomials:
    """Return the polynomials of the highest degree, 1 at least, that has at most `most_terms`."""
    fitting = [d for d in range(1, HIGHEST_DEGREE + 1) if comb(ndim + d, d) <= most_terms]
    terms = [
        tuple(axes.count(axis) for axis in range(ndim))
        for degree in range(max(fitting, default=1) + 1)
        for axes in combinations_with_replacement(range(ndim), degree)
    ]
    place = {term: i for i, term in enumerate(terms)}
    derivatives = np.zeros((ndim, len(terms), len(terms)))
    for term, i in place.items():
        for axis in np.flatnonzero(term):
            lower = (*term[:axis], term[axis] - 1, *term[axis + 1 :])
            derivatives[axis, place[lower], i] = term[axis] ** 0.5
    return Polynomials(np.array(terms).T.copy(), derivatives)
