"""Penalised regressions of any target on one problem's columns, with leave-one-out values."""

from typing import NamedTuple

import numpy as np

from rdr._typing import Array
from rdr.estimators.penalized.contrasts import Contrasts
from rdr.estimators.penalized.problem import Problem
from rdr.penalties import Penalty, Sparse

MOST_FREE = 3  # Leading columns or components that escape the penalty, and at most one for every:
ROWS_PER_FREE = 25
PILOT_STRENGTH = 0.4  # Of the lasso that names the free columns. It keeps only the strongest.
MOST_KURTOSIS = 8  # Of a free column. In one with more, such as a rare level, a few rows decide.
CAUTION = 0.25  # Times the mean leverage. A near interpolation often has the least error by chance.
MOST_LEVERAGE = 0.97  # On average. Nearer to interpolation, leave-one-out errors are unstable.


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


class Regressor:
    """The work that all targets share. A penalty that drops no terms is given the components.

    Attributes
    ----------
    free : ndarray
        The columns, or components, that escape the penalty.
    """

    def __init__(self, penalty: Penalty, problem: Problem) -> None:
        if not penalty.selects:
            problem = problem.with_columns(problem.components)
        self.x, self.free, weights = problem.x, _free(penalty, problem), problem.outcomes.weights
        self._penalty, self._terms = penalty, problem.terms
        self._prepare(Contrasts(np.sqrt(weights / weights.mean()), problem.clusters))
        if self._rows.clustered:
            self._prepare(self._rows.suited_to(self._solve(problem.outcomes.targets[0])[1]))

    def _prepare(self, rows: Contrasts) -> None:
        self._rows = rows
        x = self._rows.of(self.x)
        self._design = np.hstack([self._rows.of(np.ones((len(x), 1))), x[:, self.free]])
        self._inverse = np.linalg.pinv(self._design)
        self._on_free = self._inverse @ x
        self._rest = x - self._design @ self._on_free
        self._path = self._penalty.solver(self._rest, self._terms)

    def __call__(self, target: Array) -> Regression:
        """Return the solution on the penalty's path that has the least leave-one-out error."""
        return self._solve(target)[0]

    def _solve(self, target: Array) -> tuple[Regression, Array]:
        """Return that solution, and its leave-one-out residuals as `Contrasts`.

        Leaving out a row with the leverage h moves its fitted value by h times its own
        leave-one-out residual, which is r / (1 - h).
        """
        free, target = self.free, self._rows.of(target[:, None])[:, 0]
        unshrunken = self._inverse @ target
        remainder = target - self._design @ unshrunken
        path, leverages = self._path(remainder)

        total = leverages + np.einsum("ij,ji->i", self._design, self._inverse)[:, None]
        residuals = (remainder[:, None] - self._rest @ path) / np.maximum(1 - total, 1e-9)
        errors, used = np.sum(residuals**2, axis=0), total.mean(axis=0)
        best = int(np.argmin(np.where(used < MOST_LEVERAGE, errors * (1 + CAUTION * used), np.inf)))
        shrunken, residual = path[:, best].copy(), residuals[:, best]
        shrunken[free] = 0
        shrunken[free] = -(self._on_free @ shrunken)[1:]  # So it is uncorrelated with them.
        loadings = shrunken.copy()
        loadings[free] += unshrunken[1:]
        constant = self._design[:, 0] ** 2  # The intercept is no part of a variate.
        by_slopes = total[:, best] - constant / constant.sum()
        own, optimism = self._rows.back(np.transpose([by_slopes, leverages[:, best]] * residual)).T
        return Regression(loadings, shrunken, self.x @ loadings - own, optimism), residual


def _free(penalty: Penalty, problem: Problem) -> Array:
    """Return the leading components, or the strongest single columns of a lasso."""
    n, p = problem.x.shape
    count = min(MOST_FREE, n // ROWS_PER_FREE, p // 2)
    if not penalty.selects:
        return np.arange(count)
    if not isinstance(penalty, Sparse) or len(problem.outcomes) > 1:
        return np.arange(0)
    target = problem.outcomes.targets[0] - problem.outcomes.targets[0].mean()
    pilot = Sparse(max(PILOT_STRENGTH, penalty.strength or 0))
    sizes = np.abs(pilot.path(problem.x, target, problem.terms)[0][:, 0])
    kept = np.flatnonzero(sizes * (np.diff(problem.edges)[problem.terms] == 1))
    kept = kept[np.mean(problem.x[:, kept] ** 4, axis=0) < MOST_KURTOSIS]
    return kept[np.argsort(-sizes[kept])[:count]]
