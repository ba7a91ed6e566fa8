"""Whether the far rows may keep the weight that `inclusive` gave back to them.

Distance alone cannot tell a long tail or a minority from a group of errors. The response can. The
far rows lose their weight again if the fit predicts them badly, or if it predicts them only by
turning away from what the core of the sample says, as in Hausman's test.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dposv

from rdr._moments import cross_products
from rdr._typing import Array
from rdr.estimators.renyi.search import Pilot, Search
from rdr.estimators.renyi.starts import informed_starts
from rdr.estimators.renyi.trials import TRIAL_TOL, Uncertainty, settled
from rdr.sample.inclusive import core
from rdr.sample.whitening import Whitened
from rdr.subspace import complete, orthonormal

NEGLIGIBLE_SHARE = 0.01  # Of the weight. Normal predictors regain about a third of this.
# Errors are a minority. As the far rows' share of the weight passes this, they are a part of the
# population, in which a real link may well differ, and so they are judged more leniently.
MINORITY, MOST_LENIENCY = 0.2, 2.5
FAIR_SHARE, LEAST_FAIR_SHARE = 0.8, 0.55  # Of the core's mean log ratio, for few far rows and many.
SHORTFALL = 4.0  # Below that share, summed over the far rows, which chance seldom gives.
SUPPORTED = 0.15  # A standard error in the core, below which a direction is the core's own.
# What the core's index may lose at the inclusive fit: by chance, and by the working model's errors.
LOSS, LOSS_PER_DF, LOSS_PER_ROW = 1.3, 0.8, 0.002


def vetted(pilot: Pilot, white: Whitened, widely: bool) -> Pilot:
    """Return a pilot fit to the inclusive rows if it stands, and otherwise one to the core.

    Unless `widely`, only the neighbourhood of the pilot's own maximum is looked at.
    """
    if _regained(white, pilot.search.white).sum() < NEGLIGIBLE_SHARE * white.weights.sum():
        return pilot
    on_core, ndim = replace(pilot.search, white=core(white)), pilot.point.ndim
    verdict = Verdict(pilot, white)
    if not (widely and (verdict.core_rejects or verdict.core_prefers_another(on_core))):
        return pilot if verdict.stands else on_core.pilot(ndim, pilot.directions)
    # The far rows may only have misled the search, so they are judged again at the core's maximum.
    robust = on_core.pilot(ndim, None, [pilot.directions])
    start = orthonormal(pilot.search.white.whitening.to_whitened(robust.directions))
    second = pilot.search.pilot(ndim, start)
    return second if Verdict(second, white).stands else robust


class Verdict:
    r"""What the far rows and the core of `white` each say of a pilot fit to both.

    The core's index has the gradient g and the curvature H there, so its own maximum is higher by
    about :math:`g^\top H^{-1} g / 2`. The coefficients alone would gain a part of that, which is no
    objection to the subspace.

    Attributes
    ----------
    allowance : float
        What the core's index may lose.
    core_rejects, stands : bool
        Whether it loses more, and whether the far rows keep their weight.
    """

    def __init__(self, pilot: Pilot, white: Whitened) -> None:
        index, point, turns = pilot.index, pilot.point, pilot.point.nturns
        # The index's own robust weights would let a tight cluster hold the fit where it is.
        rows, weights = index.rows, white.weights * white.robustness
        regained = _regained(white, index.white)
        self.pilot, self.there = pilot, index.reweighted(weights).evaluate(point, curvature=True)
        gradient, curvature = self.there.gradient, self.there.curvature
        assert curvature is not None
        loss = _gain(gradient, curvature) - _gain(gradient[turns:], curvature[turns:, turns:])
        whole = index.weights[rows]
        outside = np.maximum(whole - weights[rows], 0)
        df = point.ndim * _degrees_of_freedom(index.white.z[rows], outside, whole)
        leniency = min(1 + (regained.sum() / white.weights.sum() / MINORITY) ** 4, MOST_LENIENCY)
        self.allowance = leniency * (LOSS + LOSS_PER_DF * df + LOSS_PER_ROW * len(rows))
        self.core_rejects = loss > self.allowance

        log_ratios = np.log(index.by_row(point, lambda ratios: ratios.values)[rows])
        typical = np.average(log_ratios, weights=weights[rows])
        fair = max(FAIR_SHARE / leniency, LEAST_FAIR_SHARE) * typical
        shortfall = regained[rows] @ (fair - log_ratios)
        self.stands = not self.core_rejects and shortfall < SHORTFALL

    def core_prefers_another(self, on_core: Search) -> bool:
        """Return whether the far rows hold up a direction where the core has a better one."""
        point, basis = self.pilot.point, self.pilot.directions
        if not point.nturns or Uncertainty(point, self.there).errors[-1] < SUPPORTED:
            return False
        trials = on_core.trials(basis)
        index = trials.index
        least = index.kernel_score(basis)
        starts = informed_starts(on_core.start_rows, point.ndim)
        if not (starts := [each for each in starts if index.kernel_score(each) > least]):
            return False
        limit = settled(index, complete(basis), TRIAL_TOL).value + self.allowance
        return trials.best(trials.promising(starts), limit).value > limit


def _regained(white: Whitened, rows: Whitened) -> Array:
    return white.weights * np.maximum(np.sqrt(rows.robustness) - np.sqrt(white.robustness), 0)


def _gain(gradient: Array, curvature: Array) -> float:
    return float(gradient @ dposv(curvature, gradient)[1] / 2)


def _degrees_of_freedom(z: Array, part: Array, whole: Array) -> float:
    """Return the share of the information that is in `part` of the weights, summed over axes."""
    return float(
        np.linalg.lstsq(cross_products(z, 0.0, whole), cross_products(z, 0.0, part))[0].trace()
    )
