r"""Score tests that the response is independent of a term, given the other predictors.

Each test is made at a null model that is fitted without the term, so no fit can flatter it. The
null model is linear in the other columns, plus ridge functions of them. The term is then tested
for a trend and for four other kinds of effect, and the p-values are combined.

Nothing here depends on the estimator or on its dimension, except that a direction far too strong
for chance is offered to the null model as a start.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.diagnostics.inference.association import Association, association
from rdr.diagnostics.inference.least_squares import TINY, Span, squares
from rdr.diagnostics.inference.ridges import Pursuit, Ridge
from rdr.diagnostics.inference.rows import Rows

# Each kind of effect's share of the level. Most real effects have a trend.
TREND, INTERACTION, CURVATURE, SPREAD, CURVED_SPREAD = 0.70, 0.14, 0.08, 0.05, 0.03

MEAN_RIDGES = 3  # For the response's mean. Its spread and the term get one each; more cost power.
MOST_AXES = 20  # Columns that ridges may use, beside the indices. It keeps the cost linear in p.
SEARCH_ROWS = 2000, 30  # Ridges are sought on 2,000 rows, or 30 sqrt(n): enough to leave no bias.
CURVED_ROWS = 30_000  # Effects other than the trend are tested on this many rows.
CLIPPED = 0.1  # The share of the response's residuals that are cut off, as in Huber's estimate.
BOUND = 3.0  # Spreads at which the nonlinear features level off.
MOST_SKEWNESS = 0.5  # Of an ordinary term. A rare level has far more.
ORDINARY_LEVEL = 0.03  # Of each test that a term's mean or variance follows the other columns.


class TermTest(NamedTuple):
    """The outcome for one term.

    Attributes
    ----------
    statistic : float
        The largest of the score statistics.
    ordinary : bool
        Whether the term looks like one column that is linear in the others, plus symmetric noise
        of constant variance. Inverse regression assumes so.
    """

    statistic: float
    pvalue: float
    ordinary: bool = False


class TermTests:
    """Tests of any sets of columns of some rows.

    Parameters
    ----------
    directions : ndarray
        The p x k directions of a fit, in the units of ``rows.x``.
    """

    def __init__(self, rows: Rows, directions: Array) -> None:
        least, factor = SEARCH_ROWS
        self.rows, self.curved_rows = rows, rows.thinned(CURVED_ROWS)
        count = max(least, int(factor * len(rows.x) ** 0.5), 4 * rows.x.shape[1])
        self.search_rows = rows.thinned(count)
        self.directions = directions

    def test(self, columns: Array, related: Array | None = None) -> TermTest:
        """Test that some columns play no part.

        `related` are other columns that were computed from the same variables, as x is to x². A
        curve in them would mimic the term, so they enter only through the linear index, and only
        the term's trend is tested.
        """
        null = NullModel(self, columns, columns[:0] if related is None else related)
        tests = [(TREND, null.trend(self.rows))]
        if not null.related.size:
            tests += null.other_effects(self.curved_rows)
        shares = np.array([share for share, _ in tests])
        statistics, pvalues = np.transpose([test for _, test in tests])
        # Šidák's rule with unequal shares, which holds for any correlation of normal statistics.
        with np.errstate(divide="ignore"):
            pvalue = -np.expm1(np.log1p(-pvalues) * shares.sum() / shares).max()
        return TermTest(statistics.max(), float(pvalue) + 0.0, null.is_ordinary())

    @cached_property
    def strong(self) -> Array:
        r"""A mask of the directions whose link is too strong to have been found by chance.

        Among all directions of p columns, the best spline with m df gains a chi-squared of less
        than about :math:`(\sqrt{m} + 2 \sqrt{p})^2` on noise. The root is given a margin of 2.
        """
        rows, strong = self.search_rows, np.zeros(self.directions.shape[1], bool)
        span = Span.of(rows.root_weights)
        for i, direction in enumerate(self.directions.T):
            curve = Ridge.along(rows.x, direction).features(rows.x)
            features = np.column_stack([rows.x @ direction, curve]) * rows.root_weights
            wider, before = span.extended(features), span.residuals(rows.scores)
            targets = [before, np.abs(wider.residuals(before))] if rows.has_spread else [before]
            for residuals in map(span.residual_basis, targets):
                unexplained = np.maximum(squares(wider.residuals(residuals)), TINY)
                gain = -min(rows.nunits, wider.df_resid) * np.log(unexplained).sum()
                df = features.shape[1] * residuals.shape[1]
                strong[i] |= gain > (np.sqrt(df) + 2 * np.sqrt(len(direction)) + 2) ** 2
            if strong[i]:
                span = wider
        return strong

    @cached_property
    def ranking(self) -> Array:
        """The columns, from the one that says most about the response on its own."""
        rows = self.search_rows
        if rows.x.shape[1] <= MOST_AXES:
            return np.arange(rows.x.shape[1])
        constant = Span.of(rows.root_weights)
        centred = constant.residuals(rows.scores)
        response = constant.residual_basis(np.hstack([centred, np.abs(centred)]))
        explained = np.zeros(rows.x.shape[1])
        for power in (1, 2):
            features = constant.residuals(_bounded(rows.x) ** power * rows.root_weights)
            explained += squares(response.T @ features) / (squares(features) + TINY)
        return np.argsort(-explained, kind="stable")


class NullModel:
    """Regressions of the response, and of a term, on the other columns.

    Attributes
    ----------
    index : ndarray
        The direction of the response's linear trend.
    mean, spread, own : list of Ridge
        The ridges for the response's mean, for its spread, and for the term.
    """

    def __init__(self, tests: TermTests, columns: Array, related: Array) -> None:
        rows = self.search_rows = tests.search_rows
        self.columns, self.related = columns, related
        linear, to_slopes = rows.without(columns)
        variates = rows.x @ tests.directions[:, tests.strong] * rows.root_weights
        trends = linear.shared.T @ Span.of(rows.root_weights).residuals(rows.scores)
        leading = np.linalg.svd(trends, full_matrices=False)[2][:1].T
        # The strong directions lose the term by their regression on the other columns.
        self.indices = to_slopes @ np.hstack([trends @ leading, linear.shared.T @ variates])

        others = tests.ranking[~np.isin(tests.ranking, np.append(columns, related))][:MOST_AXES]
        axes = 1.0 * (np.arange(len(to_slopes))[:, None] == others)
        if not related.size:
            axes = np.hstack([axes, self.indices])
        pursuit = Pursuit(rows, axes, linear.df_resid - len(columns))
        self.mean = [Ridge.along(rows.x, self.indices[:, 0])] if related.size else []
        targets = self._fitted(rows, self.mean).residuals(rows.scores) if self.mean else rows.scores
        self.mean += pursuit.explain(targets, MEAN_RIDGES)
        self.spread: list[Ridge] = []
        if rows.has_spread and not related.size:
            self.spread = pursuit.explain(np.abs(pursuit.span.residuals(rows.scores)), 1)
        self.own = pursuit.explain(linear.removed, 1)
        self._last: tuple[Rows, Span, Array] | None = None

    def trend(self, rows: Rows) -> Association:
        """Test the term's columns against the response's mean."""
        span, residuals = self._residuals(rows)
        term = span.residual_basis(span.removed)
        location = span.residual_basis(_clipped(residuals, rows))
        return association(term, location, span, rows.root_weights, rows.clusters)

    def other_effects(self, rows: Rows) -> list[tuple[float, Association]]:
        """Return the tests of effects that have no trend, each with its share of the level."""
        span, residuals = self._residuals(rows)
        term, location = span.residual_basis(span.removed), _clipped(residuals, rows)
        location, spread = map(span.residual_basis, (location, np.abs(residuals)))

        # Were the term part of an index, its effect would be that link's slope times the term.
        modifiers = [ridge.slope(rows.x) for ridge in self.mean[:2]]
        modifiers += [rows.x @ ridge.direction for ridge in self.spread]
        modifiers += [rows.x @ self.indices[:, 0]] * bool(self.indices[:, 0].any())
        pairs = [
            (INTERACTION / len(modifiers), term * _standardized(modifier, rows), location)
            for modifier in modifiers
        ]
        pairs += [(SPREAD, term, spread)] * rows.has_spread
        if term.shape[1] == 1 and len(np.unique(rows.x[:, self.columns])) > 2:
            column = _standardized((term / rows.root_weights)[:, 0], rows)
            square = column**2 * rows.root_weights
            pairs.append((CURVATURE, np.hstack([term, square, square * column]), location))
            pairs += [(CURVED_SPREAD, square, spread)] * rows.has_spread
        return [
            (share, association(span.residual_basis(a), b, span, rows.root_weights, rows.clusters))
            for share, a, b in pairs
        ]

    def is_ordinary(self) -> bool:
        """Return `TermTest.ordinary`."""
        rows = self.search_rows
        if len(self.columns) > 1 or self.related.size or self.own:
            return False
        linear = rows.without(self.columns)[0]
        noise = linear.removed * np.sqrt(len(rows.x))
        if abs(np.mean(noise**3)) > MOST_SKEWNESS:
            return False
        along = [Ridge.along(rows.x, index) for index in self.indices.T[1:]]
        curved = self._fitted(rows, self.mean + self.spread + along)
        constant = Span.of(rows.root_weights)
        for values, simple in ((noise, linear), (np.abs(noise), constant)):
            left = squares(curved.residuals(simple.residual_basis(values))).sum()
            gain, df = (1 - left) * simple.df_resid, curved.rank - simple.rank
            if df and chdtrc(df, gain) < ORDINARY_LEVEL:
                return False
        return True

    def _residuals(self, rows: Rows) -> tuple[Span, Array]:
        """Return the null model on some rows, and the response's residuals from it."""
        if self._last is None or self._last[0] is not rows:
            span = self._fitted(rows, self.mean + self.spread + self.own)
            if self.mean:
                span = span.extended(_link(rows.scores - span.residuals(rows.scores), rows))
            self._last = rows, span, span.residuals(rows.scores)
        return self._last[1:]

    def _fitted(self, rows: Rows, ridges: list[Ridge]) -> Span:
        span = rows.without(self.columns)[0]
        for ridge in ridges:
            span = span.extended(ridge.features(rows.x) * rows.root_weights)
        return span


def _link(fitted: Array, rows: Rows) -> Array:
    """Return a spline of the fitted values, for the bend that ranking puts on a sum of ridges."""
    centred = Span.of(rows.root_weights).residuals(fitted)
    leading = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    values = centred / rows.root_weights
    return Ridge.along(values, leading).features(values) * rows.root_weights


def _clipped(residuals: Array, rows: Rows) -> Array:
    """Cut off the largest residuals. With large ties they are the rare responses, so they stay."""
    if not rows.has_spread or rows.largest_tie > CLIPPED:
        return residuals
    bounds = np.quantile(np.abs(residuals) / rows.root_weights, 1 - CLIPPED, axis=0)
    return np.clip(residuals, -bounds * rows.root_weights, bounds * rows.root_weights)


def _bounded(values: Array) -> Array:
    return values / np.sqrt(1 + (values / BOUND) ** 2)


def _standardized(values: Array, rows: Rows) -> Array:
    """Return one bounded column with mean 0."""
    weights = rows.root_weights[:, 0] ** 2
    centred = values - np.average(values, weights=weights)
    return _bounded(centred / np.sqrt(np.average(centred**2, weights=weights) + TINY))[:, None]
