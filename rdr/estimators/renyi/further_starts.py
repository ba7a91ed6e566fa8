"""Starts that cost more, for when the first ones lead to a direction that is poorly determined."""

import numpy as np
from scipy.linalg.lapack import dposv

from rdr._moments import row_lengths, weighted_median
from rdr._typing import Array
from rdr.estimators.components import split
from rdr.estimators.renyi.polynomials import polynomials
from rdr.sample.partitions import evenly_spread
from rdr.sample.whitening import Whitened
from rdr.subspace import complete, spectrum

CENTERS = 100  # Of the kernel machine. Twice as many find few more maxima.
MACHINE_ROUNDS = 5
MACHINE_WIDTH = 2.0  # Of the Laplace kernel, in typical distances from the centre.
MACHINE_RIDGE = 0.1
METRIC_POWER = 0.6  # Of the gradients' outer products. At 1, a weaker direction fades too soon.
OUTLYING = 9.0  # A squared residual of this many medians halves a row's weight.
NUGGET = 1e-8  # Keeps the normal equations definite where centres coincide.

RESIDUAL_TERMS = 15  # Of the polynomial in the kept variates, which the residuals are free of.
CLIP = 3.0  # Median absolute residuals, or about two standard deviations.

FREQUENCIES = (2.0, 4.5)  # In radians per spread. Local gradients find slower waves.
SURVIVORS = (1500, 400, 100, 30, 10, 10, 1)  # The frequencies that are left at each step.
PERIODOGRAM_ROWS = 600
NOISE_PEAK, NOISE_PEAK_PER_COLUMN = 12.0, 1.5  # Noise seldom has a higher peak than this sum.


def machine_start(white: Whitened, ndim: int) -> Array:
    r"""Return the leading axes of a recursive feature machine (Radhakrishnan and others, 2024).

    Each round is a ridge regression on the Laplace kernels :math:`\exp(-|(z - c)^\top R| / h)`
    at some centres c. The outer product of its gradients gives the next round's metric R.
    """
    z, p = white.z, white.z.shape[1]
    targets, weights = _targets(white)
    centers, metric, robust = evenly_spread(white, CENTERS), np.eye(p) / np.sqrt(p), weights
    for _ in range(MACHINE_ROUNDS):
        points = z @ metric
        lengths = np.einsum("ij,ij->i", points, points)
        squares = points @ (-2 * points[centers].T)
        squares += lengths[:, None]
        squares += lengths[centers]
        distances = np.sqrt(np.maximum(squares, NUGGET))
        kernels = np.exp(distances / -MACHINE_WIDTH)
        scaled = kernels * np.sqrt(robust)[:, None]
        normal = (
            scaled.T @ scaled + MACHINE_RIDGE * kernels[centers] + NUGGET * np.eye(len(centers))
        )
        coefficients = dposv(normal, kernels.T @ (targets * robust[:, None]))[1]
        errors = row_lengths(targets - kernels @ coefficients) ** 2
        if white.response.graded:
            typical = weighted_median(errors, weights) + NUGGET
            robust = weights / (1 + errors / (OUTLYING * typical))
        kernels *= (squares > NUGGET) / distances  # A kernel has no gradient at its own centre.
        products = np.zeros((p, p))
        for column in coefficients.T:
            toward = kernels @ (column[:, None] * points[centers])
            gradients = toward - (kernels @ column)[:, None] * points
            products += (gradients.T * weights) @ gradients
        strengths, axes = np.linalg.eigh(metric @ products @ metric.T)
        emphasis = np.maximum(strengths, np.finfo(float).tiny) ** METRIC_POWER
        metric = axes * np.sqrt(emphasis / emphasis.sum())
    return axes[:, ::-1][:, :ndim]


