"""The Rényi estimator: the subspace at which the index is highest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self, cast

import numpy as np

from rdr._typing import Array
from rdr.divergences import Divergence
from rdr.estimators.base import Estimate, Estimator, Sensitivity
from rdr.estimators.components import with_combinations
from rdr.estimators.renyi.blocks import Partition
from rdr.estimators.renyi.density import fit_density
from rdr.estimators.renyi.far_rows import vetted
from rdr.estimators.renyi.index import Index
from rdr.estimators.renyi.ratios import DensityRatio
from rdr.estimators.renyi.search import Pilot, Search
from rdr.estimators.renyi.starts import in_order
from rdr.estimators.renyi.summed_index import index_of
from rdr.estimators.renyi.trials import ROUGH, ROUGH_STEPS, tolerance
from rdr.optimize.ascent import Ascent, ascend
from rdr.optimize.point import Point
from rdr.optimize.sensitivity import NewtonSteps, newton_steps
from rdr.sample.inclusive import core
from rdr.sample.partitions import thinned
from rdr.sample.whitening import Whitened
from rdr.scatter import Scatter
from rdr.subspace import gram_schmidt, orthonormal

ORDERING_ROWS = 15_000  # The directions are put in order on this many rows.
# A refit without one row stops at a gain that is negligible beside the row's own effect:
REFIT_SHARE = 0.01  # this share of its Cook's distance, ...
REFIT_FLOOR = 0.3  # ... or this over n, which is a small share of an average row's.
KERNEL_REFINEMENT = 100  # Steps are that much less exact with no working model, or in stages.
INFINITESIMAL_TOL = 1e-11  # For a refit that is to measure a derivative.


@dataclass(frozen=True, eq=False)
class Stage:
    """One ascent's maximum.

    A direct search has one stage, and a successive one has a stage for each direction.

    Attributes
    ----------
    view : Whitened
        The rows as the index weighted them, in the coordinates of `point`.
    ratio : DensityRatio
        With the prior that the search chose.
    move, inverse : ndarray, optional
        For a refit: the first step to take, and the inverse of minus the Hessian.
    """

    view: Whitened
    ratio: DensityRatio
    point: Point
    move: Array | None = None
    inverse: Array | None = None

    @property
    def space(self) -> Array:
        """The matrix that takes directions in `view` to the estimate's whitened coordinates."""
        return self.view.whitening.root

    @property
    def directions(self) -> Array:
        """The point's basis in those coordinates, where it is not quite orthonormal."""
        return self.space @ self.point.basis


@dataclass(frozen=True, eq=False, kw_only=True)
class RenyiEstimate(Estimate):
    """An estimate, with what a refit resumes from and the tolerance that it is to meet."""

    partition: Partition
    stages: tuple[Stage, ...]
    refit_tol: float = ROUGH


@dataclass(frozen=True, eq=False)
class RenyiSensitivity(Sensitivity):
    """A sensitivity, with each stage's steps in the coefficients as well as the subspace."""

    estimate: RenyiEstimate
    by_stage: list[NewtonSteps] = field(kw_only=True)

    def warm_start(self, row: int | None = None) -> RenyiEstimate:
        stages, tol = [], INFINITESIMAL_TOL
        for stage, newton in zip(self.estimate.stages, self.by_stage, strict=True):
            short = row is not None and newton.cooks_distance[row] < 1
            move = newton.steps[row] if short else None
            stages.append(replace(stage, move=move, inverse=newton.inverse))
        if row is not None:
            tol = max(REFIT_FLOOR / len(self.steps), REFIT_SHARE * min(self.cooks_distance[row], 1))
        if len(stages) > 1 or not stages[0].point.coefficients.size:
            tol /= KERNEL_REFINEMENT
        return replace(self.estimate, stages=tuple(stages), refit_tol=tol)


