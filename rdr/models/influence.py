"""The influence and outlyingness of each row, with the user's labels."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._parts import check_count
from rdr._typing import Array
from rdr.diagnostics.influence import LeaveOneOut, influence_at, outlyingness
from rdr.estimators.base import Estimator, Sensitivity
from rdr.exceptions import DataError
from rdr.formula.columns import encode
from rdr.formula.design import Design
from rdr.report import diagnostic_plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Influence:
    """What dropping each row does to the subspace, and how strange each row is.

    Read the two together. A robust fit ignores a gross outlier, which is then strange but has
    little influence.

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
        estimator: Estimator,
        sensitivity: Sensitivity,
        dropped: LeaveOneOut,
    ) -> None:
        self._design, self._params, self._estimator = design, params, estimator
        self._sensitivity, self._bases = sensitivity, dropped.bases
        self._estimate = sensitivity.estimate
        self.refitted = pd.Series(dropped.refitted, design.index, name="refitted")
        self.benasseni = pd.Series(dropped.benasseni, design.index, name="benasseni")
        self.sif = pd.Series(dropped.sif, design.index, name="sif")
        self.method = (
            "exact" if self.refitted.all() else "mixed" if self.refitted.any() else "approx"
        )

    def __repr__(self) -> str:
        n, exact = len(self.refitted), int(self.refitted.sum())
        return f"<Influence of {n} rows: {exact} refitted exactly, {n - exact} by a Newton step>"

    @cached_property
    def esif(self) -> pd.DataFrame:
        """The empirical influence, ``(n - 1) * (params - params without the row)``.

        The bases are aligned first. The columns are labelled by direction and predictor.
        """
        n, estimate = len(self._bases), self._estimate
        changes = (n - 1) * estimate.white.whitening.root @ (estimate.basis - self._bases)
        columns = pd.MultiIndex.from_product([self._params.columns, self._params.index])
        return pd.DataFrame(changes.mT.reshape(n, -1), self._design.index, columns)

    @cached_property
    def _strangeness(self) -> pd.DataFrame:
        with single_blas_thread():
            columns = np.transpose(outlyingness(self._estimator, self._estimate))
        return pd.DataFrame(columns, self._design.index, ["outlyingness", "log_ratio", "distance"])

    @property
    def outlyingness(self) -> pd.Series:
        """How strange each row is: 0 for an ordinary one, and seldom above 4.

        It adds up a low density ratio, a large robust distance and a large robust residual.
        """
        return self._strangeness["outlyingness"]

    def summary_frame(self) -> pd.DataFrame:
        """Return each row's influence, outlyingness, log density ratio and robust distance."""
        strange = {name: values.to_numpy() for name, values in self._strangeness.items()}
        frame = self.sif.to_frame().assign(benasseni=self.benasseni.to_numpy())
        return frame.assign(**strange, refitted=self.refitted.to_numpy())

    def influence_function(self, y: Any, x: Any) -> pd.DataFrame:
        """Return the rate at which a point mass at (y, x) turns `params`.

        Parameters
        ----------
        y : float or label
            The response, on the scale of the formula's left side.
        x : Series, dict or array_like
            One row of predictors, as for `transform`.
        """
        design = self._design
        point = design.predictors(x)[0]
        if design.classes is not None:
            y = encode(pd.Series([y]), design.classes, design.response)[0]
        if len(point) != 1 or not np.isfinite(np.append(point, y)).all() or np.ndim(y):
            raise DataError("The influence function needs one point, with no value missing.")
        with single_blas_thread():
            change = influence_at(self._estimator, self._sensitivity, float(y), point)
        return pd.DataFrame(
            self._estimate.white.whitening.root @ change, self._params.index, self._params.columns
        )

    def plot_index(self, ax: "Axes | None" = None, *, names: int = 6) -> "Figure":
        """Plot each row's SIF against its position, and name the `names` most influential."""
        named = _largest(-self.sif, names)
        return diagnostic_plots.influence_index(ax, self.sif, "Sample influence, SIF", named)

    def plot_influence(self, ax: "Axes | None" = None, *, names: int = 5) -> "Figure":
        """Plot influence against outlyingness, and name the `names` most extreme in each."""
        named = pd.unique(np.append(_largest(self.outlyingness, names), _largest(-self.sif, names)))
        return diagnostic_plots.influence_scatter(ax, self.outlyingness, self.sif, named)


def _largest(values: pd.Series, count: int) -> Array:
    return np.argsort(-values.to_numpy(), kind="stable")[: check_count("names", count, 0)]
