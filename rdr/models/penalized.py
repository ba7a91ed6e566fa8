"""The results of a penalised fit, which has no standard errors and shows only some columns."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._typing import Array
from rdr.diagnostics.selection import ConditionalTests
from rdr.divergences import Divergence
from rdr.estimators.base import Estimate, Estimator
from rdr.estimators.penalized.estimator import PenalizedEstimate, PenalizedEstimator
from rdr.estimators.penalized.plan import Plan
from rdr.estimators.renyi.estimator import RenyiEstimator
from rdr.models.outcomes import TestResults
from rdr.models.renyi_results import RenyiResults
from rdr.models.results.hypotheses import JointTest
from rdr.models.results.reduction import Solution
from rdr.penalties import Penalty
from rdr.report import fit_plots
from rdr.report.tables import Table, frame_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SHOWN = 30  # Columns in the summary's table of a sparse fit.
LEADING = 10  # And of a dense one, where no column stands out.
SPARE_ROWS = 4  # For each column. With these, a term's test can adjust for all the other terms.
NO_ERRORS = (
    "A penalised fit has no standard errors, intervals or z tests. Use select_predictors() or "
    "test_predictors(), or fit with penalty=None."
)


class PenalizedResults(RenyiResults):
    """The results of `RenyiDR` under a penalty.

    Selection and shrinkage bias the loadings, so their standard errors and intervals are NaN.
    `test_predictors` and `select_predictors` use tests that allow for the selection. Influence
    measures a row's effect given the columns that were kept, or the shrunken components.
    """

    estimator: PenalizedEstimator  # type: ignore[assignment]
    _has_errors = False
    # The rows of a wide table are few, so a new response often lies outside their range. Holding
    # predictions to it raised the error on 60 gasoline spectra by a tenth.
    _reach = 0.25

    @property
    def penalty(self) -> Penalty:
        """The penalty that was used."""
        return self.estimator.plan.penalty

    @property
    def selected(self) -> list[Any]:
        """The terms that have a loading. Constant and duplicate columns have none."""
        kept = np.count_nonzero(self.solution.params, axis=1) > 0
        return [term for term, columns in self.design.terms.items() if kept[columns].any()]

    def test_predictors(self, terms: Any = None) -> TestResults:
        """Test that a term plays no part, given the other terms that matter and those like it.

        Each p-value is valid for a term that was named beforehand. For the terms that the fit
        itself picked out, use `select_predictors`, which allows for their number.

        Parameters
        ----------
        terms : label or list of labels, optional
            The terms to test. By default all; but of more than 100, those that a screening finds
            no sign of get the p-value 1.

        Returns
        -------
        TestResults
        """
        if self._has_spare_rows:
            return super().test_predictors(terms)
        codes = {term: code for code, term in enumerate(self.design.terms)}
        names = self._term_names(terms)
        with single_blas_thread():
            tests = self._tests.run([codes[name] for name in names], screen=terms is None)
        note = "Score tests that a term plays no part, given the best subset and the terms like it."
        return self._term_results(names, tests, note)

    def wald_test(self, r_matrix: Any) -> JointTest:
        """Test linear constraints on the loadings, as an unpenalised fit does.

        Parameters
        ----------
        r_matrix : str, list or array_like
            Constraints such as ``"a = 0, b = 2 * c"``, or a matrix R for ``R @ params = 0``.

        Returns
        -------
        JointTest

        Raises
        ------
        ValueError
            If the rows are too few to adjust for all the other columns.
        """
        if not self._has_spare_rows:
            raise ValueError(
                f"wald_test adjusts for all the columns, so it needs {SPARE_ROWS} rows for each "
                "and no collinearity. Use test_predictors() or select_predictors()."
            )
        return super().wald_test(r_matrix)

    def test_dimension(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuse: the columns were chosen to show the very structure that would be tested."""
        raise ValueError(
            "A test of dimension is not valid after selection or shrinkage. Use "
            "select_dimension(), which repeats them in each fold, or fit with penalty=None."
        )

    def plot_loadings(self, ax: "Axes | None" = None) -> "Figure":
        """Plot `standardized_params`: the kept or the leading ones, or a spectrum's as a curve.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        Figure
        """
        self._need_directions("direction to plot")
        kept = np.count_nonzero(self.solution.params, axis=1) > 0
        x = self.design.sample.x[:, kept]
        return fit_plots.loadings(ax, self.standardized_params[kept], None, x)

    @property
    def _search(self) -> RenyiEstimator:
        assert isinstance(self.estimator.inner, RenyiEstimator)
        return self.estimator.inner

    @property
    def _searched(self) -> Estimate:
        assert isinstance(self.estimate, PenalizedEstimate)
        return self.estimate.unwrapped()

    def _estimator_at(self, divergence: Divergence) -> Estimator:
        return replace(self.estimator, inner=replace(self._search, divergence=divergence))

    @property
    def _has_spare_rows(self) -> bool:
        return not self.design.needs_penalty and self.nobs >= SPARE_ROWS * len(self.design.names)

    @property
    def _errors(self) -> Array:
        warnings.warn(NO_ERRORS, stacklevel=3)
        return self.solution.params * np.nan

    @property
    def _jackknife(self) -> NoReturn:
        raise ValueError(NO_ERRORS)

    @cached_property
    def _tests(self) -> ConditionalTests:
        return ConditionalTests(self.estimator.table, self.model.sample, max(self.ndim, 1))

    def _reduce(self, data: Any, solution: Solution) -> tuple[Array, pd.Index, Array]:
        """A shrunken direction reads many cells, so their errors are replaced, as in the fit."""
        if self.estimator.plan.stepwise or self.model.offsets is not None:
            return super()._reduce(data, solution)
        design = self.design
        x, index = (design.sample.x, design.index) if data is None else design.predictors(data)
        x, complete = x.copy(), np.isnan(x).sum(axis=1) == 0
        x[complete] = self.estimator.table.repaired(x[complete])
        return (x - solution.center) @ solution.params, index, complete

    def _facts(self) -> dict[str, Any]:
        name = self.estimator.plan.name
        kept = f"{len(self.selected):,} of {len(self.design.terms):,}"
        if self.penalty.selects:
            return super()._facts() | {"Penalty": f"sparse, {name}", "Terms kept": kept}
        return super()._facts() | {"Penalty": name}

    def _tables(self, alpha: float) -> list[Table]:
        tables = super()._tables(alpha)
        sizes = np.linalg.norm(self.standardized_params, axis=1)
        most = min(np.count_nonzero(sizes), MOST_SHOWN if self.penalty.selects else LEADING)
        shown = np.argsort(-sizes, kind="stable")[:most]
        for i, name in enumerate(self.params):
            columns = {"coef": self.params[name], "standardized": self.standardized_params[name]}
            frame = pd.concat({key: values.iloc[shown] for key, values in columns.items()}, axis=1)
            tables.append(frame_table(frame, corner=f"Direction {i + 1}"))
        return tables

    def _notes(self) -> list[str]:
        notes = super()._notes()
        table, loaded = self.estimator.table, int(self.solution.params.any(axis=1).sum())
        if table.nconstants or table.nduplicates:
            notes.append(
                f"Set aside, with loadings of 0: {table.nconstants:,} constant and "
                f"{table.nduplicates:,} duplicate columns."
            )
        if loaded > (most := MOST_SHOWN if self.penalty.selects else LEADING):
            notes.append(
                f"The {most} largest of {loaded:,} loadings are shown. See params for all."
            )
        if self.ndim:
            notes.append(
                "Standard errors and z tests are not valid after selection or shrinkage. "
                "select_predictors() controls the false discovery rate."
            )
        return notes

    def _choice(self) -> str:
        n, p = self.model.sample.x.shape
        why = f"With {n:,} rows for {p:,} columns, a penalty was chosen by cross-validation"
        if not self.ndim:
            return f"{why}, but none found structure."
        name, scores = self.estimator.plan.name, self.penalty_scores
        if scores[name] < max(scores.values()):
            return f"{why}: {name}, which is preferred unless another is clearly ahead."
        return f"{why}: {name}."

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"plan": vars(self.estimator.plan)}

    @classmethod
    def _restore(cls, record: dict[str, Any]) -> Self:
        results = super()._restore(record)
        with single_blas_thread():
            table = results.model._table
        results.estimator = PenalizedEstimator(results.estimator, Plan(**record["plan"]), table)
        return results
