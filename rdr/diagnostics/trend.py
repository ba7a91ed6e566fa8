r"""Tests of no dependence against a linear trend.

A flexible density that is judged on held-out rows needs many of them. These tests need few, and
see a faint trend in all the rows of a large sample. For centred predictors Z and targets T, each
with orthonormal columns, the statistic is Pillai's trace :math:`|Z^\top T|^2`: for one target, the
:math:`R^2` of the F test.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.special import betaincc

from rdr._moments import moments, transformed
from rdr._typing import Array
from rdr.sample.partitions import independent_units
from rdr.sample.whitening import Whitened

# The F test is too ready with heavy tails, weights or clusters, so resampling must confirm it.
F_LEVEL = 0.005  # Two tests at this level find a trend in under 1% of samples of noise.
RESAMPLES, MOST_AS_LARGE = 199, 1  # These confirm it at exactly 1%.
MOST_GROUPS = 1000  # Of units whose signs flip together. More would add no power.
LEAST_VARIANCE = 1e-10  # Of the largest, along an axis that is not just rounding error.


def has_trend(white: Whitened) -> bool:
    """Return whether the response clearly follows the predictors: as they are, or robustly.

    The robust test takes the response's ranks, and draws the far rows in.
    """
    response, weights = white.response, white.weights
    targets = response.targets(weights)
    if _rejects(white, white.z, targets):
        return True
    bounded = response.mid_ranks(weights)[:, None] if response.graded else targets
    return _rejects(white, white.z * np.sqrt(white.robustness)[:, None], bounded)


def _rejects(white: Whitened, predictors: Array, targets: Array) -> bool:
    z, t = _orthonormal(predictors, white.weights), _orthonormal(targets, white.weights)
    trace = np.sum((z.T @ t) ** 2)
    if not f_test(trace, white.nobs, z.shape[1], t.shape[1]) < F_LEVEL:
        return False
    exchangeable = white.sample.clusters is None and np.ptp(white.weights) == 0
    null = _permuted(white, z, t) if exchangeable else _flipped(white, z, t)
    as_large = (each for each in null if each > trace * (1 - LEAST_VARIANCE))
    return next(islice(as_large, MOST_AS_LARGE, None), None) is None


def f_test(trace: float, nobs: int, predictors: int, targets: int) -> float:
    """Return the p-value of Pillai's trace. It is exact for one normal target."""
    rank = min(predictors, targets)
    residual_df = rank * (nobs - 1 - predictors - targets + rank)
    if residual_df <= 0:
        return 1.0
    return float(betaincc(predictors * targets / 2, residual_df / 2, min(trace / rank, 1)))


def _orthonormal(columns: Array, weights: Array) -> Array:
    """Return an orthonormal basis of the centred columns, with each row times its weight's root."""
    mean, covariance = moments(columns, weights)
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > LEAST_VARIANCE * variances[-1]
    unit = transformed(columns, mean, axes / np.sqrt(np.where(kept, variances, np.inf)))[:, kept]
    return unit * np.sqrt(weights / weights.sum())[:, None]


def _permuted(white: Whitened, z: Array, t: Array) -> Iterator[float]:
    """Yield the trace with the responses shuffled."""
    rng, z, t = np.random.default_rng(0), z[white.order.rows], t[white.order.rows]
    for _ in range(RESAMPLES):
        yield np.sum((z.T @ t[rng.permutation(len(t))]) ** 2)


def _flipped(white: Whitened, z: Array, t: Array) -> Iterator[float]:
    r"""Yield the trace with the sign of each independent unit's score flipped at random.

    A unit with the share h of the weight draws both means toward itself, and so shrinks its own
    score by :math:`(1 - h)^2`. That is undone.
    """
    groups = independent_units(white) % MOST_GROUPS
    scores = np.array([np.bincount(groups, a * b) for a in z.T for b in t.T])
    others = 1 - np.bincount(groups, white.weights) / white.weights.sum()
    scores = scores / np.maximum(others**2, LEAST_VARIANCE)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (scores.shape[1], RESAMPLES))
    yield from np.sum((scores @ signs) ** 2, axis=0)