def exchanges(white: Whitened, kept: Array, ripples: bool) -> list[Array]:
    """Return `kept` with each direction along which the residuals curve, or have `ripples`.

    They must curve more than by chance. If a symmetric q x q matrix has independent entries of
    variance v, its largest squared eigenvalue is about 4 q v.
    """
    rest = complete(kept)[:, kept.shape[1] :]
    q = rest.shape[1]
    squares, chance, peaks = np.zeros((q, q)), 0.0, []
    for _, part in split(white):
        targets, weights = _targets(part)
        z, residuals = part.z @ rest, _residuals(part, kept, targets[:, 0], weights)
        # These are principal Hessian directions, in which a row's pull grows only as its distance.
        hessian = (z.T * (weights * residuals / np.maximum(row_lengths(z), NUGGET))) @ z
        squares += hessian @ hessian
        chance += 4 * np.sum((weights * residuals * row_lengths(z)) ** 2) / (q + 2)
        if ripples:
            rows = evenly_spread(part, PERIODOGRAM_ROWS)
            peaks.append(periodogram_peak(z[rows], (weights * residuals)[rows]))
    values, axes = spectrum(squares)
    directions = [*axes.T[values > chance][:2]]
    for frequency, peak in peaks:
        if peak > NOISE_PEAK + NOISE_PEAK_PER_COLUMN * len(frequency):
            directions.append(frequency / np.linalg.norm(frequency))
    return [np.column_stack([kept, rest @ direction]) for direction in directions]


def periodogram_peak(z: Array, values: Array) -> tuple[Array, float]:
    r"""Return the highest peak found of :math:`|S(\omega)|^2 / \sum v_i^2`, and its frequency.

    Here :math:`S(\omega) = \sum_i v_i \exp(i \omega^\top z_i)`. Near a peak, :math:`\log |S|` falls
    as half the squared distance, so its gradient is a Newton step. The first frequencies point
    along differences between rows, and so turn with the coordinates. Single precision is several
    times as quick, and enough for a start.
    """
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(z), size=(2, SURVIVORS[0]))
    frequencies = z[first] - z[second]
    lengths = rng.uniform(*FREQUENCIES, len(first)) / np.maximum(row_lengths(frequencies), NUGGET)
    frequencies = (frequencies * lengths[:, None]).astype(np.float32)
    values = values / max(float(np.linalg.norm(values)), NUGGET)
    columns = np.column_stack([values, values[:, None] * z]).astype(np.float32)
    rows = z.T.astype(np.float32)
    for count in SURVIVORS[1:]:
        phases = frequencies @ rows
        real, imaginary = np.cos(phases) @ columns, np.sin(phases) @ columns
        power = real[:, :1] ** 2 + imaginary[:, :1] ** 2 + NUGGET
        steps = (imaginary[:, :1] * real[:, 1:] - real[:, :1] * imaginary[:, 1:]) / power
        frequencies += steps / np.maximum(row_lengths(steps), 1)[:, None]
        frequencies = frequencies[np.argsort(-power[:, 0], kind="stable")[:count]]
    return frequencies[0].astype(float), float(power.max())


def _targets(white: Whitened) -> tuple[Array, Array]:
    """Return each part's smoothest feature, or its classes, centred; and the rows' weights."""
    columns = []
    for rows, part in split(white):
        weights = part.weights * np.sqrt(part.robustness)
        features = part.response.features(weights)
        targets = features[:, :1] if part.response.graded else features
        columns.append(np.zeros((white.nobs, targets.shape[1])))
        columns[-1][rows] = targets - weights @ targets / weights.sum()
    return np.hstack(columns), white.weights * np.sqrt(white.robustness)


def _residuals(white: Whitened, kept: Array, target: Array, weights: Array) -> Array:
    """Return clipped residuals from a plane in all predictors and a surface in the kept ones."""
    terms = np.vstack([np.ones(white.nobs), white.z.T])
    if kept.size:
        surface = polynomials(kept.shape[1], RESIDUAL_TERMS)
        terms = np.vstack([terms, surface.terms(kept.T @ white.z.T)])
    normal = (terms * weights) @ terms.T + MACHINE_RIDGE * np.eye(len(terms))
    residuals = target - dposv(normal, terms @ (weights * target))[1] @ terms
    limit = CLIP * weighted_median(np.abs(residuals), weights)
    residuals = np.clip(residuals, -limit, limit)
    return residuals - weights @ residuals / weights.sum()
