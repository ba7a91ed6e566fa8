r"""Influence functions of a scatter that weights each row by its squared distance s.

Such an estimate solves :math:`\mu = E\, w z / E\, w` and :math:`V \propto E\, w z z^\top`. A row
counts in its own right, and by moving the others' weights. The formulas for the second part assume
that the rows' directions from the centre are uniform, and take the distances as they are observed.
Throughout, :math:`\dot w = s\, w'(s)`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rdr._typing import Array

LOG_STEP = 0.1  # Of the differences in log s. It is wide, so as to smooth a weight that jumps.
MIDDLE = 0.35, 0.65  # The quantiles between which the density at the median is measured.
MOST_FEEDBACK = 0.7  # Of the weights, as a share of the direct effect. At 1 it would be unbounded.


class RadialInfluence(NamedTuple):
    """A row z moves the centre by ``location * z``, the scatter by ``shape * zz' + size * I``."""

    location: Array
    shape: Array
    size: Array


class RadialWeights:
    """The weights that a function of s gives to a sample's rows, in p dimensions."""

    def __init__(
        self, squares: Array, weights: Array, p: int, function: Callable[[Array], Array]
    ) -> None:
        self.squares, self.shares, self.p = squares, weights / weights.sum(), p
        self.values = function(squares)
        above, below = function(squares * np.exp(LOG_STEP)), function(squares / np.exp(LOG_STEP))
        self.slopes = (above - below) / (2 * LOG_STEP)

    def of_median(self) -> RadialInfluence:
        """Return the influence when the scatter is scaled to fix the median of s."""
        return self._influence(self._on_log_median())

    def of_moments(self) -> RadialInfluence:
        r"""Return the influence when the scatter has the weighted moments' own scale.

        The weights are then a function of s over its median M. With :math:`e = s - E\,ws / E\,w`,
        the log scale moves by :math:`(w e - E[\dot w e]\, \delta \log M) / E\,ws`.
        """
        total = self.shares @ (self.values * self.squares)
        excess = self.squares - total / (self.shares @ self.values)
        through_median = self.shares @ (self.slopes * excess) * self._on_log_median()
        return self._influence((self.values * excess - through_median) / total)

    def _influence(self, on_log_scale: Array) -> RadialInfluence:
        r"""Add the centre and the shape to the influence on the log of the scale.

        The centre moves by :math:`w z / E[w + 2 \dot w / p]`, and the shape by
        :math:`w (z z^\top - s I / p)\, p / E[w s + 2 \dot w s / (p + 2)]`.
        """
        location = self.values / self._damped(np.ones(len(self.squares)), self.p)
        shape = self.values * self.p / self._damped(self.squares, self.p + 2)
        return RadialInfluence(location, shape, on_log_scale - shape * self.squares / self.p)

    def _damped(self, factors: Array, divisor: int) -> float:
        direct, feedback = self.shares * factors @ np.transpose([self.values, self.slopes])
        return float(direct + max(2 * feedback / divisor, -MOST_FEEDBACK * direct))

    def _on_log_median(self) -> Array:
        """Return each row's influence on the median of log s: its side, over twice the density."""
        low, median, high = np.quantile(
            self.squares, [MIDDLE[0], 0.5, MIDDLE[1]], weights=self.shares, method="inverted_cdf"
        )
        sparsity = np.log(high / low) / (MIDDLE[1] - MIDDLE[0]) if low > 0 else 0.0
        return np.sign(self.squares - median) * sparsity / 2
