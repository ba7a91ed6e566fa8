"""The Rényi estimator: the subspace at which the index is highest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from rdr._typing import Array
from rdr.divergences import Divergence
from rdr.estimators.base import Estimate, Estimator, Sensitivity
from rdr.estimators.renyi.blocks import Partition
from rdr.estimators.renyi.density import fit_density
from rdr.estimators.renyi.index import Index
from rdr.estimators.renyi.ratios import DensityRatio
from rdr.estimators.renyi.search import ROUGH, ROWS_PER_COLUMN, maximize, tolerance
from rdr.estimators.renyi.starts import in_order, informed_starts
from rdr.optimize.ascent import Ascent, ascend
from rdr.optimize.point import Point
from rdr.optimize.sensitivity import NewtonSteps, newton_steps
from rdr.sample.partitions import thinned
from rdr.sample.whitening import Whitened
from rdr.scatter import Scatter
from rdr.subspace import gram_schmidt, orthonormal

PILOT_ROWS = 1500  # Starts are found on about this many rows, which places them well enough.
ORDERING_ROWS = 15_000  # And the directions are put in order on this many.
ROUGH_STEPS = 25  # An ascent that takes more is creeping along a direction of noise.
# A refit without one row stops at a gain that is negligible beside the row's own effect:
REFIT_SHARE = 0.01  # this share of its Cook's distance, ...
REFIT_FLOOR = 0.3  # ... or this over n, which is a small share of an average row's.
KERNEL_REFINEMENT = 100  # Steps are that much less exact with no working model, or in stages.
INFINITESIMAL_TOL = 1e-11  # For a refit that is to measure a derivative.


@dataclass(frozen=True, eq=False)
class Stage:
    """One ascent's maximum, as a `point` in the coordinates ``z @ space``.

    A direct search has one stage, and a successive one has a stage for each direction.

    Attributes
    ----------
    move, inverse : ndarray, optional
        For a refit: the first step to take, and the inverse of minus the Hessian.
    """

    space: Array
    point: Point
    move: Array | None = None
    inverse: Array | None = None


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
    """

    ratio: DensityRatio
    divergence: Divergence
    scatter: Scatter
    successive: bool = False
    tol: float | None = None
    maxiter: int = 1000
    extra_starts: Array | None = field(default=None, compare=False)
    fits_link: ClassVar[bool] = True

    def fit(self, white: Whitened, ndim: int, start: Estimate | None = None) -> Estimate:
        if ndim == 0:
            return Estimate(white, np.zeros((white.z.shape[1], 0)))
        if isinstance(start, RenyiEstimate):
            return self._resume(white, start)
        partition = self.ratio.partition(white)
        given = None if start is None else white.whitening.to_whitened(start.params)
        extra = np.zeros((0, white.z.shape[1], ndim))
        extra = extra if self.extra_starts is None else self.extra_starts

        def search(columns: slice, space: Array, view: Whitened) -> Ascent:
            if given is None:
                pilot = thinned(view, max(PILOT_ROWS, ROWS_PER_COLUMN * len(space)))
                starts = informed_starts(pilot, columns.stop - columns.start)
            else:
                starts = [orthonormal(space.T @ given[:, columns])]
            others = list(orthonormal(space.T @ extra[:, :, columns]))
            tol = self.tol or tolerance(white.nobs)
            return maximize(partial(self.index, view), partition, starts, others, tol, self.maxiter)

        estimate = self._in_stages(white, partition, ndim, search)
        if self.successive or ndim == 1:
            return estimate
        return replace(estimate, basis=in_order(thinned(white, ORDERING_ROWS), estimate.basis))

    def roughly(self) -> Self:
        return replace(self, tol=ROUGH, maxiter=min(self.maxiter, ROUGH_STEPS))

    def sensitivity(self, estimate: Estimate) -> RenyiSensitivity:
        """Take each row's Newton step, and express its turns as a change of the reported basis."""
        assert isinstance(estimate, RenyiEstimate)
        white, basis = estimate.white, estimate.basis
        lengthening = 1 / (1 - self.ratio.unmodelled_leverage(white))[:, None]
        steps, by_stage = np.zeros((white.nobs, *basis.shape)), []
        for stage in estimate.stages:
            space, point = stage.space, stage.point
            index = self.index(white.projected(space), estimate.partition, point.basis)
            newton = newton_steps(index, point)
            by_stage.append(replace(newton, steps=newton.steps * lengthening))
            toward = space @ point.frame[:, point.ndim :]
            toward -= basis @ (basis.T @ toward)  # A turn within the subspace changes nothing.
            rotation = (space @ point.basis).T @ basis
            turns = by_stage[-1].steps[:, : point.nturns]
            steps += (turns @ np.kron(toward.T, rotation)).reshape(steps.shape)
        cooks_distance = np.max([newton.cooks_distance for newton in by_stage], axis=0)
        return RenyiSensitivity(estimate, steps, cooks_distance, by_stage=by_stage)

    def index(self, white: Whitened, partition: Partition, basis: Array) -> Index:
        """Return the index on a partition, with its bandwidth chosen at a basis."""
        return Index(white, self.ratio, self.divergence, partition, basis)

    def objective(self, white: Whitened, basis: Array) -> float:
        """Return the index, on the divergence's scale, of a whitened basis of unit columns."""
        basis = self.ratio.canonical(basis)
        index = self.index(white, self.ratio.partition(white), basis)
        value = fit_density(index, basis, tolerance(white.nobs))[1].value
        return self.divergence.index(value / index.weights.sum())

    def _resume(self, white: Whitened, start: RenyiEstimate) -> RenyiEstimate:
        """Ascend from where each of an estimate's stages ended."""
        partition = start.partition.extended(white.nobs)
        carry = white.whitening.to_whitened(start.white.whitening.root)

        def resume(columns: slice, space: Array, view: Whitened) -> Ascent:
            old = start.stages[columns.start]
            frame = space.T @ carry @ old.space @ old.point.frame
            # The new frame is as near the old one as a step can tell, so the coefficients suit it.
            frame[:, : old.point.ndim] = orthonormal(frame[:, : old.point.ndim])
            point = replace(old.point, frame=gram_schmidt(frame))
            index = self.index(view, partition, point.basis)
            point = point if old.move is None else point.moved(old.move)
            return ascend(index, point, start.refit_tol, self.maxiter, old.inverse)

        return self._in_stages(white, partition, start.ndim, resume)

    def _in_stages(
        self,
        white: Whitened,
        partition: Partition,
        ndim: int,
        ascent_for: Callable[[slice, Array, Whitened], Ascent],
    ) -> RenyiEstimate:
        """Find some columns of the basis at a time, each in the space that the others leave."""
        space, width = np.eye(white.z.shape[1]), 1 if self.successive else ndim
        stages, ascents = [], []
        for first in range(0, ndim, width):
            view = white.projected(space) if first else white
            ascents.append(ascent_for(slice(first, first + width), space, view))
            stages.append(Stage(space, ascents[-1].point))
            space = space @ ascents[-1].point.frame[:, width:]
        basis = np.hstack([stage.space @ stage.point.basis for stage in stages])
        converged = all(ascent.converged for ascent in ascents)
        return RenyiEstimate(
            white, basis, ascents[0].value, converged, partition=partition, stages=tuple(stages)
        )
