"""Jackknife standard errors and Wald tests, from each row's Newton step."""

from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.estimation.base import Estimate, Linearization


class Jackknife:
    """The sampling variation of an estimate's directions.

    Only the subspace is identified. Each leave-one-out basis is rotated onto the full one, so
    rotation within the subspace adds no variance.
    """

    def __init__(self, estimate: Estimate, linear: Linearization) -> None:
        white, self.basis = estimate.white, estimate.basis
        n, self.sizes = len(white.z), np.abs(white.root).max(axis=1, keepdims=True)
        self.root = white.root / self.sizes  # So that no unit is too large or small to square.
        self.variates, self.pull = white.z @ self.basis, white.pull
        self.steps = (linear.steps - linear.steps.mean(axis=0)) * np.sqrt(1 - 1 / n)

        # A row that alone holds up a coefficient, as in a level of one row, fits wherever it is put
        # and so shows no error. Its variates are taken to be uncertain by two standard deviations,
        # times the square of its leverage, which is nothing for an ordinary row.
        outside = white.z - self.variates @ self.basis.T
        self.lonely = 2 * outside * (white.trust * white.leverage / n)[:, None]

    @cached_property
    def standard_errors(self) -> Array:
        """The p x k standard errors of the directions, in the predictors' units."""
        # Each refit also rescales its variates to unit scatter, which changes the lengths.
        n = len(self.variates)
        stretches = np.einsum("i,ik,il->ikl", self.pull / (2 * n), self.variates, self.variates)
        changes = self.root @ (self.steps + self.basis @ (stretches - stretches.mean(axis=0)))
        lonely = ((self.lonely @ self.root.T) ** 2).sum(axis=0)
        variances = np.einsum("ipk,ipk->pk", changes, changes) + lonely[:, None]
        return np.sqrt(variances) * self.sizes

    def wald(self, columns: Array) -> tuple[float, int, float]:
        """Return the statistic, degrees of freedom and p-value for no loading on `columns`."""
        (p, k), rows = self.basis.shape, self.root[columns]
        df = len(columns) * k
        if len(columns) > p - k:  # The other columns are too few to span k dimensions.
            return np.inf, df, 0.0
        rows = np.linalg.qr(rows.T)[0].T
        loadings, lonely = (rows @ self.basis).ravel(), self.lonely @ rows.T
        changes = (rows @ self.steps).reshape(-1, df)
        covariance = changes.T @ changes + np.kron(lonely.T @ lonely, np.eye(k))
        statistic = float(loadings @ np.linalg.solve(covariance + 1e-24 * np.eye(df), loadings))
        return abs(statistic), df, float(chdtrc(df, abs(statistic)))
