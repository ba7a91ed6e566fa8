"""Estimators whose subspace is spanned by the leading eigenvectors of a candidate matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.estimators.base import DimensionTest, Estimate, Estimator, Sensitivity
from rdr.sample.whitening import Whitened
from rdr.sample.whitening_influence import WhiteningInfluence

Pair = tuple[Array, Array]

LEAST_GAP = 1e-12  # Between eigenvalues, so that equal ones give a long step and not a NaN.


@dataclass(frozen=True, eq=False)
class MatrixInfluence:
    """The influence function of a symmetric matrix at each row, up to a term that all share.

    For row i it is the sum of ``outer(a[i], b[i]) + outer(b[i], a[i])`` over `pairs`, plus a
    matrix whose product with any p x k vectors is ``by_row(vectors)[i]``.
    Either of a pair may be one vector for all rows. It includes what
    the row does to the whitening, unless `Candidate.through_whitening` gives that.
    """

    pairs: Iterable[Pair]
    by_row: Callable[[Array], Array] | None = None


class Candidate(ABC):
    """A `matrix` whose columns lie in the subspace, computed on one sample.

    Attributes
    ----------
    unit : float
        The unit of the eigenvalues that are reported.
    """

    white: Whitened
    matrix: Array
    unit: float = 1.0

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """The eigenvalues and eigenvectors, largest in magnitude first."""
        values, vectors = np.linalg.eigh(self.matrix)
        order = np.argsort(-np.abs(values), kind="stable")
        return values[order], vectors[:, order]

    @abstractmethod
    def influence(self) -> MatrixInfluence:
        """Return the matrix's influence function at each row."""

    def through_whitening(self, whitening: WhiteningInfluence, vectors: Array) -> Array | None:
        """Return the rows' n x p x k influence on ``matrix @ vectors`` through the whitening."""
        return None

    def influence_on(self, vectors: Array, whitening: WhiteningInfluence) -> Array:
        """Return the rows' whole n x p x k influence on ``matrix @ vectors``."""
        products, influence = self.through_whitening(whitening, vectors), self.influence()
        if products is None:
            products = np.zeros((self.white.nobs, *vectors.shape))
        for a, b in influence.pairs:
            products += a[..., None] * (b @ vectors)[..., None, :]
            products += b[..., None] * (a @ vectors)[..., None, :]
        if influence.by_row is not None:
            products += influence.by_row(vectors)
        return products

    def test(self, ndim: int) -> DimensionTest:
        """Return n times the sum of the eigenvalues after the first `ndim`."""
        return DimensionTest(self.white.weights.sum() * np.abs(self.spectrum[0][ndim:]).sum())


class SpectralEstimator(Estimator):
    """Base of the estimators that take eigenvectors: give `candidate`."""

    @abstractmethod
    def candidate(self, white: Whitened) -> Candidate:
        """Return the method's matrix."""

    def fit(self, white: Whitened, ndim: int, start: Estimate | None = None) -> Estimate:
        candidate = self.candidate(white)
        values, vectors = candidate.spectrum
        value = white.weights.sum() * np.abs(values[:ndim]).sum()
        return Estimate(white, vectors[:, :ndim], value, eigenvalues=values * candidate.unit)

    def dimension_test(self, white: Whitened, ndim: int) -> DimensionTest:
        return self.candidate(white).test(ndim)

    def sensitivity(self, estimate: Estimate) -> Sensitivity:
        r"""Perturb the eigenvectors to first order.

        A change :math:`\dot M` turns eigenvector l toward eigenvector m by
        :math:`v_m^\top \dot M v_l / (\lambda_l - \lambda_m)`. Row i also changes the whitened
        coordinates themselves, by :math:`-V_i / 2` for its influence V on the scatter.
        """
        candidate = self.candidate(estimate.white)
        white, k = candidate.white, estimate.ndim
        values, vectors = candidate.spectrum
        inside, outside = vectors[:, :k], vectors[:, k:]

        # Arrays of n x p x k may take 1.6 GB, so few are held at once.
        whitening = WhiteningInfluence.of(white, self.scatter)
        turns = np.tensordot(candidate.influence_on(inside, whitening), outside, (1, 0)).mT
        gaps = values[:k] - values[k:, None]
        turns /= np.copysign(np.maximum(np.abs(gaps), LEAST_GAP), gaps)
        turns -= whitening.between(outside, inside / 2)
        shares = white.weights / white.weights.sum()
        turns -= np.tensordot(shares, turns, 1)

        # Leaving a row out removes its share of the mass, and its leverage lengthens the step.
        turns *= -(shares / (1 - white.leverage))[:, None, None]
        turns = turns @ (inside.T @ estimate.basis)
        steps = outside @ turns
        squares = np.einsum("ipk,ipk->i", steps, steps)
        return Sensitivity(estimate, steps, squares * turns[0].size / (squares.sum() or 1))


def large_sample_tests(estimator: Estimator, white: Whitened) -> Iterator[tuple[Any, ...]]:
    """Yield the statistic, df and p-value for k = 0, 1, ..., if the estimator has such tests.

    They hold only for independent rows of equal weight.
    """
    simple = white.sample.clusters is None and np.ptp(white.weights) == 0
    if not (simple and isinstance(estimator, SpectralEstimator)):
        return
    candidate = estimator.candidate(white)
    for k in range(estimator.max_ndim(white)):
        statistic, df = candidate.test(k)
        if df is None:
            return
        yield statistic, df, chdtrc(df, statistic)


def to_divisor_n(white: Whitened) -> float:
    """Return the factor that takes z from the covariance's divisor n - 1 to R's dr's divisor n."""
    return float((1 - 1 / white.weights.sum()) ** -0.5)
