"""Choosing predictors, with the false discovery rate held down."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from rdr._parts import check_level
from rdr.models.results.inference import Inference
from rdr.report import selection_plots
from rdr.report.tables import Summary, frame_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RUNNERS_UP = 5  # Terms that a summary or a plot shows after the selected ones.


@dataclass(frozen=True, eq=False, repr=False)
class PredictorSelection:
    """The terms that are selected at a false discovery rate.

    Attributes
    ----------
    table : DataFrame
        A row for each term, the strongest first. `qvalue` is the least rate at which the term
        would be selected, and `selected` says whether it is.
    fdr : float
        The expected share of selected terms that play no part is at most this.
    """

    table: pd.DataFrame
    fdr: float

    @property
    def selected(self) -> list[Any]:
        """The selected terms, the strongest first."""
        return list(self.table.index[self.table["selected"]])

    def __repr__(self) -> str:
        return f"<PredictorSelection: {len(self.selected)} of {len(self.table)} terms>"

    def summary(self) -> Summary:
        """Return the selected terms, and the next few.

        Returns
        -------
        Summary
        """
        shown = self._leading.assign(selected=np.where(self._leading["selected"], "yes", "no"))
        note = (
            f"{len(self.selected):,} of {len(self.table):,} terms are selected at a false "
            f"discovery rate of {100 * self.fdr:g}%, by the Benjamini-Hochberg rule."
        )
        return Summary([frame_table(shown, "Selection of Predictors")], [note])

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Plot the q-values of the selected terms and the next few, against the rate.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        Figure
        """
        return selection_plots.qvalues(ax, self._leading["qvalue"], self.fdr)

    @property
    def _leading(self) -> pd.DataFrame:
        return self.table.head(len(self.selected) + RUNNERS_UP)


class Selection(Inference):
    """The part of the results that says which terms matter."""

    @property
    def selected(self) -> list[Any]:
        """The terms that a sparse fit kept; all of them otherwise."""
        return list(self.design.terms)

    def select_predictors(self, fdr: float = 0.1) -> PredictorSelection:
        """Select the terms that play a part in the subspace, given all the others.

        This applies the Benjamini-Hochberg rule to `test_predictors`. A fit that found no structure
        selects nothing. Of several terms that can stand in for each other, none may be selected.

        Parameters
        ----------
        fdr : float
            The false discovery rate: the expected share of selected terms that play no part.

        Returns
        -------
        PredictorSelection
            It has ``selected``, ``table``, ``summary()`` and ``plot()``.
        """
        check_level("fdr", fdr)
        if self.ndim:
            tests = self.test_predictors().table
        else:
            index = pd.Index(list(self.design.terms), name="term", tupleize_cols=False)
            tests = pd.DataFrame({"statistic": 0.0, "pvalue": 1.0}, index)
        pvalues = tests["pvalue"].fillna(1).to_numpy()
        qvalues = np.atleast_1d(false_discovery_control(pvalues))
        table = tests[["statistic"]].assign(qvalue=qvalues, selected=qvalues <= fdr)
        return PredictorSelection(table.iloc[np.argsort(pvalues, kind="stable")], fdr)
