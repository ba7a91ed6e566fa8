"""Choosing the dimension by cross-validation, which is what `fit` does."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rdr._typing import Array
from rdr.diagnostics.distinct import distinct_rows
from rdr.diagnostics.held_out import HeldOut
from rdr.diagnostics.trend import has_trend
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimator
from rdr.estimators.renyi.held_out import blended
from rdr.sample.partitions import thinned
from rdr.sample.whitening import Whitened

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

# With few rows and directions, a faint one is hard to tell from the luck of the folds and of their
# searches. But the kernel estimate is then sound, and more fits are quick.
FEW_ROWS, FEW_DIRECTIONS = 1000, 3
SMOOTHING = 1 / 3  # The kernel estimate's share of a smoothed ratio.
SMOOTHED_BAR = 0.8  # The share of the bar that a smoothed ratio must clear. Noise gains less there.
CLOSE = 1.0  # Standard errors from the bar, within which finer folds are added.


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


class Form(NamedTuple):
    """How a dimension's held-out ratio is made from its fits.

    A faint direction is estimated so roughly that it may lose more than it brings. So its ratio may
    be averaged with that of a `lower` dimension. It may first be `smoothed` by a fixed share of the
    kernel estimate. Two sharp fits gain by mere averaging, and that blur takes their gain away.
    """

    lower: int | None = None
    smoothed: bool = False


class Verdict(NamedTuple):
    """A dimension's gain in one `form`, and the `margin` by which that clears its bar."""

    margin: float
    gain: Gain
    form: Form


