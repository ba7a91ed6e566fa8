"""Standard errors, intervals and tests of the predictors."""

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._parts import check_level
from rdr._typing import Array
from rdr.diagnostics.inference import loadings
from rdr.diagnostics.inference.jackknife import Jackknife, is_long, subsampled_jackknife
from rdr.formula.tables import no_such
from rdr.models.results.hypotheses import Hypotheses
from rdr.report import fit_plots
from rdr.report.tables import Table, frame_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Inference(Hypotheses):
    """The part of the results that says how sure the loadings are."""

    _has_errors = True  # A penalised fit has none to show.

    @property
    def bse(self) -> pd.DataFrame:
        """The standard errors of `params`.

        They are the jackknife's. Where that would make a loading more significant than
        `test_predictors` finds its term, and there is cause to doubt it, the error is widened.
        """
        return self._by_predictor(self._errors) if self.ndim else self.params

    @property
    def tvalues(self) -> pd.DataFrame:
        """`params` over `bse`."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.DataFrame:
        """The two-sided p-values of `tvalues`: normal, or Student's if there are clusters."""
        return loadings.two_sided(self.tvalues, self._df)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the loadings.

        Returns
        -------
        DataFrame
            Its rows and columns are labelled by direction and predictor, as `conf_int` is. The
            roots of its diagonal are `bse`.
        """
        self._need_directions("loading to vary")
        correlations = self._jackknife.correlations(np.arange(len(self.params)))
        errors, index = self._errors.T.ravel(), self._loading_labels
        return pd.DataFrame(correlations * np.outer(errors, errors), index, index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return intervals for the loadings.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.

        Returns
        -------
        DataFrame
            The ``lower`` and ``upper`` ends, by direction and predictor.
        """
        params, margins = self.params, self._margins(alpha)
        ends = {"lower": params - margins, "upper": params + margins}
        columns = {end: table.to_numpy().T.ravel() for end, table in ends.items()}
        return pd.DataFrame(columns, self._loading_labels)

    def conf_int_ratio(
        self, numerator: Hashable, denominator: Hashable, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Return the ratio of two predictors' loadings, with Fieller's interval.

        It is the change in the `denominator` that is worth one unit of the `numerator`, and does
        not depend on how a direction is scaled.

        Parameters
        ----------
        numerator, denominator : label
            Two rows of `params`.
        alpha : float
            The interval has level ``1 - alpha``.

        Returns
        -------
        DataFrame
            The ``ratio`` and its ``lower`` and ``upper`` ends, by direction. The ends are infinite
            if the denominator's loading is not significant.
        """
        check_level("alpha", alpha)
        self._need_directions("loading to compare")
        names = list(self.design.names)
        for name in (numerator, denominator):
            if name not in names:
                raise no_such("predictor", name, names)
        pair = np.array([names.index(numerator), names.index(denominator)])
        params, errors = self.solution.params[pair], self._errors[pair]
        correlations = self._jackknife.correlations(pair).diagonal(1)[::2]
        critical = float(loadings.critical_value(alpha, self._df))
        lower, upper = np.array(loadings.fieller(params / errors, correlations, critical))
        unit = errors[0] / errors[1]
        columns = {"ratio": params[0] / params[1], "lower": lower * unit, "upper": upper * unit}
        return pd.DataFrame(columns, self.params.columns)

    def plot_loadings(self, ax: "Axes | None" = None) -> "Figure":
        """Plot `standardized_params`, with 95% intervals.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        Figure
        """
        self._need_directions("direction to plot")
        margins = self._margins(0.05).mul(self.estimate.white.whitening.spreads, axis=0)
        return fit_plots.loadings(ax, self.standardized_params, margins, self.model.sample.x)

    @cached_property
    def _jackknife(self) -> Jackknife:
        estimate = self.estimate
        with single_blas_thread():
            if is_long(estimate):
                jackknife = subsampled_jackknife(self.estimator, estimate)
            else:
                jackknife = Jackknife.of(self._sensitivity, self.estimator.scatter)
        # A saved result may report the estimate's subspace in another basis.
        reported = estimate.white.whitening.to_whitened(self.solution.params)
        return jackknife.combined(estimate.basis.T @ reported)

    @cached_property
    def _errors(self) -> Array:
        """The jackknife's errors, widened as `loadings` explains."""
        errors, pvalues = self._jackknife.standard_errors, np.zeros(len(self.design.names))
        sound = self._term_tests.strong.all() and not self._term_tests.rows.copied
        for name, columns in self.design.terms.items():
            test = self._test_term(name)
            pvalues[columns] = 0 if sound and test.ordinary else test.pvalue
        return np.maximum(errors, loadings.least_errors(self.solution.params, pvalues, self._df))

    @property
    def _df(self) -> float:
        """The degrees of freedom of `tvalues`."""
        clusters = self.design.sample.clusters
        return loadings.LARGE_DF if clusters is None else float(clusters.max())

    @property
    def _loading_labels(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_product([self.params.columns, self.params.index])

    def _margins(self, alpha: float) -> pd.DataFrame:
        check_level("alpha", alpha)
        return self.bse * loadings.critical_value(alpha, self._df)

    def _tables(self, alpha: float) -> list[Table]:
        if not self._has_errors:
            return super()._tables(alpha)
        design, intervals, tables = self.design, self.conf_int(alpha), super()._tables(alpha)
        law = "z" if design.sample.clusters is None else "t"
        header = ["coef", "std err", law, f"P>|{law}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        parts: list[Any] = [self.params, self.bse, self.tvalues, self.pvalues]
        for i, name in enumerate(self.params):
            rows = np.column_stack([part[name] for part in parts] + [intervals.loc[name]])
            frame = pd.DataFrame(rows, self.params.index, header)
            tables.append(frame_table(frame, corner=f"Direction {i + 1}"))
        if self.ndim:
            tables.append(frame_table(self.test_predictors().table, corner="Term plays no part"))
        return tables

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if not self._has_errors:
            return notes
        if self.ndim:
            notes.append(
                "Each term has a score test, made without it, that holds whatever the dimension. "
                "Standard errors are by the jackknife, widened where that test casts "
                "doubt on a loading."
            )
        if self.ndim > 1:
            notes.append(
                "Only the subspace is identified: any rotation of the directions fits as well. "
                "The errors measure movement out of it. The terms' tests do not depend on rotation."
            )
        return notes
