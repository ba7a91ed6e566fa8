"""Whitening the predictors by a scatter, which also gives each row a robustness weight."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dgesv

from rdr._moments import inverse_root, moments, transformed
from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.sample.order import RowOrder
from rdr.sample.responses import Response
from rdr.sample.sample import Sample
from rdr.sample.units import range_units
from rdr.scatter import Scatter, robustness_weights

MOST_LEVERAGE = 0.9  # Steps are divided by 1 - leverage, which must stay well above 0.
KEPT_WEIGHT = 0.5  # Of the rows left out, where they alone hold a level and so set its scale.


@dataclass(frozen=True, eq=False)
class Whitening:
    """The map ``z = (x - center) @ root``, under which the predictors have unit scatter.

    Attributes
    ----------
    moments : tuple of ndarray
        The location and scatter as the `Scatter` returned them, from which a refit starts.
    tied : int
        How many coordinates, the last of z, come from the columns that the scatter did not see.
    """

    center: Array
    root: Array
    moments: tuple[Array, ...] = ()
    tied: int = field(default=0, kw_only=True)

    def to_whitened(self, params: Array) -> Array:
        """Express directions in the predictors' units as directions in z."""
        # Rows of root differ in size as the columns' units do, which would mislead pivoting.
        sizes = np.abs(self.root).max(axis=1, keepdims=True)
        return dgesv(self.root / sizes, params / sizes)[2]

    @property
    def spreads(self) -> Array:
        """Each predictor's standard deviation under the scatter."""
        sizes = np.abs(self.root).max(axis=1)
        return np.linalg.norm(np.linalg.inv(self.root / sizes[:, None]), axis=0) / sizes


@dataclass(frozen=True, eq=False)
class Whitened:
    """A sample, with its predictors `z` under a `whitening`. Its methods keep the two in step.

    Attributes
    ----------
    robustness : ndarray
        A weight in (0, 1] from each row's robust distance; 1 under a classical scatter.
    scatter_weights : ndarray
        Each row's weight in the scatter, to first order, per unit of case weight.
    soundness : ndarray or float
        The factor of `robustness` that is due to gross cells in tied columns.
    """

    sample: Sample
    whitening: Whitening
    z: Array
    robustness: Array
    scatter_weights: Array
    soundness: Array | float = field(default=1.0, kw_only=True)

    @property
    def nobs(self) -> int:
        """The sample's number of rows."""
        return self.sample.nobs

    @property
    def weights(self) -> Array:
        """The sample's case weights."""
        return self.sample.weights

    @property
    def response(self) -> Response:
        """The sample's response."""
        return self.sample.response

    @property
    def leverage(self) -> Array:
        """Each row's hat value in a weighted linear regression on the predictors, capped."""
        squares = np.einsum("ij,ij->i", self.z, self.z)
        shares = self.robustness * self.weights / self.weights.sum()
        return np.minimum(shares * (1 + squares), MOST_LEVERAGE)

    @cached_property
    def order(self) -> RowOrder:
        """An order of the rows that depends on their values alone."""
        return RowOrder(self.response.levels, self.z, self.robustness)

    @property
    def counted_rows(self) -> Array:
        """The rows that have weight, in `order`."""
        return self.order.rows[self.weights[self.order.rows] > 0]

    def reweighted(self, multipliers: Array) -> "Whitened":
        """Return the sample with its weights multiplied, in the same coordinates."""
        return replace(self, sample=self.sample.reweighted(multipliers))

    def take(self, rows: Array) -> "Whitened":
        """Return some rows, in the same coordinates."""
        by_row = self.z[rows], self.robustness[rows], self.scatter_weights[rows]
        soundness = np.broadcast_to(self.soundness, self.nobs)[rows]
        return Whitened(self.sample.take(rows), self.whitening, *by_row, soundness=soundness)

    def projected(self, axes: Array) -> "Whitened":
        """Return the sample in the coordinates ``z @ axes``, for orthonormal `axes`."""
        whitening = replace(self.whitening, root=self.whitening.root @ axes, tied=0)
        return replace(self, whitening=whitening, z=self.z @ axes)

    def with_predictors(self, z: Array) -> "Whitened":
        """Return the same responses and weights, with other predictors that are already white."""
        identity = Whitening(np.zeros(z.shape[1]), np.eye(z.shape[1]))
        return replace(self, sample=self.sample.with_predictors(z), whitening=identity, z=z)


def whiten(sample: Sample, scatter: Scatter, near: Whitening | None = None) -> Whitened:
    """Whiten a sample's predictors. `near` is the whitening under similar weights, if known."""
    try:
        return _whiten(sample, sample.weights, scatter, near)
    except DataError:  # The rows left out held all of a rare level.
        return _whiten(sample, np.maximum(sample.weights, KEPT_WEIGHT), scatter, near)


def _whiten(sample: Sample, weights: Array, scatter: Scatter, near: Whitening | None) -> Whitened:
    units = sample.robust_units if scatter.robust else range_units(sample.x)
    x, continuous = units.values, units.continuous
    (n, p), q = x.shape, int(continuous.sum())
    soundness = units.soundness(~continuous if scatter.redescends else np.ones(p, bool))
    center, root = np.zeros(p), np.zeros((p, p))
    robustness, in_scatter = np.ones(n), np.ones(n)
    found: tuple[Array, ...] = ()
    if q:
        columns = x if q == p else x[:, continuous]
        counts = weights if scatter.redescends else weights * soundness
        if near is None:
            found = scatter.estimate(columns, counts)
        else:
            found = scatter.update(columns, counts, *near.moments)
        center[continuous], root[continuous, :q] = found[0], inverse_root(np.atleast_2d(found[1]))
    z = transformed(x, center, root)
    if q and scatter.robust:
        squares = np.einsum("ij,ij->i", z, z)
        robustness, in_scatter = robustness_weights(squares, q), scatter.pull(squares, q)
    robustness, in_scatter = robustness * soundness, in_scatter * soundness
    if q < p:
        # The tied columns are whitened by least squares, under the robustness weights.
        in_scatter = robustness
        mean, joint = moments(np.hstack([z[:, :q], x[:, ~continuous]]), weights * robustness)
        rest = inverse_root(joint)[:, q:]
        root[:, q:] = root[:, :q] @ rest[:q]
        root[~continuous, q:], center[~continuous] = rest[q:], mean[q:]
        z = transformed(x, center, root)
    center, root = units.center + center * units.scale, root / units.scale[:, None]
    whitening = Whitening(center, root, found, tied=p - q)
    return Whitened(sample, whitening, z, robustness, in_scatter, soundness=soundness)
