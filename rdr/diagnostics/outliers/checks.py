"""The checks that suit each kind of response."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import singledispatch

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.outliers.cells import LEAST_LEVEL, cell_checks
from rdr.diagnostics.outliers.evidence import Check, Evidence, Kind, thinned
from rdr.diagnostics.outliers.labels import label_checks
from rdr.diagnostics.outliers.residuals import response_deviates, supported
from rdr.diagnostics.outliers.scales import FEW_VALUES, Column, rescale
from rdr.diagnostics.outliers.tails import Prior
from rdr.sample.censored import Censored
from rdr.sample.multiple import Multiple
from rdr.sample.responses import Classes, Numeric, Ordered, Response
from rdr.sample.stratified import Stratified

# Shares of the level. With the predictors' they add up to 1.2, since each is spent in full only on
# a long tail, and the checks overlap.
RESIDUAL_SHARE, RESPONSE_SHARE = 0.65, 0.03

# Real residuals have tails about as long as t(3)'s. A sample must show that its own are longer.
RESIDUAL_PRIOR = Prior(usual=0.3, strength=800)
FITTED_ROWS = 5000  # Scales and regressions are fitted to no more rows. Every row is judged.
LEAST_ROWS = 8  # Fewer are not judged.
CLASS_ROWS = 30  # A smaller class or stratum has its own means, but shares its spreads with others.
ORDINARY = 2.5  # The score of a cell that is about 3.5 deviations out, among six columns.
END_SHARE = 0.02  # More responses at their least or greatest value are a mass, such as at 0.


@dataclass(frozen=True, eq=False)
class Rows:
    """Some of a sample's rows.

    Attributes
    ----------
    order : ndarray
        These rows, in an order that does not depend on how they were given.
    positions : ndarray
        Where they are in the sample.
    lenient : bool
        Whether to judge skewed columns by a root or logarithm, and to allow for extrapolation.
    """

    x: Array
    variates: Array
    order: Array
    positions: Array
    lenient: bool

    @property
    def fitted(self) -> Array:
        return thinned(self.order, FITTED_ROWS)

    def where(self, mask: Array) -> "Rows":
        if mask.all():
            return self
        order = (np.cumsum(mask) - 1)[self.order[mask[self.order]]]
        x = self.x.T[:, mask].T
        return Rows(x, self.variates[mask], order, self.positions[mask], self.lenient)

    def apart(self, codes: Array) -> Iterator[tuple[Array, "Rows"]]:
        """Yield each large class's mask and rows, and the small classes' together, with dummies."""
        sizes = np.bincount(codes)
        # Classes too small for a mean of their own make a pool apart, too mixed to show much.
        pools = np.where(sizes >= CLASS_ROWS, np.arange(len(sizes)), -1 - (sizes < LEAST_LEVEL))
        if 0 < sizes[pools == -1].sum() < CLASS_ROWS and pools.max() >= 0:
            pools[np.where(pools < 0, len(codes) + 1, sizes).argmin()] = -1
        for pool in np.unique(pools[sizes > 0]):
            inside = pools[codes] == pool
            some, members = self.where(inside), np.flatnonzero(pools == pool)
            if pool == -1:
                some = replace(some, x=np.c_[some.x, codes[inside, None] == members[1:]])
            yield inside, some

    def rescale(self, values: Array) -> Column:
        return rescale(values, self.fitted, self.lenient)


@singledispatch
def check_rows(response: Response, rows: Rows, evidence: Evidence) -> None:
    """Add the evidence against some rows. Any kind of response lets the predictors be checked."""
    _check_predictors(rows, evidence)


@check_rows.register
def _numeric(response: Numeric, rows: Rows, evidence: Evidence) -> None:
    if response.levels.max() == 1:
        _classes(Classes(response.values), rows, evidence)
    else:
        _check_numbers(response.values, rows, _check_predictors(rows, evidence), evidence)


@check_rows.register
def _censored(response: Censored, rows: Rows, evidence: Evidence) -> None:
    cells = _check_predictors(rows, evidence)
    _check_numbers(response.values, rows, cells, evidence, lower_bounds=~response.events)


@check_rows.register
def _multiple(response: Multiple, rows: Rows, evidence: Evidence) -> None:
    cells, count = _check_predictors(rows, evidence), len(response.margins)
    for column, margin in enumerate(response.margins):
        _check_numbers(margin.values, rows, cells, evidence, column, count)


@check_rows.register
def _stratified(response: Stratified, rows: Rows, evidence: Evidence) -> None:
    for inside, some in rows.apart(response.strata):
        check_rows(response.pooled.take(np.flatnonzero(inside)), some, evidence)


@check_rows.register
def _classes(response: Classes | Ordered, rows: Rows, evidence: Evidence) -> None:
    """Judge each row among its own class, so that no class is strange for being one."""
    for _, some in rows.apart(response.levels):
        _check_predictors(some, evidence)
    # Predictors that are ordinary in the whole sample can at most be in the wrong class.
    pooled = Evidence(len(rows.x))
    _check_predictors(replace(rows, positions=np.arange(len(rows.x))), pooled)
    evidence.of_predictors[rows.positions[(pooled.pvalues == 1) & (pooled.deviates < ORDINARY)]] = 1
    # Variates of mostly tied columns come in lumps, whose gaps would be taken for evidence.
    tied = np.mean([len(np.unique(c)) <= FEW_VALUES for c in rows.x[rows.fitted].T])
    variates = supported(rows.variates, *rows.x.shape)
    if tied < 0.5 and variates.size:
        checks = label_checks(response.levels, variates, rows.fitted, RESIDUAL_SHARE)
        for check, members in checks:
            evidence.add(check, rows.positions[members])


def _check_predictors(rows: Rows, evidence: Evidence) -> Array:
    """Check the cells, and return them on their scales."""
    columns = [rows.rescale(values) for values in rows.x.T]
    cells = np.array([column.values for column in columns]).T
    distances = np.sqrt(np.einsum("ij,ij->i", cells, cells) / len(columns)) + 0.01
    evidence.remoteness[rows.positions] = distances / (1 + distances) / 2
    if len(cells) >= LEAST_ROWS:
        for check in cell_checks(columns, rows.fitted):
            evidence.add(check, rows.positions)
    return cells


def _check_numbers(
    y: Array,
    rows: Rows,
    cells: Array,
    evidence: Evidence,
    column: int = 0,
    count: int = 1,
    lower_bounds: Array | bool = False,
) -> None:
    """Check one of `count` responses. A value that is only a lower bound cannot be too low."""
    whole = rows.rescale(y)
    if whole.binary or len(y) < LEAST_ROWS:
        return
    # A mass at either end is ordinary for any row, and would distort the others' regression.
    free = np.ones(len(y), bool)
    for at_end in y == y.min(), y == y.max():
        if at_end.sum() > max(END_SHARE * len(y), 3):
            free &= ~at_end
    floors = np.broadcast_to(np.where(lower_bounds, 0, -np.inf), len(y))
    unexplained, spare = np.maximum(whole.values, floors), RESIDUAL_SHARE
    if free.sum() >= LEAST_ROWS:
        some = rows.where(free)
        target, cells = (whole, cells) if some is rows else (some.rescale(y[free]), cells[free])
        if not target.coarse:
            deviates = response_deviates(target, cells, some.variates, some.fitted, rows.lenient)
            unexplained[free] = left = np.maximum(deviates, floors[free])
            kind, share, spare = Kind.RESPONSE_GIVEN_ROW, RESIDUAL_SHARE / count, 0
            evidence.add(
                Check(kind, deviates, share, column, None, left, RESIDUAL_PRIOR), some.positions
            )
    # The response's own tail is as long as its errors', though that may show only at the very end.
    share = (RESPONSE_SHARE + spare / 2) / count
    check = Check(Kind.RESPONSE, whole.values, share, column, whole, unexplained, RESIDUAL_PRIOR)
    evidence.add(check, rows.positions)
