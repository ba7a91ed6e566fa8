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
from rdr.diagnostics.inference.families import families
from rdr.diagnostics.inference.least_squares import TINY, Span, orthonormal_basis, squares
from rdr.diagnostics.inference.null_model import MOST_AXES, NullModel
from rdr.diagnostics.inference.ridges import Ridge
from rdr.diagnostics.inference.rows import Rows
from rdr.diagnostics.inference.scores import martingale_residuals

# Each kind of effect's share of the level. Most real effects have a trend.
TREND, INTERACTION, CURVATURE, SPREAD, CURVED_SPREAD = 0.70, 0.14, 0.08, 0.05, 0.03
STRATA = 0.3  # A further share, where each stratum may have a trend of its own.
MOST_PAIRED = 5  # Of several responses, how many have their correlations tested.

SEARCH_ROWS = 2000, 20  # Ridges are sought on 2,000 rows, or 20 sqrt(n), to keep their bias small.
CURVED_ROWS = 25_000  # Effects other than the trend are tested on this many rows.
CLIPPED = 0.1  # The share of the response's residuals that are cut off, as in Huber's estimate.
BOUND = 3.0  # Spreads at which the nonlinear features level off.
MOST_SKEWNESS = 0.5  # Of an ordinary term. A rare level has far more.
ORDINARY_LEVEL = 0.02  # Of each test that a term's mean or variance follows the relevant indices.
SOUGHT_LEVEL = 1e-4  # Of the same test on the ridge that was chosen to fit the term best.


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
        self.directions = np.pad(directions, [(0, rows.nindicators), (0, 0)])

    def test(self, columns: Array, related: Array | None = None) -> TermTest:
        """Test that some columns play no part.

        `related` are other columns that were computed from the same variables, as x is to x²;
        `families` finds the commonest kinds unasked. A curve in them would mimic the term, so they
        enter only through the linear index, and only the term's trend is tested.
        """
        kin = [family for family in self._families if np.isin(family, columns).any()]
        excluded = np.unique(
            np.concatenate([columns, *kin, columns if related is None else related])
        )
        axes, derived = self.ranking[~np.isin(self.ranking, excluded)], len(excluded) > len(columns)
        null = NullModel(self.search_rows, columns, axes, self.directions[:, self.strong], derived)
        rows, fewer = self.rows, self.curved_rows
        every = null.span(rows) if rows is fewer else null.condensed_span(rows, fewer)
        residuals = _Residuals.of(every, rows)
        tests = [(TREND, association(residuals.term, residuals.location, every, rows))]
        if not derived:
            if rows is not fewer:
                residuals = _Residuals.of(null.span(fewer), fewer)
            tests += _other_effects(null, residuals, fewer)
        shares = np.array([share for share, _ in tests])
        statistics, pvalues = np.transpose([test for _, test in tests])
        # Šidák's rule with unequal shares, which holds for any correlation of normal statistics.
        with np.errstate(divide="ignore"):
            pvalue = -np.expm1(np.log1p(-pvalues) * shares.sum() / shares).max()
        ordinary = not derived and _is_ordinary(null, self.search_rows)
        return TermTest(statistics.max(), abs(float(pvalue)), ordinary)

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
    def _families(self) -> list[Array]:
        parents = self.ranking[self.ranking < len(self.rows.scale)]  # Strata are no term's kin.
        return families(self.search_rows, parents[: MOST_AXES + 1])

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


class _Residuals(NamedTuple):
    """What a null model's `span` leaves of the scores, with bases for the term and `_location`."""

    span: Span
    scores: Array
    term: Array
    location: Array

    @classmethod
    def of(cls, span: Span, rows: Rows) -> "_Residuals":
        scores = span.residuals(rows.scores, rows.linear.fitted)
        term = span.residual_basis(span.removed, on_shared=span.removed)
        return cls(span, scores, term, _location(span, scores, rows))


