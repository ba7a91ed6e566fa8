"""The fits of a cross-validation, made as they are needed, and their held-out density ratios."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimate, Estimator
from rdr.estimators.inverse.spectral import SpectralEstimator
from rdr.estimators.renyi.held_out import fitted_ratios, grown, grows, ratios_within
from rdr.sample.partitions import folds, independent_units
from rdr.sample.whitening import Whitened

FOLDS, FINER_FOLDS = 5, 10


class FoldFit(NamedTuple):
    """A fit without one fold: its basis, and the `fitted_ratios` of that fold's rows."""

    basis: Array
    ratios: Array


class HeldOut:
    """Density ratios, each from searches that never saw its row.

    The methods take the `count` of folds to use. Those of `masks` come first, and then those of a
    second and finer division of the same rows.

    Attributes
    ----------
    white : Whitened
        The rows. The far ones count little, in the fits and in the scores. Otherwise a direction
        would gain merely by telling a group of errors from the rest.
    """

    def __init__(self, estimator: Estimator, white: Whitened, runner: Runner) -> None:
        self.estimator, self.runner = estimator.roughly(), runner
        self.masks, self.units = folds(white, FOLDS), independent_units(white)
        core = white.reweighted(np.sqrt(white.robustness) / white.weights.mean())
        self.white = replace(core, robustness=np.ones(white.nobs))
        self._given = white
        self._fits: dict[tuple[int, int], list[FoldFit]] = {}
        self._axes: list[Array] = []  # All eigenvectors in each fold, if the method has them.

    @cached_property
    def all_masks(self) -> list[Array]:
        """The folds of both divisions."""
        return self.masks + folds(self._given, FINER_FOLDS, seed=1)

    def rows(self, count: int) -> Array:
        """Return a mask of the rows that are held out."""
        return np.any(self.masks[:count], axis=0)

    def ratios(self, ndim: int, used: int, count: int) -> Array:
        """Return those rows' `fitted_ratios`, on the best `used` combinations of `ndim` variates.

        A row that was held out twice has the mean of its two.
        """
        masks, totals = self._first(count), np.zeros((2, self.white.nobs))
        for mask, fit in zip(masks, self._fitted(ndim, used, count), strict=True):
            totals[:, mask] += fit.ratios
        rows = self.rows(count)
        return totals[:, rows] / np.sum(masks, axis=0)[rows]

    def _first(self, count: int) -> list[Array]:
        return (self.masks if count <= len(self.masks) else self.all_masks)[:count]

    def _fitted(self, ndim: int, used: int, count: int) -> list[FoldFit]:
        fits = self._fits.setdefault((ndim, used), [])
        if len(fits) < count:
            below: list[Array | None] = [None] * count
            if isinstance(self.estimator, SpectralEstimator):
                axes_without = partial(_axes_without, self.estimator, self.white)
                masks = self._first(count)[len(self._axes) :]
                self._axes += self.runner.map("folds", axes_without, masks) if masks else []
                below = [*self._axes[:count]]
            elif grows(self.estimator, self.white, ndim):
                below = [fit.basis for fit in self._fitted(ndim - 1, ndim - 1, count)]
            tasks = list(zip(self._first(count), below, strict=True))[len(fits) :]
            fit_without = partial(_fit_without, self.estimator, self.white, ndim, used)
            fits += self.runner.map(f"folds, d = {ndim}", fit_without, tasks)
        return fits[:count]


def _axes_without(estimator: SpectralEstimator, white: Whitened, mask: Array) -> Array:
    return estimator.fit(white.reweighted(~mask), white.z.shape[1]).basis


def _fit_without(
    estimator: Estimator, white: Whitened, ndim: int, used: int, task: tuple[Array, Array | None]
) -> FoldFit:
    """The task has the fold, and its eigenvectors or its basis of one dimension less, if any."""
    mask, below = task
    known = white.reweighted(~mask)
    if below is not None and isinstance(estimator, SpectralEstimator):
        estimate = Estimate(known, below[:, :ndim])
    else:
        estimate = estimator.fit(known, ndim, None if below is None else grown(known, below))
    ratios = ratios_within(estimate, used) if used < ndim else fitted_ratios(estimator, estimate)
    return FoldFit(estimate.basis, ratios[:, mask])
