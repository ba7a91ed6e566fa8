"""The influence and outlyingness of each row, with the user's labels."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._parts import check_count
from rdr._typing import Array
from rdr.diagnostics.influence import LeaveOneOut, blocks, influence_at, robust_distances
from rdr.estimators.base import Estimator, Sensitivity
from rdr.estimators.renyi.density import uncontaminated_log_ratios
from rdr.exceptions import DataError
from rdr.formula.columns import encode
from rdr.formula.design import Design
from rdr.formula.strata import strata_of
from rdr.models.outliers import LabelledOutliers
from rdr.report import row_plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# A row's influence stands out from this share of the sum of squares, and this many times the mean.
NOTABLE_SHARE, NOTABLE_TIMES = 0.1, 5
LEAST_NOTABLE = 1e-6  # Less is rounding error, as when the subspace is the whole space.


class Influence:
    """What dropping each row does to the subspace, and how strange each row is.

    Read the two together. A robust fit ignores a gross outlier, which is then strange but has
    little influence. If influence was asked for by group, read "group" for "row" throughout.

    Attributes
    ----------
    method : str
        What was done: "exact" if every row was refitted, "approx" if none was, else "mixed".
    refitted : Series
        Whether each row was refitted. The others took one Newton step.
    benasseni : Series
        Bénasséni's coefficient between the subspaces with and without the row: 1 if they agree.
    sif : Series
        The sample influence function, ``(n - 1) * (benasseni - 1)``. It is never positive.
    """

    def __init__(
        self,
        design: Design,
        params: pd.DataFrame,
        rotation: Array,
        estimator: Estimator,
        sensitivity: Sensitivity,
        dropped: LeaveOneOut,
        outliers: LabelledOutliers,
    ) -> None:
        self._design, self._params, self._estimator = design, params, estimator
        self._sensitivity, self._bases, self._rotation = sensitivity, dropped.bases, rotation
        self._estimate, self._outliers = sensitivity.estimate, outliers
        self._clusters = dropped.clusters
        self._unit = "row" if dropped.clusters is None else "group"
        if dropped.clusters is None:
            self._shown, self._index = design.first_copies, design.index[design.first_copies]
        else:
            self._shown, self._index = np.arange(len(dropped.bases)), design.group_labels
        self.refitted = pd.Series(dropped.refitted[self._shown], self._index, name="refitted")
        self.benasseni = pd.Series(dropped.benasseni[self._shown], self._index, name="benasseni")
        self.sif = pd.Series(dropped.sif[self._shown], self._index, name="sif")
        self.method = (
            "exact" if self.refitted.all() else "mixed" if self.refitted.any() else "approx"
        )

    def __repr__(self) -> str:
        n, exact = len(self.refitted), int(self.refitted.sum())
        how = f"{exact} refitted exactly, {n - exact} by a Newton step"
        return f"<Influence of {n} {self._unit}s: {how}>"

    @cached_property
    def esif(self) -> pd.DataFrame:
        """The empirical influence, ``(n - 1) * (params - params without the row)``.

        The bases are aligned first. The columns are labelled by direction and predictor.
        """
        n, estimate = len(self._bases), self._estimate
        to_units = (n - 1) * estimate.white.whitening.root
        changes = np.empty((len(self._shown), self._params.size))
        for block in blocks(self._bases):
            moves = to_units @ (estimate.basis - self._bases[self._shown[block]]) @ self._rotation
            changes[block] = moves.mT.reshape(-1, self._params.size)
        columns = pd.MultiIndex.from_product([self._params.columns, self._params.index])
        return pd.DataFrame(changes, self._index, columns, copy=False)

    @property
    def outlyingness(self) -> pd.Series:
        """How strange each row is, on about the scale of a normal deviate.

        It orders the rows as `outlier_test` does. A group's is that of its strangest row.
        """
        return self._outliers.outlyingness.iloc[self._strangest].set_axis(self._index)

    @property
    def reason(self) -> pd.Series:
        """What is strangest about each row, in words, whether or not it is an outlier."""
        reasons = self._outliers.reasons(np.ones(len(self._design.index), bool))
        return pd.Series(reasons[self._strangest], self._index, name="reason")

    def summary_frame(self) -> pd.DataFrame:
        """Return the measures of each row.

        Returns
        -------
        DataFrame
            ``sif``, ``benasseni``, ``outlyingness``, the ``log_ratio`` of the densities, the
            predictors' robust ``distance``, and ``refitted``. For a group, the middle three are
            those of its strangest row.
        """
        log_ratios, distances = self._ratios_and_distances
        return self.sif.to_frame().assign(
            benasseni=self.benasseni.to_numpy(),
            outlyingness=self.outlyingness.to_numpy(),
            log_ratio=log_ratios[self._strangest],
            distance=distances[self._strangest],
            refitted=self.refitted.to_numpy(),
        )

    def influence_function(self, y: Any, x: Any, *, strata: Any = None) -> pd.DataFrame:
        """Return the rate at which a point mass at (y, x) turns `params`.

        Parameters
        ----------
        y : float, label or array_like
            The response, on the scale of the formula's left side, or each of several. A time is
            taken to be that of an event.
        x : Series, dict or array_like
            One row of predictors, as for `transform`.
        strata : label, optional
            The point's stratum, if the model has strata and `x` lacks their column.

        Returns
        -------
        DataFrame
            Shaped like `params`.
        """
        design = self._design
        point, index = design.predictors(x)
        stratum = 0
        if design.strata_labels is not None:
            stratum = strata_of(design, x, index, strata)[0]
        elif strata is not None:
            raise ValueError("The model has no strata.")
        if design.classes is not None:
            y = encode(pd.Series([y]), design.classes, design.response)[0]
        y, shape = np.asarray(y, float), design.sample.response.values.shape[1:]
        complete = stratum >= 0 and np.isfinite(np.append(point, y)).all()
        if len(point) != 1 or y.shape != shape or not complete:
            raise DataError("The influence function needs one point, with no value missing.")
        # The fit saw each stratum's predictors moved to a common centre.
        row = design.sample.response.parts[stratum][0][0]
        point += self._estimate.white.sample.x[row] - design.sample.x[row]
        with single_blas_thread():
            change = influence_at(self._estimator, self._sensitivity, y, point, stratum)
        return pd.DataFrame(
            self._estimate.white.whitening.root @ change @ self._rotation,
            self._params.index,
            self._params.columns,
        )

    def plot_index(self, ax: "Axes | None" = None, *, names: int | None = None) -> "Figure":
        """Plot each row's SIF against its position.

        The dashed line is where one row makes a tenth of the sum of the squared influences, or
        five times the average share if that is more.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.
        names : int, optional
            How many of the most influential rows to name. By default, those beyond the line.

        Returns
        -------
        Figure
        """
        measure = self._measure(-1, "Sample influence, SIF")
        return row_plots.by_position(ax, self._unit.title(), measure, check_names(names))

    def plot_influence(
        self, ax: "Axes | None" = None, *, alpha: float = 0.05, names: int | None = None
    ) -> "Figure":
        """Plot influence against outlyingness, with the cutoff of each.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default, on a new figure.
        alpha : float
            The level of `outlier_test`, whose cutoff is drawn.
        names : int, optional
            How many of the most extreme rows in each measure to name. By default, up to eight of
            those beyond its cutoff.

        Returns
        -------
        Figure
        """
        strange = replace(self._outliers.measure(alpha), values=self.outlyingness)
        influence = self._measure(1, "Influence, |SIF|")
        return row_plots.against(ax, strange, influence, check_names(names))

    def _measure(self, sign: int, label: str) -> row_plots.Measure:
        sizes = self.sif.abs()
        share = max(NOTABLE_SHARE, NOTABLE_TIMES / len(sizes))
        cutoff = max(np.sqrt(share * (sizes @ sizes)), LEAST_NOTABLE)
        caption = f"{share:.0%} of total"
        return row_plots.Measure(sign * sizes, label, sign * cutoff, caption, pinned=False)

    @cached_property
    def _strangest(self) -> Array:
        """The position of each row or, by group, of each group's strangest row."""
        if self._clusters is None:
            return self._shown
        scores = self._outliers.outlyingness.reset_index(drop=True)
        return scores.groupby(self._clusters).idxmax().to_numpy()

    @cached_property
    def _ratios_and_distances(self) -> tuple[Array, Array]:
        with single_blas_thread():
            distances = robust_distances(self._estimator, self._estimate)
            return uncontaminated_log_ratios(self._estimate), distances


def check_names(names: int | None) -> int | None:
    """Check how many rows a plot is to name."""
    return None if names is None else check_count("names", names, 0)
