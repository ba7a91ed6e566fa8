"""Tests of terms that stay valid when the columns are many, and were selected.

A term is tested in a model that holds the best subset of the others, and also the terms that
predict it. A term that matters but was missed can bias the test only through its correlation with
the tested one, and then it is among those. This is the idea of double selection.
"""

import numpy as np
from scipy.special import chdtrc

from rdr._moments import cluster_sums
from rdr._typing import Array
from rdr.estimators.penalized.index_model import IndexModel
from rdr.estimators.penalized.link import GRIDS
from rdr.estimators.penalized.scores import efficient_scores
from rdr.estimators.penalized.subset import Search, Subset
from rdr.estimators.penalized.table import Table
from rdr.sample.sample import Sample

MOST_TESTED = 100  # Of more terms, only the best subset and the most promising others are tested:
SCREENED = 40
MOST_CONTROLS = 10
ROWS_PER_CONTROL = 10
# Of a term's variance. With less, as in a smooth spectrum, its test would be that of all its
# neighbours too, and one chance result would select dozens.
LEAST_UNEXPLAINED = 1e-3
ROUNDING = 1e-11  # A variance, of a standardized column, that is rounding error.
LINK_DF = 4  # About what a link takes from the residuals, for each direction.

Test = tuple[float, int, float]  # A statistic, its degrees of freedom and its p-value.
UNTESTED: Test = (0.0, 0, 1.0)


class ConditionalTests:
    """Score tests in the working model, with `ndim` directions where the data support them."""

    def __init__(self, table: Table, sample: Sample, ndim: int) -> None:
        self.problem = table.problem(sample)[0]
        self.search = Search(self.problem)
        self.subset = self.search.best(1, min(ndim, max(GRIDS)), self.problem.symmetric_variates)
        self._codes = dict(zip(table.all_terms[table.columns], table.terms, strict=True))

    def run(self, terms: list[int], screen: bool) -> list[Test]:
        """Test some of the sample's terms. One that is set aside or screened out gets p = 1."""
        tested = set(self._codes.values())
        if screen and len(terms) > MOST_TESTED:
            tested = {*self.subset.terms, *self.search.candidates(self.subset, SCREENED)}
        codes = [self._codes.get(term, -1) for term in terms]
        return [self._test(int(code)) if code in tested else UNTESTED for code in codes]

    def _test(self, term: int) -> Test:
        """Test one term by its score or, if it is in the subset, also by its Bayes factor.

        A term that carries a whole direction leaves no trace of it in the model without the term,
        and so may have no score. The reciprocal of a Bayes factor is a conservative p-value.
        """
        subset, effect = self.subset, self.search.prior.design_effects[term]
        columns, nrows = self.problem.columns((term,)), len(self.problem.x) / effect
        predicting, unexplained = self._controls(term, nrows)
        if unexplained < LEAST_UNEXPLAINED:
            return UNTESTED
        if controls := tuple(t for t in predicting if t not in subset.terms):
            subset = self.search.plus(subset, controls)
        if term not in subset.terms:
            return self._score_test(subset.model, columns, nrows)
        null = self._without(subset, term)
        evidence = subset.model.evidence - (null.model.evidence if null else 0)
        evidence /= effect
        by_evidence = (
            2 * evidence,
            len(columns) * subset.model.ndim,
            float(np.exp(-max(evidence, 0))),
        )
        if null is None:
            return by_evidence
        statistic, df, pvalue = min(
            self._score_test(null.model, columns, nrows), by_evidence, key=lambda test: test[2]
        )
        return statistic, df, min(2 * pvalue, 1.0)  # Bonferroni's bound for the lesser of two.

    def _without(self, subset: Subset, term: int) -> Subset | None:
        """Return the subset without a term, and without any directions that then lack columns."""
        others = tuple(t for t in subset.terms if t != term)
        count = len(self.problem.columns(others))
        if count >= subset.model.ndim:
            return self.search.minus(subset, term)
        return self.search.fitted(others, np.eye(count), None) if count else None

    def _score_test(self, model: IndexModel, columns: Array, nrows: float) -> Test:
        """Return the lesser of the statistics by the model's variance and by the sandwich one.

        The first trusts the model, and the second is too large where a level has few rows.
        Both are scaled by the share of the `nrows` effective rows that the model leaves free.
        """
        problem = self.problem
        scores = efficient_scores(model, problem.x[:, columns])
        by_cluster = cluster_sums(scores.by_row, problem.clusters)
        jitter = ROUNDING * np.eye(len(scores.total))  # The other columns may explain these wholly.
        statistic = min(
            scores.total @ np.linalg.solve(variance + jitter, scores.total)
            for variance in (scores.information, by_cluster.T @ by_cluster)
        )
        used = model.loadings.size + LINK_DF * model.ndim
        statistic *= max(1 - used / nrows, 0)
        return float(statistic), len(scores.total), float(chdtrc(len(scores.total), statistic))

    def _controls(self, term: int, nrows: float) -> tuple[list[int], float]:
        """Return the terms that predict a term's columns, and the share that they leave over.

        Columns enter one by one, while they explain more than the best of p columns of noise would.
        """
        x, terms = self.problem.x, self.problem.terms
        (n, p), own = x.shape, terms == term
        residuals = x[:, own] - x[:, own].mean(axis=0)
        lengths, axes, controls = n * x.var(axis=0), np.full((n, 1), n**-0.5), []
        for _ in range(min(MOST_CONTROLS, int(nrows) // ROWS_PER_CONTROL)):
            squares = (residuals.T @ x) ** 2 / (np.sum(residuals**2, axis=0)[:, None] + ROUNDING)
            shares = np.where(own, 0, squares.max(axis=0) / np.maximum(lengths, ROUNDING * n))
            best = int(np.argmax(shares))
            if nrows * shares[best] < 2 * np.log(p * own.sum()):
                break
            axis = x[:, best] - axes @ (axes.T @ x[:, best])
            axis /= np.linalg.norm(axis)
            residuals = residuals - np.outer(axis, axis @ residuals)
            lengths, axes = lengths - (axis @ x) ** 2, np.column_stack([axes, axis])
            controls.append(int(terms[best]))
        return list(dict.fromkeys(controls)), float(np.mean(residuals**2))
