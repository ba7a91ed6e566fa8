"""What the variates mean: their correlations with the predictors, and each term's part in them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from rdr._typing import Array
from rdr.sample.units import is_constant, range_units, robust_units
from rdr.sample.whitening import Whitened

FAR_CELL = 8.0  # MADs. A sound cell is seldom further out, even in a skewed column.
# Loadings on near copies can be huge and cancel. This ridge halves a contrast of standardized
# columns that has this variance, where the variance inflation is about 10, and spares the rest.
RIDGE = 0.1
RANK_TOLERANCE = 1e-7  # A combination of unit columns that is shorter than this is rounding error.
ANGLE_TOLERANCE = 1e-12  # Radians.
MOST_SWEEPS = 500  # Of varimax. Two directions need one, and more seldom need twenty.


def correlations(white: Whitened, params: Array, robust: bool) -> Array:
    """Return the p x k weighted correlations of the predictors with the variates."""
    columns, variates = _unit_columns(white, params, robust)
    found = np.clip(columns.T @ variates / np.linalg.norm(variates, axis=0), -1, 1)
    return np.where(np.abs(columns).max(axis=0)[:, None] > 0, found, np.nan)


def importance(
    white: Whitened, params: Array, robust: bool, terms: Sequence[tuple[Array, Array]]
) -> Array:
    r"""Return each term's share of the variates.

    Let :math:`U` be an orthonormal basis of the variates, and :math:`Q_t` one of what term t adds
    to its margins. Neither span depends on a basis, a coding or a unit. With :math:`B_t` the
    coefficients of :math:`Q_t` in a ridge regression of :math:`U` on all of them, the shares are
    in proportion to :math:`\|B_t\|^2`. A term with no loading is left out, and has no share.

    Parameters
    ----------
    terms : list of pairs
        Each term's columns, and those of its margins: for a:b, the columns of a and of b.
    """
    shares, loaded = np.zeros(len(terms)), np.abs(params).sum(axis=1) > 0
    for own, margins in terms:
        loaded[margins] |= loaded[own].any()
    used = [t for t, (own, _) in enumerate(terms) if loaded[own].any()]
    if not used:
        return shares
    columns, variates = _unit_columns(white, params, robust)
    blocks = [_added_span(columns[:, terms[t][0]], columns[:, terms[t][1]]) for t in used]
    left, values, right = np.linalg.svd(np.hstack(blocks), full_matrices=False)
    coefficients = (right.T * (values / (values**2 + RIDGE))) @ (left.T @ np.linalg.qr(variates)[0])
    owners = np.repeat(used, [block.shape[1] for block in blocks])
    np.add.at(shares, owners, (coefficients**2).sum(axis=1))
    return shares / shares.sum()


def varimax(loadings: Array) -> Array:
    r"""Return the rotation that maximises the summed variances of each column's squared loadings.

    Columns are turned in pairs (Kaiser, 1958). Write a pair as complex numbers :math:`z_j`. Turning
    it by :math:`\phi` leaves a constant plus a multiple of
    :math:`\operatorname{Re}(e^{-4i\phi} \sum_j (z_j^2 - \overline{z^2})^2)`, where the bar is a
    mean, so the best angle is a quarter of that sum's argument.
    """
    rotation = np.eye(loadings.shape[1])
    for _ in range(MOST_SWEEPS):
        largest = 0.0
        for pair in map(list, combinations(range(len(rotation)), 2)):
            squares = (loadings @ rotation[:, pair] @ [1, 1j]) ** 2
            angle = float(np.angle(((squares - squares.mean()) ** 2).sum())) / 4
            cos, sin = np.cos(angle), np.sin(angle)
            rotation[:, pair] = rotation[:, pair] @ [[cos, -sin], [sin, cos]]
            largest = max(largest, abs(angle))
        if largest < ANGLE_TOLERANCE:
            break
    return rotation


def coordinates(white: Whitened, params: Array, robust: bool) -> Array:
    """Return directions as vectors whose inner products are their variates' covariances."""
    if white.z.shape[1] == len(params):
        return white.whitening.to_whitened(params)
    # A penalised fit whitens only a few combinations of the columns, and others are not in them.
    return _unit_columns(white, params, robust)[1]


def _unit_columns(white: Whitened, params: Array, robust: bool) -> tuple[Array, Array]:
    """Return the predictors and the variates, centred, with each row times its weight's root.

    A predictor then has length 1, or 0 if it is constant, so inner products are correlations.
    """
    x = white.sample.x
    varying = ~is_constant(x)
    units = (robust_units if robust else range_units)(x[:, varying])
    values = units.values
    if robust and white.z.shape[1] < x.shape[1]:
        # The robustness weights of a penalised fit have not seen every column.
        values = values * (FAR_CELL / np.maximum(np.abs(values), FAR_CELL)) ** 4
    weights = white.weights * white.robustness
    weights = weights / weights.sum()
    values = (values - weights @ values) * np.sqrt(weights)[:, None]
    lengths, columns = np.linalg.norm(values, axis=0), np.zeros(x.shape)
    columns[:, varying] = values / np.where(lengths > 0, lengths, 1)
    return columns, values @ (params[varying] * units.scale[:, None])


def _added_span(own: Array, margins: Array) -> Array:
    """Return an orthonormal basis of what some columns add to the span of others."""
    if margins.size:
        own = own - margins @ np.linalg.lstsq(margins, own, rcond=RANK_TOLERANCE)[0]
    left, values, _ = np.linalg.svd(own, full_matrices=False)
    return left[:, values > RANK_TOLERANCE]
