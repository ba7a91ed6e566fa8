"""Choosing the order of the divergence by the area under the ordered influences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.influence import leave_one_out
from rdr.diagnostics.refits import sensitivity, warn_unless_converged
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimate, Estimator
from rdr.sample.partitions import folds, independent_units
from rdr.sample.whitening import Whitened

CLEARLY = 2.0  # Standard errors by which an area must be less, to be clearly so.
# Where a direction is weak, the maximum and its curvature change abruptly with the rows, and so
# does the area. A few refits measure that. A large sample has fewer, and is seldom so unsteady.
REFITS, REFIT_ROWS = 4, 20_000  # The most refits, and the most rows in all of them.
PARTS = 10  # Each refit leaves out one of so many.


@dataclass(frozen=True, eq=False)
class Area:
    """An estimate, its ordered SIF values, and the area under their sizes, with its `error`."""

    estimate: Estimate
    curve: Array
    area: float
    error: float

    def clearly_below(self, other: "Area") -> bool:
        """Return whether this area is less than another by more than chance."""
        return bool(other.area - self.area > CLEARLY * np.hypot(self.error, other.error))


def compare_influence(
    estimators: Sequence[Estimator], white: Whitened, ndim: int, method: str, runner: Runner
) -> list[Area]:
    """Fit with each estimator, and return the area under its rows' influences."""
    areas = runner.map("alphas", partial(_area, white, ndim, method), estimators)
    warn_unless_converged([each.estimate.converged for each in areas])
    return areas


def least(areas: Sequence[Area]) -> int:
    """Return the place of the least area."""
    return int(np.argmin([each.area for each in areas]))


def stable(areas: Sequence[Area], current: int) -> int:
    """Return the place of the least area that is clearly below the `current` one, or that one."""
    better = [i for i, each in enumerate(areas) if each.clearly_below(areas[current])]
    return min(better, key=lambda i: areas[i].area, default=current)


def _area(white: Whitened, ndim: int, method: str, estimator: Estimator) -> Area:
    """The area is about the sum of the rows' |SIF|, and varies with the rows and with the fit."""
    estimate = estimator.fit(white, ndim)
    sif = _influences(estimator, estimate, method)
    sizes, curve = np.abs(sif), np.sort(sif)
    variance = np.sum(np.bincount(independent_units(white), sizes - sizes.mean()) ** 2)

    left_out = folds(white, PARTS)[: min(REFITS, REFIT_ROWS // white.nobs)]
    stepped = sizes if method == "approx" else np.abs(_influences(estimator, estimate, "approx"))
    for mask in left_out:
        refit = estimator.fit(white.take(np.flatnonzero(~mask)), ndim)
        change = np.abs(_influences(estimator, refit, "approx")).mean() - stepped[~mask].mean()
        variance += (white.nobs * change) ** 2 / (2 * len(left_out))  # Of one fit, not of two.
    return Area(estimate, curve, float(np.trapezoid(np.abs(curve))), float(np.sqrt(variance)))


def _influences(estimator: Estimator, estimate: Estimate, method: str) -> Array:
    return leave_one_out(estimator, sensitivity(estimator, estimate), method, Runner(1, False)).sif
