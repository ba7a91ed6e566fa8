"""The kernel estimate for censored times.

Every part of the mixture must be a law for the *time*, at which a row is judged by the probability
of its rank interval. Then no direction can gain from predicting which rows are censored. The
working model and the contamination are such laws as they stand. The kernel estimate is made one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import binom

from rdr._typing import Array
from rdr.estimators.renyi.kernel_ratio import KernelEstimate
from rdr.estimators.renyi.pairs import pair_squares

MOST_BETAS = 40  # Each costs a pass over the pairs. The default bandwidth asks for about 30.


@dataclass(frozen=True, eq=False)
class IntervalKernelEstimate(KernelEstimate):
    r"""A kernel estimate whose L is the mean, over two rows' intervals, of Bernstein's kernel

    .. math:: \ell(a, b) = B^{-1} \sum_{k=1}^B \beta_k(a) \beta_k(b),

    for the density :math:`\beta_k` of the k-th of B uniform order statistics. As a function of a,
    :math:`\ell` is a density, and its mean over a uniform b is 1. So each neighbour spreads its
    weight over the times that it may have had, and where the time does not depend on the
    predictors the estimate is the marginal law, whatever the censoring depends on.

    Attributes
    ----------
    intervals : ndarray
        The 2 x n rank intervals.
    """

    intervals: Array

    def _similarities(self) -> Array:
        """Return the inner products of `_profiles`, from their lengths and their distances."""
        lengths = (self._profiles**2).sum(axis=0)
        partners = sliding_window_view(np.tile(lengths, 2), self.reach)[1 : len(lengths) + 1]
        return (lengths[:, None] + partners - pair_squares(self._profiles, 1.0, self.reach)) / 2

    _kept_similarities = cached_property(_similarities)

    @cached_property
    def _profiles(self) -> Array:
        r"""The B x n means of :math:`\beta_k / \sqrt B` over each interval.

        Near the median, :math:`\ell` has the spread :math:`\sqrt{\pi / B}` in normal scores, which
        is set to the bandwidth. The integral of :math:`\beta_k` up to a is the chance of at least
        k successes in B trials that each have the chance a.
        """
        assert self.response_width
        count = int(np.clip(np.pi / self.response_width**2, 2, MOST_BETAS))
        k = np.arange(count, 0, -1)[:, None, None]
        chances = binom(count, k) * self.intervals**k * (1 - self.intervals) ** (count - k)
        masses = np.diff(np.cumsum(chances, axis=0), axis=1)[:, 0]
        return masses / (np.diff(self.intervals, axis=0) * np.sqrt(count))
