"""A working model that is quick enough to refit for every column that might enter or leave.

Each linear predictor of the `Outcomes` is a smooth function of the variates ``x @ loadings``. The
link's coefficients have a normal prior, whose variance is learned from the data. So the model is
nearly a linear regression of the normal scores where nothing more is needed.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rdr._typing import Array
from rdr.estimators.penalized.link import basis_functions, nfunctions, slopes
from rdr.estimators.penalized.outcomes import Outcomes, RowFit

# Prior standard deviations of the link's coefficients, in normal scores.
INTERCEPT_SD = 3.0
SLOPE_SD = 1.0  # A linear model of normal scores cannot have a steeper slope.
BUMP_SD = 0.3  # A first guess, which counts as one observed coefficient. So does the next.
LOG_SCALE_SD = 0.15
BINARY_FACTOR = 2.5  # With the scale fixed at 1, classes that part cleanly need a steeper link.

CONTAMINATION = 0.03  # A first guess, which counts as this many rows:
CONTAMINATION_ROWS = 20
MOST_CONTAMINATION = 0.25  # More would let the model ignore any part of the data that it misfits.

STIFFNESS = 100.0  # For each row, against steps that only rescale or rotate the variates.
STEP_LENGTHS = (1.0, 0.4, 0.1)
DAMPING = 1.2  # Shortens a working response's step, which overshoots in the most telling rows.
SETTLED = 0.3  # A gain in the log likelihood that cannot change which model is better.


@dataclass(frozen=True, eq=False)
class Link:
    """The `coefficients` of each linear predictor as a row, and their prior `precisions`."""

    coefficients: Array
    precisions: Array
    contamination: float = CONTAMINATION

    @classmethod
    def flat(cls, outcomes: Outcomes, ndim: int) -> "Link":
        """Return the link of no dependence, under a prior that is wide enough to leave it."""
        spreads = np.repeat(2 * _guesses(outcomes)[:, None], nfunctions(ndim), axis=1)
        spreads[:, 0] = INTERCEPT_SD
        spreads[: len(outcomes), 1 : 1 + ndim] = SLOPE_SD * (
            1 if outcomes.scaled else BINARY_FACTOR
        )
        return cls(np.zeros(spreads.shape), spreads**-2.0)

    def predictors(self, variates: Array) -> Array:
        """Return the linear predictors at some variates."""
        return np.asarray(self.coefficients @ basis_functions(variates).T)


class IndexModel:
    """The model at given loadings and link, and its quadratic approximation there.

    Parameters
    ----------
    x : ndarray
        n x s standardized columns.
    loadings : ndarray
        s x d. They are rescaled to give uncorrelated variates with unit variance.

    Attributes
    ----------
    value : float
        The summed log density ratio, plus the log prior of the link.
    """

    def __init__(self, x: Array, outcomes: Outcomes, loadings: Array, link: Link | None = None):
        self.x, self.outcomes, self.ndim = x, outcomes, loadings.shape[1]
        variates, weights = x @ loadings, outcomes.weights
        variances, axes = np.linalg.eigh((variates.T * weights) @ variates / weights.sum())
        root = (axes / np.sqrt(np.maximum(variances, 1e-12))) @ axes.T
        self.loadings, self.variates = loadings @ root, variates @ root
        self.functions = basis_functions(self.variates)
        self._use(link or Link.flat(outcomes, self.ndim))

    def _use(self, link: Link) -> None:
        self.link, self.predictors = link, link.coefficients @ self.functions.T
        self.rows: RowFit = self.outcomes.evaluate(self.predictors, link.contamination)
        prior = np.sum(link.precisions * link.coefficients**2) / 2
        self.value = float(self.rows.log_ratios.sum() - prior)

    def fitted(self, steps: int, hold_loadings: bool = False) -> "IndexModel":
        """Return the model after some steps of Fisher scoring, or fewer if it settles."""
        model = self
        for _ in range(steps):
            turn, change = np.zeros(model.loadings.shape), model._link_step
            if not hold_loadings:
                turn = model.covariance @ model.own.gradient
                change = change - model.own.regression @ turn
            for length in STEP_LENGTHS:
                link = replace(model.link, coefficients=model.link.coefficients + length * change)
                loadings = model.loadings + length * turn.reshape(model.loadings.shape)
                trial = IndexModel(self.x, self.outcomes, loadings, link)
                if trial.value >= model.value:
                    break
            else:
                return model
            gain = trial.value - model.value
            trial._use(trial._with_learned_prior(model._link_covariance))
            model = trial
            if gain < SETTLED:
                break
        return model

    def imitating(self, other: "IndexModel") -> "IndexModel":
        """Return the model with the link that comes nearest another model's linear predictors."""
        gram = self.functions.T @ self.functions + np.eye(self.functions.shape[1]) / 10
        coefficients = np.linalg.solve(gram, self.functions.T @ other.predictors.T).T
        link = replace(self.link, coefficients=coefficients)
        return IndexModel(self.x, self.outcomes, self.loadings, link)

    def working_response(self, direction: int) -> Array:
        """Return one variate plus its score over the information, as in Fisher scoring.

        All rows are given the mean information. That leaves the solution as it is, and lets a
        series of regressions share one factorisation.
        """
        slopes, weights = self.slopes[:, :, direction], self.outcomes.weights
        scores = np.sum(self.rows.scores * slopes, axis=0) / weights
        information = np.sum(self.rows.information * slopes**2) / weights.sum()
        return np.asarray(self.variates[:, direction] + scores / (DAMPING * information + 1e-12))

    def _with_learned_prior(self, covariance: Array) -> Link:
        """Set each prior variance to the sum of squares over the degrees of freedom used."""
        link, m = self.link, len(self.outcomes)
        learned = np.ones(link.precisions.shape, bool)
        learned[:, 0] = learned[:m, 1 : 1 + self.ndim] = False
        used = 1 - link.precisions * np.einsum("kii->ki", covariance)
        squares = np.sum(learned * link.coefficients**2, axis=1) + _guesses(self.outcomes) ** 2
        precision = (np.sum(learned * used, axis=1) + 1) / squares
        bad = self.rows.contaminated.sum() / m + CONTAMINATION * CONTAMINATION_ROWS
        share = min(bad / (self.outcomes.weights.sum() + CONTAMINATION_ROWS), MOST_CONTAMINATION)
        return Link(
            link.coefficients, np.where(learned, precision[:, None], link.precisions), share
        )

    @cached_property
    def slopes(self) -> Array:
        """K x n x d: the gradient of each linear predictor in the variates."""
        return slopes(self.variates, self.functions, self.link.coefficients)

    @cached_property
    def _weighted_functions(self) -> Array:
        return np.asarray(self.functions.T * self.rows.information[:, None, :])

    @cached_property
    def _link_covariance(self) -> Array:
        prior = self.link.precisions[:, :, None] * np.eye(self.functions.shape[1])
        return np.linalg.inv(self._weighted_functions @ self.functions + prior)

    @cached_property
    def _link_step(self) -> Array:
        gradient = self.rows.scores @ self.functions - self.link.precisions * self.link.coefficients
        return np.einsum("kij,kj->ki", self._link_covariance, gradient)

    @cached_property
    def link_evidence(self) -> float:
        """The log Bayes factor against no dependence, given the loadings, by Laplace's method."""
        posterior = np.linalg.slogdet(self._link_covariance)[1].sum()
        intercepts = np.log(self.rows.information.sum(axis=1) * INTERCEPT_SD**2 + 1).sum()
        return float(self.value + (posterior + np.log(self.link.precisions).sum() + intercepts) / 2)

    def block(self, x: Array) -> "Block":
        """Return the derivatives in the loadings of some columns, with the link profiled out."""
        jacobian = (x[:, :, None] * self.slopes[:, :, None, :]).reshape(*self.slopes.shape[:2], -1)
        regression = self._link_covariance @ (self._weighted_functions @ jacobian)
        stacked = (self.rows.scores.size, -1)
        residual = (jacobian - self.functions @ regression).reshape(stacked)
        moved = self.rows.information * (self._link_step @ self.functions.T)
        jacobian = jacobian.reshape(stacked)
        return Block(jacobian, residual, regression, (self.rows.scores - moved).ravel() @ jacobian)

    def information(self, first: "Block", second: "Block") -> Array:
        """Return the information between two blocks of loadings."""
        return np.asarray((first.residual.T * self.rows.information.ravel()) @ second.jacobian)

    @cached_property
    def own(self) -> "Block":
        """The block of the model's own columns."""
        return self.block(self.x)

    @cached_property
    def _anchor(self) -> Array:
        """Covariances of the columns with the variates. A step is held orthogonal to them."""
        weights = self.outcomes.weights
        return np.asarray((self.x.T * weights) @ self.variates * np.sqrt(STIFFNESS / weights.sum()))

    @cached_property
    def covariance(self) -> Array:
        """The posterior covariance of the loadings, row by row, under a prior variance of 1 / s."""
        count = len(self.loadings)
        prior = self._anchor @ self._anchor.T + count * np.eye(count)
        precision = self.information(self.own, self.own).reshape(count, self.ndim, count, self.ndim)
        for direction in range(self.ndim):
            precision[:, direction, :, direction] += prior
        return np.linalg.inv(precision.reshape(self.loadings.size, -1))

    @cached_property
    def evidence(self) -> float:
        """The log Bayes factor against no dependence, with the loadings integrated out too."""
        count = len(self.loadings)
        anchored = np.linalg.slogdet(np.eye(self.ndim) + self._anchor.T @ self._anchor / count)[1]
        posterior = np.linalg.slogdet(count * self.covariance)[1]
        return float(self.link_evidence + (posterior + self.ndim * anchored) / 2)


@dataclass(frozen=True, eq=False)
class Block:
    """Derivatives in some loadings. The rows of all linear predictors are stacked.

    Attributes
    ----------
    jacobian : ndarray
        Of the linear predictors.
    residual, regression : ndarray
        Its residual from the link's basis functions, and its coefficients on them.
    gradient : ndarray
        Of the log likelihood, once the link has taken its own step.
    """

    jacobian: Array
    residual: Array
    regression: Array
    gradient: Array


def _guesses(outcomes: Outcomes) -> Array:
    """Return the first guess at the prior standard deviation of each linear predictor's bumps."""
    guesses = [BUMP_SD, LOG_SCALE_SD] if outcomes.scaled else [BINARY_FACTOR * BUMP_SD]
    return np.repeat(guesses, len(outcomes))
