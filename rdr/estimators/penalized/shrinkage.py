"""Shrunken directions: the working model, fitted by a series of penalised regressions.

With as many columns as rows, a fitted variate can reproduce the response whatever the truth. So the
link is always fitted to leave-one-out variates, which the penalty's leverages give at no cost.
"""

from typing import NamedTuple

import numpy as np

from rdr._typing import Array
from rdr.estimators.penalized.index_model import IndexModel, Link
from rdr.estimators.penalized.problem import Directions, Problem
from rdr.estimators.penalized.subset import Search
from rdr.penalties import Penalty, Sparse

MOST_FREE = 3  # Leading columns or components that escape the penalty, and at most one for every:
ROWS_PER_FREE = 25
PILOT_STRENGTH = 0.4  # Of the lasso that names the free columns. It keeps only the strongest.
MOST_KURTOSIS = 8  # Of a free column. In one with more, such as a rare level, a few rows decide.
MOST_LEVERAGE = 0.97  # On average. Nearer to interpolation, leave-one-out errors are unstable.
MOST_LEADING = 30  # Components among which a symmetric link, or a second direction, is sought.
ROUNDS = 4
LEAST_WEIGHT = 0.2  # Of the mean. Where the link is flat, the working response would be endless.
CLEAR_GAIN = 2.0  # In log likelihood. A round's weights have seen the response, which flatters it.
DECISIVE = 0.2  # For each row. After a smaller gain, the mean of the two directions beats either.


class Regression(NamedTuple):
    """One penalised regression. `loadings` are the `shrunken` ones and those of the free columns.

    Attributes
    ----------
    held_out : ndarray
        Each row's ``x @ loadings``, were the row left out.
    optimism : ndarray
        What each row's ``x @ shrunken`` owes to its own response.
    """

    loadings: Array
    shrunken: Array
    held_out: Array
    optimism: Array


