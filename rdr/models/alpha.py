"""Choosing alpha: the method of the results, and its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._parts import check_choice
from rdr._typing import Seed
from rdr.diagnostics.alpha import CLEARLY, compare_influence, least, stable
from rdr.diagnostics.influence import METHODS, check_method
from rdr.diagnostics.work import Runner
from rdr.divergences import Divergence, Renyi
from rdr.estimators.base import Estimator
from rdr.estimators.renyi.estimator import RenyiEstimator
from rdr.models.results import DimensionReductionResults
from rdr.report import choice_plots
from rdr.report.tables import Summary, frame_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class AlphaSelection:
    """A choice of alpha, by the area under its ordered absolute SIF values.

    Attributes
    ----------
    alpha : float
        The chosen alpha.
    results : RenyiResults
        The fit at that alpha.
    auc, auc_se : Series
        The area at each alpha, by the trapezoidal rule with unit steps, and its standard error.
    curves : DataFrame
        The ordered SIF values, with a column for each alpha.
    reason : str
        Why that alpha was chosen.
    """

    alpha: float
    results: DimensionReductionResults
    auc: pd.Series
    auc_se: pd.Series
    curves: pd.DataFrame
    reason: str

    def __repr__(self) -> str:
        return f"<AlphaSelection: alpha={self.alpha:g}>"

    def summary(self) -> Summary:
        """Return the areas with their standard errors, and the choice.

        Returns
        -------
        Summary
        """
        table = frame_table(
            pd.DataFrame({"auc": self.auc, "std err": self.auc_se}), "Choice of Alpha"
        )
        return Summary([table], [f"Chosen: alpha = {self.alpha:g}, {self.reason}."])

    def plot(self, kind: str = "curve", ax: "Axes | None" = None) -> "Figure":
        """Plot the influences or their areas, with the chosen alpha set apart.

        Parameters
        ----------
        kind : {"curve", "abs", "auc"}
            The ordered SIF values, their absolute values, or the areas with one standard error
            on each side.
        ax : Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        Figure
        """
        check_choice("kind", kind, ("curve", "abs", "auc"))
        if kind == "auc":
            label = "Area under the |SIF| curve, ± 1 std err"
            return choice_plots.bars(ax, self.auc, "α", label, self.alpha, self.auc_se)
        values, label = (self.curves, "SIF") if kind == "curve" else (self.curves.abs(), "|SIF|")
        return choice_plots.curves(ax, values, "Rows, by influence", label, "α", self.alpha)


class AlphaDiagnostics(DimensionReductionResults):
    """The part of `RenyiDR`'s results that weighs the order of the divergence."""

    estimator: RenyiEstimator

    def select_alpha(
        self,
        alphas: Sequence[float] | None = None,
        *,
        rule: str | None = None,
        influence: str = "approx",
        n_jobs: int | None = None,
        progress: bool | None = None,
        rng: Seed = None,
    ) -> AlphaSelection:
        """Refit at each alpha, and look for one whose rows have less influence.

        Parameters
        ----------
        alphas : sequence of float, optional
            By default 0.1, 0.2, ..., 0.9, and the model's own.
        rule : {"stable", "least"}, optional
            "stable" keeps the model's alpha, or the nearest of `alphas`, unless another's area
            under the influence curve is less by three standard errors. "least" takes the least
            area, as the paper does, and is the default for the published variant alone.
        influence : {"approx", "auto", "exact"}
            How the influences are found, as in `get_influence`.
        n_jobs, progress, rng
            As in `select_dimension`. Nothing here is random.

        Returns
        -------
        AlphaSelection
        """
        self._need_directions("alpha to select")
        if rule is None:
            rule = "least" if self.model.variant == "published" else "stable"
        check_choice("rule", rule, ("stable", "least"))
        check_choice("influence", influence, METHODS)
        own = self.model.alpha or Renyi().alpha
        orders = np.unique([*np.arange(1, 10) / 10, own] if alphas is None else list(alphas))
        if not len(orders):
            raise ValueError("alphas must hold at least one value.")
        check_method(influence, self.nobs, len(orders))
        estimators = [self._estimator_at(Renyi(order)) for order in orders]
        current, runner = int(np.argmin(np.abs(orders - own))), Runner(n_jobs, progress)
        white = self.estimate.white
        areas = compare_influence(estimators, current, white, self.ndim, influence, runner)

        margin = f"by {CLEARLY:g} standard errors"
        if rule == "least":
            best, reason = least(areas), "with the least area under the ordered |SIF| curve"
        elif (best := stable(areas, current)) == current:
            reason = f"since no other's area under the ordered |SIF| curve is less {margin}"
        else:
            reason = f"whose area is less than that at {orders[current]:g} {margin} or more"

        settings: dict[str, Any] = self.model.settings | {"divergence": Renyi(orders[best])}
        model = type(self.model)(self.model.design.source, None, **settings)
        index = pd.Index(orders, name="alpha")
        return AlphaSelection(
            float(orders[best]),
            model._results(estimators[best], areas[best].estimate, self.solution.choice),
            pd.Series([each.area for each in areas], index, name="auc"),
            pd.Series([each.error for each in areas], index, name="std err"),
            pd.DataFrame(np.column_stack([np.sort(each.sif) for each in areas]), columns=index),
            reason,
        )

    def _estimator_at(self, divergence: Divergence) -> Estimator:
        return replace(self.estimator, divergence=divergence)
