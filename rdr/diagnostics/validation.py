"""Choosing the dimension by cross-validation, which is what `fit` does."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rdr._typing import Array
from rdr.diagnostics.trend import has_trend
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimator
from rdr.estimators.renyi.held_out import blended, fitted_ratios, ratios_within
from rdr.sample.partitions import folds, independent_units, thinned
from rdr.sample.whitening import Whitened

FOLDS = 5
MOST_CHOSEN = 20  # The highest dimension that `fit` considers by itself.
PATIENCE = 3  # Searches grow less sure, so one more dimension may fail for every so many kept.
# A large sample is thinned to the most of: so many rows, so many for each column, and this share.
ROWS, ROWS_PER_COLUMN, ROW_SHARE = 5000, 20, 0.05

# A direction of noise mostly loses on held-out rows, so a modest bar keeps it out. Its toll grows
# with n, since a large sample can see the slight gain from averaging any two estimates.
TOLL = 0.8  # Times log n: what each direction must add to the summed held-out log ratio, ...
ERRORS = 1.4  # ... and by how many standard errors.
FIRST_TOLL = 3.0  # What any structure must add besides, so that noise seldom has any.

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


class CrossValidation:
    """Held-out density ratios. Each comes from a fresh search that never saw its row.

    Attributes
    ----------
    whole : Whitened
        The sample, with one of each set of copies.
    white : Whitened
        The rows that are divided into folds. The far ones count little, in the fits and in the
        scores. Otherwise a direction would gain merely by telling a group of errors from the rest.
    """

    def __init__(self, estimator: Estimator, white: Whitened, runner: Runner) -> None:
        self.estimator, self.runner = estimator.roughly(), runner
        self.whole = without_copies(estimator, white)
        most = max(ROWS, ROWS_PER_COLUMN * white.z.shape[1], ROW_SHARE * self.whole.nobs)
        some = thinned(self.whole, int(most))
        self.masks, self.units = folds(some, FOLDS), independent_units(some)
        core = some.reweighted(np.sqrt(some.robustness) / some.weights.mean())
        self.white = replace(core, robustness=np.ones(some.nobs))
        self._fitted: dict[tuple[int, int], list[Array]] = {}
        self._averaged_with: dict[int, int] = {}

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
            elif not thorough and k - ndim > ndim // PATIENCE:
                break
        words = f"{len(self.masks)}-fold cross-validation"
        if self.white.nobs < self.whole.nobs:
            words += f" on {self.white.nobs:,} of the rows"
        if ndim == MOST_CHOSEN:
            words += f", which looks no higher than {MOST_CHOSEN}"
        if by_trend:
            words = f"a test of linear trend at 1%, though no direction held up in {words}"
        return Choice(ndim, words, np.array(gains))

    def score(self, ndim: int) -> float:
        """Return the mean held-out log ratio, over all folds, of a dimension that was tried."""
        count = len(self.masks)
        weights = self.white.weights[self._rows(count)]
        return float(np.average(np.log(self._ratios(ndim, count)), weights=weights))

    def _ratios(self, ndim: int, count: int) -> Array:
        """Return the held-out ratios of the rows in the first `count` folds, fold by fold."""
        if not ndim:
            return np.ones(len(self._rows(count)))
        ratios = self._held_out(ndim, ndim, count)
        if ndim in self._averaged_with:
            return (ratios + self._ratios(self._averaged_with[ndim], count)) / 2
        return ratios

    def _held_out(self, ndim: int, used: int, count: int) -> Array:
        """Return the ratios on the best `used` combinations of a fit's `ndim` variates."""
        fitted = self._fitted.setdefault((ndim, used), [])
        if missing := self.masks[len(fitted) : count]:
            task = partial(_ratios_without, self.estimator, self.white, ndim, used)
            fitted += self.runner.map(f"folds, d = {ndim}", task, missing)
        return blended(np.hstack(fitted[:count]), self.white.weights[self._rows(count)])

    def _gain(self, ndim: int, lower: int, count: int) -> Gain:
        """Return the gain over a `lower` dimension, or over no structure if that does better.

        A faint direction is estimated so roughly that it may lose more than it brings. So the mean
        of the two dimensions' ratios stands for the higher one, where that does better.

        An inefficient method's further direction may gain only by mending its first ones. So it
        must also beat the best `lower` combinations of its own variates.
        """
        rows = self._rows(count)
        weights = self.white.weights[rows]
        if weights @ np.log(self._ratios(lower, count)) < 0:
            lower = 0
        self._averaged_with.pop(ndim, None)
        rivals = [self._ratios(lower, count)]
        if lower and not self.estimator.efficient:
            rivals.append(self._held_out(ndim, lower, count))
        relative = self._ratios(ndim, count) / max(rivals, key=lambda each: weights @ np.log(each))
        if weights @ np.log((relative + 1) / 2) > weights @ np.log(relative):
            relative, self._averaged_with[ndim] = (relative + 1) / 2, lower
        gains = np.log(relative)
        mean = float(np.average(gains, weights=weights))
        by_unit = np.bincount(self.units[rows], weights * (gains - mean))
        return Gain(mean, float(np.linalg.norm(by_unit) / weights.sum()), len(rows))

    def _weigh(self, ndim: int, lower: int, first: int) -> tuple[bool, Gain]:
        r"""Score more and more folds, until it is clear whether a dimension beats a `lower` one.

        From a share t of the rows with the standard error s, the mean over all of them will have
        the error :math:`s \sqrt{t}`, and is now known to within :math:`s \sqrt{1 - t}`.
        """
        toll = TOLL * np.log(self.white.nobs) * (ndim - lower) + FIRST_TOLL * (lower == 0)
        toll /= self.white.weights.sum()
        for count in range(min(first, len(self.masks)), len(self.masks) + 1):
            gain = self._gain(ndim, lower, count)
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


def _ratios_without(
    estimator: Estimator, white: Whitened, ndim: int, used: int, held_out: Array
) -> Array:
    estimate = estimator.fit(white.reweighted(~held_out), ndim)
    ratios = ratios_within(estimate, used) if used < ndim else fitted_ratios(estimator, estimate)
    return ratios[:, held_out]
