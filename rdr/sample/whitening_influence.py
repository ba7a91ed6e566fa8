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
    stretches : tuple
        Pairs of n factors and n x p vectors: :math:`V_i` adds up each factor times the outer
        product of its vector, ...
    diagonal : ndarray
        ... and has these n x p values added to its diagonal.
    """

    shift: Array
    stretches: tuple[tuple[Array, Array], ...]
    diagonal: Array

    @classmethod
    def of(cls, white: Whitened, scatter: Scatter) -> "WhiteningInfluence":
        """Return the influence of a sample's rows.

        The scatter sees the continuous columns, which come first in z, and decides their block of
        V. The rest of V is that of the weighted moments which whiten the other columns.
        """
        z, shares = white.z, white.weights / white.weights.sum()
        weights = white.scatter_weights / (shares @ white.scatter_weights)
        location = np.repeat(weights[:, None], z.shape[1], axis=1)
        size, stretches = -location, ((weights, z),)
        q = len(white.whitening.moments[0]) if white.whitening.moments else 0
        if not (q := min(q, z.shape[1])):
            return cls(location * z, stretches, size)
        squares = np.einsum("ij,ij->i", z[:, :q], z[:, :q])
        found = scatter.influence(squares, white.weights, q)
        location[:, :q], size[:, :q] = found.location[:, None], found.size[:, None]
        if q == z.shape[1]:
            return cls(location * z, ((found.shape, z),), size)
        continuous = z * (np.arange(z.shape[1]) < q)
        return cls(location * z, (*stretches, (found.shape - weights, continuous)), size)

    def between(self, left: Array, right: Array) -> Array:
        """Return ``left.T @ V_i @ right`` for each row, where both have p rows."""
        products = np.empty((len(self.shift), left.shape[1], right.shape[1]))
        for i, column in enumerate(right.T):
            moved = self.diagonal * column
            for factors, vectors in self.stretches:
                moved += (factors * (vectors @ column))[:, None] * vectors
            products[:, :, i] = moved @ left
        return products

    def along(self, axes: Array) -> Array:
        """Return the n x m values of ``b @ V_i @ b``, for each of m `axes` b, which are rows."""
        values = self.diagonal @ (axes**2).T
        for factors, vectors in self.stretches:
            values += factors[:, None] * (vectors @ axes.T) ** 2
        return values
