r"""The effect of leaving out each row on a maximum of an objective, by one Newton step.

A maximum of :math:`F(\theta, w)` solves :math:`\nabla F = 0`. Row i's *score* is
:math:`s_i = \nabla (\partial F / \partial \log w_i)`: what it adds to that gradient, in its own
right and through the other rows. With :math:`H` for minus the Hessian and :math:`c_i c_i^\top` for
the row's own part of it, leaving the row out moves the maximum by about

.. math:: -(H - c_i c_i^\top)^{-1} s_i.
"""

from dataclasses import dataclass

import numpy as np

from rdr._typing import Array
from rdr.optimize.objective import Objective
from rdr.optimize.point import Point
from rdr.sample.whitening import MOST_LEVERAGE

INCREMENT = 3e-4  # Of the finite differences, in standard errors: it balances bias and rounding.
LEAST_CURVATURE = 1e-3  # As a share of the stand-in's, so that a flat ridge gives a finite step.
DECISIVE_LEVERAGE = 0.6  # Above this, a row alone holds up a coefficient.


@dataclass(frozen=True, eq=False)
class NewtonSteps:
    """The step on leaving out each row.

    Attributes
    ----------
    steps : ndarray
        A row for each observation, in the coordinates of `Point.moved`.
    cooks_distance : ndarray
        The squared length of its turns, in standard errors. Only a short step is accurate.
    inverse : ndarray
        The inverse of H.
    """

    steps: Array
    cooks_distance: Array
    inverse: Array


def newton_steps(objective: Objective, maximum: Point) -> NewtonSteps:
    """Return every row's step from a maximum."""
    axes, scores = _scores(objective, maximum)
    # H is now the identity, and (I - c c')^-1 s = s + c (c's) / (1 - c'c), by Sherman and Morrison.
    own = axes.T @ objective.row_curvature(maximum)
    leverage = np.minimum(np.einsum("ij,ij->j", own, own), MOST_LEVERAGE)
    steps = scores + own * (np.einsum("ij,ij->j", own, scores) / (1 - leverage))
    steps, inverse, turns = -steps.T @ axes.T, axes @ axes.T, maximum.nturns
    scaled = np.linalg.solve(np.linalg.cholesky(inverse[:turns, :turns]), steps[:, :turns].T)
    cooks_distance = np.einsum("ij,ij->j", scaled, scaled) + (leverage > DECISIVE_LEVERAGE)
    return NewtonSteps(steps, cooks_distance, inverse)


def _scores(objective: Objective, maximum: Point) -> tuple[Array, Array]:
    """Return axes along which H is the identity, and a column of each row's scores along them.

    A small move along one axis gives, by differences, a row of H and one entry of every score.
    """
    curvature, turns = objective.evaluate(maximum, curvature=True).curvature, maximum.nturns
    assert curvature is not None
    # Along these axes the stand-in curvature is the identity, so all are equally well scaled. They
    # are triangular, so that all but the first `turns` leave the subspace alone, which is quicker.
    axes = np.tril(np.linalg.inv(np.linalg.cholesky(curvature[::-1, ::-1])).T[::-1, ::-1])
    within = objective.within(maximum.basis), maximum.within()
    rows, scores = _differences(objective, maximum, axes[:, :turns])
    corner, more_scores = _differences(*within, axes[turns:, turns:])
    rows, scores = rows @ axes, np.vstack([scores, more_scores])
    hessian = np.block([[rows], [rows[:, turns:].T, corner @ axes[turns:, turns:]]])
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    root = vectors / np.sqrt(np.maximum(np.abs(values), LEAST_CURVATURE))
    return axes @ root, root.T @ scores


def _differences(objective: Objective, point: Point, axes: Array) -> tuple[Array, Array]:
    """Return the rates at which minus the gradient, and the rows' derivatives, change on axes."""
    gradient, by_row = objective.row_derivatives(point)
    hessian, scores = np.empty(axes.T.shape), np.empty((axes.shape[1], len(by_row)))
    for j, axis in enumerate(axes.T):
        moved_gradient, moved_by_row = objective.row_derivatives(point.moved(INCREMENT * axis))
        hessian[j] = (gradient - moved_gradient) / INCREMENT
        scores[j] = (moved_by_row - by_row) / INCREMENT
    return hessian, scores
