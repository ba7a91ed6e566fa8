"""The outcomes of choosing the dimension, and of tests."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rdr._parts import check_choice
from rdr._typing import Array
from rdr.diagnostics.dimension import STEADY, steadiest
from rdr.diagnostics.validation import ERRORS, TOLL, CrossValidation
from rdr.report import choice_plots
from rdr.report.tables import Summary, frame_table
from rdr.subspace import METRICS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STEADY_RULE = f"the highest before the mean {{}} rises above {STEADY:g} times its least value"


@dataclass(frozen=True, eq=False, repr=False)
class TestResults:
    """A table of tests.

    Attributes
    ----------
    table : DataFrame
        One row for each test, with its `statistic` and `pvalue`.
    """

    __test__ = False  # Not a class for pytest to collect.

    table: pd.DataFrame
    title: str
    note: str

    def __repr__(self) -> str:
        return self.summary().as_text()

    def summary(self) -> Summary:
        """Return the table, with a note on how to read it.

        Returns
        -------
        Summary
        """
        return Summary([frame_table(self.table, self.title)], [self.note])


@dataclass(frozen=True, eq=False, repr=False)
class DimensionTests(TestResults):
    """Tests of dimension k against a higher one, for k = 0, 1, ...

    Attributes
    ----------
    ndim : int
        The first k that is not rejected. 0 means that no structure was found.
    """

    ndim: int


@dataclass(frozen=True, eq=False, repr=False)
class DimensionSelection:
    """A choice of dimension, and the evidence for it.

    Attributes
    ----------
    ndim : int
        The chosen dimension.
    table : DataFrame
        The criterion for each dimension.
    values : DataFrame or None
        What the criterion averages, with a column for each dimension: each row's absolute SIF, or
        each resample's distance.
    """

    method: str
    ndim: int
    table: pd.DataFrame
    rule: str
    values: pd.DataFrame | None = None
    label: str = ""

    @classmethod
    def _from_validation(cls, validation: CrossValidation, max_dim: int) -> "DimensionSelection":
        """Cross-validate dimensions 0 to `max_dim` on all folds, and label the outcome."""
        choice = validation.choose(max_dim, thorough=True)
        columns = {"score": np.array([validation.score(k) for k in range(max_dim + 1)])}
        columns["std err"] = np.append(0, choice.gains[:, 1])
        rule = (
            f"by {choice.chosen_by}. The score is the mean held-out log density ratio. Each "
            f"direction must add about {TOLL:g} log(n) / n to it, and {ERRORS:g} standard errors"
        )
        return cls("cv", choice.ndim, pd.DataFrame(columns).rename_axis("ndim"), rule)

    @classmethod
    def _from_influences(cls, sifs: Array) -> "DimensionSelection":
        """Label the SIF values of dimensions 1, 2, ..."""
        values = _by_dimension(np.abs(sifs))
        table = pd.DataFrame({"mean": values.mean(), "median": values.median()})
        rule = _STEADY_RULE.format("|SIF|")
        return cls("sif", steadiest(table["mean"].to_numpy()), table, rule, values, "|SIF|")

    @classmethod
    def _from_bootstrap(cls, distances: Array, metric: str) -> "DimensionSelection":
        """Label the bootstrap distances of dimensions 1, 2, ..."""
        values = _by_dimension(distances[:, METRICS.index(metric)])
        table = pd.DataFrame(distances.mean(axis=2), values.columns, list(METRICS))
        rule, label = _STEADY_RULE.format(f"{metric} distance"), f"Distance ({metric})"
        return cls("bootstrap", steadiest(table[metric].to_numpy()), table, rule, values, label)

    def __repr__(self) -> str:
        return f"<DimensionSelection by {self.method}: ndim={self.ndim}>"

    def summary(self) -> Summary:
        """Return the criterion, the choice and the rule.

        Returns
        -------
        Summary
        """
        table = frame_table(self.table, f"Choice of Dimension ({self.method})")
        return Summary([table], [f"Chosen: dimension {self.ndim}, {self.rule}."])

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Plot the criterion as a "box", "bar" or "curve".

        Cross-validation has no boxes, and its default is the curve. For the SIF method the curve
        is the paper's: each dimension's SIF values along the rows, smoothed.

        Parameters
        ----------
        kind : {"box", "bar", "curve"}, optional
            The kind of plot.
        ax : Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Figure
        """
        kinds = ("curve", "bar") if self.values is None else ("box", "bar", "curve")
        kind = kind or kinds[0]
        check_choice("kind", kind, kinds)
        if self.values is None:
            score = self.table["score"]
            if kind == "curve":
                return choice_plots.scores(ax, score, self.table["std err"], self.ndim)
            return choice_plots.bars(ax, score, "Dimension", "Held-out score", self.ndim)
        if kind == "box":
            return choice_plots.boxes(ax, self.values, self.label, self.ndim)
        if kind == "bar":
            means = self.values.mean()
            return choice_plots.bars(ax, means, "Dimension", f"{self.label}, mean", self.ndim)
        if self.method == "sif":
            width = len(self.values) // 8 + 1
            window = self.values.rolling(width, min_periods=1, center=True, win_type="triang")
            return choice_plots.curves(
                ax, -window.mean(), "Row", "SIF, smoothed", "Dimension", self.ndim
            )
        ordered = self.values.transform(np.sort)
        return choice_plots.curves(
            ax, ordered, "Resamples, by distance", self.label, "Dimension", self.ndim
        )


def _by_dimension(values: Array) -> pd.DataFrame:
    return pd.DataFrame(values.T, columns=pd.RangeIndex(1, len(values) + 1, name="ndim"))
