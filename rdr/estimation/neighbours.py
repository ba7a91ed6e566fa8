"""The kernel estimate of each row's density ratio, from its neighbours on a ring of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rdr._typing import Array
from rdr.estimation.pairs import pair_pulls, pair_ratios, pair_squares, pair_sums
from rdr.kernels import Kernel

Pullback = Callable[[Array, bool], tuple[Array, Array, float]]


@dataclass(frozen=True, eq=False)
class Neighbours:
    r"""Estimates :math:`r_i = f(y_i \mid u_i) / f(y_i)` for the rows of one ring.

    .. math:: r_i = \frac{\sum_j w_j K_{ij} L_{ij} / f_i + s}{\sum_j w_j K_{ij} + s},
              \qquad f_i = \sum_j w_j L_{ij} \Big/ \sum_j w_j

    where K is the kernel on the variates and L the kernel on the response.

    Attributes
    ----------
    response : ndarray
        With unit spread, or class codes.
    width, response_width : float
        The bandwidths. Classes have none: L is then 1 within a class and 0 between classes.
    shrinkage : float
        s. If it is 0, row i is among its own neighbours, as in the paper. Otherwise it is left
        out, and s imaginary neighbours draw the ratio toward 1.
    reach : int
        The sums run over this many rows on each side of row i. Half the ring makes them exact.
    keep : bool
        Whether to hold on to L, which does not depend on the variates, between calls.
    """

    response: Array
    weights: Array
    kernel: Kernel
    width: float
    response_width: float | None
    shrinkage: float
    reach: int
    keep: bool

    def widened(self, factor: float, shrinkage: float) -> "Neighbours":
        """Return the estimate with both bandwidths multiplied, and another shrinkage."""
        along = self.response_width and self.response_width * factor
        return replace(self, width=self.width * factor, response_width=along, shrinkage=shrinkage)

    def _alike(self) -> Array:
        squares = pair_squares(self.response[None], self.response_width or 1.0, self.reach)
        if self.response_width:
            return self.kernel.value_and_decay(squares)[0]
        return (squares == 0).astype(float)

    _kept = cached_property(_alike)

    @cached_property
    def _peaks(self) -> tuple[float, float]:
        """K and L between a row and itself."""
        peak = float(self.kernel.value(np.zeros(1))[0])
        return peak, peak if self.response_width else 1.0

    @cached_property
    def _frequency(self) -> Array:
        alike = self._kept if self.keep else self._alike()
        sums = pair_sums(alike, alike, self.weights, self.weights)[1]
        return (sums + self.weights * self._peaks[1] + 1e-12) / self._block_weight

    @property
    def _block_weight(self) -> float:
        return self.weights.sum() * min((2 * self.reach + 1) / len(self.weights), 1)

    def ratio(self, variates: Array) -> tuple[Array, Pullback]:
        """Return the ratios at k x n variates, and a function that differentiates them.

        Given the derivative of any sum with respect to the ratios, that function returns its
        derivative with respect to the variates and, if asked, to the neighbours' weights and to the
        log of the response's scale.
        """
        weights, frequency, (peak, alike_peak) = self.weights, self._frequency, self._peaks
        alike = self._kept if self.keep else self._alike()
        near, decay = self.kernel.value_and_decay(pair_squares(variates, self.width, self.reach))
        own = np.zeros(2) if self.shrinkage else peak * np.array([alike_peak, 1])
        prior = self.shrinkage * peak + 1e-12
        sums = pair_sums(near, alike, weights, weights)
        ratio, by_sums = pair_ratios(sums, weights, frequency, own, prior)

        def pullback(outer: Array, by_weight: bool) -> tuple[Array, Array, float]:
            by_joint, by_marginal = outer * by_sums
            pulls = pair_pulls(decay, alike, by_joint, by_marginal, weights, variates)
            shares, by_scale = np.zeros(len(ratio)), 0.0
            if by_weight:
                by_frequency = (prior * by_joint - outer * ratio / frequency) / self._block_weight
                shares += pair_sums(near, alike, by_joint, by_marginal).sum(axis=0)
                shares += pair_sums(alike, alike, by_frequency, by_frequency)[1]
                shares += own[0] * by_joint + own[1] * by_marginal
                shares += (
                    alike_peak * by_frequency
                    - by_frequency @ frequency * self._block_weight / weights.sum()
                )
                if self.response_width and not self.shrinkage:  # Ranks have no scale.
                    line = self.response[None] / self.response_width
                    along = self.kernel.slope(pair_squares(line, 1.0, self.reach))
                    spread = pair_pulls(along, near, by_joint, by_frequency, weights, line)
                    by_scale = 2 * spread[0] @ line[0]
            return pulls / -(self.width**2), shares, by_scale

        return ratio, pullback
