"""The rows on which to fit a linear model, so that outliers cannot mask themselves.

The model regresses q targets on k columns. With a constant alone, the search is for the minimum
covariance determinant; with one target, it is for least trimmed squares.
"""

import numpy as np
from scipy.special import chdtri, fdtrc, gammaln

from rdr._typing import Array

SEARCHED_ROWS = 500  # The search for the best subset looks at no more rows.
SEARCHED_COLUMNS = 40  # With more, no random start is clean, so the longest rows start outside.
WORK = 3e6  # Starts times rows times columns squared: the budget of one round of the search.
STARTS = 10, 300  # The fewest and the most, whatever the budget.
FINALISTS = 5
SMALL = 100  # Below this many rows, or ten to a column, setting rows aside has to be justified.
LEVEL = 0.05  # Of the test that justifies it.
TRIM = 1e-3  # In a larger sample, rows beyond this tail of the normal law are set aside.


def sound_rows(design: Array, targets: Array, noise: Array) -> Array:
    """Return a mask of the rows that agree with the majority.

    Parameters
    ----------
    design, targets : ndarray
        n x k and n x q.
    noise : ndarray
        A variance to add to each target's, so that ties are not taken for an exact fit.
    """
    n, (k, q) = len(design), (design.shape[1], targets.shape[1])
    model = _Model(design, targets, noise)
    if k + q > SEARCHED_COLUMNS:
        lengths = np.square(model.columns).sum(axis=1)
        kept = lengths <= np.quantile(lengths, 0.9)
    elif n < max(SMALL, 10 * (k + q)):
        return _justified(model)
    else:
        rows, kept = np.arange(0, n, -(-n // SEARCHED_ROWS)), np.zeros(n, bool)
        kept[rows] = _concentrated(_Model(design[rows], targets[rows], noise))[0]
    for _ in range(3):
        squares = model.fit(kept[None])[0][0]
        squares[kept] /= np.maximum(1 - squares[kept], 1e-9)  # As if each were left out.
        kept = squares * chdtri(q, 0.5) <= np.median(squares) * chdtri(q, TRIM)
    return kept


class _Model:
    """Least squares on many subsets of the rows at once."""

    def __init__(self, design: Array, targets: Array, noise: Array) -> None:
        self.columns = np.hstack([design, targets])
        self.n, self.k, self.q = len(design), design.shape[1], targets.shape[1]
        self.noise = np.diag(np.append(np.full(self.k, 1e-6), noise))

    def factors(self, subsets: Array) -> Array:
        """Return the Cholesky factor of each subset's sums of squares and products."""
        products = (self.columns.T * subsets[:, None]) @ self.columns
        return np.linalg.cholesky(products + subsets.sum(axis=1)[:, None, None] * self.noise)

    def fit(self, subsets: Array) -> tuple[Array, Array]:
        """Return every row's squared residual distance, and the residuals' log determinant."""
        factors = self.factors(subsets)
        residuals = np.linalg.inv(factors)[:, self.k :] @ self.columns.T
        pivots = np.diagonal(factors, axis1=1, axis2=2)[:, self.k :]
        return np.einsum("sjn,sjn->sn", residuals, residuals), 2 * np.log(pivots).sum(axis=1)


def _nearest(squares: Array, sizes: Array | int) -> Array:
    """Return masks of the rows with the least distances."""
    return squares.argsort(axis=1).argsort(axis=1) < np.reshape(sizes, (-1, 1))


def _concentrated(model: _Model) -> Array:
    """Return the best subsets after Rousseeuw and Van Driessen's concentration steps, in order."""
    n, width = model.columns.shape
    size = max((n + width + 1) // 2, int(0.6 * n))
    count = int(np.clip(WORK / (n * max(width, 10) ** 2), *STARTS))
    subsets = _nearest(np.random.default_rng(0).random((count, n)), width + 1)
    subsets[0] = _nearest(np.square(model.columns).sum(axis=1)[None], size)[0]
    subsets[1] = True
    for step in range(6):
        squares, log_dets = model.fit(subsets)
        if step >= 2:
            squares = squares[np.unique(log_dets.round(8), return_index=True)[1][:FINALISTS]]
        subsets = _nearest(squares, size)
    return subsets


def _justified(model: _Model) -> Array:
    """Return the subset whose omitted rows are most significant, or all rows if none are.

    In a small sample some subset always fits much better than the whole. So each p-value is
    multiplied by the number of ways to omit that many rows. They are tested as scattered, by
    Wilks's lambda, and as a cluster with one shift, by Hotelling's test.
    """
    n, k, q = model.n, model.k, model.q
    everything, subsets = np.ones((1, n), bool), _concentrated(model)
    omitted = np.arange(1, min(n - subsets[0].sum(), 25) + 1)
    if not len(omitted):
        return everything[0]
    whole, log_det = model.fit(everything)
    squares = np.repeat(np.vstack([model.fit(subsets)[0], whole]), len(omitted), axis=0)
    omitted = np.resize(omitted, len(squares))
    candidates = _nearest(model.fit(_nearest(squares, n - omitted))[0], n - omitted)
    scattered = _wilks(model.fit(candidates)[1] - log_det, q, omitted, n - k - omitted)

    # Lambda for one shift is the share of the cluster's indicator that the targets leave over.
    scores = np.linalg.solve(model.factors(everything)[0], model.columns.T) @ ~candidates.T
    left = np.maximum(omitted - np.cumsum(scores**2, axis=0)[[k - 1, -1]], 1e-12)
    clustered = _wilks(np.log(left[1] / left[0]), q, np.ones(len(omitted)), n - k - 1)

    ways = gammaln(n + 1) - gammaln(omitted + 1) - gammaln(n - omitted + 1)
    log_pvalues = np.log(np.minimum(scattered, clustered) + 1e-300) + ways
    return candidates[log_pvalues.argmin()] if log_pvalues.min() < np.log(LEVEL) else everything[0]


def _wilks(log_lambda: Array, q: int, df: Array, df_resid: Array | int) -> Array:
    """Return the p-value of Wilks's lambda for q targets, by Rao's F approximation."""
    sums = q**2 + df**2 - 5
    root = np.sqrt(np.where(sums > 0, (q**2 * df**2 - 4) / np.maximum(sums, 1), 1))
    denominator = (df_resid - (q - df + 1) / 2) * root - q * df / 2 + 1
    statistic = np.expm1(np.maximum(-log_lambda, 0) / root) * denominator / (q * df)
    return fdtrc(q * df, denominator, statistic)
