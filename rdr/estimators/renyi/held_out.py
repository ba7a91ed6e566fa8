"""Density ratios by which any estimate is judged, on the rows that had no weight in it."""

from dataclasses import replace
from typing import cast

import numpy as np

from rdr._typing import Array
from rdr.divergences import Renyi
from rdr.estimators.base import Estimate, Estimator
from rdr.estimators.renyi.density import density_on
from rdr.estimators.renyi.estimator import RenyiEstimate, RenyiEstimator
from rdr.estimators.renyi.mixture_ratio import MixtureRatio, MixtureRatios
from rdr.estimators.renyi.starts import informed_starts
from rdr.sample.whitening import Whitened
from rdr.scatter import Classical
from rdr.subspace import complete

# The fitted mixture's share of a held-out ratio, beside the kernel estimate. A mixture that was
# fitted with the directions is too sure of itself where rows are few, and is punished hard for its
# misses. Where they are many, the kernel estimate would blur a faint direction away.
SHARES = np.array([[0.35], [0.9], [0.99]])
FRESH_NDIM = 3  # Above this, a search among classes is slow, and a good start is at hand.


def grows(estimator: Estimator, white: Whitened, ndim: int) -> bool:
    """Return whether a fit of this dimension should start from the one below, by `grown`."""
    direct = isinstance(estimator, RenyiEstimator) and not estimator.successive
    return direct and ndim > FRESH_NDIM and not white.response.graded


def grown(white: Whitened, basis: Array) -> Estimate:
    """Return a start that adds to a basis the direction in which the classes still differ most."""
    rest = complete(basis)[:, basis.shape[1] :]
    direction = informed_starts(white.projected(rest), 1)[-1]
    return Estimate(white, np.hstack([basis, rest @ direction]))


def fitted_ratios(estimator: Estimator, estimate: Estimate) -> Array:
    """Return the 2 x n ratios of the mixture, and of its kernel estimate.

    A refined search in one stage has fitted them already. Any other is given them on its variates.
    """
    if not estimate.ndim:
        return np.ones((2, estimate.white.nobs))
    if (
        isinstance(estimator, RenyiEstimator)
        and isinstance(estimator.ratio, MixtureRatio)
        and isinstance(estimate, RenyiEstimate)
        and len(estimate.stages) == 1
    ):
        (stage,) = estimate.stages
        index = estimator.stage_index(estimate, stage).within(stage.point.basis)
        point = replace(stage.point, frame=np.eye(estimate.ndim))
    else:
        index, point = density_on(estimate)
    mixture = index.by_row(point, lambda ratios: ratios.values)
    kernel = index.by_row(point, lambda ratios: cast(MixtureRatios, ratios).kernel.values)
    return np.array([mixture, kernel])


def ratios_within(estimate: Estimate, ndim: int) -> Array:
    """Return `fitted_ratios` on the best `ndim` combinations of an estimate's variates."""
    refined = RenyiEstimator(MixtureRatio(), Renyi(), Classical()).roughly()
    variates = estimate.white.with_predictors(estimate.variates)
    return fitted_ratios(refined, refined.fit(variates, ndim))


def blended(ratios: Array, weights: Array) -> Array:
    """Return whichever blend of some rows' `fitted_ratios` does best on them."""
    blends = SHARES * ratios[0] + (1 - SHARES) * ratios[1]
    return blends[np.argmax(np.log(blends) @ weights)]
