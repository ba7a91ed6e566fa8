"""The wider search, for when the first starts lead to a direction that is poorly determined."""

from dataclasses import replace
from functools import cached_property

from rdr._typing import Array
from rdr.estimators.renyi.further_starts import exchanges, machine_start
from rdr.estimators.renyi.starts import elliptical
from rdr.estimators.renyi.trials import ROUGH, Trials, Uncertainty, trailing
from rdr.optimize.ascent import Ascent
from rdr.optimize.point import Point
from rdr.sample.whitening import Whitened
from rdr.subspace import orthonormal, spectrum

WEAK = 0.16  # A direction with a larger standard error may be noise.
# Skewed predictors mislead the first starts, and give several directions more local maxima.
DOUBTFUL = 0.07
PATIENCE = 0.04  # With them, a trial run that trails by this share may still come out ahead.
MOST_EXCHANGES = 2
FAR_BEHIND = 0.25  # By the kernel estimate. Such a start has lost a direction that was kept.
RIDGES = 2  # So many of the flattest ways to turn the subspace are followed, ...
FLAT = 0.045  # ... if their standard errors are above this, ...
RIDGE_TURN = 0.8  # ... to where the tangent of the turn is this, on either side.


class Widening:
    """Further trials, from starts that are found on some `rows`."""

    def __init__(self, trials: Trials, rows: Whitened) -> None:
        self.trials, self.rows = trials, rows

    def from_maximum(self, best: Ascent) -> Ascent:
        """Return the highest maximum that is found, given the first one."""
        ndim, known = best.point.ndim, Uncertainty(best.point, best.last)
        if self._doubtful(known):  # Along a flat ridge, an ascent gains little in each step.
            self.trials = replace(self.trials, tol=ROUGH, patience=PATIENCE)
            best = self.trials.rough(best.point, best.last)
        for attempt in range(min(ndim, MOST_EXCHANGES)):
            if not (known.errors[-1] > WEAK or self._doubtful(known)):
                return best
            starts = [] if attempt else [machine_start(self.rows, ndim)]
            kept = best.point.basis @ known.axes[:, :-1]
            starts += exchanges(self.rows, kept, ripples=known.errors[-1] > WEAK)
            if (found := self._challenge(best, starts)) is best:
                break
            best, known = found, Uncertainty(found.point, found.last)
        if self._doubtful(known):
            return self.trials.challenge(best, along_ridges(best.point, known.covariance))
        return best

    def _challenge(self, best: Ascent, starts: list[Array]) -> Ascent:
        score = self.trials.index.kernel_score
        least = trailing(score(best.point.basis), FAR_BEHIND)
        return self.trials.challenge(best, [each for each in starts if score(each) > least])

    def _doubtful(self, known: Uncertainty) -> bool:
        return len(known.errors) > 1 and known.errors[-1] > DOUBTFUL and self._skewed

    @cached_property
    def _skewed(self) -> bool:
        # These predictors are centred robustly, so heavy tails alone do not look skewed.
        return not elliptical(self.rows.sample.x, self.rows.weights)


def along_ridges(point: Point, covariance: Array) -> list[Array]:
    """Return bases far along the flattest ridges of the index, given the turns' covariance.

    The responses of a rare level tell at what height of the link its rows lie, but hardly where on
    that contour. Its loadings then have several maxima, along one ridge.
    """
    rest = point.frame[:, point.ndim :]
    variances, ridges = spectrum(covariance)
    flat = ridges.T[variances > FLAT**2][:RIDGES]
    turns = [RIDGE_TURN * rest @ ridge.reshape(-1, point.ndim) for ridge in flat]
    return [orthonormal(point.basis + side * turn) for turn in turns for side in (-1, 1)]
