"""The best subset of terms, by a stepwise search for the highest posterior probability.

Terms enter by their scores in the working model, which see any link that the model has found so
far.
"""

from dataclasses import dataclass

import numpy as np

from rdr._typing import Array
from rdr.estimators.penalized.index_model import IndexModel, Link
from rdr.estimators.penalized.link import GRIDS
from rdr.estimators.penalized.prior import SubsetPrior
from rdr.estimators.penalized.problem import Directions, Problem
from rdr.estimators.penalized.scores import Screen, efficient_scores, forward_selection

MOST_COLUMNS = 40  # A signal in more columns than this is the lasso's work.
ROWS_PER_COLUMN = 4
SHORTLIST = 25  # Terms whose score is adjusted for the model's own columns, at each step.
TERMS_PER_ENTRANT = 12  # For so many kept terms, one more enters at each step. It saves time.
MOST_IMITATIONS = 3
IMITATORS = 10  # Columns of a start that imitates a dense variate. At most one for every ten rows.
NEAR_ODDS = 10.0  # By which such a variate may trail the best subset, and still be followed.
PATIENCE = 3  # Terms that may enter without a gain, since some help only together.
STEPS = 4  # Of Fisher scoring after each move. With fewer, the next move is credited for the rest.
SAME_ODDS = 2.0  # Two fits of one subset whose log odds are this close have found the same link.
SURELY_NEEDED = 5.0  # A term is not tried for removal if Wald's test says it is worth this more.


@dataclass(frozen=True, eq=False)
class Subset:
    """Some `terms`, their `model`, and its log posterior odds against no dependence."""

    terms: tuple[int, ...]
    model: IndexModel
    odds: float


