"""Checks of the predictors: each cell in its column and in its row, and each row as a whole."""

from collections.abc import Iterator

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.outliers.evidence import Check, Kind
from rdr.diagnostics.outliers.scales import (
    BOUND,
    Column,
    chance_correlation,
    robust_spread,
    unit_columns,
)
from rdr.diagnostics.outliers.subsets import sound_rows

COLUMN_SHARE, ROW_SHARE, DISTANCE_SHARE = 0.35, 0.3, 0.1  # Of the level.

ROWS_PER_COLUMN = 3  # With fewer, a cell is predicted from a few columns and not from all.
PARTNERS = 3  # That few.
DEGREES = 30  # Of the multivariate t law, under which a far row's cells are less predictable.
LEAST_LEVEL = 3  # A dummy that marks fewer rows would only excuse them.
BENDS = (30, 30, 10, 10, 5, 5, 3, 3, 2, 2, 1.5, 1.5, 1.5)  # Huber's, falling to reach far levels.


def cell_checks(columns: list[Column], fitted: Array) -> Iterator[Check]:
    """Yield the checks of some rows' predictors, from fits to the `fitted` ones."""
    fine = [j for j, column in enumerate(columns) if not column.coarse]
    judged = [j for j, column in enumerate(columns) if not column.binary]
    adjusted, reluctance = {}, 1.0
    if fine:
        cells = np.array([columns[j].values for j in fine]).T
        reluctance = _reluctance(cells[fitted])
        factors = [np.clip(column.values, -4, 4) for column in columns if column.coarse]
        cells = _without_effects(cells, factors, fitted)
        adjusted = dict(zip(fine, cells.T, strict=True))
    alone = len(columns) == 1
    for j in judged:
        column, share = (
            columns[j],
            COLUMN_SHARE / len(judged) + alone * (ROW_SHARE + DISTANCE_SHARE),
        )
        yield Check(Kind.CELL, column.values, share, j, column, adjusted.get(j), reluctance)
    if alone or not fine:
        return
    noise = np.array([columns[j].noise for j in fine])
    wide = len(fitted) < ROWS_PER_COLUMN * len(fine)
    residuals, squares = _from_partners(cells, noise) if wide else _from_all(cells, noise, fitted)
    for j, deviates in zip(fine, residuals.T, strict=True):
        yield Check(Kind.CELL_GIVEN_ROW, deviates, ROW_SHARE / len(fine), j, reluctance=reluctance)
    if len(fine) > 1:
        deviates = _distance_deviates(squares, len(fine) - 1)
        yield Check(Kind.ROW, deviates, DISTANCE_SHARE, reluctance=reluctance)


def _reluctance(cells: Array) -> float:
    """Return how much the typical column speaks against long tails: 3 if normal, 0 if Cauchy.

    The measure is the ratio of the absolute deviations' 85% point to their median. It is 2.1 for
    the normal law, 2.5 for t(3), and 4.2 for Cauchy's. One column cannot speak for itself.
    """
    middle, upper = np.quantile(np.abs(cells), [0.5, 0.85], axis=0)
    ratio, count = max(np.median(upper / np.maximum(middle, 0.3)), 2), cells.shape[1]
    return min((2.38 / ratio) ** (10 * (count - 1) / (count + 1)), 3)


def _distance_deviates(squares: Array, df: int) -> Array:
    """Return squared distances as deviates, by their roots' median and spread."""
    distances = np.sqrt(np.maximum(squares, 0))
    center = np.median(distances)
    # The chi law has a median near sqrt(df - 2/3), and a deviation near sqrt(1/2).
    least = center / np.sqrt(2 * df - 2 / 3)
    return (distances - center) / (max(float(robust_spread(distances - center)), least) or 1)


