"""The density ratio on a subspace that is given, by which any estimate can be judged."""

from typing import cast

import numpy as np

from rdr._typing import Array
from rdr.divergences import Renyi
from rdr.estimators.base import Estimate
from rdr.estimators.components import with_combinations
from rdr.estimators.renyi.index import Index
from rdr.estimators.renyi.mixture_ratio import MixtureRatio, MixtureRatios
from rdr.estimators.renyi.summed_index import index_of
from rdr.optimize.ascent import Ascent, ascend
from rdr.optimize.point import Point
from rdr.sample.inclusive import core

MOST_STEPS = 200  # The coefficients alone seldom need thirty.
JUDGING_TOL = 0.1  # In the summed index: far less than separates two dimensions.


def fit_density(index: Index, basis: Array, tol: float) -> tuple[Index, Ascent]:
    """Maximise an index over everything but the subspace. Return it there, with its maximum."""
    within = index.within(basis)
    return within, ascend(within, within.start(np.eye(index.ndim)), tol, MOST_STEPS)


def density_on(estimate: Estimate) -> tuple[Index, Point]:
    """Fit the refined ratio on any estimate's subspace, and choose its prior by the evidence."""
    ratio, white = MixtureRatio(), with_combinations(estimate.white)
    rows = core(white) if estimate.core_only else ratio.rows(white)
    basis = ratio.canonical(rows.whitening.to_whitened(estimate.basis))
    index = index_of(rows, ratio, Renyi(), ratio.partition(white), basis)
    within, first = fit_density(index, basis, JUDGING_TOL)
    tuned = within.tuned(first.point, within.evaluate(first.point, curvature=True))[0]
    return tuned, ascend(tuned, first.point, JUDGING_TOL, MOST_STEPS).point


def uncontaminated_log_ratios(estimate: Estimate) -> Array:
    """Return each row's log density ratio, were it known not to be an outlier."""
    index, point = density_on(estimate)
    return np.log(index.by_row(point, lambda each: cast(MixtureRatios, each).uncontaminated()))
