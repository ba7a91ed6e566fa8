"""Estimators whose subspace is spanned by the leading eigenvectors of a matrix."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.estimation.base import Estimate, Estimator, Linearization
from rdr.estimation.whitening import Whitened

Pair = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Change:
    """The influence of each row on a symmetric matrix, up to a term that all rows share.

    For row i it is the sum of ``outer(a[i], b[i]) + outer(b[i], a[i])`` over `pairs`, plus
    ``by_slice[labels[i]]``. Either of a pair may be one vector for all rows. It includes what
    the row does to the whitening.
    """

    pairs: Iterable[Pair]
    by_slice: Array | None = None
    labels: Array | None = None


@dataclass(frozen=True, eq=False)
class Candidate:
    """A matrix whose columns lie in the central subspace.

    Attributes
    ----------
    test : callable, optional
        Maps k and the eigenvectors after the first k to the large-sample statistic for dimension
        k and its degrees of freedom.
    unit : float
        The unit of the eigenvalues that are reported.
    """

    matrix: Array
    change: Callable[[], Change]
    test: Callable[[int, Array], tuple[float, int]] | None = None
    unit: float = 1.0

    def spectrum(self) -> tuple[Array, Array]:
        """Return the eigenvalues and eigenvectors, largest in magnitude first."""
        values, vectors = np.linalg.eigh(self.matrix)
        order = np.argsort(-np.abs(values), kind="stable")
        return values[order], vectors[:, order]


class SpectralEstimator(Estimator):
    """Base of the inverse-regression family: give `candidate`."""

    @abstractmethod
    def candidate(self, white: Whitened) -> Candidate:
        """Return the method's matrix."""

    def search(self, white: Whitened, ndim: int) -> Estimate:
        candidate = self.candidate(white)
        values, vectors = candidate.spectrum()
        value = white.counts.sum() * np.abs(values[:ndim]).sum()
        return Estimate(white, vectors[:, :ndim], value, eigenvalues=values * candidate.unit)

    def evidence(self, white: Whitened, ndim: int) -> float:
        """Return the sum of the eigenvalues after the first `ndim`, times n."""
        return float(len(white.z) * np.abs(self.candidate(white).spectrum()[0][ndim:]).sum())

    def chi_squares(self, white: Whitened) -> list[tuple[float, int, float]]:
        candidate = self.candidate(white)
        if candidate.test is None:
            return []
        vectors = candidate.spectrum()[1]
        tests = [candidate.test(k, vectors[:, k:]) for k in range(self.most_dimensions(white))]
        return [(statistic, df, chdtrc(df, statistic)) for statistic, df in tests]

    def linearize(self, estimate: Estimate) -> Linearization:
        """Perturb the eigenvectors to first order, with the slices held fixed."""
        white, k, n = estimate.white, estimate.ndim, len(estimate.white.z)
        candidate = self.candidate(white)
        (values, vectors), change = candidate.spectrum(), candidate.change()
        inside, outside = vectors[:, :k], vectors[:, k:]

        def across(a: Array, b: Array) -> Array:
            return (a @ outside)[..., None] * (b @ inside)[..., None, :]

        turns = np.zeros((n, outside.shape[1], k))
        for a, b in change.pairs:
            turns += across(a, b) + across(b, a)
        if change.by_slice is not None:
            turns += (outside.T @ change.by_slice @ inside)[change.labels]
        gaps = values[:k] - values[k:, None]
        turns /= np.copysign(np.maximum(np.abs(gaps), 1e-12), gaps)
        turns -= across(white.z * white.pull[:, None], white.z) / 2  # Back out of the whitening.
        turns -= turns.mean(axis=0)
        slopes = outside @ (turns / n) @ (inside.T @ estimate.basis)

        steps = -slopes / (1 - white.leverage)[:, None, None]
        squares = np.einsum("ipk,ipk->i", steps, steps)
        return Linearization(steps, squares * turns[0].size / (squares.sum() or 1))
