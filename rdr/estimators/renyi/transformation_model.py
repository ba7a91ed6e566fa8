"""The working model of a numeric response: a transformation model, fitted to its ranks."""

from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import ndtri

from rdr._typing import Array
from rdr.estimators.renyi.intervals import (
    EDGE,
    KNOTS,
    curvature_roots,
    interval_ratios,
    through_ends,
)
from rdr.estimators.renyi.polynomials import polynomials
from rdr.estimators.renyi.row_gradients import RowGradients
from rdr.estimators.renyi.working_models import Likelihoods, Margin, WorkingModel

BLUR = 1.5  # Rows added at both ends of an untied rank, so no fit hangs on an exact rank.
TAIL_POWERS = np.array([[8], [30]])  # Outliers fill about the outer eighth, or thirtieth, of ranks.

PLANE_VARIANCE = 2.25  # Of m's constant and slopes: vague, as normal scores have variance 1.
LEVEL_VARIANCE = 20.0  # Of log s's constant, which is far below 0 for a sharp link.
SCALE_DEGREES = (4, 4, 2)  # log s's highest degree in 1, 2 and more dimensions.
# Of the change in T's log slope at each knot. In the tails it is free, since a few far rows may
# have responses far beyond the rest, which their ranks do not show.
BEND_VARIANCES = np.array([16, 3, 0.4, 0.16, 0.16, 0.16, 0.4, 3, 16])

START_SPREAD = 0.7  # The first guess of s, and the share of the residuals' spread that is noise.
START_ROUNDS = 4  # Of reweighting: enough to shed gross outliers.
START_CUTOFF = 3.0  # Squared residuals, in variances, at which a row has a quarter of its weight.
LEAST_VARIANCE = 0.01  # Of the start's residuals, so that the search does not begin on a spike.


class TransformationModel(WorkingModel):
    r"""The model :math:`T(y) = m(u) + s(u) \varepsilon` with normal errors, on the ranks of y.

    T is increasing, and piecewise linear in the normal score. A row's likelihood is the
    probability of its rank interval, so ties and counts need no special care and the ratio is
    bounded. The coefficients are those of m, of log s, and the log slopes of T.
    """

    nlogs = len(KNOTS) + 1

    def __init__(self, margin: Margin, rows: Array, ndim: int) -> None:
        low, high = margin.intervals[:, rows]
        # Two large ties must not overlap, or a narrow law at their border would predict both.
        blur = np.maximum(BLUR - (margin.ties[rows] - 1) / 2, 0) / margin.total
        low, high = np.maximum(low - blur, 0), np.minimum(high + blur, 1)
        self.mass, self.scores = high - low, np.clip(ndtri([low, high]), -EDGE, EDGE)
        self.intervals, self.coordinates = np.array([low, high]), ndtri((low + high) / 2)
        self.polynomials = polynomials(ndim, margin.nterms)
        self._set_prior(margin, ndim)
        # An outlier's rank is uniform, or follows a beta law near the top or the bottom.
        top = high**TAIL_POWERS - low**TAIL_POWERS
        bottom = (1 - low) ** TAIL_POWERS - (1 - high) ** TAIL_POWERS
        self.contamination = np.vstack([self.mass, top, bottom]) / self.mass

    def _set_prior(self, margin: Margin, ndim: int) -> None:
        basis = self.polynomials
        of_scale = int(np.sum(basis.degrees <= SCALE_DEGREES[:ndim][-1]))
        self.sizes = np.array([basis.size, of_scale])
        self.link_terms = basis.shrinking(0, len(basis.degrees), lowest=2)
        self.scale_terms = basis.shrinking(basis.size, of_scale, lowest=1)
        variances = np.repeat([PLANE_VARIANCE, LEVEL_VARIANCE, 1], [*self.sizes, self.nlogs])
        self.precision = np.diag(1 / variances)
        self.precision[-self.nlogs :, -self.nlogs :] = _shape_precision(margin.nobs)

    def at(self, variates: Array, coefficients: Array) -> Likelihoods:
        return IntervalLikelihoods(self, variates, coefficients)

    def start(self, variates: Array, weights: Array) -> Array:
        """Return a robust ridge regression of the normal scores, with a constant s and T."""
        m, coefficients = self.sizes[0], np.zeros(len(self.precision))
        terms = self.polynomials.terms(variates)
        robust, spread = weights, START_SPREAD
        for _ in range(START_ROUNDS):
            normal = (terms * robust) @ terms.T + spread**2 * self.precision[:m, :m]
            coefficients[:m] = dposv(normal, terms @ (robust * self.coordinates))[1]
            squares = (self.coordinates - coefficients[:m] @ terms) ** 2
            robust = weights / (1 + squares / (START_CUTOFF * spread**2)) ** 2
            # These weights about halve the mean square of normal residuals.
            spread = np.sqrt(2 * (robust @ squares) / robust.sum() + LEAST_VARIANCE)
        coefficients[m] = np.log(START_SPREAD * min(spread, 1))
        return coefficients

    @cached_property
    def in_ranks(self) -> tuple[Array, Array, Array]:
        r"""Each end's piece of T, and the derivatives in its rank of its score and the log mass.

        They are :math:`1 / \phi(t)` and :math:`\mp 1 / \text{mass}`. The ranks 0 and 1 never move.
        """
        free = np.abs(self.scores) < EDGE
        of_score = free * np.exp((free * self.scores) ** 2 / 2) * (2 * np.pi) ** 0.5
        return KNOTS.searchsorted(self.scores), of_score, free * [[-1], [1]] / self.mass


class IntervalLikelihoods(Likelihoods):
    """A `TransformationModel` at one point."""

    def __init__(self, model: TransformationModel, variates: Array, coefficients: Array) -> None:
        self.model, self.slopes = model, np.exp(coefficients[-model.nlogs :])
        self.surfaces = model.polynomials.at(variates, model.sizes, coefficients)
        self.values, self.grad_ends, self.ends, self.inverse_scale = interval_ratios(
            model.scores, model.mass, self.slopes, self._location_and_scale()
        )

    def gradients(self, weights: Array) -> RowGradients:
        return self._through_ends(self.grad_ends * weights)

    def curvature_roots(self, weights: Array) -> list[RowGradients]:
        return [*map(self._through_ends, curvature_roots(self.grad_ends, self.ends, weights))]

    def grad_intervals(self, weights: Array) -> Array:
        r"""A rank moves its end at the rate :math:`T'(t) / (s\,\phi(t))`, and moves the mass."""
        pieces, of_score, of_mass = self.model.in_ranks
        rates = self.inverse_scale * self.slopes[pieces] * of_score
        return weights * (self.grad_ends * rates - of_mass)

    def _location_and_scale(self) -> Array:
        return self.surfaces.heights

    def _through_ends(self, grad_ends: Array) -> RowGradients:
        fixed = self.ends, self.inverse_scale, self.model.scores, self.slopes
        return RowGradients(self.surfaces, *through_ends(grad_ends, *fixed))


@lru_cache(32)
def _shape_precision(nobs: int) -> Array:
    """Return the prior precision of T's log slopes."""
    bends = np.diff(np.eye(len(KNOTS) + 1), axis=0)
    # Stretching T, m and s together changes no ratio, so T's log slope at the median is held at 0.
    middle = (np.abs(np.arange(len(KNOTS) + 1) - len(KNOTS) / 2) < 1) / 2
    return bends.T / BEND_VARIANCES @ bends + nobs * np.outer(middle, middle)
