"""The effect of dropping each row on a summit of the index, by one Newton step."""

import numpy as np

from rdr._typing import Array
from rdr.estimation.index import Index
from rdr.estimation.point import Point

NUDGE = 3e-4  # In standard errors, roughly.


def newton_steps(index: Index, summit: Point) -> tuple[Array, Array, Array]:
    """Return each row's step in the summit's coordinates, its strain, and the inverse Hessian.

    Nudging each coordinate gives a column of the Hessian and, from the change in every row's
    share, that coordinate of every row's pull on the gradient. So a row's part as a neighbour of
    the others, in their ranks and in the scatter is counted too.
    """
    here = index.evaluate(summit, curvature=True, shares=True)
    frozen = index.evaluate(summit, shares=True, frozen=here.kernel_ratio)
    size, turns = len(here.gradient), summit.nturns
    # Along these axes the stand-in curvature is the identity, so all are equally well scaled. They
    # are triangular, so that all but the first `turns` leave the subspace and the pairs alone.
    axes = np.linalg.inv(np.linalg.cholesky(here.curvature[::-1, ::-1])).T[::-1, ::-1]
    axes = np.tril(axes)
    hessian, pulls = np.empty((size, size)), np.empty((size, len(index.rows)))
    for coordinates, base, ratios in (
        (range(turns), here, None),
        (range(turns, size), frozen, here.kernel_ratio),
    ):
        by_count = index.by_count(summit, base)
        for j in coordinates:
            nudged = summit.moved(NUDGE * axes[:, j])
            there = index.evaluate(nudged, shares=True, frozen=ratios)
            hessian[j] = (base.gradient - there.gradient) @ axes / NUDGE
            pulls[j] = (index.by_count(nudged, there) - by_count) / NUDGE
    hessian[turns:, :turns] = hessian[:turns, turns:].T
    bends, rotation = np.linalg.eigh(hessian + hessian.T)
    halves = rotation / np.sqrt(np.maximum(np.abs(bends) / 2, 1e-3))
    axes, pulls = axes @ halves, halves.T @ pulls  # Now the Hessian is the identity.

    # Dropping a row takes its curvature away too, which lengthens the step (Sherman-Morrison).
    levers = axes.T @ index.levers(summit, here)
    leverage = np.minimum(np.einsum("ij,ij->j", levers, levers), 0.9)
    steps = pulls + levers * (np.einsum("ij,ij->j", levers, pulls) / (1 - leverage))
    steps, inverse = -steps.T @ axes.T, axes @ axes.T
    # Cook's distance for the subspace, and all of 1 for a row that alone holds up a coefficient.
    scaled = np.linalg.solve(np.linalg.cholesky(inverse[:turns, :turns]), steps[:, :turns].T)
    strain = np.einsum("ij,ij->j", scaled, scaled) + (leverage > 0.6)
    return steps, strain, inverse
