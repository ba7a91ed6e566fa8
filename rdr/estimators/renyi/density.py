"""The density ratio on a subspace that is given, by which any estimate can be judged."""

from collections.abc import Callable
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
from rdr.sample.inclusive import core

MOST_STEPS = 200  # The coefficients alone seldom need thirty.
JUDGING_TOL = 0.1  # In the summed index: far less than separates two dimensions.
MODEL_SHARE = 0.35  # Of a held-out ratio. A working model is punished hard for a few sharp misses.


def fit_density(index: Index, basis: Array, tol: float) -> tuple[Index, Ascent]:
    """Maximise an index over everything but the subspace. Return it there, with its maximum."""
    within = index.within(basis)
    return within, ascend(within, within.start(np.eye(index.ndim)), tol, MOST_STEPS)


def held_out_log_ratios(estimate: Estimate) -> Array:
    """Return log density ratios that are fit to judge the rows that had no weight."""

    def read(ratios: MixtureRatios) -> Array:
        return MODEL_SHARE * ratios.values + (1 - MODEL_SHARE) * ratios.kernel.values

    return _log_ratios(estimate, read)


def uncontaminated_log_ratios(estimate: Estimate) -> Array:
    """Return each row's log density ratio, were it known not to be an outlier."""
    return _log_ratios(estimate, MixtureRatios.uncontaminated)


def _log_ratios(estimate: Estimate, read: Callable[[MixtureRatios], Array]) -> Array:
    ratio, white = MixtureRatio(), with_combinations(estimate.white)
    rows = core(white) if estimate.core_only else ratio.rows(white)
    basis = ratio.canonical(rows.whitening.to_whitened(estimate.basis))
    index = index_of(rows, ratio, Renyi(), ratio.partition(white), basis)
    within, maximum = fit_density(index, basis, JUDGING_TOL)
    return np.log(within.by_row(maximum.point, lambda each: read(cast(MixtureRatios, each))))
