r"""The jackknife's covariance of the loadings.

1. The estimator's `Sensitivity` gives the turn that its basis B takes without row i.
2. The variates must then be rescaled to unit scatter, which adds :math:`B (B^\top V_i B) w_i / 2`
   for the row's influence :math:`V_i` on the scatter and its share :math:`w_i` of the weight.
3. These steps are put in the predictors' units, summed within clusters, and centred.
4. The covariance is :math:`(1 - 1 / m) \sum_i d_i d_i^\top`, over the m steps :math:`d_i`.

In a long sample that sum is estimated from a weighted subsample of its terms.

Only the subspace is identified. Each leave-one-out basis is rotated onto the full one, so rotation
within the subspace adds no variance.
"""

from dataclasses import dataclass, replace

import numpy as np

from rdr._moments import cluster_sums
from rdr._typing import Array
from rdr.diagnostics.inference.least_squares import Span, squares
from rdr.diagnostics.inference.rows import subsample
from rdr.diagnostics.inference.scores import response_scores
from rdr.diagnostics.refits import sensitivity
from rdr.estimators.base import Estimate, Estimator, Sensitivity
from rdr.sample.whitening import MOST_LEVERAGE, Whitened
from rdr.sample.whitening_influence import WhiteningInfluence
from rdr.scatter import Scatter
from rdr.subspace import align

LONE_SPREAD = 2.0  # Standard deviations by which a lone row's variates are taken to be uncertain.
MOST_ROWS = 15_000  # Of a subsample. They give a standard error to about 1%.
ROWS_PER_LOADING = 50  # A wide sample's subsample is larger, so that its fit is steady.
LEAST_CLUSTERS = 1000  # In a subsample. They give a standard error to about 3%.


@dataclass(frozen=True, eq=False)
class Jackknife:
    """The sampling variation of an estimate's directions.

    Attributes
    ----------
    steps : ndarray
        m x k x p, scaled so that the sum of their outer products is the covariance.
    lone : ndarray
        n x p. The sum of their outer products is added to each direction's covariance. A row that
        alone holds up a coefficient, as in a level of one row, fits wherever it is put and so
        shows no error. It is given one that grows as the square of its leverage.
    sizes : ndarray
        The unit of each predictor's entries, so that none is too large or small to square.
    products : ndarray
        The k x k inner products of the directions under the scatter.
    """

    steps: Array
    lone: Array
    sizes: Array
    products: Array

    @classmethod
    def of(cls, found: Sensitivity, scatter: Scatter, chances: Array | float = 1.0) -> "Jackknife":
        """Collect a sensitivity's steps. `chances` are those that a subsample's rows had."""
        white, basis = found.estimate.white, found.estimate.basis
        shares, root = white.weights / white.weights.sum(), white.whitening.root
        stretch = WhiteningInfluence.of(white, scatter).between(basis, basis)
        stretch -= np.tensordot(shares, stretch, 1)
        steps = (stretch * (shares / 2)[:, None, None]).mT @ basis.T
        steps += found.steps.mT  # They may take 1.6 GB, so they are changed in place.
        outside = white.z - found.estimate.variates @ basis.T
        lone = LONE_SPREAD * outside * (white.robustness * white.leverage * shares)[:, None]

        # A sampled row's step stands for 1 / chance steps, each shorter by the factor chance.
        factors = np.sqrt(chances) * np.ones(white.nobs)
        lone *= factors[:, None]
        if found.groups is None and white.sample.clusters is not None:
            factors *= _lengthening(white, white.sample.clusters)
        groups = white.sample.clusters if found.groups is None else found.groups
        sizes = np.abs(root).max(axis=1)
        to_units = root.T / sizes
        steps *= factors[:, None, None]
        steps = steps.reshape(-1, len(basis)) @ to_units
        steps = cluster_sums(steps.reshape(white.nobs, -1), groups)
        steps -= steps.mean(axis=0)
        steps *= np.sqrt(1 - 1 / len(steps))
        steps = steps.reshape(len(steps), -1, len(sizes))
        return cls(steps, lone @ to_units, sizes, np.eye(basis.shape[1]))

    def combined(self, matrix: Array) -> "Jackknife":
        """Return the jackknife of ``params @ matrix``, which is the subspace in another basis."""
        return replace(
            self, steps=matrix.T @ self.steps, products=matrix.T @ self.products @ matrix
        )

    @property
    def standard_errors(self) -> Array:
        """The p x k standard errors."""
        variances = np.einsum("ikp,ikp->kp", self.steps, self.steps)
        variances += np.outer(self.products.diagonal(), squares(self.lone))
        return (np.sqrt(variances) * self.sizes).T

    def correlations(self, columns: Array) -> Array:
        """Return the correlations of some predictors' loadings, one direction after another."""
        steps, lone = self.steps[:, :, columns], self.lone[:, columns]
        flat = steps.reshape(len(steps), -1)
        covariance = flat.T @ flat + np.kron(self.products, lone.T @ lone)
        errors = np.sqrt(covariance.diagonal())
        return covariance / np.outer(errors, errors)


