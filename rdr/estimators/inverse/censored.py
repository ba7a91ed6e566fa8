"""Sliced inverse regression for censored times.

A censored row belongs to no one slice. It is spread over the slices after its time, by its own
chances of failing in each. Those allow for its predictors, so censoring may depend on them.
"""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from rdr._typing import Array
from rdr.estimators.base import Estimate, Estimator
from rdr.estimators.inverse.spectral import to_divisor_n
from rdr.sample.censored import Censored
from rdr.sample.responses import LEAST_MASS, Numeric
from rdr.sample.whitening import Whitened
from rdr.scatter import Classical, Scatter

RIDGE = 1.0  # On the log hazard's whitened slopes, which keeps them finite when events are few.
LONGEST_STEP = 2.0  # In any row's log hazard. Newton's method overshoots an exponential.
MOST_STEPS, LEAST_STEP = 100, 1e-8  # It then converges in some ten steps.


@dataclass(frozen=True)
class CensoredSIREstimator(Estimator):
    """SIR's matrix, with each slice's mean taken over the rows' `memberships`."""

    nslices: int
    scatter: Scatter = field(default_factory=Classical)

    def fit(self, white: Whitened, ndim: int, start: Estimate | None = None) -> Estimate:
        z, shares = white.z * to_divisor_n(white), white.weights / white.weights.sum()
        matrix = np.zeros((z.shape[1],) * 2)
        for rows, response in white.response.parts:
            inside = memberships(
                cast(Censored, response), z[rows], white.weights[rows], self.nslices
            )
            mass = inside.T * shares[rows]
            sums = mass @ z[rows]
            matrix += sums.T / (mass.sum(axis=1) + LEAST_MASS) @ sums
        return Estimate.from_matrix(white, matrix, ndim)

    def max_ndim(self, white: Whitened) -> int:
        return min(int(white.z.shape[1]), self.nslices)


def memberships(response: Censored, z: Array, weights: Array, count: int) -> Array:
    """Return each row's chance of failing in each slice, and last of outliving all events.

    The slices hold equal shares of the events. Time is measured by the pooled cumulative hazard,
    and a row's own hazard is constant within a slice, and proportional between rows.
    """
    events = response.events & (weights > 0)
    if not events.any():
        return np.ones((len(z), 1))
    clock = np.cumsum(response.hazards(weights)[0])[response.times]
    labels = Numeric(clock[events]).slices(weights[events], count)
    failed, edges = np.zeros((len(z), labels.max() + 1)), np.zeros(labels.max() + 2)
    failed[np.flatnonzero(events), labels] = 1
    np.maximum.at(edges[1:], labels, clock[events])
    exposure = np.clip(clock[:, None], edges[:-1], edges[1:]) - edges[:-1]
    remaining = _hazards(z, failed, exposure, weights) * (np.diff(edges) - exposure)
    survival = np.exp(-np.cumsum(remaining, axis=1))
    chances = -np.diff(survival, axis=1, prepend=1, append=0)
    return np.where(events[:, None], np.column_stack([failed, np.zeros(len(z))]), chances)


def _hazards(z: Array, failed: Array, exposure: Array, weights: Array) -> Array:
    r"""Fit the n x h hazards :math:`\lambda_h \exp(z^\top \beta)` by maximum likelihood.

    Each :math:`\lambda_h` has a closed form. With the expected counts :math:`\mu_{ih}` that follow,
    the gradient in :math:`\beta` is :math:`\sum (d_{ih} - \mu_{ih}) z_i`, and minus the Hessian is
    the sum over slices of the scatter of z under :math:`\mu`.
    """
    deaths, slopes, ridge = weights @ failed, np.zeros(z.shape[1]), RIDGE * np.eye(z.shape[1])
    for _ in range(MOST_STEPS):
        risks = np.exp(z @ slopes)
        hazards = np.outer(risks, deaths / ((weights * risks) @ exposure))
        expected = weights[:, None] * hazards * exposure
        sums, by_row = expected.T @ z, expected.sum(axis=1)
        gradient = (weights * failed.sum(axis=1) - by_row) @ z - RIDGE * slopes
        step = np.linalg.solve((z.T * by_row) @ z - sums.T / deaths @ sums + ridge, gradient)
        length = np.abs(z @ step).max()
        if length < LEAST_STEP:
            break
        slopes += step * min(LONGEST_STEP / length, 1)
    return hazards
