"""A numeric response's deviate from what its row's predictors suggest.

The variates may themselves have been fitted to the outliers, so only as many are used as the rows
can support. In a small sample they must also predict much better than a high-breakdown plane.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.outliers.scales import (
    BOUND,
    FEW_ROWS,
    Column,
    chance_correlation,
    robust_spread,
    unit_columns,
)
from rdr.diagnostics.outliers.subsets import SMALL, sound_rows

ROWS_PER_LOADING = 5
KNOTS = 20  # For each variate, up to three times as many in all.
CLEARLY_BETTER = 0.8  # The ratio of spreads at which a small sample's curve replaces its plane.
EDGE_ROWS = 5  # Beyond the fit of the fifth row from either end, the fit is an extrapolation.
EXTRAPOLATION = 0.4  # The relative error that is allowed for there.
BLOCK = 8192  # Rows whose features are held at once.


def supported(variates: Array, n: int, p: int) -> Array:
    """Return the leading variates that n rows of p columns can fit without overfitting."""
    return variates[:, : n // (ROWS_PER_LOADING * p)]


def response_deviates(y: Column, x: Array, variates: Array, fitted: Array, lenient: bool) -> Array:
    """Return each row's deleted residual, over its local spread.

    Parameters
    ----------
    x : ndarray
        The predictors, in robust units.
    fitted : ndarray
        The rows on which to fit.
    lenient : bool
        Whether to widen the spread where the fit is an extrapolation.
    """
    n, p = len(fitted), x.shape[1]
    variates = _standardized(variates, fitted)
    trusted = supported(variates, n, p)
    small, curved = n < max(SMALL, 10 * p), trusted.size > 0
    if curved and not small:
        fit = _curve(y, x, trusted, fitted)
    else:
        fit = _plane(y, x if n >= 3 * p + 3 else _strongest(y, x, fitted), fitted)
    if small and curved:
        curve = _curve(y, x[:, :0], trusted, fitted)
        fit = curve if curve.spread < CLEARLY_BETTER * fit.spread else fit
    elif small and n >= FEW_ROWS:
        fit = _bent(fit, y, fitted)
    spreads = np.full(len(x), fit.spread)
    if n >= SMALL:
        spreads = _local_spreads(fit, variates, fitted)
    variances = spreads**2 + 3 * y.noise  # Half a step, lest lumps of ties be taken for gaps.
    if lenient:
        variances += _extrapolation_errors(fit, fitted) ** 2
    return fit.residuals / np.sqrt(variances)


@dataclass(frozen=True, eq=False)
class _Fit:
    """Each row's prediction from the other rows, its leverage and residual, and their spread.

    A curve also has `bends`, the variates along which it may bend.
    """

    predictions: Array
    leverages: Array
    residuals: Array
    spread: float
    bends: Array | None = None


def _extrapolation_errors(fit: _Fit, fitted: Array) -> Array:
    """Return the error to allow for a row that lies beyond the others, and 0 for the rest.

    A parabola with range R leaves its tangent by 4 R e ** 2, at a share e of its width further on.
    """
    places = fit.predictions[:, None] if fit.bends is None else np.c_[fit.predictions, fit.bends]
    depth = min(EDGE_ROWS, len(fitted) // 10)
    low, high = np.sort(places[fitted], axis=0)[[depth, -1 - depth]]
    beyond = np.abs(places - np.clip(places, low, high))
    if fit.bends is None:
        return EXTRAPOLATION * beyond[:, 0]
    shares = np.max(beyond / np.maximum(high - low, 0.1), axis=1)
    return EXTRAPOLATION * (high - low)[0] * shares * (1 + 4 * shares)


def _standardized(values: Array, fitted: Array) -> Array:
    values = values - np.median(values[fitted], axis=0)
    return np.clip(values / np.maximum(robust_spread(values[fitted]), 0.1), -BOUND, BOUND)


def _strongest(y: Column, x: Array, fitted: Array) -> Array:
    """Return the few columns, of too many, that are more correlated with y than chance allows."""
    n, p = len(fitted), x.shape[1]
    unit = unit_columns(np.c_[y.values[fitted], x[fitted]])
    squares = (unit[:, 0] @ unit[:, 1:]) ** 2
    best = np.argsort(-squares)[: n // 10]
    return x[:, best[squares[best] > chance_correlation(n, p)]]


def _plane(y: Column, x: Array, fitted: Array) -> _Fit:
    """Fit least squares to the rows that agree with the majority."""
    design = np.c_[np.ones(len(x)), np.clip(x, -BOUND, BOUND)]
    targets = np.clip(y.values[fitted, None], -BOUND, BOUND)
    weights = sound_rows(design[fitted], targets, np.array([y.noise])).astype(float)
    return _deleted(
        lambda rows: design[rows], np.full(design.shape[1], 1e-4), y.values, weights, fitted
    )


def _curve(y: Column, x: Array, variates: Array, fitted: Array) -> _Fit:
    """Fit a Gaussian process on the variates, plus a plane, with Cauchy's weights."""
    places = 2 * np.arcsinh(variates / 2)
    d = places.shape[1]
    knots = _spread_out(places[fitted], min(KNOTS * min(d, 3), len(fitted) // 2))
    values, vectors = np.linalg.eigh(_kernel(knots, knots))
    root = vectors / np.sqrt(np.maximum(values, 0) + 1e-4)

    def features(rows: Array | slice) -> Array:
        bumps = _kernel(places[rows], knots) @ root
        return np.hstack(
            [np.ones((len(bumps), 1)), variates[rows], np.clip(x[rows], -BOUND, BOUND), bumps]
        )

    design, targets = features(fitted), np.clip(y.values[fitted], -BOUND, BOUND)
    errors, spread, variance = targets, 1.0, np.mean(np.clip(targets, -10, 10) ** 2)
    for _ in range(8):
        weights = 1 / (1 + (errors / (3 * spread)) ** 2)
        # Each coefficient's prior variance is the response's.
        penalties = np.full(design.shape[1], spread**2 / variance)
        weighted = design.T * weights
        slopes = np.linalg.solve(weighted @ design + np.diag(penalties), weighted @ targets)
        errors = targets - design @ slopes
        spread = np.sqrt(robust_spread(errors) ** 2 + y.noise)
    return replace(_deleted(features, penalties, y.values, weights, fitted), bends=variates)


def _bent(plane: _Fit, y: Column, fitted: Array) -> _Fit:
    """Fit a curve to a plane's predictions, whose own errors grow with their leverage."""
    along = _standardized(plane.predictions[:, None], fitted)
    curve = _curve(y, along[:, :0], along, fitted)
    residuals = curve.residuals / np.sqrt(1 + plane.leverages)
    return replace(curve, residuals=residuals, spread=float(robust_spread(residuals[fitted])))


def _kernel(points: Array, knots: Array) -> Array:
    """Return the rational quadratic kernel, ``1 / (1 + distance ** 2 / (2 d))``."""
    squares = points @ (-2 * knots.T)
    squares += np.square(points).sum(axis=1)[:, None]
    squares += np.square(knots).sum(axis=1) + 2 * points.shape[1]
    return 2 * points.shape[1] / squares


def _spread_out(points: Array, count: int) -> Array:
    """Return points that cover the rest, each the farthest from those before it."""
    lengths = np.square(points).sum(axis=1)
    points = points[lengths <= np.quantile(lengths, 0.99)]
    chosen, distances = [], np.square(points).sum(axis=1)
    for _ in range(count):
        chosen.append(points[distances.argmax()])
        distances = np.minimum(distances, np.square(points - chosen[-1]).sum(axis=1))
    return np.array([np.zeros(points.shape[1]), *chosen])


def _deleted(
    features: Callable[[Array | slice], Array],
    penalties: Array,
    y: Array,
    weights: Array,
    fitted: Array,
) -> _Fit:
    """Predict each row by weighted ridge regression on the other rows."""
    design, targets = features(fitted), np.clip(y[fitted], -BOUND, BOUND)
    weighted = design.T * weights
    inverse = np.linalg.inv(weighted @ design + np.diag(penalties))
    slopes = inverse @ (weighted @ targets)
    predictions, leverages = np.empty(len(y)), np.empty(len(y))
    for start in range(0, len(y), BLOCK):
        rows = slice(start, start + BLOCK)
        block = features(rows)
        predictions[rows] = block @ slopes
        leverages[rows] = np.einsum("ij,ij->i", block @ inverse, block)
    left = np.maximum(1 - weights * leverages[fitted], 1e-9)
    predictions[fitted] = targets - (targets - predictions[fitted]) / left
    leverages[fitted] /= left
    leverages = np.abs(leverages)
    residuals = (y - predictions) / np.sqrt(1 + leverages)
    return _Fit(predictions, leverages, residuals, float(robust_spread(residuals[fitted])))


def _local_spreads(fit: _Fit, variates: Array, fitted: Array) -> Array:
    """Return the residuals' spread as a log-quadratic function of the fit and of each variate."""
    places = np.c_[fit.predictions, variates]
    low, high = np.quantile(places[fitted], [0.01, 0.99], axis=0)
    places = (2 * np.clip(places, low, high) - low - high) / np.maximum(high - low, 1e-9)
    design = np.c_[np.ones(len(places)), places, places**2]
    unit = fit.spread + 1e-9
    logs = np.log(np.clip(np.abs(fit.residuals[fitted]) / unit, 0.1, 30))
    some = design[fitted]
    slopes = np.linalg.solve(some.T @ some + 4 * np.eye(some.shape[1]), some.T @ logs)
    spreads = np.exp(design @ slopes)
    return spreads * robust_spread(fit.residuals[fitted] / spreads[fitted])
