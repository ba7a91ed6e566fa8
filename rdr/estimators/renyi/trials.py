"""Short ascents of an index, which tell a good start from a poor one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv

from rdr._typing import Array
from rdr.estimators.renyi.index import Index
from rdr.optimize.ascent import Ascent, ascend, ascend_coefficients
from rdr.optimize.objective import Evaluation
from rdr.optimize.point import Point
from rdr.subspace import complete, distance

# Tolerances, as gains in the summed index. A move of one standard error is worth 0.5.
ROUGH = 0.05  # Enough for comparing one fit's index with another's.
LOOSE = 2.0  # Enough for starting another ascent.
TRIAL_TOL = 0.5  # Enough for telling which of two maxima is clearly higher.
TRIAL_STEPS = 4
ROUGH_STEPS = 25  # An ascent that takes more is creeping along a direction of noise.
SETTLING_STEPS = 30  # For the coefficients alone, which seldom need ten.

MOST_TRIALS = 2  # Where a third start is the best, the wider search mostly finds its maximum.
TRAILING_SHARE, TRAILING_GAIN = 0.15, 5.0  # A start further behind the best gets no trial.
DISTINCT = 0.4  # Starts nearer than this lead to the same maximum.
SAME = 0.15  # A trial run that comes this near a maximum is on its way there.
HOPELESS = 6.0  # A trial run that ends this far below a maximum will not overtake it.
CLEARLY_HIGHER = 1.0  # The wider the search, the higher the noise that it finds.


def tolerance(nobs: int, nturns: int = 0) -> float:
    """Return a gain in the summed index that is too small to seek.

    It is 1e-5 up to 9,000 rows and 70 free loadings, and 1 at a million rows. With m loadings
    beyond that it rises until what is left is 0.5% of their sampling variance, or m / 10n of it if
    that is more. Finer steps creep on by fitting noise, and the more so the fewer the rows.
    """
    for_rows = min(max(1e-7 * (nobs / 2000) ** 3, 1e-5), nobs * 1e-6)
    share = max(0.005, nturns / (10 * nobs))
    return max(for_rows, min(1e-7 * (nturns / 40) ** 8, share * nturns / 2))


@dataclass(frozen=True, eq=False)
class Trials:
    """Ascents of an index, none of which takes more than `maxiter` steps.

    Attributes
    ----------
    tol : float
        That of a `rough` ascent.
    patience : float
        A trial run that ends within this share of a maximum is never hopeless.
    """

    index: Index
    maxiter: int
    tol: float = TRIAL_TOL
    patience: float = 0.0

    def promising(self, starts: list[Array]) -> list[Array]:
        """Return the best starts by the kernel estimate, less those that trail or repeat one."""
        if len(starts) == 1:
            return starts
        scores = np.array([self.index.kernel_score(basis) for basis in starts])
        least = trailing(scores.max())
        close = [starts[i] for i in np.argsort(-scores, kind="stable") if scores[i] >= least]
        return _distinct(close, [])[:MOST_TRIALS]

    def best(self, starts: list[Array], rival: float = -np.inf) -> Ascent:
        """Return the best end of a few steps from each start.

        A run is given up half way if it is too far behind an earlier one, or the `rival` value.
        """
        runs = []
        for basis in starts:
            run = self._first_half(basis)
            runs.append(self._half(run.point, run.last) if run.value > trailing(rival) else run)
            rival = max(rival, runs[-1].value)
        return max(runs, key=lambda run: run.value)

    def challenge(self, best: Ascent, starts: list[Array]) -> Ascent:
        """Return a `rough` maximum that is clearly higher than `best`, or else `best` itself."""

        def elsewhere(run: Ascent) -> bool:
            return bool(distance(run.point.basis, best.point.basis, "spectral") > SAME)

        runs = map(self._first_half, _distinct(starts, [best.point.basis]))
        hopeful = [run for run in runs if run.value > trailing(best.value) and elsewhere(run)]
        rivals = filter(elsewhere, (self._half(run.point, run.last) for run in hopeful))
        rival = max(rivals, key=lambda run: run.value, default=best)
        if rival is best or best.value - rival.value > max(HOPELESS, self.patience * best.value):
            return best
        rival = self.rough(rival.point, rival.last)
        return rival if rival.value > best.value + CLEARLY_HIGHER else best

    def rough(self, point: Point, here: Evaluation | None) -> Ascent:
        """Ascend far enough to compare one maximum with another, and end with the curvature."""
        tol = max(self.tol, tolerance(len(self.index.rows), point.nturns))
        ascent = ascend(self.index, point, tol, min(self.maxiter, ROUGH_STEPS), here=here)
        if ascent.last.curvature is None:
            return replace(ascent, last=self.index.evaluate(ascent.point, curvature=True))
        return ascent

    def _first_half(self, basis: Array) -> Ascent:
        frame = complete(basis)
        if self.index.ndim > 2 and not self.index.white.response.graded:
            # The logit starts flat. The kernel estimate alone would lead the directions astray.
            return self._half(settled(self.index, frame).point)
        return self._half(self.index.start(frame))

    def _half(self, point: Point, here: Evaluation | None = None) -> Ascent:
        return ascend(self.index, point, TRIAL_TOL, min(self.maxiter, TRIAL_STEPS) // 2, here=here)


def settled(index: Index, frame: Array, tol: float = LOOSE) -> Ascent:
    """Return the index's maximum over the coefficients alone, from a fresh start at a frame."""
    return ascend_coefficients(index, index.start(frame), tol, SETTLING_STEPS)


def trailing(best: float, share: float = TRAILING_SHARE) -> float:
    """Return the value below which a start is too far behind the best."""
    return best - share * abs(best) - TRAILING_GAIN


class Uncertainty:
    """How well the index determines the subspace at a maximum, from its curvature `there`.

    Attributes
    ----------
    covariance : ndarray
        That of the turns.
    errors, axes : ndarray
        The angle by which each axis of the subspace may be off, least first, and those k x k axes.
    """

    def __init__(self, point: Point, there: Evaluation) -> None:
        assert there.curvature is not None
        k, turns = point.ndim, point.nturns
        self.covariance = dposv(there.curvature, np.eye(len(there.gradient), turns))[1][:turns]
        by_axis = np.einsum("jajb->ab", self.covariance.reshape(-1, k, turns // k, k))
        variances, self.axes = np.linalg.eigh(by_axis)
        self.errors = np.sqrt(np.abs(variances))


def _distinct(bases: list[Array], known: list[Array]) -> list[Array]:
    """Return the bases that are near neither a `known` one nor an earlier one."""
    kept: list[Array] = []
    for basis in bases:
        if all(distance(basis, other, "spectral") > DISTINCT for other in known + kept):
            kept.append(basis)
    return kept
