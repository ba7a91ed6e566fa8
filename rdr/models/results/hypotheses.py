"""Tests of terms, and of linear constraints on the loadings."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from rdr._parallel import single_blas_thread
from rdr._typing import Array
from rdr.diagnostics.inference.rows import Rows
from rdr.diagnostics.inference.terms import TermTest, TermTests
from rdr.formula.constraints import constraint_matrix, reparametrized
from rdr.formula.relatives import related_columns
from rdr.formula.tables import no_such
from rdr.models.outcomes import TestResults
from rdr.models.results.reduction import Reduction


class JointTest(TestResults):
    """One test of several constraints, whose `table` has a single row."""

    @property
    def statistic(self) -> float:
        """The chi-squared on `df` degrees of freedom that has the test's p-value."""
        return float(self.table["statistic"].item())

    @property
    def df(self) -> int:
        """The number of constraints, counted in every direction."""
        return int(self.table["df"].item())

    @property
    def pvalue(self) -> float:
        """The p-value."""
        return float(self.table["pvalue"].item())


class Hypotheses(Reduction):
    """The part of the results that says which predictors matter."""

    def test_predictors(self, terms: Any = None) -> TestResults:
        """Test that each term, with all its columns, plays no part.

        The hypothesis is that the response is independent of the term, given the other predictors.
        Each test is made at a flexible model that is fitted without the term, so it holds its
        level whichever method and dimension were used.

        Parameters
        ----------
        terms : label or list of labels, optional
            The terms to test, as the summary names them. By default, all.

        Returns
        -------
        TestResults
            Its `table` has a ``pvalue`` for each term, the number ``df`` of its loadings, and the
            chi-squared ``statistic`` that has that p-value on those degrees of freedom.
        """
        known, names = self.design.terms, self._term_names(terms)
        tests = [self._table_row(self._test_term(name), len(known[name])) for name in names]
        note = "Score tests that a term plays no part, given the other terms."
        return self._term_results(names, tests, note)

    def _term_names(self, terms: Any) -> list[Hashable]:
        """Return the one or several terms that were asked for, or all of them for None."""
        known = self.design.terms
        names = list(known) if terms is None else [terms] if np.ndim(terms) == 0 else list(terms)
        for name in names:
            if name not in known:
                raise no_such("term", name, known)
        return names

    @staticmethod
    def _term_results(names: list[Hashable], tests: Any, note: str) -> TestResults:
        """Return the table of each term's statistic, degrees of freedom and p-value."""
        index = pd.Index(names, name="term", tupleize_cols=False)
        table = pd.DataFrame(tests, index, ["statistic", "df", "pvalue"])
        return TestResults(table, "Tests of Predictors", note)

    def wald_test(self, r_matrix: Any) -> JointTest:
        """Test that some linear constraints on the loadings hold in every direction.

        This is Cook's coordinate hypothesis. The name is statsmodels', but the test is the score
        test of `test_predictors`, with the predictors combined as the constraints require.

        Parameters
        ----------
        r_matrix : str, list or array_like
            Constraints such as ``"a = 0, b = 2 * c"``, in the labels of `params`. A term's label
            stands for all its columns, so ``["a", "C(g)"]`` tests two terms at once. Or a matrix R
            with a column for each predictor, for the hypothesis ``R @ params = 0``.

        Returns
        -------
        JointTest
            It has a `statistic`, `df` and `pvalue`, and a `table` of them.

        Raises
        ------
        ValueError
            If a constraint has a constant other than 0. The loadings' scale is arbitrary.
        """
        design, rows = self.design, self._term_tests.rows
        matrix = constraint_matrix(r_matrix, design.names, design.terms)
        transform, columns = reparametrized(matrix / rows.scale)
        tests = TermTests(
            rows.transformed(transform),
            np.linalg.solve(transform, self._term_tests.directions[: len(transform)]),
        )
        involved = np.flatnonzero(matrix.any(axis=0))
        with single_blas_thread():
            test = tests.test(columns, related_columns(design, involved))
        row = self._table_row(test, len(columns))
        table = pd.DataFrame([row], ["constraints"], ["statistic", "df", "pvalue"])
        note = "A score test that the constraints hold in every direction."
        return JointTest(table, "Test of Constraints", note)

    @cached_property
    def _term_tests(self) -> TermTests:
        with single_blas_thread():
            rows = Rows.of(self.design.sample, self.estimate.white)
            return TermTests(rows, self.solution.unrotated * rows.scale[:, None])

    @cached_property
    def _tested(self) -> dict[Hashable, TermTest]:
        return {}

    def _test_term(self, name: Hashable) -> TermTest:
        if name not in self._tested:
            columns: Array = self.design.terms[name]
            related = related_columns(self.design, columns)
            with single_blas_thread():
                self._tested[name] = self._term_tests.test(columns, related)
        return self._tested[name]

    def _table_row(self, test: TermTest, count: int) -> tuple[float, int, float]:
        df = count * max(self.ndim, 1)
        return float(chdtri(df, test.pvalue)) if test.pvalue else test.statistic, df, test.pvalue