class Search:
    """The search on one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.prior, self.screen = SubsetPrior(problem), Screen(problem)

    def best(self, ndim: int = 1, most: int = max(GRIDS), hints: Array | None = None) -> Subset:
        """Return the best subset that has `ndim` to `most` directions, as far as that can be.

        The `hints` are dense variates, as columns, that a few terms might explain better.
        """
        passed: dict[frozenset[int], float] = {}
        found = [max((self._stepwise(each, passed) for each in self._starts(None)), key=_odds)]
        for start in [] if hints is None else self._imitations(hints, found[0]):
            found = [max(found[0], self._stepwise(start, passed), key=_odds)]
        while len(found) < most and (starts := self._starts(found[-1])):
            wider = self._stepwise(max(starts, key=_odds), {})
            if len(found) >= ndim and wider.odds < found[-1].odds:
                break
            found.append(wider)
        return found[-1]

    def fitted(self, terms: tuple[int, ...], loadings: Array, link: Link | None) -> Subset:
        """Return a subset, fitted from a start."""
        x = self.problem.x[:, self.problem.columns(terms)]
        model = IndexModel(x, self.problem.outcomes, loadings, link).fitted(STEPS)
        surcharge = self.prior.surcharges(model.ndim)[list(terms)].sum()
        return Subset(terms, model, model.evidence + self.prior.log_odds(terms) - surcharge)

    def plus(self, subset: Subset, terms: tuple[int, ...]) -> Subset:
        """Return the subset with more terms."""
        zeros = np.zeros((len(self.problem.columns(terms)), subset.model.ndim))
        loadings = np.vstack([subset.model.loadings, zeros])
        return self.fitted(subset.terms + terms, loadings, subset.model.link)

    def minus(self, subset: Subset, term: int) -> Subset:
        """Return the subset without a term, from the others' loadings given that its own are 0."""
        model = subset.model
        gone = self.problem.terms[self.problem.columns(subset.terms)] == term
        entries, values = np.repeat(gone, model.ndim), model.loadings.ravel()
        towards = np.linalg.solve(model.covariance[np.ix_(entries, entries)], values[entries])
        loadings = (values - model.covariance[:, entries] @ towards).reshape(-1, model.ndim)
        return self.fitted(tuple(t for t in subset.terms if t != term), loadings[~gone], model.link)

    def candidates(self, subset: Subset, count: int = SHORTLIST) -> list[int]:
        """Return the terms that promise most if added, the best first.

        A term with the score U and the information I, net of the model's own parameters, promises
        ``U' (I + s)^-1 U / 2 - log det(1 + I / s) / 2``, where s is the prior's precision.
        """
        problem, model = self.problem, subset.model
        scores = problem.x.T @ np.einsum("kn,knd->nd", model.rows.scores, model.slopes)
        typical = np.einsum("kn,knd,kne->de", model.rows.information, model.slopes, model.slopes)
        squares = np.sum(scores @ np.linalg.inv(typical + np.eye(model.ndim)) * scores, axis=1)
        self.prior.learn_design_effects(model)
        bonus = self.prior.bonus(subset.terms) - self.prior.surcharges(model.ndim)
        rough = np.bincount(problem.terms, squares - model.ndim) / 2 + bonus
        rough[list(subset.terms)] = -np.inf
        terms = np.argsort(-rough)[: min(count, problem.nterms - len(subset.terms))]
        if not len(terms):
            return []

        gradient, information, _ = efficient_scores(
            model, problem.x[:, problem.columns(tuple(terms))]
        )
        owners = np.repeat(terms, np.diff(problem.edges)[terms] * model.ndim)
        # Zeroing the entries between terms makes one factorisation serve them all.
        scaled = information * (owners[:, None] == owners) / len(model.loadings)
        factor = np.linalg.cholesky(np.eye(len(owners)) + scaled)
        gains = np.linalg.solve(factor, gradient) ** 2 / (2 * len(model.loadings))
        promises = np.bincount(owners, gains - np.log(factor.diagonal()))[terms] + bonus[terms]
        return [int(term) for term in terms[np.argsort(-promises)]]

    def _stepwise(self, subset: Subset, passed: dict[frozenset[int], float]) -> Subset:
        """Add the most promising term and drop those that it makes idle, while that pays.

        It stops where it joins an earlier path. `passed` has the odds of the subsets on those.
        """
        best, visited, failures = subset, {frozenset(subset.terms)}, 0
        most = min(MOST_COLUMNS, len(self.problem.x) // ROWS_PER_COLUMN)
        while failures < PATIENCE and len(subset.model.loadings) < most:
            if subset.odds < passed.get(frozenset(subset.terms), -np.inf) + SAME_ODDS:
                break
            passed[frozenset(subset.terms)] = subset.odds
            new = [
                t for t in self.candidates(subset) if frozenset({t, *subset.terms}) not in visited
            ]
            if not new:
                break
            entering = tuple(new[: 1 + len(subset.terms) // TERMS_PER_ENTRANT])
            subset = self._pruned(self.plus(subset, entering), visited)
            failures = 0 if subset.odds > best.odds else failures + 1
            best = max(best, subset, key=_odds)
        return best

    def _pruned(self, subset: Subset, visited: set[frozenset[int]]) -> Subset:
        """Drop the weakest term for as long as that raises the odds."""
        visited.add(frozenset(subset.terms))
        while (term := self._weakest(subset)) is not None:
            if frozenset(subset.terms) - {term} in visited:
                break
            smaller = self.minus(subset, term)
            if smaller.odds < subset.odds:
                break
            subset = smaller
            visited.add(frozenset(subset.terms))
        return subset

    def _weakest(self, subset: Subset) -> int | None:
        """Return the term that seems least worth its place, if that is in doubt."""
        model, terms = subset.model, np.array(subset.terms)
        widths = np.diff(self.problem.edges)[terms]
        owners, values = (
            np.repeat(np.arange(len(terms)), widths * model.ndim),
            model.loadings.ravel(),
        )
        within = model.covariance * (owners[:, None] == owners)
        worth = np.bincount(owners, values * np.linalg.solve(within, values)) / 2
        worth -= self.prior.surcharges(model.ndim)[terms]
        limits = np.log(self.problem.nterms) + SURELY_NEEDED * widths * model.ndim
        doubtful = np.flatnonzero((worth < limits) & (widths.sum() - widths >= model.ndim))
        if not len(doubtful):
            return None
        rest = [self.prior.log_odds(tuple(np.delete(terms, place))) for place in doubtful]
        return int(terms[doubtful[np.argmin(worth[doubtful] - rest)]])

    def _imitations(self, variates: Array, rival: Subset) -> list[Subset]:
        """Return imitations of the best of some dense variates, if those come near a rival."""
        if len(rival.terms) > IMITATORS:  # The signal is itself dense.
            return []
        models = [IndexModel(u[:, None], self.problem.outcomes, np.eye(1)) for u in variates.T]
        models = [model.fitted(STEPS, hold_loadings=True) for model in models]
        models = [model for model in models if model.link_evidence > rival.odds - NEAR_ODDS]
        models.sort(key=lambda model: -model.link_evidence)
        return [self._imitation(model.working_response(0)) for model in models[:MOST_IMITATIONS]]

    def _imitation(self, target: Array) -> Subset:
        """Return a subset that starts from the few columns that predict a target best."""
        problem = self.problem
        most = int(np.clip(len(target) // 10, 1, IMITATORS))
        columns = forward_selection(problem.x, target, most, 0)[0] or [0]
        terms = tuple(dict.fromkeys(problem.terms[columns].tolist()))
        x = problem.x[:, problem.columns(terms)]
        model = IndexModel(x, problem.outcomes, np.linalg.lstsq(x, target[:, None], rcond=None)[0])
        model = model.fitted(2, hold_loadings=True)
        return self._pruned(self.fitted(terms, model.loadings, model.link), set())

    def _starts(self, subset: Subset | None) -> list[Subset]:
        """Return subsets with one more direction, each along a single column."""
        problem = self.problem
        starts = []
        for column in self.screen.seeds(subset.model if subset else None):
            term, terms = int(problem.terms[column]), subset.terms if subset else ()
            terms += () if term in terms else (term,)
            columns = problem.columns(terms)
            loadings = np.zeros((len(columns), subset.model.ndim + 1 if subset else 1))
            if len(columns) < loadings.shape[1]:
                continue
            loadings[columns == column, -1] = 1
            if subset:
                old = subset.model
                loadings[: len(old.loadings), :-1] = old.loadings
                loadings[:, -1] -= loadings[:, :-1] @ (
                    problem.x[:, column] @ old.variates / len(old.x)
                )
            model = IndexModel(problem.x[:, columns], problem.outcomes, loadings)
            if subset:
                model = model.imitating(subset.model)
            model = model.fitted(2, hold_loadings=True)
            starts.append(self.fitted(terms, model.loadings, model.link))
        return starts


def best_subset(problem: Problem, ndim: int) -> Directions:
    """Return the directions of the best subset, which are at least `ndim` where that can be."""
    subset = Search(problem).best(ndim, hints=problem.symmetric_variates)
    columns, (n, p) = problem.columns(subset.terms), problem.x.shape
    loadings = np.zeros((p, subset.model.ndim))
    loadings[columns] = subset.model.loadings
    none = np.zeros((p, 0)), np.zeros((n, 0))
    return Directions(loadings, subset.model.link, np.sort(columns), *none, evidence=subset.odds)


def _odds(subset: Subset) -> float:
    return subset.odds
