"""Choosing the order of the divergence by the area under the ordered influences."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.influence import leave_one_out
from rdr.diagnostics.refits import sensitivity, warn_unless_converged
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimate, Estimator
from rdr.sample.whitening import Whitened


def compare_influence(
    estimators: Sequence[Estimator], white: Whitened, ndim: int, method: str, runner: Runner
) -> tuple[list[Estimate], Array, Array]:
    """Return each estimator's estimate, its ordered SIF values, and the area under their sizes."""
    found = runner.map("alphas", partial(_fit, white, ndim, method), estimators)
    warn_unless_converged([estimate.converged for estimate, _ in found])
    curves = np.array([curve for _, curve in found])
    return [estimate for estimate, _ in found], curves, np.trapezoid(np.abs(curves), axis=1)


def _fit(white: Whitened, ndim: int, method: str, estimator: Estimator) -> tuple[Estimate, Array]:
    estimate = estimator.fit(white, ndim)
    dropped = leave_one_out(estimator, sensitivity(estimator, estimate), method, Runner(1, False))
    return estimate, np.sort(dropped.sif)
