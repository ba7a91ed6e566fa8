"""All the checks of a sample, combined into a p-value and an outlyingness for each row."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.diagnostics.outliers.cells import cell_checks
from rdr.diagnostics.outliers.evidence import DOUBT, Check, Evidence, Kind, thinned
from rdr.diagnostics.outliers.residuals import enough_rows, response_deviates
from rdr.diagnostics.outliers.scales import FEW_ROWS, Column, rescale
from rdr.diagnostics.outliers.tails import TINY
from rdr.sample.responses import Classes, Numeric, Response

# Shares of the level. With the predictors' they add up to 1.2, since the checks overlap.
RESIDUAL_SHARE, RESPONSE_SHARE = 0.35, 0.1

RELUCTANCE = 0.6  # A misfitted link lengthens the tails of residuals, so those are believed sooner.
FITTED_ROWS = 5000  # Scales and regressions are fitted to no more rows. Every row is judged.
LEAST_ROWS = 8  # Fewer are not judged.
CLASS_ROWS = 30  # A class with fewer rows has its own means, but shares its spreads with others.
END_SHARE = 0.02  # More responses at their least or greatest value are a mass, such as at 0.
TIE_BREAK = 1e-7  # The weight of a flagged row's deviate beside its p-value.
TYPICAL = 3  # Deviations within which a row is like the rows of a class.


@dataclass(frozen=True, eq=False)
class Outliers:
    """How strange each row is.

    Attributes
    ----------
    pvalues : ndarray
        The chance that a clean sample has any row as strange. It never rises with `outlyingness`.
    findings : ndarray
        n x 3: the `Kind`, column and sign of what is strangest about the row.
    """

    pvalues: Array
    outlyingness: Array
    findings: Array


def cutoff(alpha: Array | float, n: int) -> Array:
    """Return the outlyingness at which a row's p-value is alpha: Bonferroni's normal deviate."""
    return -ndtri(np.maximum(alpha, 1e-290) / (2 * n))


def find_outliers(x: Array, response: Response, variates: Array, order: Array) -> Outliers:
    """Check every row.

    Parameters
    ----------
    order : ndarray
        The rows, in an order that does not depend on how they were given.
    """
    # A loaded result's variates differ by rounding error, which must not change the order.
    n, variates = len(x), variates.round(9)
    rows = _Rows(np.asfortranarray(x), variates, order, np.arange(n), powers=True)
    evidence = Evidence(n)
    _check(response, rows, evidence)
    pvalues = evidence.pvalues
    if n < FEW_ROWS:  # Order the rows on the given scales, but flag only those far on both.
        evidence = Evidence(n)
        _check(response, _Rows(x, variates, order, rows.positions, powers=False), evidence)
        pvalues = np.maximum(pvalues, evidence.pvalues)

    # The deviates are squeezed below the outlyingness of every row whose p-value raises doubt.
    deviates = np.hypot(evidence.deviates, evidence.remoteness) - np.log(pvalues + TINY) / 2
    scores = deviates / np.sqrt(1 + (deviates / cutoff(DOUBT, n)) ** 2)
    doubted = pvalues < DOUBT
    scores[doubted] = cutoff(pvalues[doubted], n) + TIE_BREAK * np.log1p(deviates[doubted])
    # Raising a p-value keeps it valid. These are raised to agree with the order.
    above = np.flatnonzero(scores >= scores[pvalues < 1].min(initial=np.inf))
    above = above[np.lexsort((-pvalues[above], -scores[above]))]
    pvalues[above] = np.maximum.accumulate(pvalues[above])
    return Outliers(pvalues, scores, evidence.findings)


@dataclass(frozen=True, eq=False)
class _Rows:
    """Some of a sample's rows, with their `positions` in it. `powers` lets scales be chosen."""

    x: Array
    variates: Array
    order: Array
    positions: Array
    powers: bool

    @property
    def fitted(self) -> Array:
        return thinned(self.order, FITTED_ROWS)

    def where(self, mask: Array) -> "_Rows":
        if mask.all():
            return self
        order = (np.cumsum(mask) - 1)[self.order[mask[self.order]]]
        x = self.x.T[:, mask].T
        return _Rows(x, self.variates[mask], order, self.positions[mask], self.powers)

    def rescale(self, values: Array) -> Column:
        return rescale(values, self.fitted, self.powers)

    def check_predictors(self, evidence: Evidence, dummies: Array | None = None) -> Array:
        """Check the cells, and return them on their scales."""
        columns = [self.rescale(values) for values in self.x.T]
        cells = np.array([column.values for column in columns]).T
        distances = np.sqrt(np.einsum("ij,ij->i", cells, cells) / len(columns)) + 0.01
        evidence.remoteness[self.positions] = distances / (1 + distances) / 2
        if len(cells) >= LEAST_ROWS:
            for check in cell_checks(columns, dummies, self.fitted):
                evidence.add(check, self.positions)
        return cells


