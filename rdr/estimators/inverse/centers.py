"""What SIR, WIRE and SIME share: a matrix that is made of one center in each slice."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from rdr._typing import Array
from rdr.estimators.inverse.slicing import SlicedEstimator, Slices
from rdr.estimators.inverse.spectral import Candidate, MatrixInfluence
from rdr.sample.whitening import Whitened
from rdr.sample.whitening_influence import WhiteningInfluence

NEAR = 0.1  # As a share of the median distance. A row nearer a center would swamp a derivative.
MOST_BENDING_ROWS = 2000  # The `Bending` is averaged over these. It is a small part of a score.
CHUNK_ROWS = 50  # Of those at a time, since each takes a column as long as the sample.


class Bending(NamedTuple):
    r"""The n x p vectors a and b of :math:`E_h[a\, b^\top V b]`.

    That is how much more than :math:`V m_h` a slice's center moves when each z moves by V z. If
    `with_shift`, it also moves by a further :math:`E_h[a\, b^\top] \mu` when each z moves by
    :math:`\mu`.
    """

    a: Array
    b: Array
    with_shift: bool


class CenterEstimator(SlicedEstimator):
    """A method that sees only the centers of h slices, which span at most h - 1 dimensions.

    In s strata they span h - s.
    """

    def max_ndim(self, white: Whitened) -> int:
        return min(int(white.z.shape[1]), len(self.slices(white).sizes) - len(white.response.parts))


class BetweenSlices(Candidate):
    r""":math:`M = \sum_h p_h m_h m_h^\top`, for slices with proportions p and `centers` m."""

    def __init__(self, white: Whitened, slices: Slices, centers: Array) -> None:
        self.white, self.slices, self.centers = white, slices, centers
        self.matrix = (centers.T * slices.proportions) @ centers

    @abstractmethod
    def center_influence(self) -> Array:
        """Return each row's influence on its own slice's center, were that slice the sample."""

    def influence(self) -> MatrixInfluence:
        r"""Return :math:`(c + m_h / 2) m_h^\top`, plus its transpose.

        For a row in slice h, c moves that center, and :math:`m_h m_h^\top` comes from the slice's
        proportion.
        """
        own = self.centers[self.slices.labels]
        return MatrixInfluence([(self.center_influence() + own / 2, own)])

    def through_whitening(self, whitening: WhiteningInfluence, vectors: Array) -> Array:
        r"""Return the change in ``matrix @ vectors`` when every z moves by :math:`-\mu - V z / 2`.

        A center moves by :math:`-J_h \mu - V m_h / 2 - E_h[a\, b^\top V b] / 2`. For a mean, J is
        I and the last term is absent. `Bending` has that term, and `shift_slopes` uses J.
        """
        matrix, identity, bending = self.matrix, np.eye(len(self.matrix)), self.bending()
        change = whitening.between(identity, matrix @ vectors) + whitening.between(matrix, vectors)
        if bending is not None:
            step = -(-self.white.nobs // MOST_BENDING_ROWS)
            rows = self.white.order.rows[step // 2 :: step]
            effects = self.effects(bending.a[rows], vectors, rows) * step
            for chunk in np.array_split(np.arange(len(rows)), -(-len(rows) // CHUNK_ROWS)):
                change += np.tensordot(whitening.along(bending.b[rows[chunk]]), effects[chunk], 1)
        return -change / 2 - np.tensordot(whitening.shift, self.shift_slopes(vectors, bending), 1)

    def bending(self) -> Bending | None:
        """Return what keeps the centers from following a linear map of z, if anything does."""
        return None

    def shift_gains(self) -> Array:
        """Return the h x p diagonals of the slices' J, but for their `Bending`."""
        return np.ones(self.centers.shape)

    def shift_slopes(self, vectors: Array, bending: Bending | None) -> Array:
        r"""Return the p x p x k derivatives of ``matrix @ vectors`` in a shift of every z.

        Along the axis :math:`e_j` they are :math:`(e_j g^\top + g\, e_j^\top) v`, with
        :math:`g = \sum_h p_h J_{h,jj} m_h`, and what the bending adds.
        """
        means = (self.shift_gains().T * self.slices.proportions) @ self.centers
        slopes = means[:, :, None] * vectors[:, None]
        slopes[np.diag_indices(len(means))] += means @ vectors
        if bending is not None and bending.with_shift:
            effects = self.effects(bending.a, vectors, np.arange(self.white.nobs))
            slopes += np.tensordot(bending.b.T, effects, 1)
        return slopes

    def effects(self, moves: Array, vectors: Array, rows: Array) -> Array:
        r"""Return the change in ``matrix @ vectors`` when a row adds c to its slice's mean.

        It is :math:`(c\, m_h^\top + m_h c^\top) v`, times the row's share of the weight.
        """
        own, weights = self.centers[self.slices.labels[rows]], self.white.weights
        moves = moves * (weights[rows] / weights.sum())[:, None]
        return (
            moves[:, :, None] * (own @ vectors)[:, None]
            + own[:, :, None] * (moves @ vectors)[:, None]
        )
