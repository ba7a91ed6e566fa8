r"""A mixture's proportions :math:`\pi`: the ratios that they give, their posterior and prior.

The parts are the working model, the kernel estimate, and then each kind of contamination. The loops
are short, and as NumPy calls they took a tenth of a small fit.
"""

import numpy as np

from rdr._compiled import compiled, inner
from rdr._typing import Array


@inner
def _proportions(log_odds: Array) -> Array:
    proportions, total = np.ones(len(log_odds) + 1), 1.0
    for c in range(len(log_odds)):
        proportions[c + 1] = np.exp(log_odds[c])
        total += proportions[c + 1]
    for c in range(len(proportions)):
        proportions[c] /= total
    return proportions


@compiled
def mixed(log_odds: Array, model: Array, kernel: Array, contamination: Array) -> tuple[Array, ...]:
    r"""Return :math:`\pi`, the ratios r, and each part's posterior share :math:`\tau` of them."""
    proportions, n = _proportions(log_odds), len(model)
    ratios, posterior = np.zeros(n), np.empty((len(proportions), n))
    for c in range(len(proportions)):
        part, proportion = (
            model if c == 0 else kernel if c == 1 else contamination[c - 2],
            proportions[c],
        )
        for i in range(n):
            posterior[c, i] = proportion * part[i]
            ratios[i] += posterior[c, i]
    for c in range(len(proportions)):
        for i in range(n):
            posterior[c, i] /= ratios[i]
    return proportions, ratios, posterior


@compiled
def log_prior(coefficients: Array, precision: Array, counts: Array) -> tuple[float, Array]:
    r"""Return :math:`-\beta^\top P \beta / 2 + \sum_c a_c \log(A \pi_c / a_c)`, and its gradient.

    The pseudo-counts a sum to A, and the derivative in a log odds is :math:`a_c - A \pi_c`.
    """
    m, value, gradient = len(precision), 0.0, np.zeros(len(coefficients))
    for j in range(m):
        shrinking = 0.0
        for i in range(m):
            shrinking += precision[j, i] * coefficients[i]
        gradient[j] = -shrinking
        value -= shrinking * coefficients[j] / 2
    proportions = _proportions(coefficients[m:])
    for c in range(len(counts)):
        expected = sum(counts) * proportions[c]
        value += counts[c] * np.log(expected / counts[c])
        if c:
            gradient[m + c - 1] = counts[c] - expected
    return value, gradient
