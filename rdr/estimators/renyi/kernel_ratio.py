"""The kernel estimate of each row's density ratio. On its own, it is the published variant."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rdr._typing import Array
from rdr.estimators.renyi.blocks import Partition
from rdr.estimators.renyi.pairs import pair_laplacian, pair_squares, pair_sums
from rdr.estimators.renyi.ratios import BatchRatio, DensityRatio, Derivatives, Ratios
from rdr.kernels import Kernel
from rdr.sample.whitening import Whitened

SHRINKAGE = 1.0  # Imaginary neighbours of a row that is left out of its own estimate.
MOST_KEPT = 10**7  # Pairs up to which the response's kernel is kept between calls: 80 MB.
TINY = 1e-12  # Added to sums of weights, which are 0 around a row that a refit leaves out.
LEAST_WEIGHT = 0.1  # A lighter row's gradient is mostly its neighbours', and is not scaled up.
LEAST_CURVATURE = 1e-3  # Keeps the stand-in positive definite where the index is flat.


@dataclass(frozen=True, eq=False)
class KernelEstimate(BatchRatio):
    r"""Estimates :math:`r_i = f(y_i \mid u_i) / f(y_i)` for the rows of one batch.

    .. math:: r_i = \frac{J_i / f_i + s}{M_i + s}, \quad J_i = \sum_j w_j K_{ij} L_{ij}, \quad
              M_i = \sum_j w_j K_{ij}, \quad f_i = \sum_j w_j L_{ij} \Big/ \sum_j w_j

    where K is the kernel on the variates and L the kernel on the response.

    Attributes
    ----------
    response : ndarray
        With unit spread, or class codes.
    width, response_width : float
        The bandwidths. Classes have none: L is then 1 within a class and 0 between classes.
    shrinkage : float
        s. If it is 0, row i is among its own neighbours, as in the paper. Otherwise it is left
        out, and s imaginary neighbours draw the ratio toward 1.
    reach : int
        The sums run over this many rows on each side of row i.
    keep : bool
        Whether to hold on to L, which does not depend on the variates, between calls.
    """

    response: Array
    weights: Array
    kernel: Kernel
    width: float
    response_width: float | None
    shrinkage: float
    reach: int
    keep: bool

    def at(self, variates: Array, coefficients: Array) -> "KernelRatios":
        return KernelRatios(self, variates)

    def widened(self, factor: float) -> "KernelEstimate":
        """Return the estimate with both bandwidths multiplied."""
        along = self.response_width and self.response_width * factor
        return replace(self, width=self.width * factor, response_width=along)

    def similarities(self) -> Array:
        """Return L for each pair."""
        return self._kept_similarities if self.keep else self._similarities()

    def _similarities(self) -> Array:
        squares = pair_squares(self.response[None], self.response_width or 1.0, self.reach)
        if self.response_width:
            return self.kernel.value_and_decay(squares)[0]
        return (squares == 0).astype(float)

    _kept_similarities = cached_property(_similarities)

    @cached_property
    def peaks(self) -> tuple[float, float]:
        """K and L between a row and itself."""
        peak = float(self.kernel.value(np.zeros(1))[0])
        return peak, peak if self.response_width else 1.0

    @cached_property
    def own_terms(self) -> Array:
        """The terms j = i of J and M, per unit of weight: 0 if row i is left out."""
        near, alike = self.peaks
        return np.array([[near * alike], [near]]) * (not self.shrinkage)

    @cached_property
    def constant_terms(self) -> Array:
        """What the row itself, or its imaginary neighbours, add to J and M."""
        imagined = self.shrinkage * self.peaks[0] + TINY
        imagined_sums = imagined * np.array([self.frequency, np.ones(len(self.weights))])
        return self.own_terms * self.weights + imagined_sums

    @cached_property
    def block_weight(self) -> float:
        """The total weight of an average block."""
        return float(self.weights.sum() * min((2 * self.reach + 1) / len(self.weights), 1))

    @cached_property
    def frequency(self) -> Array:
        """f."""
        alike = self.similarities()
        sums = pair_sums(alike, alike, self.weights, self.weights)[1]
        return (sums + self.weights * self.peaks[1] + TINY) / self.block_weight


class KernelRatios(Ratios):
    """A `KernelEstimate` at k x n variates. `joint` and `marginal` are J + s f and M + s."""

    def __init__(self, estimate: KernelEstimate, variates: Array) -> None:
        self.estimate, self.variates, self.alike = estimate, variates, estimate.similarities()
        squares = pair_squares(variates, estimate.width, estimate.reach)
        self.near, self.decay = estimate.kernel.value_and_decay(squares)
        sums = pair_sums(self.near, self.alike, estimate.weights, estimate.weights)
        self.joint, self.marginal = sums + estimate.constant_terms
        self.values = self.joint / (estimate.frequency * self.marginal)

    def derivatives(self, grad_log: Array) -> "KernelDerivatives":
        return KernelDerivatives(self, grad_log)


class KernelDerivatives(Derivatives):
    r"""With :math:`a_i = \partial F / \partial J_i` and :math:`b_i = \partial F / \partial M_i`,

    .. math:: \partial F / \partial u_i = -h^{-2} \sum_j (c_{ij} + c_{ji}) (u_i - u_j), \qquad
              c_{ij} = (a_i L_{ij} + b_i)\, w_j D_{ij},

    where D is the kernel's decay: -2 times its slope in the squared distance.
    """

    def __init__(self, ratios: KernelRatios, grad_log: Array) -> None:
        self.ratios, self.estimate, self.grad_log = ratios, ratios.estimate, grad_log
        self.a, self.b = grad_log / ratios.joint, -grad_log / ratios.marginal
        sums = pair_laplacian(
            ratios.decay, ratios.alike, self.a, self.b, self.estimate.weights, ratios.variates
        )
        super().__init__(sums / -(self.estimate.width**2))

    def add_curvature(self, curvature: Array, rest: Array) -> None:
        """Add the variance of the rows' gradients, as the information equality suggests."""
        gradients, q = self.grad_variates, len(rest)
        block = gradients / np.maximum(self.estimate.weights, LEAST_WEIGHT) @ gradients.T
        block += LEAST_CURVATURE * np.eye(len(block))
        turns = q * len(block)
        blocks = curvature[:turns, :turns].reshape(q, len(block), q, len(block))
        np.einsum("jajb->jab", blocks)[...] += block  # A view of the diagonal blocks.

    def grad_weights(self) -> Array:
        r"""Return :math:`\sum_i (a_i L_{ij} + b_i) K_{ij} + e_i (L_{ij} - f_i)`."""
        estimate, ratios, e = self.estimate, self.ratios, self._grad_frequency
        own = estimate.own_terms[:, 0]
        through_sums = pair_sums(ratios.near, ratios.alike, self.a, self.b).sum(axis=0)
        through_sums += own[0] * self.a + own[1] * self.b
        through_frequency = pair_sums(ratios.alike, ratios.alike, e, e)[1] + estimate.peaks[1] * e
        # Row j is in the blocks of this share of the rows.
        share = estimate.block_weight / estimate.weights.sum()
        return through_sums + through_frequency - share * e @ estimate.frequency

    def grad_response(self) -> Array:
        r"""Return the gradient in the response, as that in u with K and L exchanged."""
        estimate, width = self.estimate, self.estimate.response_width
        if width is None:
            return super().grad_response()
        line = estimate.response[None]
        decay = estimate.kernel.value_and_decay(pair_squares(line, width, estimate.reach))[1]
        e, near = self._grad_frequency, self.ratios.near
        return pair_laplacian(decay, near, self.a, e, estimate.weights, line) / -(width**2)

    @cached_property
    def _grad_frequency(self) -> Array:
        r""":math:`e_i = \partial F / \partial f_i`, over the block's weight."""
        estimate = self.estimate
        imagined = estimate.shrinkage * estimate.peaks[0]
        return (imagined * self.a - self.grad_log / estimate.frequency) / estimate.block_weight


