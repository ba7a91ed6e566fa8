"""Further outcomes, for a direction that acts only on how two responses go together.

Such a direction moves the product of their residuals. That is a function of the responses and of
the variates, so a product that is added in vain costs a little precision, but brings no bias.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.estimators.penalized.outcomes import Outcomes
from rdr.estimators.penalized.scores import forward_selection
from rdr.sample.responses import Numeric

LEVEL = 0.1  # The chance of adding a product in vain.
MOST_PRODUCTS = 3  # A few directions cannot need more.
TREND_COLUMNS = 10  # At most, that are taken out of each response.


def with_products(outcomes: Outcomes, x: Array, components: Array) -> Outcomes:
    """Append the products of residuals that go with some column, or with all of them a little."""
    weights, n = outcomes.weights, len(x)
    residuals = [_residuals(x, scores) for scores in outcomes.normal_scores]
    whitened = components[:, : n // 4] / components[:, : n // 4].std(axis=0)
    found = []
    for first, second in combinations(residuals, 2):
        product = Outcomes.of(Numeric(first * second), weights)
        scores = weights * product.normal_scores[0]
        scores /= np.linalg.norm(scores) or 1.0
        by_one = x.shape[1] * chdtrc(1, np.max((scores @ x) ** 2))
        by_all = chdtrc(whitened.shape[1], np.sum((scores @ whitened) ** 2))
        found.append((2 * min(by_one, by_all), product))
    found.sort(key=lambda each: each[0])
    parts = [outcomes] + [each for p, each in found[:MOST_PRODUCTS] if p < LEVEL / len(found)]
    return replace(
        outcomes,
        low=np.vstack([each.low for each in parts]),
        high=np.vstack([each.high for each in parts]),
        targets=np.vstack([outcomes.targets, *(each.normal_scores for each in parts[1:])]),
    )


def _residuals(x: Array, scores: Array) -> Array:
    """Take out the columns that explain more than the best of noise would."""
    most = min(TREND_COLUMNS, len(x) // 4)
    residuals = forward_selection(x, scores, most, 2 * np.log(x.shape[1]))[1]
    return np.where(scores == 0, 0, residuals)  # An outcome is 0 outside its own stratum.
