"""Choosing alpha: the method of the results, and its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._parts import check_choice
from rdr._typing import Seed
from rdr.diagnostics.alpha import compare_influence
from rdr.diagnostics.influence import METHODS, check_method
from rdr.diagnostics.work import Runner
from rdr.divergences import Renyi
from rdr.estimators.renyi.estimator import RenyiEstimator
from rdr.models.results import DimensionReductionResults
from rdr.report import choice_plots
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
            return choice_plots.bars(ax, self.auc, "α", "Area under the |SIF| curve", self.alpha)
        values, label = (self.curves, "SIF") if kind == "curve" else (self.curves.abs(), "|SIF|")
        return choice_plots.curves(ax, values, "Rows, by influence", label, "α", self.alpha)


class AlphaDiagnostics(DimensionReductionResults):
    """The part of `RenyiDR`'s results that weighs the order of the divergence."""

    estimator: RenyiEstimator

    def select_alpha(
        self,
        alphas: Sequence[float] | None = None,
        *,
        influence: str = "approx",
        n_jobs: int | None = None,
        progress: bool | None = None,
        rng: Seed = None,
    ) -> AlphaSelection:
        """Refit at each alpha, and choose the one whose rows have the least influence.

        Parameters
        ----------
        alphas : sequence of float, optional
            By default 0.1, 0.2, ..., 0.9.
        influence : {"approx", "auto", "exact"}
            How the influences are found, as in `get_influence`.
        n_jobs, progress, rng
            As in `select_dimension`. Nothing here is random.
        """
        self._need_directions("alpha to select")
        check_choice("influence", influence, METHODS)
        orders = np.arange(1, 10) / 10 if alphas is None else np.unique(list(alphas))
        if not len(orders):
            raise ValueError("alphas must hold at least one value.")
        check_method(influence, self.nobs, len(orders))
        estimators = [replace(self.estimator, divergence=Renyi(a)) for a in orders]
        estimates, curves, areas = compare_influence(
            estimators, self.estimate.white, self.ndim, influence, Runner(n_jobs, progress)
        )
        best, index = int(np.argmin(areas)), pd.Index(orders, name="alpha")
        settings: dict[str, Any] = self.model.settings | {"divergence": estimators[best].divergence}
        model = type(self.model)(self.model.design.source, None, **settings)
        results = model._results(estimators[best], estimates[best], self.chosen_by)
        return AlphaSelection(
            results, pd.Series(areas, index, name="auc"), pd.DataFrame(curves.T, columns=index)
        )
