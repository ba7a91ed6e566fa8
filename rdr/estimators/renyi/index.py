"""The sample index, as an `Objective` over subspaces."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self, TypeVar, cast

import numpy as np

from rdr._parallel import thread_map
from rdr._typing import Array
from rdr.divergences import Divergence
from rdr.estimators.renyi.blocks import Partition
from rdr.estimators.renyi.kernel_ratio import SHRINKAGE, KernelEstimate
from rdr.estimators.renyi.ratios import BatchRatio, DensityRatio, FixedRatio, Ratios
from rdr.optimize.objective import Evaluation, Objective
from rdr.optimize.point import Point
from rdr.sample.whitening import Whitened

Result = TypeVar("Result")

NEWTON_GAIN = 0.02  # Per row. Nearer the maximum, BFGS updates do better than fresh curvature.
CHEAP_LOADINGS = 250  # Beyond these, fresh curvature costs several steps, and must gain as much.
MOST_HELD = 10**7  # Numbers in the batches' curvatures that wait to be summed: 80 MB.
LEAST_HELD = 4  # Batches, so that threads have work to share.


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows that are evaluated together. `z` is p x n."""

    z: Array
    weights: Array
    ratio: BatchRatio

    def kernel_ratios(self, basis: Array) -> Array:
        """Return the kernel estimate alone, for any p x k basis."""
        return self.ratio.kernel_part.at(basis.T @ self.z, np.zeros(0)).values


class Contribution:
    r"""A batch's part of the index at a point: :math:`F = \sum_i w_i \varphi(\log r_i)`.

    A turn toward the coordinate :math:`z_j` adds it to a variate, so the gradient in the turns is
    :math:`\sum_i z_{ij}\, \partial F / \partial u_i`.
    """

    def __init__(self, batch: Batch, divergence: Divergence, point: Point) -> None:
        self._z, self._others = batch.z, point.frame[:, point.ndim :]
        self.variates = point.basis.T @ batch.z
        ratios = batch.ratio.at(self.variates, point.coefficients)
        log_ratios = np.log(ratios.values)
        self.by_row = divergence.value(log_ratios)
        self.value = float(batch.weights @ self.by_row)
        self.derivatives = ratios.derivatives(batch.weights * divergence.slope(log_ratios))
        in_turns = self._others.T @ (batch.z @ self.derivatives.grad_variates.T)
        self.gradient = np.concatenate([in_turns.ravel(), self.derivatives.grad_coefficients])

    @property
    def rest(self) -> Array:
        """The coordinates outside the subspace. They cost p² a row, so the gradient avoids them."""
        return self._others.T @ self._z

    def curvature(self) -> Array:
        """Return a positive stand-in for minus the Hessian."""
        curvature = np.zeros((len(self.gradient),) * 2)
        self.derivatives.add_curvature(curvature, self.rest)
        return curvature


