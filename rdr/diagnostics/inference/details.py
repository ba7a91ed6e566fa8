"""Finer splines and steps, for a term that follows the other columns too sharply for the ridges.

What a null model misses of both the term and the response looks like an effect. So where the term
is plainly curved in the other columns, its residuals are searched for what is left.
"""

from typing import NamedTuple

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.inference.least_squares import TINY, squares
from rdr.diagnostics.inference.ridges import Pursuit, Ridge, beyond_chance, knots_of
from rdr.diagnostics.inference.rows import Rows

CURVED = 3.0  # The chi-squared per df at which the ridges plainly explain the term.
FINENESS = 3  # A finer spline has so many times the knots.
MOST_STEPS = 3
STEP_COST = 20.0  # What chance seldom adds to the chi-squared by the choice of a step's place.
LEAST_LEFT = 1e-6  # Of a step's sum of squares. With less, the model has that step already.


class Step(NamedTuple):
    """A jump where a column passes a threshold."""

    column: int
    threshold: float

    def features(self, x: Array) -> Array:
        """Return the regressor, as a column."""
        return 1.0 * (x[:, [self.column]] > self.threshold)


def details(
    pursuit: Pursuit, rows: Rows, term: Array, ridges: list[Ridge], axes: Array
) -> list[Ridge | Step]:
    """Add to a pursuit the finer splines of its `ridges`, and the steps in `axes`, that a term has.

    `term` is an orthonormal basis of its residuals from the linear model.
    """
    curvature = pursuit.gain(pursuit.span.added, term)
    if curvature <= CURVED * pursuit.span.added.shape[1] * term.shape[1]:
        return []
    found: list[Ridge | Step] = []
    for ridge in ridges:
        finer = Ridge(ridge.direction, knots_of(rows.x @ ridge.direction, FINENESS))
        found += [finer] * _admitted(pursuit, finer.features(rows.x), term, 0.0)
    for _ in range(MOST_STEPS if len(axes) else 0):
        residuals = pursuit.span.residual_basis(term)
        step = max(_best_step(pursuit, rows, residuals, column) for column in axes)[1]
        if not _admitted(pursuit, step.features(rows.x), term, STEP_COST):
            break
        found.append(step)
    return found


def _admitted(pursuit: Pursuit, features: Array, term: Array, cost: float) -> bool:
    """Add some features to the pursuit, if it has room and they beat chance by a `cost`."""
    basis = pursuit.span.residual_basis(features * pursuit.root_weights)
    residuals = pursuit.span.residual_basis(term)
    gain, df = pursuit.gain(basis, residuals) - cost, basis.shape[1] * residuals.shape[1]
    if features.shape[1] > pursuit.spare or not df or gain <= beyond_chance(df):
        return False
    pursuit.add(features)
    return True


def _best_step(pursuit: Pursuit, rows: Rows, residuals: Array, column: int) -> tuple[float, Step]:
    r"""Return the most that a step in a column explains of orthonormal residuals r, and that step.

    A step f explains :math:`|f^\top r|^2 / (f^\top f - |f^\top B|^2)`, for the model's basis B.
    Each product is a running sum over the rows in order.
    """
    order = np.argsort(rows.x[:, column], kind="stable")
    values, roots = rows.x[order, column], rows.root_weights[order]

    def explained(basis: Array) -> Array:
        return squares(np.cumsum(basis[order] * roots, axis=0), axis=1)[:-1]

    sizes = np.cumsum(roots**2)[:-1]
    left = sizes - sum(sign * explained(basis) for sign, basis in pursuit.span.parts)
    possible = (np.diff(values) > 0) & (left > LEAST_LEFT * sizes)
    gains = possible * explained(residuals) / np.maximum(left, TINY)
    best = int(gains.argmax())
    return float(gains[best]), Step(column, float(values[best : best + 2].mean()))
