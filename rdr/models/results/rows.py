"""Which rows are outliers, and what each row does to the estimate."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from rdr._parts import check_choice
from rdr._typing import Seed
from rdr.diagnostics import influence
from rdr.diagnostics.work import Runner
from rdr.models.influence import Influence, check_names
from rdr.models.outliers import LEVEL, LabelledOutliers
from rdr.models.results.reduction import Reduction
from rdr.report import row_plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class RowDiagnostics(Reduction):
    """The part of the results that judges the rows."""

    def outlier_test(self, alpha: float = 0.05) -> pd.DataFrame:
        """Test whether each row is an outlier, and say why.

        Each cell is judged against its column and against the rest of its row, and the response
        against what the predictors suggest. The length of each tail is learnt from the data, so a
        long tail is not flagged. Nor is a class, or a sizeable group of rows.

        Parameters
        ----------
        alpha : float
            The chance that a sample without outliers has any row flagged.

        Returns
        -------
        DataFrame
            A row for each observation. ``pvalue`` allows for the number of rows and columns, so it
            is 1 for most rows. ``outlier`` is whether it is below `alpha`. ``reason`` says what is
            strange about an outlier, and is empty for the other rows.

        Examples
        --------
        >>> table = results.outlier_test()  # doctest: +SKIP
        >>> table[table["outlier"]]  # doctest: +SKIP
        """
        return self.design.once(self._outliers.table(alpha))

    @property
    def outlyingness(self) -> pd.Series:
        """How strange each row is, on about the scale of a normal deviate.

        It orders the rows as the p-values of `outlier_test` do, and breaks their ties.
        """
        return self.design.once(self._outliers.outlyingness)

    def plot_outliers(
        self, ax: "Axes | None" = None, *, alpha: float = 0.05, names: int | None = None
    ) -> "Figure":
        """Plot each row's outlyingness against its position, with the cutoff of `outlier_test`.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.
        alpha : float
            The level of the test.
        names : int, optional
            How many of the strangest rows to name. By default, up to eight flagged ones.

        Returns
        -------
        Figure
        """
        return row_plots.by_position(ax, "Row", self._outliers.measure(alpha), check_names(names))

    def get_influence(
        self,
        method: str = "auto",
        *,
        by: str = "row",
        n_jobs: int | None = None,
        progress: bool | None = None,
        rng: Seed = None,
    ) -> Influence:
        """Return each row's influence on the subspace, and its outlyingness.

        Parameters
        ----------
        method : {"auto", "exact", "approx"}
            "exact" drops each row and refits from this estimate, with the scatter, ranks and
            bandwidths redone. "approx" takes one Newton step for all rows at once. "auto" refits
            the ten most influential rows and any whose step is long, checks the steps of ten
            more, and refits all if those are off by a fifth. Above 2,000 rows it refits only
            those with long steps.
        by : {"row", "group"}
            "group" drops whole clusters, for a model with `groups`.
        n_jobs : int, optional
            The number of joblib workers; -1 is all cores. The answer does not depend on it.
        progress : bool, optional
            Whether to show a progress bar. By default, for long work in a terminal or notebook.
        rng : int or Generator, optional
            Unused, since nothing here is random.

        Returns
        -------
        Influence
            Its tables are indexed by the rows' labels, or by the groups'.
        """
        check_choice("method", method, influence.METHODS)
        check_choice("by", by, ("row", "group"))
        self._need_directions("estimate for a row to influence")
        clusters = self.estimate.white.sample.clusters if by == "group" else None
        if by == "group" and clusters is None:
            raise ValueError('Influence by="group" needs clusters. Give the model groups=.')
        if clusters is None:
            influence.check_method(method, self.nobs)
        fit = self.estimator, self._sensitivity
        dropped = influence.leave_one_out(*fit, method, Runner(n_jobs, progress), clusters)
        shown = self.params, self.solution.rotation
        return Influence(self.design, *shown, *fit, dropped, self._outliers)

    @cached_property
    def _outliers(self) -> LabelledOutliers:
        return LabelledOutliers(self.design, self.estimate)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {f"Outliers ({LEVEL:.0%})": int(self._outliers.flagged().sum())}

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self._outliers.flagged().any():
            notes.append("outlier_test() names the outliers and says why. They were not dropped.")
        return notes
