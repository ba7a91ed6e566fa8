"""Finding columns that were computed from others before the fit, as a square or a log is."""

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.inference.least_squares import Span, squares
from rdr.diagnostics.inference.rows import Rows

EXACT = 1e-5  # A fit that leaves this share of a sum of squares is exact, but for rounded cells.
INVOLVED = 1e-4  # A column has a part in such a fit if it accounts for more than this share.
LEAST_ROWS = 5  # A relation that fewer rows could break may hold by chance.


def families(rows: Rows, parents: Array) -> list[Array]:
    """Return sets of columns, each of which is some of the `parents` and functions of them."""
    if len(rows.x) < rows.x.shape[1] + LEAST_ROWS:
        return []
    found = [_monotone_in(rows.x, parent) for parent in parents] + _products(rows, parents)
    return [family for family in found if len(family) > 1]


def _monotone_in(x: Array, parent: int) -> Array:
    """Return the columns that are monotone functions of one, which is among them."""
    steps = np.diff(x[np.argsort(x[:, parent])], axis=0)
    monotone = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    found = np.flatnonzero(monotone & ~steps[steps[:, parent] == 0].any(axis=0))
    varied = np.count_nonzero(x[:, found] != np.median(x[:, found], axis=0), axis=0)
    return found[varied >= LEAST_ROWS]


def _products(rows: Rows, parents: Array) -> list[Array]:
    """Return the columns of each exact linear fit to a product of two, if it needs a third."""
    basis, to_slopes = rows.linear.basis, rows.linear.to_slopes
    left, right = (parents[places] for places in np.triu_indices(len(parents)))
    constant, roots = Span.of(rows.root_weights), rows.root_weights
    products = constant.residuals(rows.x[:, left] * rows.x[:, right] * roots)
    moments, totals = basis.T @ products, squares(products)
    sizes, found = squares(constant.residuals(rows.x * roots)), []
    for i in np.flatnonzero(totals - squares(moments) < EXACT * totals):
        involved = np.flatnonzero((to_slopes @ moments[:, i]) ** 2 * sizes > INVOLVED * totals[i])
        pair = [left[i], right[i]]
        if np.setdiff1d(involved, pair).size:
            found.append(np.union1d(involved, pair))
    return found
