"""The working model of a response in classes: a multinomial logit."""

import numpy as np
from scipy.special import softmax

from rdr._typing import Array
from rdr.estimators.renyi.flexibility import Terms
from rdr.estimators.renyi.polynomials import polynomials
from rdr.estimators.renyi.row_gradients import RowGradients
from rdr.estimators.renyi.working_models import Likelihoods, Margin, WorkingModel

MOST_COEFFICIENTS = 240  # Over all classes. Each step factors a matrix of this order.
LINEAR_VARIANCE = 4.0  # Of a slope: odds that change sevenfold per spread are unremarkable.
LOGIT_SCALE = 3.0  # The variance of a log odds, against that of a normal score.
LEAST_DOUBT = 1e-12  # Of 1 less a probability, which rounds to 0 in a separated class.


class MultinomialLogit(WorkingModel):
    r""":math:`P(c \mid u) \propto \pi_c \exp h_c(u)`, with a surface h for each class.

    The surfaces' constants take up any change in the classes' proportions :math:`\pi`.
    """

    def __init__(self, margin: Margin, rows: Array, ndim: int) -> None:
        self.levels, self.proportions = margin.response.levels[rows], np.diff(margin.edges)
        count = len(self.proportions)
        self.polynomials = polynomials(ndim, min(margin.nterms, MOST_COEFFICIENTS // count))
        self.sizes = np.full(count, self.polynomials.size)
        one = self.polynomials.shrinking(0, len(self.polynomials.degrees), lowest=2)
        self.link_terms = Terms(
            np.add.outer(np.arange(count) * self.polynomials.size, one.places).ravel(),
            np.tile(one.orders, count),
            np.tile(LOGIT_SCALE * one.factors, count),
        )
        self.precision = np.eye(self.sizes.sum()) / LINEAR_VARIANCE
        self.coordinates, self.contamination = self.levels.astype(float), np.ones((1, len(rows)))

    def at(self, variates: Array, coefficients: Array) -> Likelihoods:
        return _ClassLikelihoods(self, variates, coefficients)


class _ClassLikelihoods(Likelihoods):
    def __init__(self, model: MultinomialLogit, variates: Array, coefficients: Array) -> None:
        self.surfaces = model.polynomials.at(variates, model.sizes, coefficients)
        chances = softmax(self.surfaces.heights + np.log(model.proportions)[:, None], axis=0)
        observed = model.levels == np.arange(len(chances))[:, None]
        self.own, self.residuals = (chances * observed).sum(axis=0), observed - chances
        self.values = self.own / model.proportions[model.levels]

    def gradients(self, weights: Array) -> RowGradients:
        r""":math:`\partial \log g / \partial h_c = 1(y = c) - P(c \mid u)`."""
        return RowGradients(self.surfaces, self.residuals * weights, self.residuals[:0])

    def curvature_roots(self, weights: Array) -> list[RowGradients]:
        """Return the root of P (1 - P) for the observed class against the rest, which is most."""
        odds = self.own / np.maximum(1 - self.own, LEAST_DOUBT)
        return [self.gradients(np.sqrt(weights * odds))]
