"""How each row moves the centre and the scatter that whiten the predictors."""

from dataclasses import dataclass

import numpy as np

from rdr._typing import Array
from rdr.sample.whitening import Whitened
from rdr.scatter import Scatter


@dataclass(frozen=True, eq=False)
class WhiteningInfluence:
    r"""The influence functions of the centre and the scatter, in whitened coordinates.

    A small mass :math:`\epsilon` at row i moves the centre by :math:`\epsilon \mu_i`, and the
    scatter from I to :math:`I + \epsilon V_i`. So every whitened row z moves by
    :math:`-\epsilon (\mu_i + V_i z / 2)`.

    Attributes
    ----------
    shift : ndarray
        The n x p values of :math:`\mu_i`.
    stretch, diagonal : ndarray
        Both n x p: :math:`V_i` is the outer product of the first, plus the second on its diagonal.
    """

    shift: Array
    stretch: Array
    diagonal: Array

    @classmethod
    def of(cls, white: Whitened, scatter: Scatter) -> "WhiteningInfluence":
        """Return the influence of a sample's rows.

        The scatter sees the continuous columns, which come first in z. The others are whitened by
        weighted moments.
        """
        z, shares = white.z, white.weights / white.weights.sum()
        weights = white.scatter_weights / (shares @ white.scatter_weights)
        location = np.repeat(weights[:, None], z.shape[1], axis=1)
        shape, size = location.copy(), -location
        q = len(white.whitening.moments[0]) if white.whitening.moments else 0
        if q := min(q, z.shape[1]):
            found = scatter.influence(np.einsum("ij,ij->i", z[:, :q], z[:, :q]), white.weights, q)
            for factors, values in zip((location, shape, size), found, strict=True):
                factors[:, :q] = values[:, None]
        return cls(location * z, np.sqrt(shape) * z, size)

    def between(self, left: Array, right: Array) -> Array:
        """Return ``left.T @ V_i @ right`` for each row, where both have p rows."""
        products = (self.stretch @ left)[:, :, None] * (self.stretch @ right)[:, None]
        for i, column in enumerate(right.T):
            products[:, :, i] += (self.diagonal * column) @ left
        return products

    def along(self, vectors: Array) -> Array:
        """Return the n x m values of ``b @ V_i @ b``, for each of m `vectors` b, which are rows."""
        return (self.stretch @ vectors.T) ** 2 + self.diagonal @ (vectors**2).T
