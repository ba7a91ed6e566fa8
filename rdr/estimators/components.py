"""Single responses that together stand for several.

The margins carry every direction but one that acts only on how two responses go together. That one
changes the spread of their sum and of their difference.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import chdtrc, ndtri

from rdr._typing import Array
from rdr.sample.multiple import Multiple
from rdr.sample.responses import Numeric, Response
from rdr.sample.stratified import Stratified
from rdr.sample.whitening import Whitened

LEVEL = 0.01  # The chance of adding a pair in vain, which costs time and a little accuracy.
MOST_PAIRS = 3  # A few directions cannot need more.


def components(white: Whitened) -> list[Response]:
    """Return each margin, and the sum and difference of the pairs whose correlation varies."""
    response = white.response
    several = response.pooled if isinstance(response, Stratified) else response
    assert isinstance(several, Multiple)
    weights = white.weights * white.robustness
    scores = np.array([ndtri(margin.mid_ranks(white.weights)) for margin in several.margins])
    found: list[Response] = list(several.margins)
    for j, k in _varying_pairs(white.z, scores, weights):
        found += [Numeric(scores[j] + scores[k]), Numeric(scores[j] - scores[k])]
    if isinstance(response, Stratified):
        return [replace(response, values=each.values, pooled=each) for each in found]
    return found


def _varying_pairs(z: Array, scores: Array, weights: Array) -> list[tuple[int, int]]:
    """Return the pairs whose linear residuals' product has a trend, or curvature, in z."""
    (n, p), roots = z.shape, np.sqrt(weights)
    design = np.column_stack([np.ones(n), z])
    slopes = np.linalg.lstsq(design * roots[:, None], scores.T * roots[:, None])[0]
    residuals = scores - (design @ slopes).T
    pvalues = {}
    for j, k in combinations(range(len(scores)), 2):
        ranks = Numeric(residuals[j] * residuals[k]).mid_ranks(weights) - 0.5
        e = weights * ranks / np.linalg.norm(weights * ranks)
        # Without dependence, each entry of these is standard normal, and the diagonal has twice
        # that variance.
        trend, curvature = e @ z, (z.T * e) @ z
        tails = chdtrc(p, trend @ trend), chdtrc(p * (p + 1) / 2, (curvature**2).sum() / 2)
        pvalues[j, k] = 2 * min(tails)
    best = sorted(pvalues, key=pvalues.__getitem__)[:MOST_PAIRS]
    return [pair for pair in best if pvalues[pair] < LEVEL / len(pvalues)]
