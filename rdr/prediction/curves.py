r"""The typical response and its spread, as robust penalised splines in the variates.

The model is :math:`y = m(v) + s(v) e`. The location :math:`m` minimises a robust loss of the
standardised residuals, by reweighted least squares. :math:`\log s` is a smooth of the logs of the
held-out absolute residuals.
"""

import numpy as np

from rdr._moments import cross_products, weighted_median
from rdr._typing import Array
from rdr.prediction.crossfit import CrossFit
from rdr.prediction.splines import SplineDesign, model_weights, roughness_cost

PENALTIES = np.logspace(1, -14, 31)  # Per unit of weight: from a constant to interpolation.
KNOTS = 2.5  # There are this many for each variate, times the root of the number of rows.
MOST_KNOTS_PER_VARIATE, MOST_KNOTS = 100, 360  # The cost grows as their square.
COARSE = 3  # The first pass and the spread use one knot in this many.
REWEIGHTINGS = 3  # In each pass. More change held-out errors by under 0.1%.
REJECTION = 6.0  # A residual's pull is bounded from 1 spread, and falls from this many.
DEGREES, T_SCALE = 4, 1.4  # Student's t, in spreads, by which held-out errors are judged.
GROSS = 30.0  # Typical deviations at which an error is cut off in judging a curve.
EASING = 0.5  # Of the folds' best penalty. The whole sample has more rows, and better directions.
OFFSET = 0.3  # Of the median absolute residual, added to each so that its log is not far below.
SPREAD_CAUTION = 0.25  # Tempers the spread's likelihood, whose own noise would widen the bands.
HONEST = 0.75  # A fit's own residuals tell of new rows if they are this share of held-out ones.
EXACT = 1e-10  # Residuals below this many typical deviations are rounding error.
LARGEST = 1e100  # Typical deviations at which a response is cut off, so that its square is finite.


