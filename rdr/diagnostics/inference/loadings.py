"""The standard errors that are reported: the jackknife's, widened to agree with the terms' tests.

The jackknife measures how far an estimate moves from where it stands. It cannot see that a
direction was fitted to noise, or that a method's assumptions fail, and it then makes a useless
predictor significant. The test of the predictor's term is not misled. So where a loading would be
more significant than its term, its error is widened until it is not.

The jackknife's error stands as it is where there is no doubt of it: when the term is significant
beyond question, or when every direction is strong and the term is `TermTest.ordinary`.
"""

import numpy as np
from scipy.special import stdtr, stdtrit

from rdr._typing import Array

HIGHEST_LEVEL = 0.3  # Of any test that a user might make.
DAMPING = (
    0.4  # Of a p-value's excess over that, since to match a p-value of 1 takes an infinite error.
)
CLEAR = 1e-4, 1e-6  # Between these p-values of the term, the widening fades to nothing.
LARGE_DF = 1e10  # Student's law is then the normal one.


def critical_value(alpha: Array | float, df: float) -> Array:
    """Return the size that Student's t exceeds with probability `alpha`."""
    return -stdtrit(df, np.divide(alpha, 2))


def two_sided(tvalues: Array, df: float) -> Array:
    """Return the p-values of Student's t."""
    return 2 * stdtr(df, -np.abs(tvalues))


def least_errors(params: Array, pvalues: Array, df: float) -> Array:
    """Return the errors at which p x k loadings are as significant as their p terms' tests."""
    pvalues = np.clip(pvalues, CLEAR[1], HIGHEST_LEVEL + DAMPING * (pvalues - HIGHEST_LEVEL))
    doubt = np.minimum(np.log(pvalues / CLEAR[1]) / np.log(CLEAR[0] / CLEAR[1]), 1)
    return np.abs(params) * (doubt / critical_value(pvalues, df))[:, None]


def fieller(tvalues: Array, correlation: Array, critical: float) -> tuple[Array, Array]:
    r"""Return the ends of Fieller's interval for the ratio of two estimates, each over its error.

    It holds each r for which :math:`(a - r b)^2 \le c^2 (1 - 2 r \rho + r^2)`. Unless b is
    significant those are unbounded, and the interval is the whole line.
    """
    (a, b), square = tvalues, critical**2
    leading, middle = b**2 - square, a * b - square * correlation
    bounded = leading > 0
    leading = np.where(bounded, leading, 1)
    margin = np.sqrt(np.maximum(middle**2 - leading * (a**2 - square), 0))
    margin = np.where(bounded, margin, np.inf)
    return (middle - margin) / leading, (middle + margin) / leading
