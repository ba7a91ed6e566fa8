r"""Starts for a symmetric link along a dense direction, which no single column or component shows.

If the response rises with :math:`|u|`, its rank gives each row's size :math:`r_i \approx |u_i|`,
and only the signs are unknown. This is phase retrieval, and expectation propagation solves it.
A ridge regression of a working response predicts each :math:`u_i` from the other rows, with the
mean :math:`m_i` and the variance :math:`v_i`. With :math:`s_i = v_i + \tau`, the row's likelihood
is :math:`L_i = \phi(r_i; m_i, s_i) + \phi(r_i; -m_i, s_i)`, and a step of Fisher scoring on
:math:`\log L_i` gives the next working response.
"""

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.estimators.penalized.cells import principal_axes

NOISE = 0.2  # Tau: the variance of a size about |u|, where u has the variance 1.
OFFSET = 0.1  # The prior variance of the point about which the link is symmetric.
STARTS = 6  # For each shape of link. They have random signs.
STEPS = 20
DAMPING = 0.3  # The share of the last working response that a step keeps.
LEAST_INFORMATION = 0.15  # For each row. While the signs are unknown, the true one is near 0.
LEAST_GAIN = 3.0  # In log likelihood over no dependence. Noise reaches it about half of the time.


def symmetric_variates(x: Array, ranks: Array) -> Array:
    """Return the leave-one-out variates of a bowl and of a dome, if they fit, as columns.

    The `ranks` of the response lie between 0 and 1.
    """
    components = x - x.mean(axis=0)
    components = components @ principal_axes(components, x.shape[1])
    squares, n = np.sum(components**2, axis=0), len(x)
    axes = np.column_stack([np.full(n, n**-0.5), components / np.sqrt(squares)])
    variances = n * np.append(OFFSET, squares / squares.sum())
    found = [_retrieved(axes, variances, ndtri((1 + q) / 2)) for q in (ranks, 1 - ranks)]
    return np.reshape([u for u, gain in found if gain > LEAST_GAIN], (-1, n)).T


def _retrieved(axes: Array, variances: Array, sizes: Array) -> tuple[Array, float]:
    """Return the best start's variate and gain. The prior has `variances` along some `axes`."""
    sizes, squared_axes = sizes[:, None], axes**2
    working = sizes * np.random.default_rng(0).normal(0, 0.5, (len(axes), STARTS))
    noise = np.ones(working.shape[1])
    for _ in range(STEPS):
        factors = variances[:, None] / (variances[:, None] + noise)
        leverages = squared_axes @ factors
        means = (axes @ (factors * (axes.T @ working)) - leverages * working) / (1 - leverages)
        spreads = noise * leverages / (1 - leverages) + NOISE
        log_likelihood, scores, information = folded_normal(sizes, means, spreads)
        information = np.maximum(information.mean(axis=0), LEAST_INFORMATION)
        working += (1 - DAMPING) * (means + scores / information - working)
        target = np.maximum(1 / information - spreads.mean(axis=0), 0) + NOISE
        noise += (1 - DAMPING) * (target - noise)
    gains = np.sum(log_likelihood - folded_normal(sizes, np.zeros(1), np.ones(1))[0], axis=0)
    return means[:, gains.argmax()], float(gains.max())


def folded_normal(sizes: Array, means: Array, variances: Array) -> tuple[Array, Array, Array]:
    r"""Return log L up to a constant, its derivative in the mean, and minus the second derivative.

    With :math:`t = \tanh(r m / s)` the last two are :math:`(r t - m) / s` and
    :math:`1 / s - r^2 (1 - t^2) / s^2`.
    """
    signs = np.tanh(sizes * means / variances)
    nearer = (sizes - np.abs(means)) ** 2 / (2 * variances)
    return (
        -nearer - np.log((1 + np.abs(signs)) * np.sqrt(variances)),
        (sizes * signs - means) / variances,
        (1 - sizes**2 * (1 - signs**2) / variances) / variances,
    )
