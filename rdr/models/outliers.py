"""The outliers of a fit, with the user's labels and the reasons in words."""

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._parts import check_level
from rdr._typing import Array
from rdr.diagnostics.outliers.evidence import DOUBT, Kind
from rdr.diagnostics.outliers.search import cutoff, find_outliers
from rdr.estimators.base import Estimate
from rdr.formula.design import Design
from rdr.report.row_plots import Measure

LEVEL = 0.05  # Of the count in the summary, and of the plots by default.

REASONS = {
    Kind.ROW: "the predictors are far from the other rows' in several columns",
    Kind.CELL: "{name} is too {side} for its column",
    Kind.CELL_GIVEN_ROW: "{name} is too {side} for the row's other predictors",
    Kind.RESPONSE: "the response {name} is too {side} for its column",
    Kind.RESPONSE_GIVEN_ROW: "the response {name} is too {side} for the row's predictors",
    Kind.CLASS: "the variates are those of another class of the response {name}",
}


class LabelledOutliers:
    """How strange each row of a fit is."""

    def __init__(self, design: Design, estimate: Estimate) -> None:
        white, self._design = estimate.white, design
        # A sparse fit is not harmed by the columns that it dropped.
        used = np.flatnonzero(white.whitening.root.any(axis=1))
        x = design.sample.x if len(used) == len(design.names) else design.sample.x[:, used]
        self._names = [design.names[j] for j in used]
        with single_blas_thread():
            self._found = find_outliers(
                x, design.sample.response, estimate.variates, white.order.rows
            )

    @property
    def outlyingness(self) -> pd.Series:
        """A score that orders the rows as their p-values do."""
        return pd.Series(
            self._found.outlyingness, self._design.index, name="outlyingness", copy=True
        )

    def flagged(self, alpha: float = LEVEL) -> Array:
        """Return a mask of the outliers."""
        check_level("alpha", alpha)
        return self._found.pvalues < alpha

    def reasons(self, mask: Array) -> Array:
        """Return what is strangest about the rows of a mask, and "" for the others."""
        design, reasons = self._design, np.full(len(mask), "", object)
        findings, codes = np.unique(self._found.findings[mask], axis=0, return_inverse=True)
        words = []
        for kind, column, sign in findings.tolist():
            names = self._names if kind < Kind.RESPONSE else design.responses
            words.append(
                REASONS[kind].format(name=names[column], side="high" if sign > 0 else "low")
            )
        reasons[mask] = np.array(words, object)[codes.ravel()]
        return reasons

    def table(self, alpha: float) -> pd.DataFrame:
        """Return each row's p-value, flag and reason."""
        flagged = self.flagged(alpha)
        columns = {
            "pvalue": self._found.pvalues,
            "outlier": flagged,
            "reason": self.reasons(flagged),
        }
        return pd.DataFrame(columns, self._design.index)

    def measure(self, alpha: float) -> Measure:
        """Return the outlyingness as the plots take it."""
        flagged, scores = self.flagged(alpha), self.outlyingness
        line = float(cutoff(alpha, self._found.count))
        if alpha > DOUBT:  # Outlyingness is no function of such p-values, but has their order.
            line = scores[~flagged].max()
        return Measure(self._design.once(scores), "Outlyingness", line, f"{100 * alpha:g}% cutoff")
