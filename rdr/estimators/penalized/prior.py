"""The prior on subsets of terms, which makes the search pay for the number of its choices."""

import numpy as np
from scipy.special import betaln

from rdr._typing import Array
from rdr.estimators.penalized.index_model import IndexModel
from rdr.estimators.penalized.problem import Problem
from rdr.estimators.penalized.scores import design_effects

LOADING_PRICE = 1.5  # About what the evidence charges for a loading.
NEIGHBOURS = 0.4  # Columns with this correlation are neighbours.


class SubsetPrior:
    """The prior for one problem's terms.

    Attributes
    ----------
    design_effects : ndarray
        Of each term: the largest in any model so far. Chance terms that enter a model absorb the
        very dependence between rows that let them in.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        weights = problem.outcomes.weights
        self.design_effects = np.full(problem.nterms, max(weights @ weights / weights.sum(), 1))
        self._neighbours: dict[int, Array] = {}

    def learn_design_effects(self, model: IndexModel) -> None:
        """Raise the `design_effects` to those under a model."""
        problem = self.problem
        if not problem.is_plain:
            effects = design_effects(model, problem.x, problem.clusters)
            by_term = np.bincount(problem.terms, effects) / np.diff(problem.edges)
            self.design_effects = np.maximum(self.design_effects, by_term)

    def surcharges(self, ndim: int) -> Array:
        """Return what each term must pay besides, since a design effect multiplies chance gains."""
        price = np.log(self.problem.nterms) + LOADING_PRICE * ndim * np.diff(self.problem.edges)
        return np.asarray((self.design_effects - 1) * price)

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
