"""Checks of the predictors: each cell in its column and in its row, and each row as a whole."""

from typing import NamedTuple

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
from rdr.diagnostics.outliers.tails import DECILE, Prior

COLUMN_SHARE, ROW_SHARE, DISTANCE_SHARE = 0.3, 0.2, 0.05  # Of the level.

KINSHIP = 240  # The strength of the prior that a column's tail is like the other columns'.
CAUTION = (
    15  # Over the number of cells, it is added to the index, since a few may hide a long tail.
)
LONGEST = 1.5  # The most that one column's index counts for in their mean.
MANY_ROWS = 200  # Beyond these, a column tells its own tail, and the others' count for ever less.
ROWS_PER_COLUMN = 3  # With fewer, a cell is predicted from a few columns and not from all.
PARTNERS = 3  # That few.
PREDICTABLE = 0.8  # With more of its spread left over, a column's residuals only repeat its cells.
DEGREES = 30  # Of the multivariate t law, under which a far row's cells are less predictable.
LEAST_LEVEL = 3  # A dummy that marks fewer rows would only excuse them.
BENDS = (30, 30, 10, 10, 5, 5, 3, 3, 2, 2, 1.5, 1.5, 1.5)  # Huber's, falling to reach far levels.


def cell_checks(columns: list[Column], fitted: Array) -> list[Check]:
    """Return the checks of some rows' predictors, from fits to the `fitted` ones."""
    fine = [j for j, column in enumerate(columns) if not column.coarse]
    adjusted, priors = {}, _priors(columns, fitted)
    if fine:
        cells = np.array([columns[j].values for j in fine]).T
        factors = [np.clip(column.values, -4, 4) for column in columns if column.coarse]
        cells = _without_effects(cells, factors, fitted)
        adjusted = dict(zip(fine, cells.T, strict=True))
    checks = []
    if fine and len(columns) > 1:
        noise = np.array([columns[j].noise for j in fine])
        wide = len(fitted) < ROWS_PER_COLUMN * len(fine)
        found = _from_partners(cells, noise) if wide else _from_all(cells, noise, fitted)
        predictable = np.flatnonzero(found.spreads < PREDICTABLE)
        for k in predictable:
            share = ROW_SHARE / len(predictable)
            deviates = found.deviates[:, k]
            checks.append(
                Check(Kind.CELL_GIVEN_ROW, deviates, share, fine[k], prior=priors[fine[k]])
            )
        if len(fine) > 1:
            deviates = _distance_deviates(found.squares, len(fine) - 1)
            prior = max((priors[j] for j in fine), key=lambda prior: prior.usual)
            checks.append(Check(Kind.ROW, deviates, DISTANCE_SHARE, prior=prior))
    for j, prior in priors.items():
        column, share = columns[j], COLUMN_SHARE / len(priors)
        checks.append(Check(Kind.CELL, column.values, share, j, column, adjusted.get(j), prior))
    return checks


class _Regressions(NamedTuple):
    """Each column's regression on the others.

    Attributes
    ----------
    deviates : ndarray
        Each cell's standardised residual.
    spreads : ndarray
        The spread of each column's residuals, in units of the column's own.
    squares : ndarray
        Each row's squared distance without its strangest cell, which has a check of its own.
    """

    deviates: Array
    spreads: Array
    squares: Array


def _priors(columns: list[Column], fitted: Array) -> dict[int, Prior]:
    """Return what to expect of the tails of each column that is not binary.

    A few rows seldom show how long a column's two tails are, so that is taken from all the columns.
    They do show its skewness, which counts as far as the other columns bear it out.

    A tail's length is the distance from the median to its decile, over the interquartile range.
    That is 0.95 for the normal law, 1.07 for t(3) and 1.54 for Cauchy's law, so twice the log of
    its ratio to 0.95 is about the tail's index.
    """
    priors = {j: Prior() for j, column in enumerate(columns) if not column.binary}
    values, n = np.array([columns[j].values[fitted] for j in priors]), len(fitted)
    if len(values) < 2:  # One column cannot speak for itself.
        return priors
    lowest, low, middle, high, highest = np.quantile(
        values, [DECILE, 0.25, 0.5, 0.75, 1 - DECILE], axis=1
    )
    varied = high > low
    if varied.sum() < 2:
        return priors
    lengths = np.array([highest - middle, middle - lowest])[:, varied] / (high - low)[varied]
    both = np.minimum(2 * np.log(lengths.mean(axis=0) / 0.95), LONGEST)
    # By chance alone, the longer of two tails exceeds their mean by about 0.5 / sqrt(n).
    longer = np.full(len(values), LONGEST)
    longer[varied] = 2 * np.log(lengths.max(axis=0) / (0.95 + 0.5 / np.sqrt(n)))
    longer = np.minimum(longer, np.minimum(longer[varied], LONGEST).mean())
    indices = np.maximum(longer, both.mean()) + CAUTION / (n * len(both))
    indices = np.clip(indices, 0, 1) * min(MANY_ROWS / n, 1)
    # A root or logarithm has already shortened a tail.
    return {
        j: Prior(0, 2 * KINSHIP) if columns[j].transformed else Prior(index, KINSHIP)
        for j, index in zip(priors, indices, strict=True)
    }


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


def _from_all(cells: Array, noise: Array, fitted: Array) -> _Regressions:
    """Regress each column on all the others."""
    some = np.clip(cells[fitted], -BOUND, BOUND)
    sound = sound_rows(np.ones((len(some), 1)), some, noise)
    size, q = sound.sum(), cells.shape[1]
    center = some[sound].mean(axis=0)
    centered = some[sound] - center
    scatter = centered.T @ centered / size + np.diag(noise)
    precision = np.linalg.inv(scatter)
    leverages = np.einsum("ij,ij->i", centered @ precision, centered) / (size - 1)
    centered = cells - center
    residuals = (precision @ centered.T).T
    squares = np.einsum("ij,ij->i", residuals, centered)
    residuals /= np.sqrt(precision.diagonal())
    # A row that was fitted is judged as if it had not been, by the formulas for deletion.
    own = fitted[sound]
    left = np.maximum(1 - leverages, 1e-9)[:, None]
    residuals[own] /= np.sqrt(left * (left + residuals[own] ** 2 / (size - 1)))
    squares[own] /= left[:, 0]
    spreads = robust_spread(residuals[fitted]) / np.sqrt(precision.diagonal())
    least = squares.copy()
    for deviates in residuals.T:
        # The rest of the row's distance. The floor is the rounding error of the difference.
        others = np.maximum(squares - deviates**2, 1e-12 * squares)
        deviates /= np.sqrt((DEGREES + others) / (DEGREES + q - 1))
        deviates /= max(float(robust_spread(deviates[fitted])), 0.5)
        np.minimum(least, others, out=least)
    return _Regressions(residuals, spreads, least)


def _from_partners(cells: Array, noise: Array) -> _Regressions:
    """Regress each column on the few that are most correlated with it. Distances are Euclidean."""
    n, q = cells.shape
    unit = unit_columns(cells)
    count, residuals = min(PARTNERS, q - 1), np.empty((n, q), order="F")
    left_over = np.empty(q)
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
        left_over[block] = spreads[:, 0]
    return _Regressions(residuals, left_over, np.sort(np.square(cells), axis=1)[:, :-1].sum(axis=1))
