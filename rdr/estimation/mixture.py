"""The refined density ratio: a mixture of a guide, the kernel estimate and stray responses."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.estimation.guides import ClassGuide, Guess, Guide, OrderedGuide
from rdr.estimation.sample import Sample, rank_edges

BLUR = 1.5  # Rows added at both ends of a rank interval, so no fit hangs on an exact rank.
TAILS = (8.0, 30.0)  # Powers of the beta laws that hold stray ranks near either end.


@dataclass(frozen=True, eq=False)
class Blend:
    """The mixture at one point, for some rows: everything but the kernel estimate's ratios.

    `shares` are those of the guide, the kernel estimate, and each row of `strays`.
    """

    guess: Guess
    shares: Array
    strays: Array

    def guided(self) -> Array:
        """Return the guide's part of each row's ratio."""
        return self.shares[0] * self.guess.ratio

    def others(self) -> Array:
        """Return the part of each row's ratio that is not the kernel estimate's."""
        return self.guided() + self.shares[2:] @ self.strays

    def by_logit(self, kernel_ratio: Array, ratio: Array) -> Array:
        """Return the derivatives of each row's log ratio with respect to the mixture's logits."""
        parts = np.concatenate([kernel_ratio[None], self.strays])
        return self.shares[1:, None] * (parts / ratio - 1)


class Mixture:
    """The parts of the refined ratio, and the prior on its coefficients.

    The coefficients are the guide's, then the log odds of each other part against the guide.
    A stray response has nothing to do with the predictors. It may fall anywhere or, if responses
    are ordered, among the highest or lowest ranks. Strays put a floor under every ratio, so a
    gross outlier has almost no pull.
    """

    def __init__(self, sample: Sample, weights: Array, rows: Array, ndim: int) -> None:
        terms = 15 if sample.nobs < 80 else 35 if sample.nobs < 1500 else 70
        self.edges, self.levels = rank_edges(sample.levels, weights), sample.levels[rows]
        intervals = self.edges[np.array([self.levels, self.levels + 1])]
        if not sample.categorical:
            blur = np.array([[-BLUR], [BLUR]]) / weights.sum()
            intervals = np.clip(intervals + blur, 0, 1)
        low, high = intervals
        strays = [np.ones(len(rows))]
        self.guide: Guide
        if sample.categorical:
            self.guide = ClassGuide(self.levels, np.diff(self.edges), ndim, terms)
            self.response = self.levels.astype(float)
        else:
            self.guide, self.response = (
                OrderedGuide(intervals, ndim, terms),
                ndtri((low + high) / 2),
            )
            for power in TAILS:
                above, below = intervals**power, (1 - intervals) ** power
                strays += [
                    (above[1] - above[0]) / (high - low),
                    (below[0] - below[1]) / (high - low),
                ]
        self.strays = np.array(strays)
        self.nguide = len(self.guide.precision)
        # Fractions of a row, added to each part, keep every share above 0.
        self.pseudo_counts = np.array([1.0, 0.5] + [0.3] * len(strays))

    def start(self, variates: Array, weights: Array, rows: slice) -> Array:
        """Return rough coefficients for the k x n variates of `rows`."""
        odds = [0.05] + [0.01] * len(self.strays)
        return np.concatenate([self.guide.start(variates, weights, rows), np.log(odds)])

    def blend(self, variates: Array, coefficients: Array, rows: slice) -> Blend:
        """Evaluate the mixture at the k x n variates of `rows`."""
        guess = self.guide.guess(variates, coefficients[: self.nguide], rows)
        return Blend(guess, self._shares(coefficients), self.strays[:, rows])

    def prior(self, coefficients: Array) -> tuple[float, Array]:
        """Return the log prior, which is 0 at its mode, and its gradient."""
        guide, counts = coefficients[: self.nguide], self.pseudo_counts
        pull, expected = self.guide.precision @ guide, counts.sum() * self._shares(coefficients)
        value = counts @ np.log(expected / counts) - pull @ guide / 2
        return value, np.concatenate([-pull, (counts - expected)[1:]])

    def add_prior_curvature(self, curvature: Array) -> None:
        """Add the prior's curvature to a matrix over the coefficients."""
        curvature[: self.nguide, : self.nguide] += self.guide.precision
        curvature[self.nguide :, self.nguide :] += np.diag(self.pseudo_counts[1:])

    def by_weight(self, by_interval: Array, total: float) -> Array:
        """Turn derivatives in the ends of the rank intervals into those in the rows' weights."""
        ends = np.concatenate([self.levels, self.levels + 1])
        by_edge = np.bincount(ends, by_interval.ravel(), len(self.edges))
        by_edge[[0, -1]] = 0
        above = np.cumsum(by_edge[::-1])[::-1]
        return (above[self.levels + 1] - by_edge @ self.edges) / total

    def _shares(self, coefficients: Array) -> Array:
        odds = np.ones(len(self.pseudo_counts))
        odds[1:] = np.exp(coefficients[self.nguide :])
        return odds / odds.sum()
