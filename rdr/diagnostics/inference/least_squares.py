"""Least squares by orthonormal bases. Weighted rows arrive multiplied by their weights' roots."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rdr._typing import Array

DEPENDENT = 1e-10  # Less than this share of a column's sum of squares is left only by rounding.
TINY = 1e-100  # Stands for a sum of squares of 0 in a divisor.


def squares(values: Array, axis: int = 0) -> Array:
    """Return the sums of squares of a matrix's columns or, with ``axis=1``, of its rows."""
    return np.einsum("ij,ij->j" if axis == 0 else "ij,ij->i", values, values)


def orthonormal_basis(columns: Array, sizes: Array | None = None) -> Array:
    """Return an orthonormal basis of the columns' span, which may have fewer columns.

    Residuals come with `sizes`, their sums of squares before the regression, so that rounding
    error is not taken for a direction.
    """
    gram = columns.T @ columns
    scales = np.sqrt((gram.diagonal() if sizes is None else sizes) + TINY)
    values, vectors = np.linalg.eigh(gram / np.outer(scales, scales))
    kept = values > DEPENDENT
    return columns @ (vectors[:, kept] / np.sqrt(values[kept]) / scales[:, None])


def _projection(basis: Array, values: Array) -> Array:
    """Return B B' values, stored by columns, in which order narrow matrices are quickest."""
    coordinates = values.T @ basis
    # BLAS is slow at an outer product.
    return (coordinates * basis.T if basis.shape[1] == 1 else coordinates @ basis.T).T


@dataclass(frozen=True, eq=False)
class Span:
    """The regressors of a model: those of `shared`, less the directions `removed`, plus `added`.

    All three are orthonormal. Every term's null model shares the first, so none needs a copy of it.
    A pass over it is the dearest step of a test, so what is known of it can be supplied.
    """

    shared: Array
    removed: Array
    added: Array
    shared_leverage: Array | None = None

    @classmethod
    def of(cls, columns: Array) -> "Span":
        """Return the span of some columns."""
        return cls(orthonormal_basis(columns), columns[:, :0], columns[:, :0])

    @property
    def rank(self) -> int:
        """The number of regressors."""
        return int(self.shared.shape[1] - self.removed.shape[1] + self.added.shape[1])

    @property
    def df_resid(self) -> int:
        """The number of rows less the number of regressors."""
        return len(self.shared) - self.rank

    @property
    def parts(self) -> list[tuple[int, Array]]:
        """The sign and basis of each part of the hat matrix, which is the sum of ``sign B B'``."""
        parts = (1, self.shared), (-1, self.removed), (1, self.added)
        return [(sign, basis) for sign, basis in parts if basis.size]

    @cached_property
    def leverage(self) -> Array:
        """The diagonal of the hat matrix."""
        shared = self.shared_leverage
        shared = squares(self.shared, axis=1) if shared is None else shared
        return shared - squares(self.removed, axis=1) + squares(self.added, axis=1)

    def fitted(self, values: Array, on_shared: Array | None = None) -> Array:
        """Return the fitted values of each column. `on_shared` are those from `shared` alone."""
        fitted = _projection(self.shared, values) if on_shared is None else np.copy(on_shared)
        for sign, basis in self.parts[1:]:
            fitted += sign * _projection(basis, values)
        return fitted

    def residuals(self, values: Array, on_shared: Array | None = None) -> Array:
        """Return the values less their `fitted` values."""
        return values - self.fitted(values, on_shared)

    def residual_basis(self, values: Array, on_shared: Array | None = None) -> Array:
        """Return an orthonormal basis of the `residuals`."""
        return orthonormal_basis(self.residuals(values, on_shared), squares(values))

    def residual_bases(self, blocks: list[Array]) -> list[Array]:
        """Return the `residual_basis` of each block of columns, from one regression."""
        ends = np.cumsum([block.shape[1] for block in blocks])
        residuals = np.hsplit(self.residuals(np.hstack(blocks)), ends[:-1])
        return list(map(orthonormal_basis, residuals, map(squares, blocks)))

    def residual_products(self, rows: Array) -> Array:
        r"""Return :math:`F (I - H) F^\top`, for variables as the rows of F or of a stack of F's.

        A trace of ridge is added, since tied values make a spline's features dependent, and those
        of a dummy have no residuals.
        """
        products: Array = rows @ rows.mT
        floor = (DEPENDENT * products + TINY) * np.eye(rows.shape[-2])
        for sign, basis in self.parts:
            moments = rows.reshape(-1, len(basis)) @ basis  # One product, for the whole stack.
            moments = moments.reshape(*rows.shape[:-1], basis.shape[1])
            products -= sign * moments @ moments.mT
        return products + floor

    def extended(self, regressors: Array) -> "Span":
        """Return the span with more regressors."""
        return replace(self, added=np.hstack([self.added, self.residual_basis(regressors)]))
