"""A quasi-Newton ascent over subspaces."""

from dataclasses import dataclass, replace

import numpy as np

from rdr._typing import Array
from rdr.optimize.objective import Evaluation, Objective
from rdr.optimize.point import Point
from rdr.optimize.quasi_newton import JITTER, InverseCurvature

LONGEST_TURN = 0.5  # Radians, for each two directions. A longer step says little of the objective.
SUFFICIENT_GAIN = 1e-4  # The share of its slope that a step must realise: Armijo's rule.
LEAST_BACKTRACK = 0.1  # A failed step is cut to no less than this share of itself.
SAFE_SLOPE = 0.03  # A last step this short, a sixth of a standard error, is taken unseen.
MOST_STRETCH = 1.6  # Of a Newton step. More would overshoot where the stand-in is exact.
RECOVERY = 2.0  # After a Newton step was cut short, each of the next may be this much bolder.
SHORT_STEPS = 2


@dataclass(frozen=True, eq=False)
class Ascent:
    """Where a search ended, and whether it met its tolerance.

    `last` is the objective there or, under a fine tolerance, one short step before.
    """

    point: Point
    last: Evaluation
    converged: bool

    @property
    def value(self) -> float:
        """The objective's value."""
        return self.last.value


def ascend(
    objective: Objective,
    point: Point,
    tol: float,
    maxiter: int,
    inverse: Array | None = None,
    here: Evaluation | None = None,
) -> Ascent:
    """Take steps until a full one promises to gain less than `tol`.

    Far from the maximum, each step uses the objective's own curvature. Near it, BFGS updates
    correct that curvature, which gives fast final convergence. `inverse` is the inverse of minus
    the Hessian, and `here` the objective at the point, if they are known.
    """
    if here is None or here.curvature is None:
        here = objective.evaluate(point, curvature=inverse is None)
    if not here.gradient.size:
        return Ascent(point, here, True)
    learnt = InverseCurvature(np.copy if inverse is None else inverse.dot, len(here.gradient))
    stretch, trust, longest = 1.0, 1.0, LONGEST_TURN * max(point.ndim / 2, 1) ** 0.5
    for iteration in range(maxiter + 1):
        if here.curvature is not None:
            learnt = InverseCurvature.of(here.curvature)
        step = learnt.times(here.gradient)
        slope = float(step @ here.gradient)  # A quadratic would gain half of this.
        if slope < 2 * tol or iteration == maxiter:
            break
        step *= stretch
        turns = step[: point.nturns]
        step *= trust / max(float(np.sqrt(turns @ turns)) / longest, 1)
        # A coarse ascent is often over in a step or two, and what follows it needs the curvature.
        short = tol > SAFE_SLOPE and iteration < SHORT_STEPS and objective.newton_gain < np.inf
        curvature = short or float(step @ here.gradient) > objective.newton_gain
        share, moved, there = _line_search(objective, point, here, step, tol, curvature)
        step *= share
        if not there.value > here.value:  # A kink or rounding: no step gains as much as tol.
            return Ascent(point, here, bool(np.isfinite(there.value)))
        if there.curvature is not None:
            # The stand-in errs in much the same way at the next point, whose step allows for it.
            bend = step @ (here.gradient - there.gradient) / (step @ here.gradient)
            stretch = min(max(stretch / max(bend, JITTER), 1), MOST_STRETCH)
            trust = min(RECOVERY * share * trust, 1)
        else:
            stretch = trust = 1.0
            learnt.update(step, here.gradient - there.gradient)
        point, here = moved, there
    converged = slope < 2 * tol
    if converged and 2 * tol < SAFE_SLOPE:
        point = point.moved(step)
    return Ascent(point, here, converged)


def ascend_coefficients(objective: Objective, point: Point, tol: float, maxiter: int) -> Ascent:
    """Maximise over the coefficients, with the subspace held where it is."""
    ascent = ascend(objective.within(point.basis), point.within(), tol, maxiter)
    return replace(ascent, point=replace(point, coefficients=ascent.point.coefficients))


def _line_search(
    objective: Objective, point: Point, here: Evaluation, step: Array, tol: float, curvature: bool
) -> tuple[float, Point, Evaluation]:
    """Return the share of a step that gains enough or promises under `tol`, and where it leads."""
    share, slope = 1.0, float(step @ here.gradient)
    while True:
        moved = point.moved(share * step)
        there = objective.evaluate(moved, curvature)
        gain = there.value - here.value
        if gain > SUFFICIENT_GAIN * slope or slope < tol:
            return share, moved, there
        # The parabola with this slope and gain peaks at the share slope / (2 (slope - gain)).
        peak = slope / (2 * (slope - gain)) if np.isfinite(gain) else 0
        shrink = max(peak, LEAST_BACKTRACK)
        share, slope = share * shrink, slope * shrink