@singledispatch
def _check(response: Response, rows: _Rows, evidence: Evidence) -> None:
    """Make the checks that suit a kind of response. Any kind's predictors can be checked."""
    rows.check_predictors(evidence)


@_check.register
def _check_numeric(response: Numeric, rows: _Rows, evidence: Evidence) -> None:
    y = response.values
    column = rows.rescale(y)
    if column.binary or len(y) < LEAST_ROWS:
        _check_classes(Classes(y > y.min()), rows, evidence)
        return
    cells = rows.check_predictors(evidence)
    # A mass at either end is ordinary for any row, and would distort the others' regression.
    free = np.ones(len(y), bool)
    for at_end in y == y.min(), y == y.max():
        if at_end.sum() > max(END_SHARE * len(y), 3):
            free &= ~at_end
    unexplained = column.values.copy()
    if free.sum() >= LEAST_ROWS:
        some = rows.where(free)
        target = column if some is rows else some.rescale(y[free])
        if not target.coarse:
            cells = cells if some is rows else cells[free]
            deviates = response_deviates(target, cells, some.variates, some.fitted)
            check = Check(Kind.RESPONSE_GIVEN_ROW, deviates, RESIDUAL_SHARE, reluctance=RELUCTANCE)
            evidence.add(check, some.positions)
            unexplained[free] = deviates
    marginal = Check(Kind.RESPONSE, column.values, RESPONSE_SHARE, 0, column, unexplained)
    evidence.add(marginal, rows.positions)


@_check.register
def _check_classes(response: Classes, rows: _Rows, evidence: Evidence) -> None:
    """Judge each row among its own class, so that no class is strange for being one."""
    codes = response.levels
    sizes = np.bincount(codes)
    pools = np.where(sizes >= CLASS_ROWS, np.arange(len(sizes)), -1)
    if 0 < sizes[pools < 0].sum() < CLASS_ROWS:
        pools[np.where(pools < 0, len(codes), sizes).argmin()] = -1
    for pool in np.unique(pools):
        inside = pools[codes] == pool
        dummies = codes[inside, None] == np.flatnonzero(pools == pool)[1:]
        rows.where(inside).check_predictors(evidence, dummies)
    if enough_rows(len(codes), rows.x.shape[1], rows.variates.shape[1]):
        _check_labels(codes, rows, evidence)


def _check_labels(codes: Array, rows: _Rows, evidence: Evidence) -> None:
    """Check for variates that are far from their own class's, and typical of another's."""
    judged = np.flatnonzero(np.bincount(codes) >= LEAST_ROWS)
    typical = np.zeros(len(codes), bool)
    own = np.zeros(rows.variates.shape)
    for code in judged:
        inside = codes == code
        fitted = thinned(rows.order[inside[rows.order]], FITTED_ROWS)
        deviates = np.array([rescale(v, fitted, powers=False).values for v in rows.variates.T]).T
        own[inside] = deviates[inside]
        typical |= ~inside & (np.abs(deviates).max(axis=1) < TYPICAL)
    for code in judged:
        members = np.flatnonzero(codes == code)
        for values in own[members].T:
            share, unexplained = RESIDUAL_SHARE / rows.variates.shape[1], values * typical[members]
            evidence.add(Check(Kind.CLASS, values, share, unexplained=unexplained), members)
