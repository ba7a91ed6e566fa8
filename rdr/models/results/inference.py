"""Standard errors, intervals and tests of the predictors."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from rdr._parts import check_level
from rdr.diagnostics.inference import Jackknife
from rdr.formula.tables import no_such
from rdr.models.outcomes import TestResults
from rdr.models.results.reduction import Reduction
from rdr.report import fit_plots
from rdr.report.tables import Table, frame_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Inference(Reduction):
    """The part of the results that says how sure the directions are."""

    @property
    def bse(self) -> pd.DataFrame:
        """The jackknife standard errors of `params`, from each row's Newton step."""
        return self._by_predictor(self._jackknife.standard_errors) if self.ndim else self.params

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return normal intervals of level ``1 - alpha``, by direction and predictor."""
        check_level("alpha", alpha)
        params, margins = self.params, self.bse * ndtri(1 - alpha / 2)
        ends = {"lower": params - margins, "upper": params + margins}
        index = pd.MultiIndex.from_product([params.columns, params.index])
        return pd.DataFrame({end: table.to_numpy().T.ravel() for end, table in ends.items()}, index)

    def test_predictors(self, terms: Any = None) -> TestResults:
        """Test that each term, with all its columns, plays no part in the subspace.

        Parameters
        ----------
        terms : label or list of labels, optional
            The terms to test, as the summary names them. By default, all.
        """
        self._need_directions("subspace for a predictor to play a part in")
        known = self.design.terms
        names = list(known) if terms is None else [terms] if np.ndim(terms) == 0 else list(terms)
        for name in names:
            if name not in known:
                raise no_such("term", name, known)
        index = pd.Index(names, name="term", tupleize_cols=False)
        tests = [self._jackknife.wald(known[name]) for name in names]
        note = f"Jackknife Wald tests that a term plays no part, given dimension {self.ndim}."
        return TestResults(
            pd.DataFrame(tests, index, ["statistic", "df", "pvalue"]), "Tests of Predictors", note
        )

    def plot_loadings(self, ax: "Axes | None" = None) -> "Figure":
        """Plot `standardized_params`, with 95% intervals."""
        self._need_directions("direction to plot")
        margins = self.bse.mul(ndtri(0.975) * self.estimate.white.whitening.spreads, axis=0)
        return fit_plots.loadings(ax, self.standardized_params, margins)

    @cached_property
    def _jackknife(self) -> Jackknife:
        return Jackknife(self._sensitivity)

    def _tables(self, alpha: float) -> list[Table]:
        design, intervals, tables = self.design, self.conf_int(alpha), super()._tables(alpha)
        params, errors, ends = self.params, self.bse, [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        for i, name in enumerate(params):
            coef, error = params[name].to_numpy(), errors[name].to_numpy()
            z = coef / np.maximum(error, 1e-308)
            rows = np.c_[coef, error, z, 2 * ndtr(-np.abs(z)), intervals.loc[name]]
            frame = pd.DataFrame(rows, params.index, ["coef", "std err", "z", "P>|z|", *ends])
            tables.append(frame_table(frame, corner=f"Direction {i + 1}"))
        # With one direction and one column to a term, the terms' tests would repeat the z tests.
        if self.ndim > 1 or (self.ndim and len(design.terms) < len(design.names)):
            tables.append(frame_table(self.test_predictors().table, corner="Term plays no part"))
        return tables

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.ndim:
            notes.append(
                "Standard errors are by the one-step jackknife, and take the dimension as known."
            )
        if self.ndim > 1:
            notes.append(
                "Only the subspace is identified: any rotation of the directions fits as well. "
                "The errors measure movement out of it. The terms' tests do not depend on rotation."
            )
        return notes
