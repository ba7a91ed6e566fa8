"""What the diagnostics may ask of any estimator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from rdr._moments import median
from rdr._typing import Array
from rdr.estimation.density import fit_density, held_out_scores
from rdr.estimation.point import Point
from rdr.estimation.whitening import Whitened, whiten
from rdr.scatter import Scatter
from rdr.subspace import align, orthonormal


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimated subspace.

    Attributes
    ----------
    basis : ndarray
        p x k and orthonormal, in the coordinates of ``white.z``.
    value : float
        What the estimator maximised, summed over the rows.
    eigenvalues : ndarray
        All p of an inverse regression's; empty for a search.
    summits : tuple of Point
        Where each of a search's ascents ended; empty for an inverse regression.
    """

    white: Whitened
    basis: Array
    value: float
    converged: bool = True
    eigenvalues: Array = field(default_factory=lambda: np.zeros(0))
    summits: tuple[Point, ...] = ()

    @property
    def ndim(self) -> int:
        """The dimension of the subspace."""
        return int(self.basis.shape[1])

    @property
    def params(self) -> Array:
        """The basis in the predictors' units."""
        return self.white.root @ self.basis

    def oriented(self) -> "Estimate":
        """Return the estimate with each variate signed to rise with the response.

        Where a variate has no clear trend, its largest standardized loading is made positive.
        """
        white, y = self.white, self.white.sample.y
        side = np.sign(y - median(y))
        variates = np.clip(white.z @ self.basis, -3, 3)
        trends = (side - side.mean()) @ variates / (len(y) * side.std())
        loadings = self.params * white.spreads[:, None]
        largest = loadings[np.abs(loadings).round(9).argmax(axis=0), np.arange(self.ndim)]
        signs = np.sign(np.where(np.abs(trends) > 0.1, trends, largest))
        return replace(self, basis=self.basis * signs)

    def express(self, other: "Estimate") -> Array:
        """Return another estimate's basis in these coordinates, rotated to lie nearest this one."""
        return align(orthonormal(self.white.to_whitened(other.params)), self.basis)


@dataclass(frozen=True, eq=False)
class Hint:
    """What a `Linearization` knows that speeds up one refit nearby.

    Attributes
    ----------
    inverses, moves : tuple of ndarray
        For each summit, the inverse of minus the Hessian, and the step to start with.
    tol : float
        A gain that is negligible beside the change that the refit is to measure.
    """

    inverses: tuple[Array, ...]
    moves: tuple[Array, ...]
    tol: float


@dataclass(frozen=True, eq=False)
class Linearization:
    """How an estimate responds to each row, to first order.

    Attributes
    ----------
    steps : ndarray
        n x p x k: the change in the basis on dropping each row, by one Newton step.
    strain : ndarray
        The square of each step, in standard errors. Only a short step can be trusted.
    inverses, moves : tuple of ndarray
        For each summit, the inverse of minus the Hessian, and each row's step in all coordinates.
    jumps : ndarray
        What dropping each row adds to `steps` by moving others between slices. It is no part of
        the sampling variance.
    """

    steps: Array
    strain: Array
    inverses: tuple[Array, ...] = ()
    moves: tuple[Array, ...] = ()
    jumps: Array | float = 0.0

    def hint(self, row: int | None = None) -> Hint:
        """Return what helps a refit that drops `row`, or that changes the counts very little."""
        if row is None:
            return Hint(self.inverses, tuple(0 * moves[0] for moves in self.moves), 1e-11)
        tol = max(0.3 / len(self.strain), 0.01 * min(self.strain[row], 1))
        return Hint(self.inverses, tuple(moves[row] for moves in self.moves), tol)


class Estimator(ABC):
    """A way to estimate the central subspace."""

    scatter: Scatter
    flexible: ClassVar[bool] = False  # Whether it fits a link, whose chance features it can follow.

    @abstractmethod
    def search(self, white: Whitened, ndim: int) -> Estimate:
        """Estimate a subspace from nothing."""

    @abstractmethod
    def linearize(self, estimate: Estimate) -> Linearization:
        """Return the first-order effect of every row."""

    @abstractmethod
    def evidence(self, white: Whitened, ndim: int) -> float:
        """Return a statistic that is large when the dimension exceeds `ndim`."""

    def most_dimensions(self, white: Whitened) -> int:
        """Return the highest dimension that can be estimated."""
        return int(white.z.shape[1])

    def chi_squares(self, white: Whitened) -> list[tuple[float, int, float]]:
        """Return the statistic, df and p-value of large-sample tests of k = 0, 1, ..., if any."""
        return []

    def roughly(self) -> "Estimator":
        """Return an estimator that is quicker, and precise enough for comparing fits."""
        return self

    def resume(self, estimate: Estimate, white: Whitened, hint: Hint | None = None) -> Estimate:
        """Estimate on the same rows, counted or whitened otherwise, starting from `estimate`."""
        return self.search(white, estimate.ndim)

    def refit(self, estimate: Estimate, counts: Array, hint: Hint | None = None) -> Array:
        """Redo everything with row i counted ``counts[i]`` times, and `express` the result."""
        white = whiten(estimate.white.sample, self.scatter, counts, estimate.white)
        return estimate.express(self.resume(estimate, white, hint))

    def validate(self, estimate: Estimate, held_out: Array) -> Array:
        """Refit without the masked rows, and return every row's log density ratio."""
        trained = self.resume(estimate, replace(estimate.white, counts=1.0 - held_out))
        return held_out_scores(estimate.white, trained.basis, held_out)

    def log_ratios(self, estimate: Estimate) -> Array:
        """Return the log density ratio of each row, were it not a stray."""
        index, top = fit_density(estimate.white, estimate.basis)
        return index.sound_log_ratios(top.point)
