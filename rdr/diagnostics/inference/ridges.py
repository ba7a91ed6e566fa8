r"""Projection pursuit regression: a sum of splines, each of one linear combination of the columns.

It is the nonlinear part of a test's null model (Friedman and Stuetzle, 1981). Each ridge function
is a quadratic spline in :math:`u = x^\top a`, with the features :math:`u^2` and
:math:`(u - t)|u - t|` for each knot t. Its linear part is among the regressors already.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rdr._moments import cluster_sums
from rdr._typing import Array
from rdr.diagnostics.inference.least_squares import (
    DEPENDENT,
    TINY,
    Span,
    squares,
)
from rdr.diagnostics.inference.rows import Rows

MOST_KNOTS = 10  # They follow a link with four turns, and more are slow on a long sample.
SHORTLIST = 2  # Axes that are fitted in full, after a quick ranking of them all.
STEPS = 3  # Of Gauss and Newton for a direction. More did not change the tests' levels.
LEAST_PROGRESS = 2.0  # In the chi-squared. The next step would mostly gain much less still.
STEP_LENGTHS = np.array([1.0, 0.4])  # Both are tried, since a full step may overshoot.
DAMPING = 1e-3  # Levenberg's, as a share of the mean curvature.
WORTH_REFINING = 2.0  # Standard deviations above chance at which a start's direction is refined.
WORTH_KEEPING = 2.5  # The same for keeping a ridge. One kept by chance costs only a few df.
DIRECTION_COST = 1.5  # What chance adds to the chi-squared for each free entry of a direction.
ROWS_PER_FEATURE = 3  # Ridges stop at a third of the residual df, to leave the test its power.
MOST_CURVED = 10  # Of the targets, how many suggest starts. Each costs a matrix.


def beyond_chance(df: int, margin: float = WORTH_KEEPING) -> float:
    """Return the chi-squared that is above its mean by a `margin` of standard deviations."""
    return float(df + margin * np.sqrt(2 * df))


def knots_of(indices: Array, fineness: int = 1) -> Array:
    """Return about n^(1/4) knots for each row of `indices`, at quantiles that crowd the tails."""
    n = indices.shape[-1]
    count = fineness * min(int(n**0.25) + 1, MOST_KNOTS)
    places = (1 - np.cos(np.pi * np.arange(1, count + 1) / (count + 1))) / 2 * (n - 1)
    ordered = np.sort(indices)
    below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
    return (ordered[..., below] + ordered[..., above]) / 2


def spline(indices: Array, knots: Array) -> Array:
    """Return the features of an index of n values as rows, or a stack of them for several."""
    origin = np.zeros((*knots.shape[:-1], 1))
    features = indices[..., None, :] - np.concatenate([origin, knots], axis=-1)[..., None]
    features[..., 0, :] **= 2
    features[..., 1:, :] *= np.abs(features[..., 1:, :])
    return features


def spline_slopes(index: Array, knots: Array) -> Array:
    """Return the derivatives of `spline`, which are 2 u and 2 |u - t|."""
    return 2 * np.vstack([index, np.abs(index - knots[:, None])])


@dataclass(frozen=True, eq=False)
class Ridge:
    """A spline in ``x @ direction``, with the `coefficients` of the first target, if it has one."""

    direction: Array
    knots: Array
    coefficients: Array | None = None

    @classmethod
    def along(cls, x: Array, direction: Array) -> "Ridge":
        """Return the spline of a given direction."""
        return cls(direction, knots_of(x @ direction))

    def features(self, x: Array) -> Array:
        """Return the regressors, as columns."""
        return spline(x @ self.direction, self.knots).T

    def slope(self, x: Array) -> Array:
        """Return the derivative of the fitted spline at each row."""
        return self.coefficients @ spline_slopes(x @ self.direction, self.knots)


class Trial(NamedTuple):
    """A ridge's fit to the current residuals. `gain` is its score statistic, a chi-squared."""

    direction: Array
    knots: Array
    coefficients: Array
    gain: float


