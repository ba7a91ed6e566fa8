"""Samples in which the response depends on the first coordinates alone, for permutation tests."""

import numpy as np

from rdr._moments import inverse_root, moments
from rdr._typing import Array
from rdr.sample.order import DECIMALS
from rdr.sample.whitening import Whitened

FEWEST = 10  # About the fewest distinct units that are shuffled among themselves.


class Shuffles:
    """Each unit, a row or a cluster, keeps its variates and takes another's other coordinates.

    It takes them from a unit of its own stratum with like variates, which keeps any relation
    between those and the other coordinates. A cluster takes them from one of like size. A
    downweighted row takes them from one of about the same robustness weight, which then still fits.

    Parameters
    ----------
    variates : ndarray
        n x k, by which units are matched. The first k coordinates of `white` stay in place.
    """

    def __init__(self, white: Whitened, variates: Array) -> None:
        self.white, self.ndim, clusters = white, variates.shape[1], white.sample.clusters
        self.units = np.arange(white.nobs) if clusters is None else clusters
        self.sizes = np.bincount(self.units)
        self.rows = np.argsort(self.units, kind="stable")
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.weights = self._means(white.weights)

        traits = [*map(self._means, variates.T), np.log(self.sizes)]
        self.traits, self.ranks = (
            np.transpose(traits).round(DECIMALS),
            self._means(white.order.ranks),
        )
        robustness = (
            white.robustness.round(DECIMALS) if clusters is None else np.ones(len(self.sizes))
        )
        self.matched: list[Array] = []
        for rows, _ in white.response.parts:
            units = np.flatnonzero(np.isin(self.rows[self.firsts], rows))
            units = units[np.lexsort((self.ranks[units], robustness[units]))]
            downweighted, others = np.split(units, [np.count_nonzero(robustness[units] < 1)])
            self.matched += np.split(downweighted, range(FEWEST, len(downweighted), FEWEST))
            self.matched += self._halves(others)
        self.matched = [units for units in self.matched if len(units)]

    def draw(self, seed: int) -> Whitened:
        """Return one shuffled sample.

        Under sampling weights, donors are drawn in proportion to their weights, since it is the
        population in which the other coordinates are to be unrelated to the response.
        """
        rng, donors = np.random.default_rng(seed), np.empty(len(self.sizes), int)
        weighted = np.ptp(self.white.weights) > 0
        for units in self.matched:
            shares = self.weights[units] / self.weights[units].sum()
            donors[units] = (
                rng.choice(units, len(units), p=shares) if weighted else rng.permutation(units)
            )
        # A cluster goes through its donor's rows in order, and starts again if they run out.
        own = self.units[self.rows]
        places = (np.arange(len(own)) - self.firsts[own]) % self.sizes[donors[own]]
        z, k = self.white.z.copy(), self.ndim
        z[self.rows, k:] = self.white.z[self.rows[self.firsts[donors[own]] + places], k:]
        if weighted or np.ptp(self.sizes):
            z[:, k:] = self._whitened_again(z)[:, k:]
        return self.white.with_predictors(z)

    def _whitened_again(self, z: Array) -> Array:
        """Give coordinates the observed ones' moments, which a mere permutation would have kept."""
        weights = self.white.weights * self.white.robustness
        (mean, scatter), (goal_mean, goal) = moments(z, weights), moments(self.white.z, weights)
        scatter += np.finfo(np.float32).eps * np.eye(len(scatter))  # A rare level may be undrawn.
        return goal_mean + (z - mean) @ inverse_root(scatter) @ np.linalg.inv(inverse_root(goal))

    def _halves(self, units: Array) -> list[Array]:
        """Halve a set along its widest trait, until each part has few distinct units."""
        traits = self.traits[units]
        if len(units) < 2 * FEWEST or not np.ptp(traits, axis=0).any():
            return [units]
        if self.ndim and len(np.unique(traits[:, 0])) < 2 * FEWEST:
            return [units]
        widest = traits[:, np.ptp(traits, axis=0).argmax()]
        low, high = np.array_split(units[np.lexsort((self.ranks[units], widest))], 2)
        return self._halves(low) + self._halves(high)

    def _means(self, values: Array) -> Array:
        return np.bincount(self.units, values) / self.sizes
