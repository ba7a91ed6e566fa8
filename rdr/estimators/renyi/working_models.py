"""Smooth working models of the response given the variates.

A kernel estimate sees any kind of dependence but blurs a sharp one. A working model is exact about
the common kinds, so the refined ratio mixes the two.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rdr._typing import Array
from rdr.estimators.renyi.flexibility import NO_TERMS, Flexibility, Terms
from rdr.estimators.renyi.kernel_ratio import KernelEstimate
from rdr.estimators.renyi.row_gradients import RowGradients
from rdr.sample.responses import Response

FEWEST_TERMS = 10  # A sample supports this many polynomial terms, and root n more.


class Likelihoods(ABC):
    """A working model's density ratios g, as `values`, at one point.

    The methods differentiate the sum of ``weights * log(g)``.
    """

    values: Array

    @abstractmethod
    def gradients(self, weights: Array) -> RowGradients:
        """Return each row's gradient."""

    @abstractmethod
    def curvature_roots(self, weights: Array) -> list[RowGradients]:
        """Return vectors whose outer products sum to a positive stand-in for minus the Hessian."""

    def grad_intervals(self, weights: Array) -> Array:
        """Return the gradient in the 2 x n ends of the rows' rank intervals."""
        return np.zeros((2, len(weights)))


class WorkingModel(ABC):
    """A model of some rows' responses, with a normal prior on its coefficients.

    Attributes
    ----------
    precision : ndarray
        That of the prior.
    contamination : ndarray
        c x n: the density ratios of each kind of response that is unrelated to the predictors.
    coordinates : ndarray
        Where the kernel estimate places each response.
    link_terms, scale_terms : Terms
        The coefficients whose prior variances are set by `under`.
    """

    precision: Array
    contamination: Array
    coordinates: Array
    link_terms: Terms = NO_TERMS
    scale_terms: Terms = NO_TERMS
    nlogs = 0  # How many of the last coefficients are logarithms.

    @abstractmethod
    def __init__(self, margin: "Margin", rows: Array, ndim: int) -> None:
        """Set up the model for some rows of a sample, and for `ndim` variates."""

    @abstractmethod
    def at(self, variates: Array, coefficients: Array) -> Likelihoods:
        """Return the density ratios of the rows at k x n variates."""

    def under(self, flexibility: Flexibility) -> Self:
        """Return the model with the prior of its link and scale terms set."""
        model = copy(self)
        model.precision = self.precision.copy()
        groups = (self.link_terms, flexibility.link), (self.scale_terms, flexibility.scale)
        for terms, shrinkage in groups:
            model.precision[terms.places, terms.places] = 1 / terms.variances(shrinkage)
        return model

    def start(self, variates: Array, weights: Array) -> Array:
        """Return coefficients from which to search."""
        return np.zeros(len(self.precision))

    def kernel_part(self, estimate: KernelEstimate) -> KernelEstimate:
        """Return the kernel estimate to mix with, given the one on `coordinates`."""
        return estimate


@dataclass(frozen=True, eq=False)
class Margin:
    """The response's weighted distribution in the whole sample, which all batches share."""

    response: Response
    weights: Array
    nobs: int

    @cached_property
    def intervals(self) -> Array:
        """The 2 x n rank intervals."""
        return self.response.rank_intervals(self.weights)

    @cached_property
    def edges(self) -> Array:
        """The ends of the levels' rank intervals."""
        return self.response.rank_edges(self.weights)

    @cached_property
    def ties(self) -> Array:
        """How many rows have each row's response."""
        return np.bincount(self.response.levels)[self.response.levels]

    @cached_property
    def total(self) -> float:
        """The total weight."""
        return float(self.weights.sum())

    @property
    def nterms(self) -> float:
        """About how many polynomial terms a surface may have."""
        return FEWEST_TERMS + float(np.sqrt(self.nobs))