class Pursuit:
    """Finds ridge functions one at a time, each for the residuals that all before it left.

    Parameters
    ----------
    axes : ndarray
        p x m. Directions are combinations of these, and each is also tried on its own.
    spare : int
        The residual degrees of freedom of the linear model.
    """

    def __init__(self, rows: Rows, axes: Array, spare: int) -> None:
        x, root_weights, self.clusters = rows.x, rows.root_weights, rows.clusters
        self.root_weights, self.spare = root_weights, spare // ROWS_PER_FEATURE
        weights, columns = root_weights[:, 0] ** 2, (axes.T @ x.T).T
        centred = columns - weights @ columns / weights.sum()
        sizes = np.sqrt(weights @ centred**2 + TINY)
        scaled = centred * root_weights / sizes
        values, vectors = np.linalg.eigh(scaled.T @ scaled)
        kept = values > DEPENDENT
        root = vectors[:, kept] / np.sqrt(values[kept])
        # Directions are held as unit vectors in whitened coordinates, which makes steps comparable.
        to_whitened = root / sizes[:, None] * np.sqrt(weights.sum())
        self.to_x, self.indices = axes @ to_whitened, (to_whitened.T @ columns.T).T
        self.z = (to_whitened.T @ centred.T).T  # By columns, so that scaling the rows is quick.
        self.axes = (vectors[:, kept] * np.sqrt(values[kept]))[sizes**2 > 2 * TINY]
        self.span = Span.of(np.hstack([root_weights, self.z * root_weights]))
        self.axis_features = self._features(self.axes)[1]
        self.axis_inverses = np.linalg.inv(self.span.residual_products(self.axis_features))

        bounded = self.z / np.sqrt(1 + squares(self.z, axis=1) / max(self.z.shape[1], 1))[:, None]
        self.bounded = bounded.T

    def explain(
        self, targets: Array, most: int, trending: Array | None = None, least: float = 0.0
    ) -> list[Ridge]:
        """Add up to `most` ridges for the columns of `targets`, while they beat chance.

        If the targets are residuals, `trending` holds the same values with their linear trend.
        Each ridge must also explain the share `least` of what is left.
        """
        trending = targets if trending is None else trending
        ridges: list[Ridge] = []
        while len(ridges) < most and self.z.size:
            residuals = self.span.residual_basis(targets)
            if not residuals.size:
                break
            floor = least * self._independent(residuals) * residuals.shape[1]
            best = self._best(trending, residuals, floor)
            if best is None or len(best.coefficients) > self.spare:
                break
            self.add(spline(self.indices @ best.direction, best.knots).T)
            ridges.append(Ridge(self.to_x @ best.direction, best.knots, best.coefficients[:, 0]))
        return ridges

    def add(self, features: Array) -> None:
        """Take some regressors into the model."""
        self.spare -= features.shape[1]
        self.span = self.span.extended(features * self.root_weights)

    def gain(self, basis: Array, residuals: Array) -> float:
        """Return the score statistic of orthonormal regressors, for orthonormal residuals."""
        return float(np.sum((basis.T @ residuals) ** 2) * self._independent(residuals))

    def _best(self, targets: Array, residuals: Array, floor: float) -> Trial | None:
        """Return the better of the best axis and free direction, if it beats chance and `floor`."""
        moments = self.axis_features @ residuals
        promise = np.sum(moments * (self.axis_inverses @ moments), axis=(1, 2))
        on_axis = self._try(self.axes[np.argsort(promise)[-SHORTLIST:]], residuals)
        free = self._try(self._starts(targets, residuals), residuals)
        free = max(free, on_axis, key=lambda trial: trial.gain)
        df, cost = free.coefficients.size, DIRECTION_COST * len(free.direction)
        bar = max(beyond_chance(df), floor)
        if free.gain > beyond_chance(df, WORTH_REFINING):
            free = self._refined(free, residuals, max(bar, on_axis.gain) + cost)
        best = max(on_axis, free._replace(gain=free.gain - cost), key=lambda trial: trial.gain)
        return best if best.gain > bar else None

    def _starts(self, targets: Array, residuals: Array) -> Array:
        """Return directions of the targets' linear trend, and principal Hessian directions."""
        moments = self.z.T @ (targets * self.root_weights)
        trends, sizes, _ = np.linalg.svd(moments, full_matrices=False)
        trends = trends[:, sizes**2 > DEPENDENT * len(targets) * squares(targets).sum()]
        weighted = (residuals[:, :MOST_CURVED] * self.root_weights).T
        hessians = (self.bounded * weighted[:, None]) @ self.bounded.T
        curved = np.linalg.eigh((hessians @ hessians).sum(axis=0))[1]
        return np.vstack([trends.T[:2], curved.T[-2:]])

    def _try(self, directions: Array, residuals: Array) -> Trial:
        """Return the best of some directions, which are rows, for orthonormal residuals."""
        directions = directions / np.sqrt(squares(directions, axis=1))[:, None]
        knots, features = self._features(directions)
        moments = features @ residuals
        coefficients = np.linalg.solve(self.span.residual_products(features), moments)
        gains = (moments * coefficients).sum(axis=(1, 2)) * self._independent(residuals)
        best = gains.argmax()
        return Trial(directions[best], knots[best], coefficients[best], gains[best])

    def _features(self, directions: Array) -> tuple[Array, Array]:
        """Return each direction's knots, and its weighted features as rows."""
        indices = directions @ self.indices.T
        knots = knots_of(indices)
        features = spline(indices, knots)
        features *= self.root_weights.T
        return knots, features

    def _independent(self, residuals: Array) -> float:
        """Return the residual df, over the factor by which clusters enlarge a mean's variance."""
        if self.clusters is None:
            return self.span.df_resid
        design_effect = squares(cluster_sums(residuals, self.clusters)).mean()
        return float(self.span.df_resid / max(design_effect, 1))

    def _refined(self, trial: Trial, residuals: Array, goal: float) -> Trial:
        r"""Turn a direction by Gauss-Newton steps, with :math:`\partial g / \partial a = g' z`.

        With several targets, a step serves the combination of them whose slope is largest.
        The steps end once they gain little, or too little for the rest to reach the `goal`.
        """
        for left in reversed(range(STEPS)):
            index = self.indices @ trial.direction
            slopes = spline_slopes(index, trial.knots).T @ trial.coefficients
            leading = np.linalg.eigh(slopes.T @ slopes)[1][:, -1:]
            # The spline's coefficients move too, and are eliminated from the normal equations.
            jacobian = np.vstack([(slopes @ leading * self.z).T, spline(index, trial.knots)])
            jacobian *= self.root_weights.T
            products, m = self.span.residual_products(jacobian), len(trial.direction)
            moments = jacobian @ residuals @ leading
            on_spline = np.linalg.solve(products[m:, m:], products[m:, :m]).T
            curvature = products[:m, :m] - on_spline @ products[m:, :m]
            curvature += (DAMPING * curvature.diagonal().mean() + TINY) * np.eye(m)
            step = np.linalg.solve(curvature, moments[:m] - on_spline @ moments[m:])
            moved = self._try(trial.direction + STEP_LENGTHS[:, None] * step.T, residuals)
            progress = moved.gain - trial.gain
            trial = moved if progress > 0 else trial
            if progress < LEAST_PROGRESS or trial.gain + left * progress < goal:
                break
        return trial