def _other_effects(
    null: NullModel, residuals: _Residuals, rows: Rows
) -> list[tuple[float, Association]]:
    """Return the tests of effects that have no trend, each with its share of the level."""
    span, scores, term, location = residuals
    spread = span.residual_basis(_spreads(scores)) if rows.has_spread else scores[:, :0]

    # Were the term part of an index, its effect would be that link's slope times the term.
    modifiers = [ridge.slope(rows.x) for ridge in null.mean[:2]]
    modifiers += [rows.x @ ridge.direction for ridge in null.spread]
    if null.trend.any():
        modifiers.append(rows.x @ null.trend)
    pairs = [
        (INTERACTION / len(modifiers), term * _standardized(modifier, rows), location)
        for modifier in modifiers
    ]
    if rows.nindicators:
        indicators = rows.x[:, None, -rows.nindicators :]
        by_stratum = (term[:, :, None] * indicators).reshape(len(term), -1)
        pairs.append((STRATA, np.hstack([term, by_stratum]), location))
    pairs += [(SPREAD, term, spread)] * rows.has_spread
    if term.shape[1] == 1 and len(np.unique(rows.x[:, null.columns])) > 2:
        column = _standardized((term / rows.root_weights)[:, 0], rows)
        square = column**2 * rows.root_weights
        pairs.append((CURVATURE, np.hstack([term, square, square * column]), location))
        pairs += [(CURVED_SPREAD, square, spread)] * rows.has_spread
    elif term.shape[1] == 1 and null.axes.size:
        # Two values cannot curve, and may act only jointly with a column that shows no sign of it.
        pairs.append((CURVATURE, term * _bounded(rows.x[:, null.axes]), location))
    bases = span.residual_bases([features for _, features, _ in pairs]) if pairs else []
    return [
        (share, association(basis, response, span, rows))
        for (share, _, response), basis in zip(pairs, bases, strict=True)
    ]


def _is_ordinary(null: NullModel, rows: Rows) -> bool:
    """Return `TermTest.ordinary`."""
    linear, roots = null.linear, rows.root_weights
    noise = linear.removed * np.sqrt(len(rows.x))
    if len(null.columns) > 1 or abs(np.mean(noise**3)) > MOST_SKEWNESS:
        return False

    def curved(ridges: list[Ridge]) -> Span:
        features = np.hstack([rows.x[:, :0], *(ridge.features(rows.x) for ridge in ridges)])
        return linear.extended(features * roots)

    def pvalue(explained: Array, simple: Span, wider: Span) -> float:
        """Test that a wider model explains nothing of a simple one's normalised residuals."""
        gain = squares(explained).sum() * simple.df_resid
        return float(chdtrc(max(wider.rank - simple.rank, 1), gain))

    relevant = curved(null.mean + [Ridge.along(rows.x, index) for index in null.indices.T])
    if pvalue(relevant.added.T @ linear.removed, linear, relevant) <= ORDINARY_LEVEL:
        return False
    constant = Span.of(roots)
    sizes = constant.residual_basis(np.abs(noise))
    if pvalue(relevant.fitted(sizes), constant, relevant) <= ORDINARY_LEVEL:
        return False
    own = curved(null.own) if null.own else linear
    return pvalue(own.added.T @ linear.removed, linear, own) > SOUGHT_LEVEL


def _location(span: Span, residuals: Array, rows: Rows) -> Array:
    """Return a basis of the response's residuals, with the largest cut off.

    With large ties the largest are the rare responses, and they stay.
    """
    if rows.survival is not None:
        return span.residual_basis(martingale_residuals(span, rows.root_weights, rows.survival))
    if not rows.has_spread or rows.largest_tie > CLIPPED:
        return orthonormal_basis(residuals, squares(rows.scores))
    roots = rows.root_weights
    bounds = np.quantile(np.abs(residuals) / roots, 1 - CLIPPED, axis=0) * roots
    return span.residual_basis(np.clip(residuals, -bounds, bounds))


def _spreads(residuals: Array) -> Array:
    """Return the residuals' sizes and, for several responses, their products' signed roots."""
    left, right = np.triu_indices(min(residuals.shape[1], MOST_PAIRED), 1)
    products = residuals[:, left] * residuals[:, right]
    return np.hstack([np.abs(residuals), np.sign(products) * np.sqrt(np.abs(products))])


def _bounded(values: Array) -> Array:
    return values / np.sqrt(1 + (values / BOUND) ** 2)


def _standardized(values: Array, rows: Rows) -> Array:
    """Return one bounded column with mean 0."""
    weights = rows.root_weights[:, 0] ** 2
    centred = values - np.average(values, weights=weights)
    return _bounded(centred / np.sqrt(np.average(centred**2, weights=weights) + TINY))[:, None]
