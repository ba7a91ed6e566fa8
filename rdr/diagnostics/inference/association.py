r"""Are two sets of residuals associated? One test, with a law that holds in small samples.

Let :math:`g_i` be features of a term and :math:`r_i` features of the response, both less their
regressions on the null model. Under the null hypothesis the scores :math:`s_i = g_i \otimes r_i`
have mean zero, and nearly so if only one of the two regressions is right: this is the generalised
covariance measure of Shah and Peters (2020).

Their sum is judged under two estimates of its variance, and the larger p-value counts. The
sandwich allows any pattern of variances, but is misled when a few rows hold all the information
and their residuals are skewed, as with a rare level and a rare event. The pooled variance is right
there, and misled by unequal variances.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, stdtr

from rdr._moments import cluster_sums
from rdr._typing import Array
from rdr.diagnostics.inference.least_squares import (
    TINY,
    Span,
    orthonormal_basis,
    squares,
)
from rdr.diagnostics.inference.rows import Rows

MOST_LEVERAGE = 0.99  # A row that the null model fits exactly has no residual to enlarge.
MOST_SCORES = 1000  # Entries of a row's score. The response's last features give way to this.
SECOND_CHANCE = 3.0  # The factor on a second p-value, which keeps it from adding to the level.
CERTAIN = 1e-9  # A statistic whose variance under sign changes is below this cannot vary.


class Association(NamedTuple):
    """The sandwich's score statistic, and the p-value."""

    statistic: float
    pvalue: float


def association(term: Array, response: Array, null: Span, rows: Rows) -> Association:
    """Test that the residuals of a term's features are unrelated to those of the response's.

    Both are orthonormal, as `Span.residual_basis` gives them.
    """
    if not term.size or not response.size or null.df_resid <= term.shape[1]:
        return Association(0.0, 1.0)
    response = response[:, : max(MOST_SCORES // term.shape[1], 1)]
    leverage = _leverage(term, null, rows.clusters)
    statistic, pvalue = _sandwich(term, response, leverage, rows.clusters)
    if term.shape[1] == response.shape[1] == 1:
        studentized = _studentized(term, response, leverage, null.df_resid, rows.clusters)
        pvalue = min(pvalue, SECOND_CHANCE * studentized)
    pooled = _pooled(term, response, null.df_resid, rows.root_weights, rows.clusters)
    return Association(statistic, max(pvalue, pooled))


def _sandwich(term: Array, response: Array, leverage: Array, clusters: Array | None) -> Association:
    r"""Return :math:`T = S^\top V^{-1} S`, for :math:`V = \sum_c s_c s_c^\top / (1 - h_c)`.

    The sums are over G clusters, and :math:`h_c` is a cluster's leverage. V is taken at the null
    fit, so T is at most G. Its law is the beta with the moments that T has when the scores' signs
    are flipped at random: mean q and variance :math:`2 (q - \sum_c P_{cc}^2)`, where P projects on
    the q columns of the scores. It tends to chi-squared, and is short-tailed for few clusters.
    """
    products = (term[:, :, None] * response[:, None]).reshape(len(term), -1)
    shrinkage = np.sqrt(1 - np.minimum(leverage, MOST_LEVERAGE))
    basis = orthonormal_basis(cluster_sums(products, clusters) / shrinkage[:, None])
    (count, df), statistic = basis.shape, float(np.sum((shrinkage @ basis) ** 2))
    variance = 2 * (df - np.sum(squares(basis, axis=1) ** 2))
    if variance < CERTAIN:
        return Association(statistic, 1.0)
    size, mean = max(df * (count - df) / variance - 1, CERTAIN), df / count
    return Association(statistic, _beta_tail(statistic / count, size * mean, size * (1 - mean)))


def _studentized(
    term: Array, response: Array, leverage: Array, df_resid: int, clusters: Array | None
) -> float:
    """Return the p-value of one score, by the HC3 sandwich and Satterthwaite's df.

    A strong effect swells the variance at the null fit, and in a small sample so hides itself. This
    variance is taken after fitting the term. With several scores it would be too unsteady.
    """
    slope = (term.T @ response).item()
    errors, information = response - slope * term, cluster_sums(term**2, clusters)[:, 0]
    shrinkage = 1 - np.minimum(leverage + information, MOST_LEVERAGE)
    scores = cluster_sums(term * errors, clusters)[:, 0] / shrinkage
    variance = max(scores @ scores, squares(errors).item() / (df_resid - 1)) + TINY
    df = min(1 / (information @ information), df_resid) - 1
    return float(2 * stdtr(df, -abs(slope) / np.sqrt(variance))) if df >= 1 else 1.0


def _leverage(term: Array, null: Span, clusters: Array | None) -> Array:
    r"""Return the share of each cluster's variance that the null fit takes from its score.

    It is :math:`g_c^\top H_{cc} g_c / g_c^\top g_c`, which for a single row is its hat value.
    """
    if clusters is None:
        return null.leverage
    fitted = np.zeros(clusters.max() + 1)
    for sign, basis in null.parts:
        for column in term.T:
            fitted += sign * squares(cluster_sums(basis * column[:, None], clusters), axis=1)
    return fitted / (np.bincount(clusters, squares(term, axis=1)) + TINY)


def _pooled(
    term: Array, response: Array, df_resid: int, root_weights: Array, clusters: Array | None
) -> float:
    """Return the p-value of Pillai's trace, which for one response is that of the F test.

    Every row has the same variance, and the rows of a cluster all have the same correlation.
    """
    weighted, weights = term * root_weights, root_weights[:, 0] ** 2
    variance = weighted.T @ weighted
    if clusters is not None:
        # The mean product of the residuals of two rows in a cluster, over their mean square.
        residuals = response * root_weights
        together = np.sum(cluster_sums(residuals, clusters) ** 2) - np.sum(residuals**2)
        pairs = np.sum(np.bincount(clusters, weights) ** 2) - np.sum(weights**2)
        correlation = np.clip(together * weights.sum() / (pairs * response.shape[1] + TINY), 0, 1)
        sums = cluster_sums(weighted, clusters)
        variance = (1 - correlation) * variance + correlation * sums.T @ sums
    moments = term.T @ response
    trace = np.sum(moments * np.linalg.lstsq(variance / weights.mean(), moments, rcond=None)[0])
    most, df = min(moments.shape), moments.size
    if most * df_resid <= df:
        return 1.0
    return _beta_tail(trace / most, df / 2, (most * df_resid - df) / 2)


def _beta_tail(value: float, a: float, b: float) -> float:
    return float(betainc(b, a, np.clip(1 - value, 0, 1)))
