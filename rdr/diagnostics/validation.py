"""Choosing the dimension by cross-validation, which is what `fit` does."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rdr._typing import Array
from rdr.diagnostics.trend import has_trend
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimator
from rdr.estimators.renyi.held_out import blended_log_ratios, fitted_ratios
from rdr.sample.partitions import folds, independent_units, thinned
from rdr.sample.whitening import Whitened

FOLDS = 5
MOST_CHOSEN = 20  # The highest dimension that `fit` considers by itself.
# A large sample is thinned to the most of: so many rows, so many for each column, and this share.
ROWS, ROWS_PER_COLUMN, ROW_SHARE = 5000, 20, 0.05

# A direction of noise mostly loses on held-out rows, so a modest bar keeps it out.
TOLL = 3.0  # What each direction must add to the summed held-out log ratio, ...
ERRORS = 1.25  # ... and by how many standard errors.
FIRST_TOLL = 3.0  # What any structure must add besides. Noise then passes in under 1% of samples.

# The remaining folds are skipped once they are unlikely to overturn the verdict.
FIRST_FOLDS = 2  # One search may miss the best maximum, so one fold never decides.
DOUBT_TO_KEEP, DOUBT_TO_DROP = 0.001, 0.05  # The chance that they would overturn each verdict.


class Gain(NamedTuple):
    """How much higher the mean held-out log density ratio is than at a lower dimension."""

    mean: float
    error: float
    nobs: int


class Choice(NamedTuple):
    """A dimension, with the words that complete "The dimension was chosen by".

    `gains` has the fields of a `Gain` in a row for each dimension that was tried, from 1.
    """

    ndim: int
    chosen_by: str | None = None
    gains: Array = np.zeros((0, len(Gain._fields)))


@dataclass(eq=False)
class CrossValidation:
    """Held-out log density ratios. Each comes from a fresh search that never saw its row."""

    estimator: Estimator
    white: Whitened
    runner: Runner
    _ratios: dict[int, list[Array]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.estimator, self.whole = (
            self.estimator.roughly(),
            without_copies(self.estimator, self.white),
        )
        most = max(ROWS, ROWS_PER_COLUMN * self.white.z.shape[1], ROW_SHARE * self.whole.nobs)
        self.white = thinned(self.whole, int(most))
        self.masks, self.units = folds(self.white, FOLDS), independent_units(self.white)

    def choose(self, max_dim: int, thorough: bool = False) -> Choice:
        """Add directions while they gain. If `thorough`, try all dimensions on all folds.

        The first direction may be kept for a linear trend instead. The second is tried even if the
        first fails, since neither of two directions need say anything alone.
        """
        ndim, gains, by_trend = 0, [], False
        for k in range(1, max_dim + 1):
            kept, gain = self._weigh(k, ndim, len(self.masks) if thorough else FIRST_FOLDS)
            gains.append(gain)
            if kept:
                ndim, by_trend = k, False
            elif k == 1:
                by_trend = has_trend(self.whole)
                ndim = int(by_trend)
            elif not thorough:
                break
        words = f"{len(self.masks)}-fold cross-validation"
        if self.white.nobs < self.whole.nobs:
            words += f" on {self.white.nobs:,} of the rows"
        if ndim == MOST_CHOSEN:
            words += f", which looks no higher than {MOST_CHOSEN}"
        if by_trend:
            words = f"a test of linear trend at 1%, though no direction held up in {words}"
        return Choice(ndim, words, np.array(gains))

    def log_ratios(self, ndim: int, count: int) -> Array:
        """Return the weighted log ratios of the rows in the first `count` folds, fold by fold."""
        weights = self.white.weights[self._rows(count)]
        if not ndim:
            return np.zeros(len(weights))
        known = self._ratios.setdefault(ndim, [])
        if missing := self.masks[len(known) : count]:
            task = partial(_ratios_without, self.estimator, self.white, ndim)
            known += self.runner.map(f"folds, d = {ndim}", task, missing)
        return weights * blended_log_ratios(np.hstack(known[:count]), weights)

    def gain(self, ndim: int, lower: int, count: int) -> Gain:
        """Return the gain over a `lower` dimension, or over no structure if that does better."""
        rows, baseline = self._rows(count), self.log_ratios(lower, count)
        gains = self.log_ratios(ndim, count) - (baseline if baseline.sum() > 0 else 0)
        weights = self.white.weights[rows]
        mean = gains.sum() / weights.sum()
        by_unit = np.bincount(self.units[rows], gains - mean * weights)
        return Gain(mean, float(np.linalg.norm(by_unit) / weights.sum()), len(rows))

    def _weigh(self, ndim: int, lower: int, first: int) -> tuple[bool, Gain]:
        r"""Score more and more folds, until it is clear whether a dimension beats a `lower` one.

        From a share t of the rows with the standard error s, the mean over all of them will have
        the error :math:`s \sqrt{t}`, and is now known to within :math:`s \sqrt{1 - t}`.
        """
        toll = (TOLL * (ndim - lower) + FIRST_TOLL * (lower == 0)) / self.white.nobs
        for count in range(min(first, len(self.masks)), len(self.masks) + 1):
            gain = self.gain(ndim, lower, count)
            share = gain.nobs / self.white.nobs
            df = max(len(np.unique(self.units[self._rows(count)])) - 1, 1)
            margin = gain.mean - max(toll, ERRORS * gain.error * np.sqrt(share))
            doubt = DOUBT_TO_KEEP if margin > 0 else DOUBT_TO_DROP
            if abs(margin) >= stdtrit(df, 1 - doubt) * gain.error * np.sqrt(1 - share):
                break
        return bool(margin > 0), gain

    def _rows(self, count: int) -> Array:
        return np.concatenate([np.flatnonzero(mask) for mask in self.masks[:count]])


def choose_dimension(estimator: Estimator, white: Whitened, runner: Runner) -> Choice:
    """Return the dimension that `fit` uses."""
    most = min(estimator.max_ndim(white), MOST_CHOSEN)
    return CrossValidation(estimator, white, runner).choose(most)


def without_copies(estimator: Estimator, white: Whitened) -> Whitened:
    """Return the sample with one of each set of copies. Clusters are left as they are."""
    units = independent_units(white)
    if white.sample.clusters is not None or units.max() + 1 == white.nobs:
        return white
    rows = np.unique(units, return_index=True)[1]
    return estimator.whiten(white.sample.take(rows))


def _ratios_without(estimator: Estimator, white: Whitened, ndim: int, held_out: Array) -> Array:
    return fitted_ratios(estimator, estimator.fit(white.reweighted(~held_out), ndim))[:, held_out]
