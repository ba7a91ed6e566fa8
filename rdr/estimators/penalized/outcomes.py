r"""The likelihood of the response's ranks: an ordered probit with a location and a scale.

Each row's rank interval, as normal scores :math:`(l, h)`, has the probability
:math:`P = \Phi(b) - \Phi(a)`, where :math:`a = (l - \mu) / \sigma` and :math:`b = (h - \mu) /
\sigma`. Its density ratio is :math:`(1 - \epsilon) P / P_0 + \epsilon`, where :math:`P_0` is the
interval's length and :math:`\epsilon` the share of rows that are unrelated to their predictors.
"""

from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from rdr._typing import Array
from rdr.sample.multiple import Multiple
from rdr.sample.responses import Classes, Response
from rdr.sample.stratified import Stratified

ENDLESS = 30.0  # A normal score that stands for infinity.
LOG_SCALES = (-4.0, 2.0)  # Wider than any real fit needs, and narrow enough that nothing overflows.
LEAST_PROBABILITY = 1e-13  # A difference of two probabilities below this is rounding error.
RANK_SHARE = 0.1  # Of a scale that follows the targets. It parts those that were cut off alike.
WINSOR = 3.0  # A starting target is cut off at this many times its deviations' 80% quantile.


class RowFit(NamedTuple):
    """The likelihood at given linear predictors. Each entry includes the row's weight.

    Attributes
    ----------
    log_ratios : ndarray
        Each row's log density ratio, summed over the outcomes.
    scores, information : ndarray
        Its derivative in each linear predictor, and the information about that predictor.
    contaminated : ndarray
        The chance that each outcome is unrelated to its predictors.
    """

    log_ratios: Array
    scores: Array
    information: Array
    contaminated: Array


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The response as m ordered outcomes, which are modelled apart.

    The linear predictors are the m locations and then, if `scaled`, the m log scales.

    Attributes
    ----------
    low, high : ndarray
        m x n: the normal scores at the ends of each rank interval.
    targets : ndarray
        m x n numbers that least squares can predict, for a start.
    weights : ndarray
        Of the rows.
    scaled : bool
        False for outcomes with two values, whose scale the location absorbs.
    """

    low: Array
    high: Array
    targets: Array
    weights: Array
    scaled: bool

    @classmethod
    def of(cls, response: Response, weights: Array) -> "Outcomes":
        """Return the outcomes of any kind of response."""
        intervals, targets, share = margins(response, weights)
        low, high = np.clip(ndtri(intervals), -ENDLESS, ENDLESS).transpose(1, 0, 2)
        scaled = bool(np.any((low > -ENDLESS) & (high < ENDLESS)))
        return cls(low, high, targets, share * weights, scaled)

    def __len__(self) -> int:
        return len(self.low)

    @property
    def npredictors(self) -> int:
        """The number of linear predictors."""
        return len(self) * (1 + self.scaled)

    @cached_property
    def _lengths(self) -> Array:
        return np.asarray(ndtr(self.high) - ndtr(self.low) + LEAST_PROBABILITY)

    @property
    def entropy(self) -> float:
        """The mean log density ratio of a perfect prediction."""
        return float(np.average(-np.log(self._lengths).sum(axis=0), weights=self.weights))

    def take(self, rows: Array) -> "Outcomes":
        """Return some rows, with the ranks that they have among all."""
        low, high, targets = self.low[:, rows], self.high[:, rows], self.targets[:, rows]
        return replace(self, low=low, high=high, targets=targets, weights=self.weights[rows])

    @property
    def normal_scores(self) -> Array:
        """The m x n normal scores of the middles of the rank intervals."""
        return np.asarray(ndtri((ndtr(self.low) + ndtr(self.high)) / 2))

    def on_straighter_scale(self, variate: Array) -> "Outcomes":
        """Return a single outcome on its target's scale, if a variate is more linear in that.

        The normal scores of a lumpy response are a wiggly function of it. Where the noise is
        small, a link would then follow the wiggles, and give weight to the wrong rows.
        """
        scores, target = self.normal_scores[0], self.targets[0]
        if not (self.scaled and target.std()):
            return self
        own = (target - target.mean()) / target.std()
        if abs(variate @ own) <= abs(variate @ (scores - scores.mean())) / scores.std():
            return self
        own = (1 - RANK_SHARE) * np.sort(own) + RANK_SHARE * np.sort(scores)
        ends = np.array([self.low, self.high])
        low, high = np.where(np.abs(ends) < ENDLESS, np.interp(ends, np.sort(scores), own), ends)
        return replace(self, low=low, high=high)

    def evaluate(self, predictors: Array, contamination: float) -> RowFit:
        r"""Return the likelihood at the linear `predictors`.

        With :math:`m_1 = (\phi(a) - \phi(b)) / P` and :math:`m_2 = (a \phi(a) - b \phi(b)) / P`,
        the derivatives of log P are :math:`m_1 / \sigma` in the location and :math:`m_2` in the
        log scale. The interval holds the share :math:`s = m_1^2 - m_2` of an exact value's
        information about the location. That about the log scale is taken as :math:`2 s^2`.
        """
        m = len(self)
        scale = np.exp(np.clip(predictors[m:], *LOG_SCALES)) if self.scaled else 1.0
        a, b = (self.low - predictors[:m]) / scale, (self.high - predictors[:m]) / scale
        probability = ndtr(b) - ndtr(a) + LEAST_PROBABILITY
        divisor = np.sqrt(2 * np.pi) * probability
        at_a, at_b = np.exp(-a * a / 2) / divisor, np.exp(-b * b / 2) / divisor
        first, second = at_a - at_b, a * at_a - b * at_b
        share = np.clip(first**2 - second, 0, 1)

        ratios = (1 - contamination) * probability / self._lengths + contamination
        contaminated = self.weights * contamination / ratios
        sound = self.weights - contaminated
        scores, information = sound * first / scale, sound * share / scale**2
        if self.scaled:
            scores = np.concatenate([scores, sound * second])
            information = np.concatenate([information, 2 * sound * share**2])
        return RowFit(self.weights * np.log(ratios).sum(axis=0), scores, information, contaminated)


@singledispatch
def margins(response: Response, weights: Array) -> tuple[Array, Array, float]:
    """Return m x 2 x n rank intervals, m x n targets, and the share of a row that each counts."""
    values = response.coordinates(weights)
    deviations = values - np.median(values)
    limit = WINSOR * np.quantile(np.abs(deviations), 0.8) or np.inf
    return response.rank_intervals(weights)[None], np.clip(deviations, -limit, limit)[None], 1.0


@margins.register
def _each_class_against_the_rest(response: Classes, weights: Array) -> tuple[Array, Array, float]:
    """K indicators hold the information of K - 1, and two classes need only one."""
    indicators = response.features(weights).T
    count = len(indicators)
    if count == 2:
        indicators = indicators[1:]
    rest = 1 - indicators @ weights[:, None] / weights.sum()
    intervals = np.stack([indicators * rest, np.maximum(indicators, rest)], axis=1)
    return intervals, indicators, max(count - 1, 1) / len(indicators)


@margins.register
def _each_response(response: Multiple, weights: Array) -> tuple[Array, Array, float]:
    """Responses that move together count as fewer: m^2 over the sum of squared correlations."""
    intervals, targets, _ = zip(*(margins(each, weights) for each in response.margins), strict=True)
    correlations = np.corrcoef(np.concatenate(intervals).mean(axis=1))
    share = len(correlations) / np.sum(np.nan_to_num(correlations) ** 2)
    return np.concatenate(intervals), np.concatenate(targets), float(min(share, 1))


@margins.register
def _within_strata(response: Stratified, weights: Array) -> tuple[Array, Array, float]:
    """Each stratum has outcomes of its own. Other rows get the interval (0, 1), and say nothing."""
    intervals, targets, shares = [], [], []
    for rows, part in response.parts:
        own_intervals, own_targets, share = margins(part, weights[rows])
        intervals.append(np.tile([[0.0], [1.0]], (len(own_targets), 1, len(weights))))
        targets.append(np.zeros((len(own_targets), len(weights))))
        intervals[-1][:, :, rows] = own_intervals
        targets[-1][:, rows] = own_targets - own_targets.mean(axis=1, keepdims=True)
        shares.append(share)
    return np.concatenate(intervals), np.concatenate(targets), float(np.mean(shares))