class LocationScale:
    """The location and the spread of numbers, given the variates.

    Attributes
    ----------
    low, high : float
        The range of the responses that have weight.
    limits : tuple of float
        Within which the location stays: that range, widened by the data's reach.
    held_out_location, held_out_spread : ndarray
        Each row's location and spread, as fitted without its fold.
    relative_errors : ndarray
        For each row, the size of this fit's errors on new rows over that of its fold's fit.
    """

    def __init__(self, data: CrossFit) -> None:
        values, self._weights = data.sample.response.values, data.sample.weights
        self._judging = data.judging_weights
        observed = values[self._weights > 0]
        self.low, self.high = observed.min(), observed.max()
        self.limits = _widened(observed, data.reach)
        self._standardize(values, data.sample.response.levels)
        ndim = data.sample.x.shape[1]
        most = min(len(observed) // 2 + 5, MOST_KNOTS_PER_VARIATE * ndim, MOST_KNOTS)
        nknots = min(int(KNOTS * ndim * np.sqrt(len(observed))), most)
        self._design = SplineDesign(data, nknots)
        self._coarse = 1 + ndim + nknots // COARSE

        # The start is the median, with little weight on the rows whose variates are far.
        self._residuals, self._spread = self._y, np.ones(len(values))
        self._fit_location(self._coarse, self._design.leverage_weights)
        held_out, fits = self._fit_location(None, 1.0)
        self.relative_errors = self._relative_errors(held_out, fits)
        self.held_out_location = self._center + self._unit * held_out
        self.held_out_spread = self._unit * self._held_out_spread

    def predict(self, variates: Array) -> tuple[Array, Array]:
        """Return the location and the spread at each row of the variates."""
        matrix = self._design.basis(variates)
        location, log_spread = matrix @ self._location, matrix[:, : self._coarse] @ self._log_spread
        location = self._center + self._unit * np.clip(location, *self._range)
        spread = self._unit * np.exp(np.clip(log_spread, *self._log_spread_range))
        return np.clip(location, *self.limits), spread

    def _standardize(self, values: Array, levels: Array) -> None:
        """Put the response in typical deviations from its median."""
        self._center = weighted_median(values, self._weights)
        # A response that most rows share would make every median of residuals 0.
        commonest = levels == np.bincount(levels, self._weights).argmax()
        self._varying = self._weights * (~commonest | (self.low == self.high))
        self._unit = weighted_median(np.abs(values - self._center), self._varying) or 1.0
        with np.errstate(over="ignore"):
            self._y = np.clip((values - self._center) / self._unit, -LARGEST, LARGEST)
            limits = (np.array(self.limits) - self._center) / self._unit
        self._range = np.clip(limits, -LARGEST, LARGEST)

    def _fit_location(
        self, width: int | None, leverage_weights: Array | float
    ) -> tuple[Array, Array]:
        """Choose the penalty, refit the spread, and reweight.

        Return the held-out predictions, and the coefficients of the whole sample and of each fold
        under the same weights and penalties.
        """
        weights = self._working_weights() * leverage_weights
        paths, fold_fits = held_out_paths(self._design, width, self._y, weights)
        paths = np.clip(paths, *self._range)
        self._fit_spread(self._y - paths[:, self._losses(paths).argmin()])
        shares = model_weights(self._losses(paths))
        penalty = EASING * np.exp(shares @ np.log(PENALTIES))
        matrix = self._design.whole[:, :width]
        like_folds = ridge_path(matrix, self._y, weights) @ shares
        for _ in range(REWEIGHTINGS):
            self._location = ridge_path(matrix, self._y, weights, np.array([penalty]))[:, 0]
            self._residuals = self._y - matrix @ self._location
            weights = self._working_weights()
        return paths @ shares, np.vstack([like_folds, fold_fits @ shares])

    def _relative_errors(self, held_out: Array, fits: Array) -> Array:
        """Compare this fit's own residuals with the folds' own, as far as those tell of new rows.

        Without noise, errors come from the directions alone, and differ severalfold between fits.
        Own residuals then show which fit is better. They show little where held-out residuals are
        much larger, so there the ratio is raised to a power below 1.
        """

        def size(fitted: Array, weights: Array) -> float:
            errors = np.abs(self._y - np.clip(fitted, *self._range)) / self._spread
            return weights @ np.minimum(errors, REJECTION) / (weights.sum() or 1) + EXACT

        # The last reweightings improve the fit, but less than its own residuals say. Half counts.
        ends = self._design.whole @ np.column_stack([fits[0], self._location])
        whole = np.mean([size(fitted, self._weights) for fitted in ends.T])
        own = np.full(len(held_out), whole)
        for (rows, matrix), fit in zip(self._design.folds(), fits[1:], strict=True):
            own[rows] = size(matrix @ fit, self._weights * ~rows)
        honesty = np.average(own, weights=self._judging) / size(held_out, self._judging)
        return (whole / own) ** (min(honesty / HONEST, 1) ** 2)

    def _fit_spread(self, residuals: Array) -> None:
        """Smooth the log sizes of held-out residuals."""
        weights = self._judging * self._design.leverage_weights
        sizes = np.abs(residuals)
        sizes = np.log(sizes + OFFSET * weighted_median(sizes, self._varying) + EXACT)
        self._log_spread_range = np.quantile(sizes[weights > 0], [0.02, 0.99])
        paths = held_out_paths(self._design, self._coarse, sizes, weights)[0]
        paths = np.clip(paths, *self._log_spread_range)
        squares = weights @ (sizes[:, None] - paths) ** 2
        shares = model_weights(SPREAD_CAUTION * weights.sum() / 2 * np.log(squares + EXACT))
        matrix = self._design.whole[:, : self._coarse]
        self._log_spread = ridge_path(matrix, sizes, weights) @ shares
        self._spread = np.exp(np.clip(matrix @ self._log_spread, *self._log_spread_range))
        self._held_out_spread = np.exp(paths @ shares)

    def _losses(self, paths: Array) -> Array:
        """Return minus the log of each penalty's held-out likelihood, and of its prior.

        The likelihood is the mean of Student's, under the spread, and Laplace's at a constant one.
        A curve that is too flat inflates the spread, which would then excuse it.
        """
        errors = np.abs(self._y[:, None] - paths)
        scaled = errors / (T_SCALE * self._spread[:, None])
        student = self._judging @ np.log1p(scaled**2 / DEGREES) * (DEGREES + 1) / 2
        laplace = self._judging.sum() * np.log(self._judging @ np.minimum(errors, GROSS) + EXACT)
        return (student + laplace) / 2 + roughness_cost(PENALTIES)

    def _working_weights(self) -> Array:
        """Return the weights of a smoothed absolute loss, times Cauchy's for gross residuals."""
        errors = self._residuals / self._spread
        return self._weights / self._spread / np.hypot(1, errors) / (1 + (errors / REJECTION) ** 2)


def _widened(values: Array, reach: float) -> tuple[float, float]:
    """Return the range, widened by a share of itself. It stops at 0, and at an end that is tied."""
    low, high = values.min(), values.max()
    step = reach * high - reach * low
    lower = low if np.sum(values == low) > 1 else low - step
    upper = high if np.sum(values == high) > 1 else high + step
    return max(lower, 0) if low >= 0 else lower, min(upper, 0) if high <= 0 else upper


def held_out_paths(
    design: SplineDesign, width: int | None, y: Array, weights: Array
) -> tuple[Array, Array]:
    """Return each row's prediction from the other folds, and each fold's `ridge_path`.

    A row that no fold holds out is predicted by the first fold's fit.
    """
    paths, fits = np.empty((len(y), len(PENALTIES))), []
    for number, (held_out, matrix) in enumerate(design.folds(width)):
        rows = held_out if number else slice(None)
        fits.append(ridge_path(matrix, y, weights * ~held_out))
        paths[rows] = matrix[rows] @ fits[-1]
    return paths, np.array(fits)


def ridge_path(matrix: Array, y: Array, weights: Array, penalties: Array = PENALTIES) -> Array:
    r"""Return the coefficients under each penalty, as columns. The first, a constant, is free.

    They minimise :math:`\sum_i w_i (y_i - x_i^\top \beta)^2 / \sum_i w_i + \lambda \|\beta\|^2`.
    """
    shares = weights / (weights.sum() or 1)
    means, mean = shares @ matrix[:, 1:], shares @ y
    gram = cross_products(matrix[:, 1:], means, shares)
    products = (shares * (y - mean)) @ matrix[:, 1:]
    values, vectors = np.linalg.eigh(gram)
    slopes = vectors @ ((products @ vectors)[:, None] / (np.abs(values)[:, None] + penalties))
    return np.vstack([mean - means @ slopes, slopes])
