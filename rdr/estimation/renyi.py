"""The Rényi estimator: starts, then ascents of the index."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from rdr._typing import Array
from rdr.estimation.base import Estimate, Estimator, Hint, Linearization
from rdr.estimation.density import fit_density, tolerance
from rdr.estimation.index import Index
from rdr.estimation.newton import newton_steps
from rdr.estimation.parts import Parts
from rdr.estimation.search import Ascent, ascend
from rdr.estimation.starts import candidates, in_order
from rdr.estimation.whitening import Whitened
from rdr.scatter import Scatter
from rdr.subspace import complete, distance, gram_schmidt, orthonormal

PILOT_ROWS = 1500  # Starts are found on about this many rows.
FIRST_ROWS = 4000  # They race on at least this many.
ROUGH = 0.05  # A tolerance that is enough for comparing one fit's index with another's.
LOOSE = 2.0  # And one that is enough for starting another ascent.


@dataclass(frozen=True)
class RenyiEstimator(Estimator):
    """Maximises the index, over all directions at once or, if `successive`, one at a time."""

    parts: Parts
    scatter: Scatter
    successive: bool = False
    tol: float | None = None
    maxiter: int = 1000
    flexible: ClassVar[bool] = True

    def search(
        self,
        white: Whitened,
        ndim: int,
        start: Array | None = None,
        extra: Array | None = None,
    ) -> Estimate:
        """Estimate a subspace from `start`, or else from informed starts and the `extra` ones.

        `start` is p x ndim and `extra` is m x p x ndim, both in whitened coordinates.
        """
        if ndim == 0:
            return Estimate(white, np.zeros((white.z.shape[1], 0)), 0.0)
        rings = self.parts.rings(white)
        climbs: list[Ascent] = []
        for columns, space, view in self._stages(white, ndim, climbs):
            if start is not None:
                bases = [orthonormal(space.T @ start[:, columns])]
            else:
                pilot = view.thinned(max(PILOT_ROWS, 20 * len(space)))
                bases = candidates(pilot, columns.stop - columns.start)
            randoms = [] if extra is None else list(orthonormal(space.T @ extra[:, :, columns]))
            climbs.append(self._climb(view, rings, bases, randoms))
        estimate = self._assemble(white, climbs)
        if self.successive or ndim == 1:
            return estimate
        return replace(estimate, basis=in_order(white.thinned(10 * PILOT_ROWS), estimate.basis))

    def roughly(self) -> "RenyiEstimator":
        return replace(self, tol=ROUGH, maxiter=min(self.maxiter, 25))

    def resume(self, estimate: Estimate, white: Whitened, hint: Hint | None = None) -> Estimate:
        old = estimate.white
        rings = self.parts.rings(old)  # Dealing anew would move the estimate more than a row does.
        climbs: list[Ascent] = []
        carry = white.to_whitened(old.root)
        stages = zip(self._stages(white, estimate.ndim, climbs), _spaces(estimate), strict=True)
        for stage, ((_, space, view), old_space) in enumerate(stages):
            summit = estimate.summits[stage]
            frame = space.T @ carry @ old_space @ summit.frame
            # The new frame is as near the old one as a step can tell, so the coefficients suit it.
            frame[:, : summit.ndim] = orthonormal(frame[:, : summit.ndim])
            point = replace(summit, frame=gram_schmidt(frame))
            index = Index(view, self.parts, rings, point.basis)
            tol, inverse = ROUGH, None
            if hint is not None:
                point, inverse = point.moved(hint.moves[stage]), hint.inverses[stage]
                tol = hint.tol if self._guided(estimate) else hint.tol / 100
            climbs.append(ascend(index, point, tol, self.maxiter, inverse=inverse))
        return self._assemble(white, climbs)

    def linearize(self, estimate: Estimate) -> Linearization:
        white, basis = estimate.white, estimate.basis
        rings = self.parts.rings(white)
        steps = np.zeros((len(white.z), *basis.shape))
        strain, inverses, moves = np.zeros(len(white.z)), [], []
        for space, summit in zip(_spaces(estimate), estimate.summits, strict=True):
            view = replace(white, z=white.z @ space)
            index = Index(view, self.parts, rings, summit.basis)
            *by_row, inverse = newton_steps(index, summit)
            dropped, stage_strain = (values[np.argsort(index.rows)] for values in by_row)
            if not self.parts.refined:  # With no guide to give a row's curvature, go by its place.
                dropped /= (1 - white.leverage)[:, None]
            # Turns become changes of the reported basis, less any that stay within its span.
            left = space @ summit.frame[:, summit.ndim :]
            left -= basis @ (basis.T @ left)
            right = (space @ summit.basis).T @ basis
            steps += (dropped[:, : summit.nturns] @ np.kron(left.T, right)).reshape(steps.shape)
            strain = np.maximum(strain, stage_strain)
            inverses.append(inverse)
            moves.append(dropped * (stage_strain < 1)[:, None])
        return Linearization(steps, strain, tuple(inverses), tuple(moves))

    def evidence(self, white: Whitened, ndim: int) -> float:
        """Return the gain in the summed index from one more direction."""
        rough = replace(self.roughly(), successive=False)
        return rough.search(white, ndim + 1).value - rough.search(white, ndim).value

    def validate(self, estimate: Estimate, held_out: Array) -> Array:
        if not self._guided(estimate):
            return super().validate(estimate, held_out)
        # The subspace and the density are refitted in one ascent, in the full sample's coordinates.
        index = self._index(estimate, held_out)
        top = ascend(index, estimate.summits[0], 0.5, min(self.maxiter, 6))
        return index.scores(top.evaluation)

    def log_ratios(self, estimate: Estimate) -> Array:
        if not self._guided(estimate):
            return super().log_ratios(estimate)
        return self._index(estimate).sound_log_ratios(estimate.summits[0])

    def objective(self, white: Whitened, basis: Array) -> float:
        """Return the index of a p x k basis in whitened coordinates, with columns of length 1."""
        if self.parts.refined:
            index, top = fit_density(white, orthonormal(basis), self.parts)
            return self.report(white, top.evaluation.value)
        # The paper's bandwidths follow each variate's spread, whether or not they are correlated.
        index = Index(white, self.parts, self.parts.rings(white), basis)
        return self.report(white, index.kernel_score(basis))

    def report(self, white: Whitened, value: float) -> float:
        """Return a summed index on the divergence's own scale."""
        return self.parts.divergence.index(value / self.parts.weights(white).sum())

    def _guided(self, estimate: Estimate) -> bool:
        """Whether the search's own density is the refined one on the whole subspace."""
        return self.parts.refined and len(estimate.summits) == 1

    def _index(self, estimate: Estimate, held_out: Array | None = None) -> Index:
        white, basis = estimate.white, estimate.summits[0].basis
        return Index(white, self.parts, self.parts.rings(white), basis, held_out)

    def _stages(
        self, white: Whitened, ndim: int, climbs: list[Ascent]
    ) -> Iterator[tuple[slice, Array, Whitened]]:
        """Yield each ascent's columns, the space left to it by `climbs`, and the data in it."""
        space, width = np.eye(white.z.shape[1]), 1 if self.successive else ndim
        yield slice(0, width), space, white
        for column in range(width, ndim):
            space = space @ climbs[-1].point.frame[:, 1:]
            yield slice(column, column + 1), space, replace(white, z=white.z @ space)

    def _assemble(self, white: Whitened, climbs: list[Ascent]) -> Estimate:
        estimate = Estimate(
            white,
            climbs[0].point.basis,
            climbs[0].evaluation.value,
            converged=all(climb.converged for climb in climbs),
            summits=tuple(climb.point for climb in climbs),
        )
        pairs = zip(_spaces(estimate), estimate.summits, strict=True)
        return replace(estimate, basis=np.hstack([space @ summit.basis for space, summit in pairs]))

    def _climb(
        self,
        white: Whitened,
        rings: list[Array],
        bases: list[Array],
        randoms: list[Array],
    ) -> Ascent:
        """Race the promising starts on the first rings, then follow the winner up to all rows."""
        count = -(-max(FIRST_ROWS, 20 * white.z.shape[1]) // len(rings[0]))
        index = Index(white, self.parts, rings[:count], bases[0])
        points = [index.start(complete(basis)) for basis in _promising(index, bases) + randoms]
        point, given, tol = points[0], len(bases) == 1, self.tol or tolerance(len(white.z))
        if len(points) > 1:
            heats = [ascend(index, point, 0.5, min(self.maxiter, 4)) for point in points]
            point = max(heats, key=lambda heat: heat.evaluation.value).point
        # Which sparse rows a surface takes for strays depends on the path to it. So the last ascent
        # begins as one from given directions does, and a refit from the result stays there.
        sparse = self.parts.refined and index.ndim > 1 and count >= len(rings)
        if afresh := sparse and tol < ROUGH and not given:
            point = index.start(ascend(index, point, ROUGH, self.maxiter).point.frame)
        if given or afresh:  # The directions are good, so the coefficients settle before they move.
            point = ascend(index, point, LOOSE, 30, fixed=True).point
        while count < len(rings):
            # The sampling error of these rows alone dwarfs a loose tolerance.
            point = ascend(index, point, 1e-3 * len(index.rows) ** 0.8, min(self.maxiter, 15)).point
            count = len(rings) if 30 * count > len(rings) else 8 * count
            index = Index(white, self.parts, rings[:count], point.basis)
        top = ascend(index, point, tol, self.maxiter)
        for _ in range(3):  # A data-driven bandwidth is chosen again at the summit.
            if not index.retune(top.point.basis):
                break
            top = ascend(index, top.point, tol, self.maxiter)
        return top


def _spaces(estimate: Estimate) -> list[Array]:
    """Return an orthonormal basis of the space in which each summit was sought."""
    spaces = [np.eye(len(estimate.basis))]
    for summit in estimate.summits[:-1]:
        spaces.append(spaces[-1] @ summit.frame[:, 1:])
    return spaces


def _promising(index: Index, bases: list[Array]) -> list[Array]:
    """Return the best starts by the kernel estimate, less those that trail far or repeat one."""
    if len(bases) == 1:
        return bases
    scores = np.array([index.kernel_score(basis) for basis in bases])
    kept: list[Array] = []
    for i in np.argsort(-scores, kind="stable"):
        close = scores[i] >= scores.max() - 0.15 * abs(scores.max()) - 5
        if close and all(distance(bases[i], other, "spectral") > 0.4 for other in kept):
            kept.append(bases[i])
    return kept[:3]
