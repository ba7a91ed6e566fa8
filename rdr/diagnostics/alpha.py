"""Choosing the order of the divergence by the area under the ordered influences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.influence import leave_one_out
from rdr.diagnostics.refits import sensitivity, warn_unless_converged
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimate, Estimator
from rdr.sample.partitions import folds, independent_units
from rdr.sample.whitening import Whitened

# Standard errors by which an area must be less, to be clearly so. Two would be too few, since there
# are many rivals and the errors rest on a few refits.
CLEARLY = 3.0
# Where a direction is weak, the maximum and its curvature change abruptly with the rows, and so
# does the area. A few refits measure that. A large sample has fewer, and is seldom so unsteady.
REFITS, REFIT_ROWS = 4, 20_000  # The most refits, and the most rows in all of them.
PARTS = 10  # Each refit leaves out one of so many.


@dataclass(frozen=True, eq=False)
class Area:
    """An estimate, and the area under the sizes of its ordered SIF values.

    That is about the sum of the rows' |SIF|, and varies both with the rows and with the fit.

    Attributes
    ----------
    sif : ndarray
        In the order of the rows.
    sampling_error : float
        From the spread of the rows' influences.
    unsteadiness : float
        The error from moves of the fit, as a share of the area.
    """

    estimate: Estimate
    sif: Array
    area: float
    sampling_error: float
    unsteadiness: float = 0.0

    @property
    def error(self) -> float:
        """The area's standard error."""
        return float(np.hypot(self.sampling_error, self.unsteadiness * self.area))

    def clearly_below(self, other: "Area") -> bool:
        """Return whether this area is less than another by more than chance."""
        return bool(other.area - self.area > CLEARLY * np.hypot(self.error, other.error))


def compare_influence(
    estimators: Sequence[Estimator],
    current: int,
    white: Whitened,
    ndim: int,
    method: str,
    runner: Runner,
) -> list[Area]:
    """Fit with each estimator, and return the area under its rows' influences.

    A weak direction is unsteady at every alpha, so the refits at the `current` one stand for all.
    But an area that would then be chosen has refits of its own, and takes the larger error.
    """
    areas = runner.map("alphas", partial(_area, white, ndim, method), estimators)
    warn_unless_converged([each.estimate.converged for each in areas])
    common = _unsteadiness(estimators[current], areas[current], white, method)
    areas, refitted = [replace(each, unsteadiness=common) for each in areas], {current}
    while (best := stable(areas, current)) not in refitted:
        own = _unsteadiness(estimators[best], areas[best], white, method)
        areas[best] = replace(areas[best], unsteadiness=max(own, common))
        refitted.add(best)
    return areas


def least(areas: Sequence[Area]) -> int:
    """Return the place of the least area."""
    return int(np.argmin([each.area for each in areas]))


def stable(areas: Sequence[Area], current: int) -> int:
    """Return the place of the least area that is clearly below the `current` one, or that one."""
    better = [i for i, each in enumerate(areas) if each.clearly_below(areas[current])]
    return min(better, key=lambda i: areas[i].area, default=current)


def _area(white: Whitened, ndim: int, method: str, estimator: Estimator) -> Area:
    estimate = estimator.fit(white, ndim)
    sif = _influences(estimator, estimate, method)
    sizes = np.abs(sif)
    error = np.linalg.norm(np.bincount(independent_units(white), sizes - sizes.mean()))
    return Area(estimate, sif, float(np.trapezoid(np.sort(sizes))), float(error))


def _unsteadiness(estimator: Estimator, area: Area, white: Whitened, method: str) -> float:
    """Return `Area.unsteadiness`, from refits that each leave out a part of the rows."""
    left_out = folds(white, PARTS)[: min(REFITS, REFIT_ROWS // white.nobs)]
    if not left_out or not area.area:
        return 0.0
    stepped = area.sif if method == "approx" else _influences(estimator, area.estimate, "approx")
    changes = []
    for mask in left_out:
        refit = estimator.fit(white.take(np.flatnonzero(~mask)), area.estimate.ndim)
        after = _influences(estimator, refit, "approx")
        changes.append(np.abs(after).mean() - np.abs(stepped[~mask]).mean())
    variance = np.mean(np.square(changes)) / 2  # Of one fit, not of a difference of two.
    return float(white.nobs * np.sqrt(variance) / area.area)


def _influences(estimator: Estimator, estimate: Estimate, method: str) -> Array:
    return leave_one_out(estimator, sensitivity(estimator, estimate), method, Runner(1, False)).sif
