r"""The effect of leaving out each row on a maximum of an objective, by one Newton step.

A maximum of :math:`F(\theta, w)` solves :math:`\nabla F = 0`. Row i's *score* is
:math:`s_i = \nabla (\partial F / \partial \log w_i)`: what it adds to that gradient, in its own
right and through the other rows. With :math:`H` for minus the Hessian and :math:`c_i c_i^\top` for
the row's own part of it, leaving the row out moves the maximum by about

.. math:: -(H - c_i c_i^\top)^{-1} s_i.
"""

from dataclasses import dataclass

import numpy as np

from rdr._parallel import map_row_chunks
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
    row_curvature, turns = objective.row_curvature(maximum), maximum.nturns
    scores: Array = np.empty(row_curvature.shape)
    axes, root = _differentiate(objective, maximum, scores)
    axes = axes @ root
    inverse = axes @ axes.T
    to_errors = np.linalg.inv(np.linalg.cholesky(inverse[:turns, :turns]))

    def step_in_place(rows: slice) -> Array:
        """Replace some rows' scores, of which there may be 1.6 GB. Return Cook's distances."""
        # H is now the identity, and (I - c c')^-1 s = s + c (c's) / (1 - c'c): Sherman-Morrison.
        own, score = axes.T @ row_curvature[:, rows], root.T @ scores[:, rows]
        leverage = np.minimum(np.einsum("ij,ij->j", own, own), MOST_LEVERAGE)
        score += own * (np.einsum("ij,ij->j", own, score) / (1 - leverage))
        scores[:, rows] = -axes @ score
        scaled = to_errors @ scores[:turns, rows]
        return np.einsum("ij,ij->j", scaled, scaled) + (leverage > DECISIVE_LEVERAGE)

    cooks_distance = np.concatenate(map_row_chunks(step_in_place, scores.shape[1]))
    return NewtonSteps(scores.T, cooks_distance, inverse)


def _differentiate(objective: Objective, maximum: Point, scores: Array) -> tuple[Array, Array]:
    """Fill in each row's column of `scores` along some axes. Return those, and H's inverse root.

    A small move along one axis gives, by differences, a row of H and one entry of every score.
    """
    curvature, turns = objective.evaluate(maximum, curvature=True).curvature, maximum.nturns
    assert curvature is not None
    # Along these axes the stand-in curvature is the identity, so all are equally well scaled. They
    # are triangular, so that all but the first `turns` leave the subspace alone, which is quicker.
    axes = np.tril(np.linalg.inv(np.linalg.cholesky(curvature[::-1, ::-1])).T[::-1, ::-1])
    within = objective.within(maximum.basis), maximum.within()
    rows = _differences(objective, maximum, axes[:, :turns], scores[:turns]) @ axes
    corner = _differences(*within, axes[turns:, turns:], scores[turns:])
    hessian = np.block([[rows], [rows[:, turns:].T, corner @ axes[turns:, turns:]]])
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    return axes, vectors / np.sqrt(np.maximum(np.abs(values), LEAST_CURVATURE))


def _differences(objective: Objective, point: Point, axes: Array, scores: Array) -> Array:
    """Return minus the gradient's rates of change on axes, and put the rows' own in `scores`."""
    gradient, by_row = objective.row_derivatives(point)
    hessian = np.empty(axes.T.shape)
    for j, axis in enumerate(axes.T):
        moved_gradient, moved_by_row = objective.row_derivatives(point.moved(INCREMENT * axis))
        hessian[j] = (gradient - moved_gradient) / INCREMENT
        scores[j] = (moved_by_row - by_row) / INCREMENT
    return hessian
