"""The refined density ratio: a mixture of a guide, the kernel estimate and stray responses."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.estimation.guides import ClassGuide, Guess, Guide, OrderedGuide
from rdr.estimation.sample import Sample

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

    @property
    def guided(self) -> Array:
        """The guide's part of each row's ratio."""
        return self.shares[0] * self.guess.ratio

    def others(self) -> Array:
        """Return the part of each row's ratio that is not the kernel estimate's."""
        return self.guided + self.shares[2:] @ self.strays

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

    It serves some `rows` of a sample whose `rank_edges` and `total` weight are given.
    """

    def __init__(self, sample: Sample, edges: Array, total: float, rows: Array, ndim: int) -> None:
        terms = 15 if sample.nobs < 80 else 35 if sample.nobs < 1500 else 70
        levels = sample.levels[rows]
        intervals = edges[np.array([levels, levels + 1])]
        if not sample.categorical:
            blur = np.array([[-BLUR], [BLUR]]) / total
            intervals = np.clip(intervals + blur, 0, 1)
        low, high = intervals
        strays = [np.ones(len(rows))]
        self.guide: Guide
        if sample.categorical:
            self.guide = ClassGuide(levels, np.diff(edges), ndim, terms)
            self.response = levels.astype(float)
        else:
            self.guide, self.response = (
                OrderedGuide(intervals, ndim, terms, sample.nobs),
                ndtri((low + high) / 2),
            )
            for power in TAILS:
                above, below = intervals**power, (1 - intervals) ** power
                strays += [
                    (above[1] - above[0]) / (high - low),
                    (below[0] - below[1]) / (high - low),
                ]
        self.strays = np.array(strays)
        self.nguide, self.nlogs = len(self.guide.precision), self.guide.nlogs + 1 + len(strays)
        # Fractions of a row, added to each part, keep every share above 0.
        self.pseudo_counts = np.array([1.0, 0.5] + [0.3] * len(strays))

    def start(self, variates: Array, weights: Array) -> Array:
        """Return rough coefficients for k x n variates."""
        odds = [0.05] + [0.01] * len(self.strays)
        return np.concatenate([self.guide.start(variates, weights), np.log(odds)])

    def blend(self, variates: Array, coefficients: Array) -> Blend:
        """Evaluate the mixture at k x n variates."""
        guess = self.guide.guess(variates, coefficients[: self.nguide])
        return Blend(guess, self._shares(coefficients), self.strays)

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

    def _shares(self, coefficients: Array) -> Array:
        odds = np.ones(len(self.pseudo_counts))
        odds[1:] = np.exp(coefficients[self.nguide :])
        return odds / odds.sum()
