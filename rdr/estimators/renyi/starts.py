"""Informed starting subspaces. None is random, and all turn with the coordinates."""

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import chdtri

from rdr._moments import moments, row_lengths
from rdr._typing import Array
from rdr.estimators.components import split
from rdr.estimators.local_gradients import gradient_spectrum
from rdr.sample.partitions import evenly_spread
from rdr.sample.responses import Numeric
from rdr.sample.whitening import Whitened
from rdr.subspace import spectrum

ANCHORS = 60  # Rows at which gradients are taken. More cost time and find no better start.
DECISIVE = 0.55  # A plane that explains this share of the smoothest feature needs no curved start.
TRIMMED = 0.2  # The ranks at each end that a second plane leaves out.
ALIKE = 0.98  # The cosine above which the two planes are the same start.
RIDGE = 0.01  # On its slopes, since all rows of a rare level may be left out.
LOCAL_COLUMNS = 60  # Gradients are taken along this many of the moments' axes, at a squared cost.
NARROWINGS = 1  # Passes after the first. A start need only be near the maximum.
WIDTH, WIDTH_ROWS = 0.45, 300  # Of their kernel, in spreads at that many rows.
SKEWNESS_LEVEL = 0.001
TINY = 1e-6  # Added to the length of a row, which may lie at the centre.
ORDERING_SLICES = 6  # Few enough that each slice's second moments are steady.


def informed_starts(white: Whitened, ndim: int) -> list[Array]:
    """Return orthonormal p x ndim bases that are likely to lie near the best one.

    All come from the response's features. The first is spanned by their local gradients, which
    find most links. The others use their first and second inverse moments, which do better where
    the dependence is faint.
    """
    z, weights, p = white.z, white.weights * white.robustness, white.z.shape[1]
    features = white.response.features(weights)
    features -= weights @ features / weights.sum()

    weighted = features.T * (weights / weights.sum())
    means = weighted @ z
    if ndim == 1 and isinstance(white.response, Numeric):
        explained = means[0] @ means[0] / (weighted[0] @ features[:, 0])
        if explained > DECISIVE:
            plane = means[:1].T / np.linalg.norm(means[0])
            middle = _middle_plane(z, features[:, 0], weights)
            return [plane, *(each for each in middle if np.vdot(each, plane) < ALIKE)]
    seconds = [(z.T * feature) @ z for feature in weighted]
    first = means.T @ means
    both = first + sum(second @ second for second in seconds) / 2
    by_moments = spectrum(both)[1]

    anchors = evenly_spread(white, ANCHORS)
    widths = [WIDTH * (white.nobs / WIDTH_ROWS) ** (-1 / (ndim + 4))] * NARROWINGS
    space = by_moments[:, : max(LOCAL_COLUMNS, ndim + 1)]
    axes = gradient_spectrum(white.projected(space), features, weights, anchors, ndim, widths)[1]
    axes = space @ axes
    bases = [axes[:, :ndim], by_moments[:, :ndim]]
    if ndim < min(len(means), white.response.levels.max() + 1):
        bases.append(spectrum(first)[1][:, :ndim])
    if 1 < ndim < p:
        bases.append(axes[:, [*range(ndim - 1), ndim]])
    return bases


def _middle_plane(z: Array, cosines: Array, weights: Array) -> list[Array]:
    """Return the direction of a plane through the middle ranks, if their responses differ.

    A tight cluster of errors can hide from the scatter, and tilts a plane if its ranks are extreme.
    """
    kept = weights * (np.abs(cosines) < np.cos(np.pi * TRIMMED))
    if len(np.unique(cosines[kept > 0])) < 2:
        return []
    joint, ridge = moments(np.column_stack([z, cosines]), kept)[1], RIDGE * np.eye(z.shape[1])
    slopes = dposv(joint[:-1, :-1] + ridge, joint[:-1, -1:])[1]
    return [slopes / np.linalg.norm(slopes)] if slopes.any() else []


def elliptical(z: Array, weights: Array) -> bool:
    """Return whether the rows that are further out lie on all sides alike, as the starts assume.

    The statistic is about chi-squared on p degrees of freedom if they do.
    """
    lengths = row_lengths(z) + TINY
    logs = np.log(lengths)
    terms = z * (weights * (logs - np.average(logs, weights=weights)) / lengths)[:, None]
    sums, p = terms.sum(axis=0), z.shape[1]
    return bool(p * (sums @ sums) < chdtri(p, SKEWNESS_LEVEL) * np.vdot(terms, terms))


def in_order(white: Whitened, basis: Array) -> Array:
    """Rotate a basis so that its variates depend less and less on the response.

    Dependence is measured by how the variates' means and, to a lesser extent, their second
    moments vary between slices of the response.
    """
    matrices = (part.white.weights.sum() * _dependence(part.white, basis) for part in split(white))
    return basis @ spectrum(np.sum([*matrices], axis=0))[1]


def _dependence(white: Whitened, basis: Array) -> Array:
    weights = white.weights * white.robustness
    weights = weights / weights.sum()
    variates, labels = white.z @ basis, white.response.levels
    if white.response.graded:
        labels = (white.response.mid_ranks(weights) * ORDERING_SLICES).astype(int)
    variates = variates - weights @ variates
    overall = (variates.T * weights) @ variates
    matrix = np.zeros_like(overall)
    for label in np.unique(labels[weights > 0]):
        inside, mass = variates[labels == label], weights[labels == label]
        within = mass / mass.sum()
        mean, second = within @ inside, (inside.T * within) @ inside - overall
        matrix += mass.sum() * (np.outer(mean, mean) + second @ second / 4)
    return matrix
