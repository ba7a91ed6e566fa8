r"""How far a working model may depart from a linear one, and choosing that by the evidence.

A group of terms has the prior :math:`\beta_j \sim N(0, \lambda_j)`. Near a maximum, with all other
parameters integrated out, the index is about :math:`c^\top \beta - \beta^\top S \beta / 2`. So the
log evidence for the prior is

.. math:: c^\top (S + \Lambda^{-1})^{-1} c / 2 - \log |I + S \Lambda| / 2.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from rdr._typing import Array
from rdr.optimize.objective import Evaluation
from rdr.optimize.point import Point

# The priors to choose from, as powers of 2. The choice is rounded to one of them. So a refit mostly
# makes the same one, and a change moves the estimate about as far as one row does.
LOG_VARIANCES = np.arange(-16.0, 7.0, 2)
LOG_DECAYS = np.arange(-2.5, 1.5)
PARSIMONY = 0.35  # The log evidence that a doubling of the variance, or of the decay, must bring.
# Two directions or more are not identified by a linear link, so their prior keeps this much room.
LEAST_CURVED = 2.0**-2
# With m loadings and n rows, a scale that varies gains about m^2 / n merely by letting the loadings
# fit some rows closely. So each doubling of its variance must bring this share of that as well.
CROWDING = 0.2


class Shrinkage(NamedTuple):
    """The prior variance ``variance * decay**order`` of a term."""

    variance: float
    decay: float


class Terms(NamedTuple):
    """A group of coefficients that shrink together.

    Attributes
    ----------
    places : ndarray
        Their places among the model's coefficients.
    orders : ndarray
        How far each one's degree is above the lowest.
    factors : ndarray
        What else multiplies each one's prior variance.
    """

    places: Array
    orders: Array
    factors: Array

    def variances(self, shrinkage: Shrinkage) -> Array:
        """Return the prior variances."""
        return self.factors * shrinkage.variance * shrinkage.decay**self.orders


NO_TERMS = Terms(np.zeros(0, int), np.zeros(0), np.zeros(0))


@dataclass(frozen=True)
class Flexibility:
    """The shrinkage of the link's curved terms, and of the terms of the log scale.

    The defaults suit a smooth link, with a scale that changes only where the data insist.
    """

    link: Shrinkage = Shrinkage(2.0**-2, 2.0**-1.5)  # noqa: RUF009
    scale: Shrinkage = Shrinkage(2.0**-6, 2.0**-1.5)  # noqa: RUF009
    least_curved: float = LEAST_CURVED

    def chosen(
        self, link: Terms, scale: Terms, point: Point, there: Evaluation, nobs: int
    ) -> "Flexibility":
        """Return the flexibility that the evidence favours, given a maximum under this one."""
        least = np.log2(self.least_curved) if point.ndim > 1 else -np.inf
        links = Choices(LOG_VARIANCES[least <= LOG_VARIANCES], LOG_DECAYS, PARSIMONY)
        crowding = CROWDING * point.nturns**2 / nobs
        scales = Choices(LOG_VARIANCES, np.log2([self.scale.decay]), PARSIMONY + crowding)
        best = links.best(link, self.link, point, there)
        return replace(self, link=best, scale=scales.best(scale, self.scale, point, there))


class Choices(NamedTuple):
    """A grid of shrinkages as powers of 2, whose log prior falls by `parsimony` with each power."""

    variances: Array
    decays: Array
    parsimony: float

    def best(self, terms: Terms, current: Shrinkage, point: Point, there: Evaluation) -> Shrinkage:
        """Return the shrinkage that is nearest the posterior means of the powers."""
        if not terms.places.size:
            return current
        information, score = _quadratic(terms, current, point, there)
        shapes = terms.factors * 2 ** np.outer(self.decays, terms.orders)
        logs = log_evidence(information, score, shapes, 2**self.variances)
        logs -= self.parsimony * (self.decays[:, None] + self.variances)
        posterior = np.exp(logs - logs.max())
        posterior /= posterior.sum()
        variance = 2 ** _nearest_to_mean(self.variances, posterior.sum(axis=0))
        return Shrinkage(variance, 2 ** _nearest_to_mean(self.decays, posterior.sum(axis=1)))


def _nearest_to_mean(values: Array, probabilities: Array) -> float:
    return float(values[np.abs(values - values @ probabilities).argmin()])


def log_evidence(information: Array, score: Array, shapes: Array, multiples: Array) -> Array:
    r"""Return the log evidence, given S and c, for each row of `shapes` times each multiple t.

    With eigenvalues v of :math:`\Lambda^{1/2} S \Lambda^{1/2}`, and q for :math:`\Lambda^{1/2} c`
    along its eigenvectors, that is :math:`\sum (t q^2 / (1 + t v) - \log(1 + t v)) / 2`.
    """
    roots = np.sqrt(shapes)
    values, vectors = np.linalg.eigh(information * roots[:, None] * roots[:, :, None])
    squares = ((roots * score)[:, None] @ vectors) ** 2 * multiples[:, None]
    gains = np.maximum(values, 0)[:, None] * multiples[:, None]
    return (squares / (1 + gains) - np.log1p(gains)).sum(axis=2) / 2


def _quadratic(
    terms: Terms, current: Shrinkage, point: Point, there: Evaluation
) -> tuple[Array, Array]:
    """Return S and c, from the gradient and the curvature under the `current` prior."""
    assert there.curvature is not None
    inside = point.nturns + terms.places
    outside = np.delete(np.arange(len(there.gradient)), inside)
    rows = there.curvature[outside]
    across = rows[:, inside]
    solved = dposv(rows[:, outside], across)[1]
    profiled = there.curvature[inside][:, inside] - across.T @ solved
    slope = there.gradient[inside] - there.gradient[outside] @ solved
    score = slope + profiled @ point.coefficients[terms.places]
    return profiled - np.diag(1 / terms.variances(current)), score
