"""The prior on subsets of terms, which makes the search pay for the number of its choices."""

import numpy as np
from scipy.special import betaln

from rdr._typing import Array
from rdr.estimators.penalized.problem import Problem

NEIGHBOURS = 0.4  # Columns with this correlation are neighbours.


class SubsetPrior:
    """The prior for one problem's terms."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._neighbours: dict[int, Array] = {}

    def bonus(self, terms: tuple[int, ...]) -> Array:
        """Return about how much less each term would cost a subset, for being a neighbour."""
        near = np.any([self._near(term) for term in terms], axis=0)
        return np.asarray(near * max(np.log(self.problem.nterms / (near.sum() + 1)) - 1, 0))

    def _near(self, term: int) -> Array:
        """Return a mask of the terms that have a neighbour of one of this term's columns."""
        if term not in self._neighbours:
            problem, weights = self.problem, self.problem.outcomes.weights
            products = (problem.x[:, problem.columns((term,))].T * weights) @ problem.x
            close = np.any(np.abs(products) > NEIGHBOURS * weights.sum(), axis=0)
            self._neighbours[term] = np.bincount(problem.terms, close) > 0
        return self._neighbours[term]

    def log_odds(self, terms: tuple[int, ...]) -> float:
        """Return the log prior odds of a subset against the empty one.

        With chance 1/2, all subsets of one size are alike. Otherwise, terms come in groups of
        neighbours, as wavelengths and linked genes do: one of each group is drawn from all terms,
        and the rest from the neighbours.
        """
        near = np.array([self._near(term) for term in terms])
        count, total = len(terms), self.problem.nterms
        followers = int(np.tril(near[:, terms], -1).any(axis=1).sum())
        pool = max(int(near.any(axis=0).sum()) - (count - followers), followers)
        grouped = _log_chance(count - followers, total) + _log_chance(followers, pool)
        either = np.logaddexp(_log_chance(count, total), grouped) - np.log(2)
        return float(either - _log_chance(0, total))


def _log_chance(count: int, total: int) -> float:
    """Return the log chance of one subset, if each size is as likely: 1 / ((m + 1) C(m, k))."""
    return float(betaln(count + 1, total - count + 1))