def _without_effects(cells: Array, factors: list[Array], fitted: Array) -> Array:
    """Return the cells less their Huber regressions on the factors."""
    common = [f for f in factors if np.sum(f[fitted] != np.median(1.0 * f[fitted])) >= LEAST_LEVEL]
    if not 0 < len(common) <= len(fitted) / 4:
        return cells
    design = np.array([np.ones(len(cells)), *common]).T
    some, targets = design[fitted], cells[fitted]
    solver = np.linalg.solve(some.T @ some + 1e-6 * np.eye(some.shape[1]), some.T)
    effects = np.zeros((some.shape[1], cells.shape[1]))
    for bend in BENDS:
        effects += solver @ np.clip(targets - some @ effects, -bend, bend)
    return cells - (effects.T @ design.T).T


def _from_all(cells: Array, noise: Array, fitted: Array) -> tuple[Array, Array]:
    """Return each cell's deviate given the rest of its row, and each row's squared distance.

    The distance leaves out the row's strangest cell, which has a check of its own.
    """
    some = np.clip(cells[fitted], -BOUND, BOUND)
    sound = sound_rows(np.ones((len(some), 1)), some, noise)
    size, q = sound.sum(), cells.shape[1]
    center = some[sound].mean(axis=0)
    centered = some[sound] - center
    scatter = centered.T @ centered / size + np.diag(noise)
    precision, centered = np.linalg.inv(scatter), cells - center
    residuals = (precision @ centered.T).T
    squares = np.einsum("ij,ij->i", residuals, centered)
    residuals /= np.sqrt(precision.diagonal())
    # A row that was fitted is judged as if it had not been, by the formulas for deletion.
    own = fitted[sound]
    left = np.maximum(1 - squares[own] / (size - 1), 1e-9)[:, None]
    residuals[own] /= np.sqrt(left * (left + residuals[own] ** 2 / (size - 1)))
    squares[own] /= left[:, 0]
    least = squares.copy()
    for deviates in residuals.T:
        # The rest of the row's distance. The floor is the rounding error of the difference.
        others = np.maximum(squares - deviates**2, 1e-12 * squares)
        deviates /= np.sqrt((DEGREES + others) / (DEGREES + q - 1))
        deviates /= max(float(robust_spread(deviates[fitted])), 0.5)
        np.minimum(least, others, out=least)
    return residuals, least


def _from_partners(cells: Array, noise: Array) -> tuple[Array, Array]:
    """Return each cell's deviate given the few columns that are most correlated with its own.

    Also return each row's sum of squares, less that of its farthest cell.
    """
    n, q = cells.shape
    unit = unit_columns(cells)
    count, residuals = min(PARTNERS, q - 1), np.empty((n, q), order="F")
    for block in np.array_split(np.arange(q), -(-q // 500)):
        correlations = np.abs(unit[:, block].T @ unit)
        correlations[np.arange(len(block)), block] = 0
        partners = np.argpartition(-correlations, count, axis=1)[:, :count]
        real = np.take_along_axis(correlations, partners, 1) ** 2 > chance_correlation(n, q)
        design = np.ones((len(block), n, count + 1))
        design[:, :, 1:] = np.clip(cells.T[partners], -BOUND, BOUND).mT * real[:, None]
        targets = cells.T[block]
        far = DEGREES + np.square(design[:, :, 1:]).sum(axis=2)
        errors, spreads = targets, np.ones((len(block), 1))
        for _ in range(8):
            weighted = design.mT / (far * (1 + (errors / (3 * spreads)) ** 2))[:, None]
            products = weighted @ design + 1e-9 * np.eye(count + 1)
            slopes = np.linalg.solve(products, weighted @ targets[:, :, None])
            errors = targets - (design @ slopes)[:, :, 0]
            spreads = np.sqrt(robust_spread(errors.T) ** 2 + noise[block])[:, None]
        residuals[:, block] = (errors / spreads / np.sqrt(far / far.mean(axis=1)[:, None])).T
    return residuals, np.sort(np.square(cells), axis=1)[:, :-1].sum(axis=1)