def is_long(estimate: Estimate) -> bool:
    """Return whether the jackknife is to be taken on a subsample."""
    return _sampled_share(estimate) < 1


def subsampled_jackknife(estimator: Estimator, estimate: Estimate) -> Jackknife:
    """Return the jackknife of a long sample, from the steps of a fit to some of its rows."""
    white, ndim = estimate.white, estimate.ndim
    roots = np.sqrt(white.weights)[:, None]
    response = Span.of(roots).residual_basis(response_scores(white.response, white.weights) * roots)
    leverages = np.column_stack([white.leverage, squares(response, axis=1)])
    clusters = white.sample.clusters
    order = white.order.rows if clusters is None else np.arange(clusters.max() + 1)
    most = int(_sampled_share(estimate) * len(order))
    kept, found = subsample(most, *cluster_sums(leverages, clusters)[order].T)
    chances = np.zeros(len(order))
    chances[order[kept]] = found
    chances = chances if clusters is None else chances[clusters]

    rows = np.flatnonzero(chances)
    multipliers = 1 / np.average(1 / chances[rows], weights=white.weights[rows]) / chances[rows]
    part = white.take(rows).reweighted(multipliers / white.weights[rows].mean())
    refit = estimator.fit(part, ndim, Estimate(part, estimate.basis))
    rotation = refit.basis.T @ align(refit.basis, estimate.basis)
    steps = sensitivity(estimator, refit)
    aligned = Estimate(refit.white, refit.basis @ rotation)
    steps = Sensitivity(aligned, steps.steps @ rotation, steps.cooks_distance, groups=steps.groups)
    return Jackknife.of(steps, estimator.scatter, chances[rows])


def _sampled_share(estimate: Estimate) -> float:
    share = max(MOST_ROWS, ROWS_PER_LOADING * estimate.basis.size) / estimate.white.nobs
    clusters = estimate.white.sample.clusters
    return float(share if clusters is None else max(share, LEAST_CLUSTERS / (clusters.max() + 1)))


def _lengthening(white: Whitened, clusters: Array) -> Array:
    """Return the factor by which a row's step grows when its whole cluster is left out.

    A step is divided by 1 - h. Here h is the leverage of the cluster's mean, not that of the row.
    """
    weights = (white.weights * white.robustness)[:, None]
    totals = cluster_sums(weights, clusters)[:, 0]
    means = cluster_sums(white.z * weights, clusters) / np.maximum(totals, 1e-300)[:, None]
    leverage = totals / white.weights.sum() * (1 + squares(means, axis=1))
    return np.maximum((1 - white.leverage) / (1 - np.minimum(leverage, MOST_LEVERAGE)[clusters]), 1)