@dataclass(frozen=True)
class RenyiEstimator(Estimator):
    """Maximises the index, over all directions at once or, if `successive`, one at a time.

    Attributes
    ----------
    extra_starts : ndarray, optional
        m x p x k whitened bases, to try beside the informed starts.
    least_tol : float
        A floor under the default tolerance, which is used if `tol` is None.
    """

    ratio: DensityRatio
    divergence: Divergence
    scatter: Scatter
    successive: bool = False
    tol: float | None = None
    maxiter: int = 1000
    extra_starts: Array | None = field(default=None, compare=False)
    least_tol: float = 0.0
    fits_link: ClassVar[bool] = True

    @property
    def efficient(self) -> bool:
        return self.ratio.adapts

    def fit(self, white: Whitened, ndim: int, start: Estimate | None = None) -> Estimate:
        if ndim == 0:
            return Estimate(white, np.zeros((white.z.shape[1], 0)))
        if isinstance(start, RenyiEstimate):
            return self._resume(with_combinations(white, like=start.white), start)
        white = with_combinations(white)
        given = None if start is None else white.whitening.to_whitened(start.params)
        estimate = self._search(white, ndim, given)
        if self.successive or ndim == 1:
            return estimate
        return replace(estimate, basis=in_order(thinned(white, ORDERING_ROWS), estimate.basis))

    def roughly(self) -> Self:
        return replace(self, tol=None, least_tol=ROUGH, maxiter=min(self.maxiter, ROUGH_STEPS))

    def sensitivity(self, estimate: Estimate) -> RenyiSensitivity:
        """Take each row's Newton step, and express its turns as a change of the reported basis."""
        assert isinstance(estimate, RenyiEstimate)
        white, basis = estimate.white, estimate.basis
        lengthening = 1 / (1 - self.ratio.unmodelled_leverage(white))[:, None]
        steps, by_stage = np.zeros((white.nobs, *basis.shape)), []
        # The reported basis is the stages' directions times this matrix.
        mixing = np.linalg.inv(basis.T @ np.hstack([stage.directions for stage in estimate.stages]))
        for stage, rotation in zip(
            estimate.stages, np.split(mixing, len(estimate.stages)), strict=True
        ):
            point = stage.point
            newton = newton_steps(self.stage_index(estimate, stage), point)
            np.multiply(newton.steps, lengthening, out=newton.steps)
            by_stage.append(newton)
            toward = stage.space @ point.frame[:, point.ndim :]
            toward -= basis @ (basis.T @ toward)  # A turn within the subspace changes nothing.
            turns = by_stage[-1].steps[:, : point.nturns]
            steps += (turns @ np.kron(toward.T, rotation)).reshape(steps.shape)
        cooks_distance = np.max([newton.cooks_distance for newton in by_stage], axis=0)
        return RenyiSensitivity(estimate, steps, cooks_distance, by_stage=by_stage)

    def index(
        self, white: Whitened, ratio: DensityRatio, partition: Partition, basis: Array
    ) -> Index:
        """Return the index of a ratio on a partition, with its bandwidth chosen at a basis."""
        return index_of(white, ratio, self.divergence, partition, basis)

    def stage_index(self, estimate: RenyiEstimate, stage: Stage) -> Index:
        """Return the index of which a stage's point is the maximum."""
        return self.index(stage.view, stage.ratio, estimate.partition, stage.point.basis)

    def objective(self, white: Whitened, basis: Array, fit: Estimate | None = None) -> float:
        """Return the index, on the divergence's scale, of a whitened basis of unit columns.

        A ratio that adapts to the data does so as in a direct `fit` of that dimension, by default
        a fresh one. So every basis is judged by the function which that fit maximises.
        """
        rows, ratio = core(white), self.ratio
        if ratio.adapts:
            if not isinstance(fit, RenyiEstimate) or len(fit.stages) > 1:
                fit = replace(self, successive=False).fit(white, basis.shape[1])
            (stage,) = cast(RenyiEstimate, fit).stages
            rows, ratio = stage.view, stage.ratio
            if np.array_equal(basis, fit.basis):
                index = self.stage_index(cast(RenyiEstimate, fit), stage)
                return self.divergence.index(fit.value / index.total_weight)
        basis = ratio.canonical(rows.whitening.to_whitened(basis))
        index = self.index(rows, ratio, ratio.partition(white), basis)
        value = fit_density(index, basis, tolerance(white.nobs))[1].value
        return self.divergence.index(value / index.total_weight)

    def _search(self, white: Whitened, ndim: int, given: Array | None) -> RenyiEstimate:
        """Search from a `given` whitened basis, or else from informed starts."""
        partition = self.ratio.partition(white)
        tol = tolerance(white.nobs, (white.z.shape[1] - ndim) * ndim)
        tol = self.tol or max(tol if self.ratio.adapts else tol / KERNEL_REFINEMENT, self.least_tol)
        extra = np.zeros((0, white.z.shape[1], ndim))
        extra = extra if self.extra_starts is None else self.extra_starts

        def pilot(columns: slice, axes: Array, rows: Whitened, view: Whitened) -> Pilot:
            start = None
            if given is not None:
                start = orthonormal(axes.T @ rows.whitening.to_whitened(given[:, columns]))
            others = list(orthonormal(axes.T @ extra[:, :, columns]))
            search = Search(self.index, view, self.ratio, partition, self.maxiter)
            return search.pilot(columns.stop - columns.start, start, others)

        offered, width = self.ratio.rows(white), 1 if self.successive else ndim
        first = pilot(slice(0, width), np.eye(white.z.shape[1]), offered, offered)
        first = vetted(first, white, widely=given is None)
        rows = first.search.white

        def finish(columns: slice, axes: Array, view: Whitened) -> tuple[Index, Ascent]:
            return (pilot(columns, axes, rows, view) if columns.start else first).finish(tol)

        estimate = self._in_stages(white, rows, partition, ndim, finish)
        return replace(estimate, core_only=rows is not offered)

    def _resume(self, white: Whitened, start: RenyiEstimate) -> RenyiEstimate:
        """Ascend from where each of an estimate's stages ended, under the same priors."""
        partition = start.partition.extended(white.nobs)
        rows = core(white) if start.core_only else self.ratio.rows(white)
        carry = rows.whitening.to_whitened(white.whitening.to_whitened(start.white.whitening.root))

        def resume(columns: slice, axes: Array, view: Whitened) -> tuple[Index, Ascent]:
            old = start.stages[columns.start]
            frame = axes.T @ carry @ old.space @ old.point.frame
            # The new frame is as near the old one as a step can tell, so the coefficients suit it.
            frame[:, : old.point.ndim] = orthonormal(frame[:, : old.point.ndim])
            point = replace(old.point, frame=gram_schmidt(frame))
            index = self.index(view, old.ratio, partition, point.basis)
            point = point if old.move is None else point.moved(old.move)
            return index, ascend(index, point, start.refit_tol, self.maxiter, old.inverse)

        estimate = self._in_stages(white, rows, partition, start.ndim, resume)
        return replace(estimate, core_only=start.core_only)

    def _in_stages(
        self,
        white: Whitened,
        rows: Whitened,
        partition: Partition,
        ndim: int,
        ascent_for: Callable[[slice, Array, Whitened], tuple[Index, Ascent]],
    ) -> RenyiEstimate:
        """Find some columns of the basis at a time, each along the axes that the others leave."""
        axes, width = np.eye(white.z.shape[1]), 1 if self.successive else ndim
        stages, ascents = [], []
        for first in range(0, ndim, width):
            view = rows.projected(axes) if first else rows
            index, ascent = ascent_for(slice(first, first + width), axes, view)
            stages.append(Stage(view, index.ratio, ascent.point))
            ascents.append(ascent)
            axes = axes @ ascent.point.frame[:, width:]
        basis = gram_schmidt(np.hstack([stage.directions for stage in stages]))
        converged = all(ascent.converged for ascent in ascents)
        return RenyiEstimate(
            white, basis, ascents[0].value, converged, partition=partition, stages=tuple(stages)
        )
