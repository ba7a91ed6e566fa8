"""What an estimator owes the diagnostics: `Estimator.fit`. Everything else has a default."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from rdr._moments import median
from rdr._typing import Array
from rdr.sample.sample import Sample
from rdr.sample.whitening import Whitened, whiten
from rdr.scatter import Scatter
from rdr.subspace import align, orthonormal, spectrum

CLIP = 3.0  # Spreads at which a variate is cut off, so that no outlier decides its sign.
CLEAR_TREND = 0.1  # A correlation with the response below this may be chance.


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimated subspace.

    Attributes
    ----------
    white : Whitened
        The sample that it was fitted to.
    basis : ndarray
        p x k and orthonormal, in the coordinates of ``white.z``.
    value : float
        What the estimator maximised, summed over the rows.
    eigenvalues : ndarray
        All p of the estimator's matrix, if it has one.
    core_only : bool
        Whether the far rows were found to be unsound, and denied their `inclusive` weights.
    """

    white: Whitened
    basis: Array
    value: float = 0.0
    converged: bool = True
    eigenvalues: Array = field(default_factory=lambda: np.zeros(0))
    core_only: bool = field(default=False, kw_only=True)

    @classmethod
    def from_matrix(cls, white: Whitened, matrix: Array, ndim: int) -> Self:
        """Return the estimate that the leading eigenvectors of a matrix span."""
        values, vectors = spectrum(matrix)
        return cls(
            white, vectors[:, :ndim], white.weights.sum() * values[:ndim].sum(), True, values
        )

    @property
    def ndim(self) -> int:
        """The dimension of the subspace."""
        return int(self.basis.shape[1])

    @property
    def params(self) -> Array:
        """The basis in the predictors' units."""
        return self.white.whitening.root @ self.basis

    @property
    def variates(self) -> Array:
        """The n x k reduced predictors."""
        return self.white.z @ self.basis

    def oriented(self) -> Self:
        """Return the estimate with each variate signed to rise with the response.

        Where a variate has no clear trend, its largest standardized loading is made positive.
        """
        levels = self.white.response.levels
        side = np.sign(levels - median(levels))
        variates = np.clip(self.variates, -CLIP, CLIP)
        trends = (side - side.mean()) @ variates / (len(side) * side.std())
        loadings = self.params * self.white.whitening.spreads[:, None]
        largest = loadings[np.abs(loadings).round(9).argmax(axis=0), np.arange(self.ndim)]
        signs = np.sign(np.where(np.abs(trends) > CLEAR_TREND, trends, largest))
        return replace(self, basis=self.basis * signs)

    def express(self, other: "Estimate") -> Array:
        """Return another estimate's basis in these coordinates, rotated to lie nearest this one."""
        return align(orthonormal(self.white.whitening.to_whitened(other.params)), self.basis)


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """How an estimate responds to each row. Standard errors are the spread of these steps.

    Attributes
    ----------
    steps : ndarray
        n x p x k: the change in the basis on leaving out each row, from that row's score.
    cooks_distance : ndarray
        The squared length of each step, in standard errors. Only a short step is accurate.
    groups : ndarray, optional
        Codes of rows that were left out together. Each then has an equal share of their step.
    """

    estimate: Estimate
    steps: Array
    cooks_distance: Array
    groups: Array | None = None

    def changes(self) -> Array:
        """Return a new array of all that leaving out each row does to the basis."""
        return self.steps.copy()

    def warm_start(self, row: int | None = None) -> Estimate:
        """Return the start for a refit without `row`, or one whose weights change very little."""
        return self.estimate


class DimensionTest(NamedTuple):
    """A statistic that is large when the dimension exceeds k, with its chi-squared df if known."""

    statistic: float
    df: int | None = None


class Estimator(ABC):
    """A way to estimate a subspace: give `fit`.

    Attributes
    ----------
    fits_link : bool
        Whether it fits the link too, and so can follow its chance features.
    """

    scatter: Scatter
    fits_link: ClassVar[bool] = False

    @property
    def efficient(self) -> bool:
        """Whether it makes the most of any link, so one more direction cannot mend its others."""
        return False

    def whiten(self, sample: Sample, near: Estimate | None = None) -> Whitened:
        """Put a sample in the coordinates that `fit` takes. `near` had similar weights."""
        return whiten(sample, self.scatter, near.white.whitening if near else None)

    @abstractmethod
    def fit(self, white: Whitened, ndim: int, start: Estimate | None = None) -> Estimate:
        """Estimate a subspace. `start` is an estimate on the same rows, which may be ignored."""

    def sensitivity(self, estimate: Estimate) -> Sensitivity | None:
        """Return every row's effect from its score. Without one, diagnostics use refits."""
        return None

    def max_ndim(self, white: Whitened) -> int:
        """Return the highest dimension that can be estimated."""
        return int(white.z.shape[1])

    def dimension_test(self, white: Whitened, ndim: int) -> DimensionTest:
        """Return the evidence for more than `ndim` directions: the gain from one more."""
        rough = self.roughly()
        return DimensionTest(rough.fit(white, ndim + 1).value - rough.fit(white, ndim).value)

    def roughly(self) -> Self:
        """Return an estimator that is quicker, and precise enough for comparing fits."""
        return self
