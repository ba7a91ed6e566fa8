r"""Jackknife standard errors and Wald tests.

1. The estimator's `Sensitivity` gives the step :math:`d_i` that its basis takes without row i.
2. Steps are summed within clusters, if there are any, and centred.
3. The variance of a loading is the jackknife's, :math:`(1 - 1 / m) \sum_i d_i^2` over m steps, once
   they are put in the predictors' units.
"""

from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.estimators.base import Sensitivity

LONE_SPREAD = 2.0  # Standard deviations by which a lone row's variates are taken to be uncertain.
LEAST_VARIANCE = 1e-24  # Of a whitened loading, so that an exact fit has a finite statistic.


class Jackknife:
    """The sampling variation of an estimate's directions.

    Only the subspace is identified. Each leave-one-out basis is rotated onto the full one, so
    rotation within the subspace adds no variance.
    """

    def __init__(self, sensitivity: Sensitivity) -> None:
        self.estimate, self.basis = sensitivity.estimate, sensitivity.estimate.basis
        white, root = self.estimate.white, self.estimate.white.whitening.root
        self.groups = white.sample.clusters if sensitivity.groups is None else sensitivity.groups
        self.sizes = np.abs(root).max(axis=1, keepdims=True)
        self.root = root / self.sizes  # So that no unit is too large or small to square.
        self.steps = self._deviations(sensitivity.steps)

        # A row that alone holds up a coefficient, as in a level of one row, fits wherever it is put
        # and so shows no error. It is given one that grows as the square of its leverage, which is
        # nothing for an ordinary row.
        outside = white.z - self.estimate.variates @ self.basis.T
        self.lone = (
            LONE_SPREAD * outside * (white.robustness * white.leverage / white.nobs)[:, None]
        )

    @cached_property
    def standard_errors(self) -> Array:
        r"""The p x k standard errors of the directions, in the predictors' units.

        Without a row whose share of the scatter is b, the variates must be rescaled by
        :math:`b\, u u^\top / 2` to have unit scatter again.
        """
        white, variates = self.estimate.white, self.estimate.variates
        shares = white.scatter_weights * white.weights / white.weights.sum()
        rescaling = self._deviations(np.einsum("i,ik,il->ikl", shares / 2, variates, variates))
        changes = self.root @ (self.steps + self.basis @ rescaling)
        lone = ((self.lone @ self.root.T) ** 2).sum(axis=0)
        variances = np.einsum("ipk,ipk->pk", changes, changes) + lone[:, None]
        return np.sqrt(variances) * self.sizes

    def wald(self, columns: Array) -> tuple[float, int, float]:
        """Return the statistic, degrees of freedom and p-value for no loading on `columns`."""
        (p, k), rows = self.basis.shape, self.root[columns]
        df = len(columns) * k
        if len(columns) > p - k:  # The other columns are too few to span k dimensions.
            return np.inf, df, 0.0
        rows = np.linalg.qr(rows.T)[0].T
        loadings, lone = (rows @ self.basis).ravel(), self.lone @ rows.T
        changes = (rows @ self.steps).reshape(-1, df)
        covariance = changes.T @ changes + np.kron(lone.T @ lone, np.eye(k))
        covariance += LEAST_VARIANCE * np.eye(df)
        statistic = abs(float(loadings @ np.linalg.solve(covariance, loadings)))
        return statistic, df, float(chdtrc(df, statistic))

    def _deviations(self, steps: Array) -> Array:
        """Return one centred step for each independent unit, scaled so that its square sums."""
        if self.groups is not None:
            steps, by_row = np.zeros((self.groups.max() + 1, *steps.shape[1:])), steps
            np.add.at(steps, self.groups, by_row)
        return (steps - steps.mean(axis=0)) * np.sqrt(1 - 1 / len(steps))
