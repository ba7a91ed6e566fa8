"""What SIR, WIRE and SIME share: a matrix that is made of one center in each slice."""

from abc import abstractmethod

from rdr._typing import Array
from rdr.estimators.inverse.slicing import SlicedEstimator, Slices
from rdr.estimators.inverse.spectral import Candidate, MatrixInfluence
from rdr.sample.whitening import Whitened


class CenterEstimator(SlicedEstimator):
    """A method that sees only the centers of h slices, which span at most h - 1 dimensions."""

    def max_ndim(self, white: Whitened) -> int:
        return min(int(white.z.shape[1]), len(self.slices(white).sizes) - 1)


class BetweenSlices(Candidate):
    r""":math:`M = \sum_h p_h m_h m_h^\top`, for slices with proportions p and `centers` m."""

    def __init__(self, white: Whitened, slices: Slices, centers: Array) -> None:
        self.white, self.slices, self.centers = white, slices, centers
        self.matrix = (centers.T * slices.proportions) @ centers

    @abstractmethod
    def center_influence(self) -> Array:
        """Return each row's influence on its own slice's center, were that slice the sample."""

    def influence(self) -> MatrixInfluence:
        r"""Return :math:`(c + m_h / 2) m_h^\top - b\, z z^\top M / 2`, plus its transpose.

        For a row in slice h, c moves that center, :math:`m_h m_h^\top` comes from the slice's
        proportion, and the last term from the row's weight b in the scatter.
        """
        z, own = self.white.z, self.centers[self.slices.labels]
        rescaling = z * self.white.scatter_weights[:, None] / -2
        pairs = [(self.center_influence() + own / 2, own), (rescaling, z @ self.matrix)]
        return MatrixInfluence(pairs)
