"""A robust local-linear smoother of the response on the variates."""

from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, Delaunay, KDTree

from rdr._typing import Array
from rdr.sample.units import FARTHEST
from rdr.sample.whitening import Whitened

ANCHORS = 2000  # The most rows at which a plane is fitted.
JUDGES = 600  # The most rows on which a neighbourhood size is judged.
WIDEST = 1500  # The most neighbours.
BATCH = 1_000_000  # Numbers in the largest temporary array.


class Smoother:
    """Planes fitted to the nearest neighbours of some anchor rows, and blended between them.

    Neighbours have tricube weights. For a numeric response, a plane starts at its neighbours'
    median and is reweighted with Cauchy weights on the residuals. For classes, planes are fitted
    to the indicators by least squares.

    Parameters
    ----------
    neighbours : int, optional
        The size of a neighbourhood. By default, the one that predicts left-out rows best.
    """

    def __init__(self, white: Whitened, basis: Array, neighbours: int | None = None) -> None:
        # A fixed shuffle of an intrinsic order picks the anchors and breaks ties in distance.
        order = np.random.default_rng(0).permutation(white.order.rows)
        y, self.categorical = white.response.values[order], not white.response.graded
        self.flat = basis.shape[1] == 0
        self.points = self._places(white.z[order] @ basis)
        self.tree, self.anchors = KDTree(self.points), KDTree(self.points[:ANCHORS])
        self.center, self.unit, self.floor = 0.0, 1.0, 0.0
        if self.categorical:
            self.targets = (y[:, None] == np.arange(y.max() + 1)).astype(float)
        else:
            self.center = np.median(y)
            self.unit = np.quantile(np.abs(y - self.center)[y != self.center], 0.5, method="lower")
            self.targets = self.scaled(y)[:, None]
            # Rounded responses leave many residuals at 0, which must not pass for a perfect fit.
            self.floor = np.diff(np.unique(self.targets)).min(initial=1.0) + 1e-9
        n, (p, k) = len(y), basis.shape
        # The directions were fitted to these rows, so even leave-one-out residuals are too small.
        self.optimism = np.sqrt((n + (p - k) * k) / max(n - (p - k) * k, n / 4))
        self.neighbours = min(neighbours or (WIDEST if self.flat else self._choose()), n - 1)
        self.planes, self.radii = self._fit(min(n, ANCHORS), self.neighbours + 1, own=True)

    def scaled(self, y: Array) -> Array:
        """Return responses in typical deviations from their median."""
        with np.errstate(over="ignore"):
            return np.clip((y - self.center) / self.unit, -1e30, 1e30)

    def predict(self, variates: Array) -> Array:
        """Return the n fitted responses, or the n x c class probabilities."""
        places, count = self._places(variates), min(2 * self.points.shape[1] + 4, self.anchors.n)
        values = np.empty((len(places), self.targets.shape[1]))
        for rows in _batches(len(places), count * self.planes[0].size):
            distances, near = self.anchors.query(places[rows], count)
            closeness = 1 / (distances + 1e-9)
            weights = (closeness - closeness[:, -1:] * (1 - 1e-6)) ** 2
            # A plane is followed only as far as the rows that it was fitted to.
            reach = np.minimum(self.radii[near] * closeness, 1)[:, :, None]
            offsets = (places[rows, None] - self.points[near]) * reach
            planes = self.planes[near]
            guesses = planes[:, :, 0] + np.einsum("iak,iakc->iac", offsets, planes[:, :, 1:])
            values[rows] = np.einsum("ia,iac->ic", weights / weights.sum(axis=1)[:, None], guesses)
        if self.categorical:
            chances = np.clip(values, 1e-6, 1)
            return chances / chances.sum(axis=1, keepdims=True)
        inside = np.clip(values[:, 0], self.targets.min(), self.targets.max())
        return self.center + self.unit * inside

    def residual_quantiles(
        self, variates: Array, levels: list[float], absolute: bool = False
    ) -> Array:
        """Return quantiles of the leave-one-out residuals of the anchors near each place."""
        places, residuals = self._places(variates), self._residuals
        residuals = np.abs(residuals) + self.floor if absolute else residuals
        count = len(residuals) if self.flat else min(len(residuals), max(len(residuals) // 12, 60))
        quantiles = np.empty((len(places), len(levels)))
        for rows in _batches(len(places), count):
            near = self.anchors.query(places[rows], count)[1]
            quantiles[rows] = np.quantile(residuals[near], levels, axis=1, method="weibull").T
        return self.unit * quantiles

    def surface(self) -> tuple[Array, Array]:
        """Return a grid over two variates and the fit on it, NaN outside their hull."""
        grid = np.array(np.meshgrid(*np.linspace(self.points.min(0), self.points.max(0), 200).T))
        places = grid.reshape(2, -1).T
        near = Delaunay(self.points[ConvexHull(self.points).vertices]).find_simplex(places) >= 0
        return grid, np.where(near, self.predict(places), np.nan).reshape(grid.shape[1:])

    @cached_property
    def _residuals(self) -> Array:
        planes = self._fit(self.anchors.n, self.neighbours, own=False)[0]
        return (self.targets[: len(planes), 0] - planes[:, 0, 0]) * self.optimism

    def _places(self, variates: Array) -> Array:
        return np.zeros((len(variates), 1)) if self.flat else np.clip(variates, -FARTHEST, FARTHEST)

    def _choose(self) -> int:
        """Return the widest neighbourhood whose error is within half an SE of the least."""
        n, k = self.points.shape
        judges, widest = min(n, JUDGES), min(n - 1, WIDEST)
        sizes, losses = [min(int(max(4 * (k + 1), n**0.5)), widest)], np.empty((0, judges))
        while True:
            errors = np.abs(
                self.targets[:judges] - self._fit(judges, sizes[-1], own=False)[0][:, 0]
            )
            if len(sizes) == 1:
                cap = np.quantile(errors, 0.95) + self.floor  # Gross outliers do not get a vote.
            loss = errors**2 if self.categorical else np.minimum(errors, cap)
            losses = np.vstack([losses, loss.sum(axis=1)])
            excess = losses - losses[losses.sum(axis=1).argmin()]
            best = np.flatnonzero(excess.mean(axis=1) <= excess.std(axis=1) / (2 * judges**0.5))[-1]
            if sizes[-1] == widest or best < len(sizes) - 2:
                return int(sizes[best])
            sizes.append(min(int(1.6 * sizes[-1]), widest))

    def _fit(self, nrows: int, size: int, own: bool) -> tuple[Array, Array]:
        """Return the planes at the first `nrows` rows, and the radii of their neighbourhoods."""
        k, c = self.points.shape[1], self.targets.shape[1]
        planes, radii = np.empty((nrows, k + 1, c)), np.empty(nrows)
        count = size + (not own)
        for rows in _batches(nrows, count * (k + c)):
            distances, near = self.tree.query(self.points[rows], count)
            radii[rows] = distances[:, -1] * 1.001 + 1e-9
            closeness = 1 - (distances / radii[rows, None]) ** 3
            closeness *= closeness * closeness
            if not own:
                closeness[near == np.arange(rows.start, rows.stop)[:, None]] = 0
            design = np.ones((len(near), count, k + 1))
            design[:, :, 1:] = (self.points[near] - self.points[rows, None]) / radii[
                rows, None, None
            ]
            planes[rows] = self._planes(design, self.targets[near], closeness)
            planes[rows, 1:] /= radii[rows, None, None]
        return planes, radii

    def _planes(self, design: Array, targets: Array, closeness: Array) -> Array:
        ridge = np.diag(np.r_[1e-12, np.full(design.shape[2] - 1, 0.01)])

        def solve(weights: Array) -> Array:
            weighted = design.mT * weights[:, None]
            return np.linalg.solve(weighted @ design + ridge, weighted @ targets)

        if self.categorical:
            return solve(closeness)
        residuals = targets[:, :, 0] - _middle(targets[:, :, 0])
        for _ in range(4):
            scale = 3 * np.maximum(_middle(np.abs(residuals)), self.floor)
            planes = solve(closeness / (1 + (residuals / scale) ** 2))
            residuals = (targets - design @ planes)[:, :, 0]
        return planes


def _middle(values: Array) -> Array:
    middle = values.shape[1] // 2
    return np.partition(values, middle, axis=1)[:, middle, None]


def _batches(nrows: int, width: int) -> list[slice]:
    step = max(BATCH // width, 1)
    return [slice(i, min(i + step, nrows)) for i in range(0, nrows, step)]
