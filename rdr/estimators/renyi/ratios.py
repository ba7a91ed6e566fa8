r"""What the index asks of an estimate of the density ratio :math:`r_i = f(y_i \mid u_i) / f(y_i)`.

A `DensityRatio` holds the settings. On each batch of rows it builds a `BatchRatio`, which gives
`Ratios` at some variates, and those give the `Derivatives` of any sum over the rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from rdr._typing import Array
from rdr.bandwidths import Bandwidth, Silverman
from rdr.estimators.renyi.blocks import Partition
from rdr.kernels import Gaussian, Kernel
from rdr.optimize.objective import Evaluation
from rdr.optimize.point import Point
from rdr.sample.inclusive import core
from rdr.sample.whitening import Whitened


class Derivatives:
    """The derivatives of F, a sum over a batch's rows. This class is for ratios that never move.

    Where a method takes `rest`, those are the (p - k) x n coordinates outside the subspace.

    Attributes
    ----------
    grad_variates, grad_coefficients : ndarray
        The gradient in the k x n variates, and in the ratio's coefficients.
    """

    def __init__(self, grad_variates: Array, grad_coefficients: Array | None = None) -> None:
        self.grad_variates = grad_variates
        self.grad_coefficients = np.zeros(0) if grad_coefficients is None else grad_coefficients

    def add_curvature(self, curvature: Array, rest: Array) -> None:
        """Add a positive stand-in for minus the Hessian in the turns and the coefficients."""

    def row_curvature(self, rest: Array) -> Array:
        """Return the batch's part of `Objective.row_curvature`."""
        k, n = self.grad_variates.shape
        return np.zeros((len(rest) * k + len(self.grad_coefficients), n))

    def grad_weights(self) -> Array:
        """Return the gradient in the rows' weights as neighbours of other rows."""
        return np.zeros(self.grad_variates.shape[1])

    def grad_response(self) -> Array:
        """Return the m x n gradient in the responses, for `DensityRatio.through_response`."""
        return np.zeros((1, self.grad_variates.shape[1]))


class Ratios(ABC):
    """The ratios of a batch's rows, as `values`, at one point."""

    values: Array

    @abstractmethod
    def derivatives(self, grad_log: Array) -> Derivatives:
        r"""Return the derivatives of F, given each :math:`\partial F / \partial \log r_i`."""


class BatchRatio(ABC):
    """A density ratio on one batch of rows. All batches share its coefficients, if it has any."""

    nlogs = 0  # How many of the last coefficients are logarithms.

    @abstractmethod
    def at(self, variates: Array, coefficients: Array) -> Ratios:
        """Return the ratios at k x n variates."""

    @property
    def kernel_part(self) -> "BatchRatio":
        """The part that is a kernel estimate."""
        return self

    def with_kernel_part(self, part: "BatchRatio") -> "BatchRatio":
        """Return the ratio with its `kernel_part` replaced."""
        return part

    def start(self, variates: Array) -> Array:
        """Return rough coefficients for k x n variates."""
        return np.zeros(0)

    def log_prior(self, coefficients: Array, curvature: bool) -> Evaluation:
        """Return the coefficients' log prior, which is 0 at its mode, with its derivatives."""
        return Evaluation(0.0, np.zeros(0), np.zeros((0, 0)))


class FixedRatio(BatchRatio, Ratios):
    """Ratios that stay as they are, as a kernel estimate does while the subspace is held."""

    def __init__(self, values: Array, ndim: int) -> None:
        self.values, self.ndim = values, ndim

    def at(self, variates: Array, coefficients: Array) -> Ratios:
        return self

    def derivatives(self, grad_log: Array) -> Derivatives:
        return Derivatives(np.zeros((self.ndim, len(grad_log))))


@dataclass(frozen=True)
class DensityRatio(ABC):
    """A way to estimate the ratios. Each variant of `rdr.RenyiDR` is a subclass.

    Attributes
    ----------
    block_size : int, optional
        The user's choice of how many rows each row is paired with.
    """

    kernel: Kernel = field(default_factory=Gaussian)
    bandwidth: Bandwidth = field(default_factory=Silverman)
    block_size: int | None = None
    adapts: ClassVar[bool] = False  # Whether `rows` or `tuned` change anything.

    def rows_paired(self, nobs: int) -> int:
        """Return the size of the block of rows around each row: `nobs` if all are paired."""
        return min(self.block_size or nobs, nobs)

    def partition(self, white: Whitened) -> Partition:
        """Return the arrangement of a sample's rows in blocks."""
        return Partition.of(white, self.rows_paired(white.nobs))

    def rows(self, white: Whitened) -> Whitened:
        """Return the rows as the index is to weight and whiten them, with `white.z` as their x."""
        return core(white)

    def tuned(self, batch: BatchRatio, point: Point, there: Evaluation, nobs: int) -> Self:
        """Return the ratio with its prior chosen, from the curvature of `nobs` rows' index."""
        return self

    def with_own_prior(self, batch: BatchRatio) -> BatchRatio:
        """Return a batch's ratio with its prior replaced by this one's."""
        return batch

    @abstractmethod
    def weights(self, white: Whitened) -> Array:
        """Return each row's weight in the index."""

    @abstractmethod
    def on_batches(self, white: Whitened, partition: Partition, ndim: int) -> list[BatchRatio]:
        """Return the ratio on each batch. Its `kernel_part` is a `KernelEstimate`."""

    @abstractmethod
    def through_response(self, white: Whitened, grad_response: Array) -> Array:
        """Turn `Derivatives.grad_response`, for all rows in order, into a gradient in `weights`."""

    @abstractmethod
    def canonical(self, basis: Array) -> Array:
        """Return the basis on which to evaluate a user's, whose columns have length 1."""

    @abstractmethod
    def unmodelled_leverage(self, white: Whitened) -> Array:
        """Return each row's leverage, so far as `Derivatives.row_curvature` leaves it out."""
