"""A quasi-Newton ascent over subspaces."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from rdr._typing import Array
from rdr.estimation.index import Index
from rdr.estimation.point import Point
from rdr.estimation.ring import Evaluation

LONGEST_TURN = 0.5  # Radians.
FAR = 0.002  # A promised gain per row above which the top is still far.


@dataclass(frozen=True, eq=False)
class Ascent:
    """Where a search ended, and whether it met its tolerance there."""

    point: Point
    evaluation: Evaluation
    converged: bool


def ascend(
    index: Index,
    point: Point,
    tol: float,
    maxiter: int,
    fixed: bool = False,
    inverse: Array | None = None,
) -> Ascent:
    """Climb until a full step promises to gain less than `tol`.

    Far from the top, each step uses the index's own curvature. Near it, BFGS updates correct that
    curvature, which gives fast final convergence.

    Parameters
    ----------
    fixed : bool
        Whether the subspace stays where it is.
    inverse : ndarray, optional
        The inverse of minus the Hessian, if it is known.
    """
    here = index.evaluate(point, curvature=inverse is None)
    free, frozen = (slice(point.nturns, None), here.kernel_ratio) if fixed else (slice(None), None)
    step = np.zeros(len(here.gradient))
    if not step[free].size:
        return Ascent(point, here, True)
    for iteration in range(maxiter + 1):
        if here.curvature.size:
            factor, inverse = _factor(here.curvature[free, free]), None
        gradient = here.gradient[free]
        step[free] = dpotrs(factor, gradient)[0] if inverse is None else inverse @ gradient
        promise = float(step[free] @ gradient)
        if promise < 2 * tol or iteration == maxiter:
            break
        turns = step[: point.nturns]
        length = max(float(np.sqrt(turns @ turns)) / LONGEST_TURN, 1)
        step /= length
        promise /= length
        far = index.mixture is not None and promise > len(index.rows) * FAR
        while True:
            moved = point.moved(step)
            there = index.evaluate(moved, curvature=far, frozen=frozen)
            gain = there.value - here.value
            if gain > 1e-4 * promise:
                break
            if promise < tol:  # A kink or rounding: no step along this line gains as much as tol.
                return Ascent(point, here, bool(np.isfinite(gain)))
            shrink = max(promise / (2 * (promise - gain)), 0.1) if np.isfinite(gain) else 0.1
            step *= shrink
            promise *= shrink
        if not far:
            inverse = dpotrs(factor, np.eye(len(factor)))[0] if inverse is None else inverse
            inverse = _update(inverse, step[free], gradient - there.gradient[free])
        point, here = moved, there
    converged = bool(promise < 2 * tol)
    if converged and promise < 0.03:
        point = point.moved(step)  # So short a step is safe to take unseen.
    return Ascent(point, here, converged)


def _factor(curvature: Array) -> Array:
    """Return the upper Cholesky factor."""
    lifted = curvature.copy().T
    lifted.flat[:: len(lifted) + 1] *= 1 + 1e-10
    factor, failed = dpotrf(lifted, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The index's curvature is not positive definite.")
    return factor


def _update(inverse: Array, step: Array, change: Array) -> Array:
    """Return the BFGS update, or a bolder inverse where the index curves the wrong way."""
    bend = step @ change
    if bend <= 1e-10 * np.sqrt((step @ step) * (change @ change)):
        return inverse * 2
    image = inverse @ change / bend
    half = np.outer(step, step * (1 / bend + change @ image / bend) / 2 - image)
    return inverse + half + half.T
