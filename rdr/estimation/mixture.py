"""The refined density ratio: a mixture of a guide, the kernel estimate and stray responses."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rdr._compiled import compiled, inner
from rdr._typing import Array
from rdr.estimation.guides import ClassGuide, Guess, Guide, OrderedGuide
from rdr.estimation.sample import Sample

BLUR = 1.5  # Rows added at both ends of a rank interval, so no fit hangs on an exact rank.
TAILS = (8, 30)  # Powers of the beta laws that hold stray ranks near either end.


@dataclass(eq=False)
class Blend:
    """The mixture at one point, for some rows.

    Attributes
    ----------
    shares : ndarray
        Those of the guide, the kernel estimate, and each kind of stray.
    guided : ndarray
        The guide's share of each row's `ratio`.
    by_logit : ndarray
        The derivatives of each row's log ratio with respect to the mixture's logits.
    """

    guess: Guess
    shares: Array
    ratio: Array
    guided: Array
    by_logit: Array


class Mixture:
    """The parts of the refined ratio, and the prior on its coefficients.

    The coefficients are the guide's, then the log odds of each other part against the guide.
    A stray response has nothing to do with the predictors. It may fall anywhere or, if responses
    are ordered, among the highest or lowest ranks. Strays put a floor under every ratio, so a
    gross outlier has almost no pull.

    It serves some `rows` of a sample whose `rank_edges` and `total` weight are given.
    """

    def __init__(self, sample: Sample, edges: Array, total: float, rows: Array, ndim: int) -> None:
        terms = 15 if sample.nobs < 80 else 35 if sample.nobs < 1500 else 70
        levels = sample.levels[rows]
        intervals = edges[np.array([levels, levels + 1])]
        self.guide: Guide
        if sample.categorical:
            self.guide = ClassGuide(levels, np.diff(edges), ndim, terms)
            self.response, self.strays = levels.astype(float), np.ones((1, len(rows)))
        else:
            intervals[0] = np.maximum(intervals[0] - BLUR / total, 0)
            intervals[1] = np.minimum(intervals[1] + BLUR / total, 1)
            self.guide = OrderedGuide(intervals, ndim, terms, sample.nobs)
            self.response = ndtri((intervals[0] + intervals[1]) / 2)
            self.strays = _strays(intervals)
        nstrays = len(self.strays)
        self.nguide, self.nlogs = len(self.guide.precision), self.guide.nlogs + 1 + nstrays
        # Fractions of a row, added to each part, keep every share above 0.
        self.pseudo_counts = np.array([1.0, 0.5] + [0.3] * nstrays)

    def start(self, variates: Array, weights: Array) -> Array:
        """Return rough coefficients for k x n variates."""
        odds = [0.05] + [0.01] * len(self.strays)
        return np.concatenate([self.guide.start(variates, weights), np.log(odds)])

    def blend(self, variates: Array, coefficients: Array, kernel_ratio: Array) -> Blend:
        """Evaluate the mixture at k x n variates."""
        guess = self.guide.guess(variates, coefficients[: self.nguide])
        logits = coefficients[self.nguide :]
        return Blend(guess, *_blend(logits, guess.ratio, kernel_ratio, self.strays))

    def prior(self, coefficients: Array) -> tuple[float, Array]:
        """Return the log prior, which is 0 at its mode, and its gradient."""
        return _prior(coefficients, self.guide.precision, self.pseudo_counts)

    def add_prior_curvature(self, curvature: Array) -> None:
        """Add the prior's curvature to a matrix over the coefficients."""
        curvature[: self.nguide, : self.nguide] += self.guide.precision
        curvature[self.nguide :, self.nguide :] += np.diag(self.pseudo_counts[1:])


@compiled
def _strays(intervals: Array) -> Array:
    """Return the mean density of each kind of stray rank over each of 2 x n intervals."""
    strays = np.zeros((1 + 2 * len(TAILS), intervals.shape[1]))
    for i in range(intervals.shape[1]):
        low, high, strays[0, i] = intervals[0, i], intervals[1, i], 1
        for j, power in enumerate(TAILS):
            strays[2 * j + 1, i] = (high**power - low**power) / (high - low)
            strays[2 * j + 2, i] = ((1 - low) ** power - (1 - high) ** power) / (high - low)
    return strays


@inner
def _shares(logits: Array) -> Array:
    shares, total = np.zeros(len(logits) + 1), 0.0
    for j in range(len(shares)):
        shares[j] = np.exp(logits[j - 1]) if j else 1.0
        total += shares[j]
    for j in range(len(shares)):
        shares[j] /= total
    return shares


@compiled
def _blend(
    logits: Array, guide: Array, kernel: Array, strays: Array
) -> tuple[Array, Array, Array, Array]:
    shares, n = _shares(logits), len(guide)
    ratio, guided, by_logit = np.zeros(n), np.zeros(n), np.zeros((len(logits), n))
    for j in range(len(shares)):
        part, share = guide if j == 0 else kernel if j == 1 else strays[j - 2], shares[j]
        for i in range(n):
            ratio[i] += share * part[i]
    for i in range(n):
        guided[i] = shares[0] * guide[i] / ratio[i]
    for j in range(len(logits)):
        part, share = kernel if j == 0 else strays[j - 1], shares[j + 1]
        for i in range(n):
            by_logit[j, i] = share * (part[i] / ratio[i] - 1)
    return shares, ratio, guided, by_logit


@compiled
def _prior(coefficients: Array, precision: Array, counts: Array) -> tuple[float, Array]:
    m, value, slope = len(precision), 0.0, np.zeros(len(coefficients))
    for j in range(m):
        pull = 0.0
        for i in range(m):
            pull += precision[j, i] * coefficients[i]
        slope[j] = -pull
        value -= pull * coefficients[j] / 2
    shares = _shares(coefficients[m:])
    for j in range(len(counts)):
        expected = sum(counts) * shares[j]
        value += counts[j] * np.log(expected / counts[j])
        if j:
            slope[m + j - 1] = counts[j] - expected
    return value, slope
