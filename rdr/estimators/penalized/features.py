"""The few columns that a plan makes of many, for the inner estimator to work on."""

from dataclasses import dataclass, replace

import numpy as np

from rdr._typing import Array
from rdr.estimators.penalized.link import GRIDS
from rdr.estimators.penalized.plan import Plan
from rdr.estimators.penalized.table import Table
from rdr.sample.sample import Sample

# The share of its spread that a column must add to those before it. Leave-one-out values differ
# from exact ones by a multiple of the row's residual, which a near relation would lay bare.
NEW_IF_EXACT = 1e-4
NEW_IF_SHRUNKEN = 0.1
SPARES = 3  # Columns that are tried for each direction that must be made up.


@dataclass(frozen=True, eq=False)
class Features:
    """The columns that escape the penalty, and the shrunken rest of each direction.

    Attributes
    ----------
    sample : Sample
        From which they were learned.
    values : ndarray
        n x q. A shrunken column holds leave-one-out values in the rows that it was learned from.
    weights : ndarray
        Their coefficients on the columns of ``table.x``.
    most_ndim : int
        The most directions that they can be trusted to show. Selected columns show more than are
        there, so a sparse fit is held to the number that paid for its search.
    """

    sample: Sample
    table: Table
    values: Array
    weights: Array
    most_ndim: int

    @classmethod
    def learn(cls, sample: Sample, table: Table, plan: Plan) -> "Features":
        """Carry out a plan. If it gives too few columns for its directions, others are added."""
        problem, places = table.problem(sample)
        found = plan.directions(problem)
        count, nfree = len(found.loadings), len(found.free)
        spare = np.setdiff1d(np.arange(min(count, nfree + SPARES * plan.ndim)), found.free)
        weights = np.hstack([_units(count, found.free), found.shrunken, _units(count, spare)])
        if found.rotated:
            weights = table.axes @ weights
        values, used = table.x @ weights, places >= 0
        shrunken = slice(nfree, nfree + found.shrunken.shape[1])
        least = np.full(weights.shape[1], NEW_IF_EXACT)
        least[shrunken] = NEW_IF_SHRUNKEN

        new = _independent(values[used], least)
        kept = new[: max(np.count_nonzero(new < shrunken.stop), plan.ndim)]
        values[used, shrunken] -= found.optimism[places[used]]
        ndim = found.loadings.shape[1]
        limited = plan.penalty.selects and (len(problem.outcomes) == 1 or ndim < max(GRIDS))
        most = min(ndim, len(kept)) if limited else len(kept)
        return cls(sample, table, values[:, kept], weights[:, kept], most)

    def extended(self, sample: Sample) -> "Features":
        """Return the features with their values in any rows that were appended to their sample."""
        table, added = self.table, sample.x[len(self.values) :]
        if not len(added):
            return self
        values = (table.repaired(added)[:, table.columns] - table.center) / table.scale
        return replace(self, values=np.vstack([self.values, values @ self.weights]))


def _units(count: int, chosen: Array) -> Array:
    """Return some columns of the identity."""
    return np.asarray(np.arange(count)[:, None] == chosen, float)


def _independent(values: Array, least: Array) -> Array:
    """Return the columns that each add their `least` share to the span of the earlier ones."""
    values = values - values.mean(axis=0)
    axes, kept = np.zeros((len(values), 0)), []
    for j, column in enumerate(values.T):
        rest = column - axes @ (column @ axes)
        if (length := np.linalg.norm(rest)) > least[j] * np.linalg.norm(column) + 1e-9:
            axes = np.column_stack([axes, rest / length])
            kept.append(j)
    return np.array(kept, int)