class CrossValidation:
    """Weighs each dimension against the highest one below it that was kept.

    Attributes
    ----------
    whole : Whitened
        The sample, with one of each set of copies.
    held_out : HeldOut
        The fits to its folds.
    """

    def __init__(self, estimator: Estimator, white: Whitened, runner: Runner) -> None:
        rows = np.sort(distinct_rows(white)[0])
        self.whole = white if len(rows) == white.nobs else estimator.whiten(white.sample.take(rows))
        most = max(ROWS, ROWS_PER_COLUMN * white.z.shape[1], ROW_SHARE * self.whole.nobs)
        self.held_out = HeldOut(estimator, thinned(self.whole, int(most)), runner)
        self.weights, self.nfolds = self.held_out.white.weights, len(self.held_out.masks)
        self.nobs = len(self.weights)
        self._forms: dict[int, Form] = {0: Form()}

    def choose(self, max_dim: int, thorough: bool = False) -> Choice:
        """Add directions while they gain. If `thorough`, try all dimensions on all folds.

        The first direction may be kept for a linear trend instead. The second is tried even if the
        first fails, since neither of two directions need say anything alone.
        """
        ndim, gains, by_trend = 0, [], False
        for k in range(1, max_dim + 1):
            kept, gain = self._weigh(k, ndim, self.nfolds if thorough else FIRST_FOLDS)
            gains.append(gain)
            if kept:
                ndim, by_trend = k, False
            elif k == 1:
                by_trend = has_trend(self.whole)
                ndim = int(by_trend)
            elif not thorough and k - ndim > ndim // PATIENCE:
                break
        words = f"{self.nfolds}-fold cross-validation"
        if self.nobs < self.whole.nobs:
            words += f" on {self.nobs:,} of the rows"
        if ndim == MOST_CHOSEN:
            words += f", which looks no higher than {MOST_CHOSEN}"
        if by_trend:
            words = f"a test of linear trend at 1%, though no direction held up in {words}"
        return Choice(ndim, words, np.array(gains))

    def score(self, ndim: int) -> float:
        """Return the mean held-out log ratio, over all folds, of a dimension that was tried."""
        ratios = self._ratios(ndim, self._forms[ndim], self.nfolds)
        return float(np.average(np.log(ratios), weights=self.weights))

    def _weigh(self, ndim: int, lower: int, first: int) -> tuple[bool, Gain]:
        r"""Score more and more folds, until it is clear whether a dimension beats a `lower` one.

        From a share t of the rows with the standard error s, the mean over all of them is known to
        within :math:`s \sqrt{1 - t}`.
        """
        for count in range(min(first, self.nfolds), self.nfolds + 1):
            verdicts = self._verdicts(ndim, lower, count)
            rows = self.held_out.rows(count)
            df = max(len(np.unique(self.held_out.units[rows])) - 1, 1)
            unseen = np.sqrt(1 - rows.mean())
            keep, drop = stdtrit(df, [1 - DOUBT_TO_KEEP, 1 - DOUBT_TO_DROP]) * unseen
            if any(each.margin >= keep * each.gain.error for each in verdicts):
                break
            if all(each.margin <= -drop * each.gain.error for each in verdicts):
                break
        best = _best(verdicts)
        close = count == self.nfolds and abs(best.margin) < CLOSE * best.gain.error
        if close and self._is_small(ndim, lower):
            best = _best(self._verdicts(ndim, lower, len(self.held_out.all_masks)))
        self._forms[ndim] = best.form
        return best.margin > 0, best.gain

    def _verdicts(self, ndim: int, lower: int, count: int) -> list[Verdict]:
        r"""Return each form's gain over a `lower` dimension, or over none if that does better.

        An inefficient method's further direction may gain only by mending its first ones. So it
        must also beat the best `lower` combinations of its own variates.

        The bar is that for all rows. Their mean will have the error :math:`s \sqrt{t}`.
        """
        rows = self.held_out.rows(count)
        weights, units = self.weights[rows], self.held_out.units[rows]
        toll = TOLL * np.log(self.nobs) * (ndim - lower) + FIRST_TOLL * (lower == 0)
        rivals = [self._ratios(lower, self._forms[lower], count)]
        if weights @ np.log(rivals[0]) < 0:
            lower, rivals = 0, [np.ones(len(weights))]
        if lower and not self.held_out.estimator.efficient:
            rivals.append(blended(self.held_out.ratios(ndim, lower, count), weights))
        rival = max(rivals, key=lambda each: weights @ np.log(each))

        forms = [Form(), Form(lower, smoothed=self._is_small(ndim, lower))]
        if self._forms[lower].smoothed:  # A second faint direction would mostly mend the first.
            forms.pop()
        verdicts = []
        for form in forms:
            relative = self._ratios(ndim, form._replace(lower=None), count) / rival
            gains = np.log(relative if form.lower is None else (relative + 1) / 2)
            mean = float(np.average(gains, weights=weights))
            by_unit = np.bincount(units, weights * (gains - mean))
            error = float(np.linalg.norm(by_unit) / weights.sum())
            bar = max(toll / self.weights.sum(), ERRORS * error * np.sqrt(rows.mean()))
            margin = float(mean - bar * (SMOOTHED_BAR if form.smoothed else 1))
            verdicts.append(Verdict(margin, Gain(mean, error, len(weights)), form))
        return verdicts

    def _is_small(self, ndim: int, lower: int) -> bool:
        """Return whether this weighs a further direction among few, on few rows."""
        return lower > 0 and ndim <= FEW_DIRECTIONS and self.nobs <= FEW_ROWS

    def _ratios(self, ndim: int, form: Form, count: int) -> Array:
        """Return the ratios of the rows that the first `count` folds hold out."""
        weights = self.weights[self.held_out.rows(count)]
        if not ndim:
            return np.ones(len(weights))
        both = self.held_out.ratios(ndim, ndim, count)
        ratios = [1 - SMOOTHING, SMOOTHING] @ both if form.smoothed else blended(both, weights)
        if form.lower is None:
            return ratios
        return (ratios + self._ratios(form.lower, self._forms[form.lower], count)) / 2


def _best(verdicts: list[Verdict]) -> Verdict:
    """Return the highest gain that clears its bar or, if none does, the one that comes nearest."""
    if kept := [each for each in verdicts if each.margin > 0]:
        return max(kept, key=lambda each: each.gain.mean)
    return max(verdicts, key=lambda each: each.margin)


def choose_dimension(estimator: Estimator, white: Whitened, runner: Runner) -> Choice:
    """Return the dimension that `fit` uses."""
    most = min(estimator.max_ndim(white), MOST_CHOSEN)
    return CrossValidation(estimator, white, runner).choose(most)