class Index(Objective):
    r""":math:`\sum_i w_i \varphi(\log r_i)` plus the log prior of the ratio's coefficients.

    The divergence gives :math:`\varphi`, and the density ratio gives w and r.

    Parameters
    ----------
    basis : ndarray
        A p x k basis, at which a data-driven bandwidth is chosen.

    Attributes
    ----------
    rows : ndarray
        The partition's rows, one batch after another.
    """

    def __init__(
        self,
        white: Whitened,
        ratio: DensityRatio,
        divergence: Divergence,
        partition: Partition,
        basis: Array,
    ) -> None:
        self.white, self.ratio, self.divergence = white, ratio, divergence
        self.ndim, self.weights = basis.shape[1], ratio.weights(white)
        self.partition, self.rows = partition, np.concatenate(partition.batches)
        ratios = ratio.on_batches(white, partition, self.ndim)

        def build(place: int) -> Batch:
            rows = partition.batches[place]
            z = np.ascontiguousarray(white.z.take(rows, axis=0).T)
            return Batch(z, self.weights[rows], ratios[place])

        self.batches, self.widening = thread_map(build, range(len(ratios))), 1.0
        self._kernels = [cast(KernelEstimate, each.kernel_part) for each in ratios]
        if ratios[0].nlogs:  # Only a ratio with a model in it has a curvature worth refreshing.
            cost = max(basis.size / CHEAP_LOADINGS, 1) ** 2
            self.newton_gain = NEWTON_GAIN * len(self.rows) * cost
        self.tune_bandwidth(basis)

    @property
    def total_weight(self) -> float:
        """What the summed index is divided by, to give a mean."""
        return float(self.weights.sum())

    def tune_bandwidth(self, basis: Array) -> bool:
        """Choose the bandwidths at a subspace, and return whether they changed."""

        def left_out_score(factor: float) -> float:
            kernel = replace(self._kernels[0].widened(factor), shrinkage=SHRINKAGE)
            return self._kernel_score(replace(self.batches[0], ratio=kernel), basis)

        previous, self.widening = self.widening, self.ratio.bandwidth.factor(left_out_score)
        if self.widening != previous:
            self.batches = [
                replace(batch, ratio=batch.ratio.with_kernel_part(kernel.widened(self.widening)))
                for batch, kernel in zip(self.batches, self._kernels, strict=True)
            ]
        return self.widening != previous

    def tuned(self, point: Point, there: Evaluation) -> tuple[Self, Evaluation]:
        """Choose the prior from the curvature `there`. Return the new index and its evaluation."""
        index = copy(self)
        index.ratio = self.ratio.tuned(self.batches[0].ratio, point, there, len(self.rows))
        index.batches = [
            replace(batch, ratio=index.ratio.with_own_prior(batch.ratio)) for batch in self.batches
        ]
        change = index._log_prior(point, curvature=True)
        change.add(self._log_prior(point, curvature=True), -1)
        change.add(there)
        return index, change

    def reweighted(self, weights: Array) -> Self:
        """Return the sum of the same rows' terms under other weights."""
        index, pairs = copy(self), zip(self.batches, self.partition.batches, strict=True)
        index.batches = [replace(batch, weights=weights[rows]) for batch, rows in pairs]
        return index

    def start(self, frame: Array) -> Point:
        """Return the point at a frame, with rough coefficients."""
        first = self.batches[0]
        coefficients = first.ratio.start(frame[:, : self.ndim].T @ first.z)
        return Point(frame, self.ndim, coefficients, first.ratio.nlogs)

    def evaluate(self, point: Point, curvature: bool = False) -> Evaluation:
        def sums(batch: Batch) -> Evaluation:
            part = Contribution(batch, self.divergence, point)
            return Evaluation(part.value, part.gradient, part.curvature() if curvature else None)

        total = self._log_prior(point, curvature)
        step = max(MOST_HELD // max(len(total.gradient), 1) ** 2, LEAST_HELD)
        for first in range(0, len(self.batches), step):
            for part in thread_map(sums, self.batches[first : first + step]):
                total.add(part)
        return total

    def within(self, basis: Array) -> Self:
        """Return the index on a subspace, with the kernel estimate computed once and then held.

        Its `row_derivatives` leave out the rows' part as neighbours.
        """

        def held(batch: Batch) -> Batch:
            kernel = FixedRatio(batch.kernel_ratios(basis), self.ndim)
            return Batch(basis.T @ batch.z, batch.weights, batch.ratio.with_kernel_part(kernel))

        index = copy(self)
        index.batches = thread_map(held, self.batches)
        return index

    def row_derivatives(self, point: Point) -> tuple[Array, Array]:
        r"""Return the gradient, and :math:`\partial F / \partial \log w_i` for every row.

        A row's weight acts in four ways, which add up:

        .. math:: w_i \big(\varphi(\log r_i) + \text{neighbour}_i + \text{response}_i\big)
                  - b_i \big(g^\top u_i + (u_i^\top G u_i - \operatorname{tr} G) / 2\big).

        It counts its own term. It is a neighbour in the others' kernel estimates. It moves their
        ranks, or the response's scale. And with its share b of the scatter, it shifts all variates
        by :math:`-b_i u_i` and rescales them by :math:`-b_i (u_i u_i^\top - I) / 2`, to which F
        responds by :math:`g = \sum_j \partial F / \partial u_j` and
        :math:`G = \sum_j (\partial F / \partial u_j) u_j^\top`.
        """

        def pieces(part: Contribution) -> tuple[Array, ...]:
            slopes = part.derivatives
            in_weights = part.by_row + slopes.grad_weights()
            by_row = [in_weights[None], part.variates, slopes.grad_variates, slopes.grad_response()]
            return part.gradient, np.concatenate(by_row)

        gradients, columns = zip(*self._map(point, pieces), strict=True)
        white, k, by_row = self.white, self.ndim, self._in_sample_order(columns)
        direct, u, grad_u, grad_response = by_row[0], *np.split(by_row[1:], [k, 2 * k])
        through_response = self.ratio.through_response(white, grad_response)
        rescaling = grad_u @ u.T
        through_scatter = np.einsum("kn,kn->n", rescaling @ u, u) / 2 - rescaling.trace() / 2
        through_scatter += grad_u.sum(axis=1) @ u
        shares = white.scatter_weights * white.weights / white.weights.sum()
        gradient = sum(gradients, self._log_prior(point, False).gradient)
        return gradient, self.weights * (direct + through_response) - shares * through_scatter

    def row_curvature(self, point: Point) -> Array:
        columns = self._map(point, lambda part: part.derivatives.row_curvature(part.rest))
        return self._in_sample_order(columns)

    def kernel_score(self, basis: Array) -> float:
        """Return the summed index under the kernel estimate alone, for any p x k basis."""
        return sum(thread_map(lambda batch: self._kernel_score(batch, basis), self.batches))

    def by_row(self, point: Point, read: Callable[[Ratios], Array]) -> Array:
        """Return a number for each row of the sample, which `read` takes from a batch's ratios."""

        def on_batch(batch: Batch) -> Array:
            return read(batch.ratio.at(point.basis.T @ batch.z, point.coefficients))[None]

        return self._in_sample_order(thread_map(on_batch, self.batches))[0]

    def _kernel_score(self, batch: Batch, basis: Array) -> float:
        return float(batch.weights @ self.divergence.value(np.log(batch.kernel_ratios(basis))))

    def _log_prior(self, point: Point, curvature: bool) -> Evaluation:
        """Return the log prior, with derivatives in the turns as well as the coefficients."""
        prior, turns = self.batches[0].ratio.log_prior(point.coefficients, curvature), point.nturns
        gradient = np.concatenate([np.zeros(turns), prior.gradient])
        total = Evaluation(prior.value, gradient)
        if curvature:
            total.curvature = np.zeros((len(gradient),) * 2)
            total.curvature[turns:, turns:] = prior.curvature
        return total

    def _map(self, point: Point, read: Callable[[Contribution], Result]) -> list[Result]:
        return thread_map(lambda b: read(Contribution(b, self.divergence, point)), self.batches)

    def _in_sample_order(self, columns: Sequence[Array]) -> Array:
        """Join arrays that have a column for each row of a batch."""
        joined = np.zeros((len(columns[0]), self.white.nobs))
        for rows, part in zip(self.partition.batches, columns, strict=True):
            joined[:, rows] = part
        return joined
