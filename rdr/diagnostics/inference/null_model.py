"""Flexible regressions of the response, and of a term, on the other columns."""

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.inference.details import details
from rdr.diagnostics.inference.least_squares import Span
from rdr.diagnostics.inference.ridges import Pursuit, Ridge, knots_of, spline
from rdr.diagnostics.inference.rows import Rows

MEAN_RIDGES = 3  # For the response's mean. Its spread and the term get one each; more cost power.
SECOND_SHARE = 0.3  # The term gets another if it explains this much, as for a product of columns.
MOST_AXES = 20  # Columns that ridges may use, beside the indices. It keeps the cost linear in p.
CHUNK_ROWS = 2000  # Their features fit in the cache.


class NullModel:
    """The other columns, ridge functions of them, and a spline of the fitted response.

    That last is for the bend that taking ranks puts on a sum of ridges.

    Parameters
    ----------
    rows : Rows
        Those on which the ridges are sought.
    columns : ndarray
        The term's.
    axes : ndarray
        The other columns that ridges may use, the most promising first.
    directions : ndarray
        p x k. They lose the term by their regression on the other columns, and are further axes.
    single_index : bool
        If true, the columns that are not axes enter only linearly and through the spline of the
        fitted response, and no direction is offered.

    Attributes
    ----------
    linear : Span
        The other columns, on the `rows`.
    trend : ndarray
        The direction of the response's linear trend.
    indices : ndarray
        The `directions` without the term.
    mean, spread, own : list of Ridge
        The ridges for the response's mean, for its spread, and for the term.
    """

    def __init__(
        self, rows: Rows, columns: Array, axes: Array, directions: Array, single_index: bool
    ) -> None:
        self.columns, self.axes, roots = columns, axes[:MOST_AXES], rows.root_weights
        self._rows = rows
        self.linear = linear = rows.without(columns)
        scores = Span.of(roots).residuals(rows.scores)
        trends, slopes = rows.fit_without(columns, rows.linear.of_scores)
        self.trend = slopes @ _leading(trends)
        self.indices = rows.fit_without(columns, rows.linear.of_x @ directions)[1]

        offered = 1.0 * (np.arange(len(slopes))[:, None] == self.axes)
        if not single_index:
            offered = np.column_stack([offered, self.trend, self.indices])
        pursuit = Pursuit(rows, offered, linear.df_resid - len(columns))
        self.mean = pursuit.explain(scores, MEAN_RIDGES)
        self.spread: list[Ridge] = []
        if rows.has_spread and not single_index:
            self.spread = pursuit.explain(np.abs(pursuit.span.residuals(scores)), 1)
        term = Span.of(roots).residual_basis(rows.x[:, columns] * roots)
        self.own = pursuit.explain(linear.removed, 1, trending=term)
        if self.own:
            self.own += pursuit.explain(linear.removed, 1, trending=term, least=SECOND_SHARE)
        self._details = details(pursuit, rows, linear.removed, self.own + self.mean, self.axes)

        self._link: Ridge | None = None
        if self.mean or (single_index and pursuit.spare > len(rows.x) ** 0.25 + 2):
            curves = self._curves(rows.x)
            residuals = linear.residuals(rows.scores, rows.linear.fitted)
            self._of_curves = _coefficients(curves * roots, residuals, linear)
            curved = curves @ self._of_curves
            slopes = slopes - rows.fit_without(columns, linear.shared.T @ (curved * roots))[1]
            fitted = rows.x @ slopes + curved
            leading = _leading(Span.of(roots).residuals(fitted * roots))
            self._of_curves = self._of_curves @ leading
            self._link = Ridge(slopes @ leading, knots_of(fitted @ leading))

        # Each stratum has its own slopes on the indices and, if the rows allow, on everything.
        self._nindicators, self._crossed_curves = rows.nindicators, False
        self._crossed = np.column_stack([self.trend, self.indices])
        if rows.nindicators:
            room = max(pursuit.spare, 0) // rows.nindicators
            self._crossed = offered if offered.shape[1] <= room else self._crossed[:, :room]
            room -= self._crossed.shape[1]
            self._crossed_curves = self._pooled(rows.x).shape[1] <= room

    def features(self, x: Array) -> Array:
        """Return the regressors that are not linear."""
        pooled = self._pooled(x)
        if not self._nindicators:
            return pooled
        crossed = np.hstack([x @ self._crossed, *[pooled] * self._crossed_curves])
        by_stratum = crossed[:, :, None] * x[:, None, -self._nindicators :]
        return np.hstack([pooled, by_stratum.reshape(len(x), -1)])

    def _pooled(self, x: Array) -> Array:
        curves = self._curves(x)
        if self._link is None:
            return curves
        fitted = x @ self._link.direction + curves @ self._of_curves
        return np.hstack([curves, spline(fitted, self._link.knots).T])

    def span(self, rows: Rows) -> Span:
        """Return the model's regressors on some rows."""
        linear = self.linear if rows is self._rows else rows.without(self.columns)
        return linear.extended(self.features(rows.x) * rows.root_weights)

    def condensed_span(self, rows: Rows, fewer: Rows) -> Span:
        """Return `span` for very many rows, with the features combined as they are on `fewer`.

        Each target then has one nonlinear regressor, so the features need never be held at once.
        """
        linear, features = fewer.without(self.columns), self.features(fewer.x)
        targets = np.hstack([linear.residuals(fewer.scores, fewer.linear.fitted), linear.removed])
        coefficients = _coefficients(features * fewer.root_weights, targets, linear)
        chunks = np.array_split(rows.x, -(-len(rows.x) // CHUNK_ROWS))
        curves = np.vstack([self.features(chunk) @ coefficients for chunk in chunks])
        return rows.without(self.columns).extended(curves * rows.root_weights)

    def _curves(self, x: Array) -> Array:
        curves = self.mean + self.spread + self.own + self._details
        return np.hstack([x[:, :0], *(curve.features(x) for curve in curves)])


def _coefficients(features: Array, residuals: Array, linear: Span) -> Array:
    """Return the features' coefficients beside a `linear` model, given the targets' residuals."""
    return np.linalg.solve(linear.residual_products(features.T), features.T @ residuals)


def _leading(columns: Array) -> Array:
    """Return the combination of the columns that is longest."""
    return np.linalg.eigh(columns.T @ columns)[1][:, -1]