def kernel_estimates(
    ratio: DensityRatio,
    white: Whitened,
    partition: Partition,
    ndim: int,
    response: Array,
    shrinkage: float,
) -> list[KernelEstimate]:
    """Return the kernel estimate on each batch, given the response's coordinate in every row."""
    weights, batches = ratio.weights(white), partition.batches
    count = white.weights.sum() * partition.block_size / partition.nobs
    width = ratio.bandwidth.width(count, ndim)
    along = ratio.bandwidth.width(count, 1) if white.response.graded else None
    keep = len(batches) == 1 or sum(map(len, batches)) * partition.block_size / 2 <= MOST_KEPT
    settings = ratio.kernel, width, along, shrinkage
    return [
        KernelEstimate(response[rows], weights[rows], *settings, partition.reach(rows), keep)
        for rows in batches
    ]


class KernelRatio(DensityRatio):
    """The published ratio: kernel estimates on the raw response, which include row i."""

    def weights(self, white: Whitened) -> Array:
        return white.weights

    def on_batches(self, white: Whitened, partition: Partition, ndim: int) -> list[BatchRatio]:
        response = white.response.coordinates(white.weights)
        return list(kernel_estimates(self, white, partition, ndim, response, shrinkage=0))

    def through_response(self, white: Whitened, grad_response: Array) -> Array:
        r"""A row at t stretches the standard deviation by :math:`(t^2 - 1) / 2W` per weight."""
        t = white.response.coordinates(white.weights)
        return -(grad_response[0] @ t) * (t**2 - 1) / (2 * white.weights.sum())

    def canonical(self, basis: Array) -> Array:
        """The paper's bandwidths follow each variate's spread, correlated or not."""
        return basis

    def unmodelled_leverage(self, white: Whitened) -> Array:
        return white.leverage