class Shrinker:
    """The fit of one penalty to one problem."""

    def __init__(self, penalty: Penalty, problem: Problem) -> None:
        self.penalty, self.outcomes = penalty, problem.outcomes
        self.leading = problem.components[:, : min(MOST_LEADING, len(problem.x) // 5)]
        self.problem = problem if penalty.selects else problem.with_columns(problem.components)
        n, p = self.problem.x.shape
        count = min(MOST_FREE, n // ROWS_PER_FREE, p // 2)
        self.free = np.arange(0 if penalty.selects else count)
        if isinstance(penalty, Sparse) and len(self.outcomes) == 1:
            target = self.outcomes.targets[0] - self.outcomes.targets[0].mean()
            pilot = Sparse(max(PILOT_STRENGTH, penalty.strength or 0))
            first = pilot.path(problem.x, target, problem.terms)[0][:, 0]
            sizes = np.abs(first) * (np.diff(problem.edges)[problem.terms] == 1)
            sizes *= np.mean(problem.x**4, axis=0) < MOST_KURTOSIS
            self.free = np.argsort(-sizes)[: min(count, np.count_nonzero(sizes))]

    def directions(self, ndim: int) -> Directions:
        """Return the best directions found, which are at least `ndim` where that can be."""
        weights = self.outcomes.weights
        fits = [self._regress(target, weights) for target in _contrasts(self.problem)]
        model = self._linked(fits, None)
        if len(self.outcomes) == 1:  # Several outcomes already give a direction each.
            fits, model = self._refined(fits, model, ndim)
        loadings, shrunken, _, optimism = map(np.column_stack, zip(*fits, strict=True))
        loadings, rotated = loadings @ model.loadings, not self.penalty.selects
        return Directions(loadings, model.link, self.free, shrunken, optimism, rotated)

    def _refined(
        self, fits: list[Regression], linear: IndexModel, ndim: int
    ) -> tuple[list[Regression], IndexModel]:
        """Follow the link from the linear fit, and from the best model on leading components."""
        starts, best, first = [linear], (fits, linear), fits[0]
        columns = np.column_stack([linear.variates, self.leading / self.leading.std(axis=0)])
        other = Search(self.problem.with_columns(columns)).best(ndim, most=max(ndim, 2))
        to_beat = linear.link_evidence + CLEAR_GAIN
        if ndim > 1:
            starts, to_beat = [other.model], -np.inf
        elif other.odds > linear.link_evidence:
            starts.append(other.model)
        for model in starts:
            last = -np.inf
            for _ in range(ROUNDS):
                fits = [self._regress(*_linearized(model, k)) for k in range(model.ndim)]
                model = self._linked(fits, model.link)
                if model.link_evidence > to_beat:
                    best, to_beat = (fits, model), model.link_evidence + CLEAR_GAIN
                if not model.link_evidence > last + 1:
                    break
                last = model.link_evidence
        (refined, *more), model = best
        gain = (model.link_evidence - linear.link_evidence) / self.outcomes.weights.sum()
        if more or refined is first or gain > DECISIVE:
            return best
        scale = np.copysign(
            first.held_out.std() / refined.held_out.std(),
            np.cov(first.held_out, refined.held_out)[0, 1],
        )
        fits = [Regression(*(a + scale * b for a, b in zip(first, refined, strict=True)))]
        return fits, self._linked(fits, None)

    def _linked(self, fits: list[Regression], link: Link | None) -> IndexModel:
        """Fit the link to the leave-one-out variates."""
        variates = np.column_stack([fit.held_out for fit in fits])
        model = IndexModel(variates, self.outcomes, np.eye(len(fits)), link)
        return model.fitted(6, hold_loadings=True)

    def _regress(self, target: Array, weights: Array) -> Regression:
        """Return the solution on the penalty's path that has the least leave-one-out error.

        Leaving out a row with the leverage h moves its fitted value by h times its own
        leave-one-out residual, which is r / (1 - h).
        """
        x, root = self.problem.x, np.sqrt(weights / weights.mean())
        free = np.column_stack([np.ones(len(x)), x[:, self.free]])
        inverse = np.linalg.pinv(free * root[:, None]) * root
        on_free, free_leverage = inverse @ x, np.einsum("ij,ji->i", free, inverse)
        rest, remainder = (x - free @ on_free) * root[:, None], target - free @ (inverse @ target)
        path, leverages = self.penalty.path(rest, remainder * root, self.problem.terms)

        total = leverages + free_leverage[:, None]
        residuals = (remainder[:, None] - rest @ path / root[:, None]) / np.maximum(1 - total, 1e-9)
        errors = np.where(total.mean(axis=0) < MOST_LEVERAGE, root**2 @ residuals**2, np.inf)
        best = int(np.argmin(errors))
        shrunken, residual = path[:, best].copy(), residuals[:, best]
        shrunken[self.free] = 0
        shrunken[self.free] = -(on_free @ shrunken)[1:]  # So it is uncorrelated with them.
        loadings = shrunken.copy()
        loadings[self.free] += (inverse @ target)[1:]
        by_slopes = total[:, best] - root**2 / len(x)  # The intercept is no part of a variate.
        held_out = x @ loadings - by_slopes * residual
        return Regression(loadings, shrunken, held_out, leverages[:, best] * residual)


def _contrasts(problem: Problem) -> Array:
    """Return the principal components of the outcomes' targets, as rows."""
    targets = problem.outcomes.targets - problem.outcomes.targets.mean(axis=1, keepdims=True)
    sizes, contrasts = np.linalg.svd(targets, full_matrices=False)[1:]
    return np.asarray(contrasts[sizes >= 1e-8 * sizes[0]] * np.sqrt(len(problem.x)))


def _linearized(model: IndexModel, direction: int) -> tuple[Array, Array]:
    """Return the working response and weights of one variate, as in Fisher scoring."""
    slopes = model.slopes[:, :, direction]
    score = np.sum(model.rows.scores * slopes, axis=0)
    weights = np.sum(model.rows.information * slopes**2, axis=0)
    weights += LEAST_WEIGHT * weights.mean() * model.outcomes.weights + 1e-12
    return model.variates[:, direction] + score / weights, weights
