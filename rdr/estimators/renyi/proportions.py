r"""A mixture's proportions :math:`\pi`: the ratios that they give, their posterior and prior.

The parts are the working model, the kernel estimate, each kind of gross response, and gross
predictors. The loops are short, and as NumPy calls they took a tenth of a small fit.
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
def mixed(
    log_odds: Array, model: Array, kernel: Array, contamination: Array, isolation: Array
) -> tuple[Array, Array, Array]:
    r"""Return each row's :math:`\pi`, its ratio r, and each part's posterior share of that.

    The last part has the ratio 1, and its odds in a row are multiplied by the row's `isolation`.
    """
    last, n = len(log_odds), len(model)
    proportions, posterior = np.empty((last + 1, n)), np.empty((last + 1, n))
    totals, ratios = np.zeros(n), np.zeros(n)
    for c in range(last + 1):
        odds, part = (np.exp(log_odds[c - 1]), kernel) if c else (1.0, model)
        if c > 1:
            part = isolation if c == last else contamination[c - 2]
        for i in range(n):
            posterior[c, i] = odds * part[i]
            proportions[c, i] = posterior[c, i] if c == last else odds
            totals[i] += proportions[c, i]
            ratios[i] += posterior[c, i]
    for i in range(n):
        totals[i], ratios[i] = 1 / totals[i], 1 / ratios[i]
    for c in range(last + 1):
        for i in range(n):
            proportions[c, i] *= totals[i]
            posterior[c, i] *= ratios[i]
    for i in range(n):
        ratios[i] = totals[i] / ratios[i]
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
