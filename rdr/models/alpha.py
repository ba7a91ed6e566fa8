"""The outcome of choosing alpha."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from rdr._parts import check_choice
from rdr.models.results import DimensionReductionResults
from rdr.report import diagnostic_plots
from rdr.report.tables import Summary, frame_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class AlphaSelection:
    """The alpha with the least area under its ordered absolute SIF values.

    Attributes
    ----------
    results : RenyiResults
        The fit at that alpha.
    auc : Series
        The area at each alpha, by the trapezoidal rule with unit steps.
    curves : DataFrame
        The ordered SIF values, with a column for each alpha.
    """

    results: DimensionReductionResults
    auc: pd.Series
    curves: pd.DataFrame

    @property
    def alpha(self) -> float:
        """The chosen alpha."""
        return float(self.auc.idxmin())

    def __repr__(self) -> str:
        return f"<AlphaSelection: alpha={self.alpha:g}>"

    def summary(self) -> Summary:
        """Return the areas, and the choice."""
        note = f"Chosen: alpha = {self.alpha:g}, with the least area under the ordered |SIF| curve."
        return Summary([frame_table(self.auc.to_frame(), "Choice of Alpha")], [note])

    def plot(self, kind: str = "curve", ax: "Axes | None" = None) -> "Figure":
        """Plot the ordered SIF ("curve"), its absolute value ("abs"), or the areas ("auc")."""
        check_choice("kind", kind, ("curve", "abs", "auc"))
        if kind == "auc":
            return diagnostic_plots.bars(
                ax, self.auc, "α", "Area under the |SIF| curve", self.alpha
            )
        values, label = (self.curves, "SIF") if kind == "curve" else (self.curves.abs(), "|SIF|")
        return diagnostic_plots.curves(ax, values, "Rows, by influence", label, "α", self.alpha)
