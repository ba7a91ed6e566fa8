"""A fitted reduction: its directions, and what it does to new data."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from statsmodels.base.model import Results

from rdr._parallel import single_blas_thread
from rdr._parts import check_level
from rdr._typing import Array
from rdr.estimation.base import Estimate
from rdr.estimation.smoother import Smoother
from rdr.formula.design import Design
from rdr.report import fit_plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Reduction(Results):
    """The directions of a fit, the variates that they give, and predictions from those.

    Attributes
    ----------
    ndim : int
        The dimension. 0 means that `fit` looked for structure and found none.
    nobs : int
        The number of rows used.
    converged : bool
        Whether the search met its tolerance.
    """

    def __init__(self, model: Any, estimate: Estimate) -> None:
        self.model, self.estimate = model, estimate
        self.design: Design = model.design
        self.ndim, self.nobs = estimate.ndim, len(self.design.index)
        self.converged, self.k_constant = estimate.converged, 0

    @property
    def params(self) -> pd.DataFrame:
        """The p x ndim directions, in the predictors' units.

        The variates have unit scatter and are uncorrelated under it. Directions come in order of
        strength. Each variate rises with the response or, if it has no clear trend, has its largest
        standardized loading positive.
        """
        return self._by_predictor(self.estimate.params)

    @property
    def standardized_params(self) -> pd.DataFrame:
        """The directions per standard deviation of each predictor, under the model's scatter."""
        return self.params.mul(self.estimate.white.spreads, axis=0)

    @property
    def variates(self) -> pd.DataFrame:
        """The reduced predictors of the rows that were used, centred."""
        return self.transform(None)

    def transform(self, data: Any = None, *, exog: Any = None) -> pd.DataFrame:
        """Return the variates of new data, with NaN in the place of an incomplete row.

        Parameters
        ----------
        data : DataFrame or array_like, optional
            New rows. Columns are matched by name, and the response need not be there. By default,
            the rows of the fit.
        exog : DataFrame or array_like, optional
            statsmodels' name for `data`.
        """
        data = _new_rows(data, exog)
        return pd.DataFrame(*self._reduce(data)[:2], self._directions(self.ndim))

    def predict(
        self, data: Any = None, quantile: Any = None, *, exog: Any = None
    ) -> pd.Series | pd.DataFrame:
        """Return the typical response, or the likeliest class, from a smoother on the variates.

        Parameters
        ----------
        data : DataFrame or array_like, optional
            New rows, as for `transform`. By default, the rows of the fit.
        quantile : float or sequence of float, optional
            Return these quantiles of the response instead. A sequence gives a column for each.
        exog : DataFrame or array_like, optional
            statsmodels' name for `data`.
        """
        data = _new_rows(data, exog)
        if self.design.classes is not None:
            if quantile is not None:
                raise ValueError("A categorical response has no quantiles. Use predict_proba.")
            chances = self.predict_proba(data)
            codes = np.where(chances.isna().any(axis=1), -1, chances.to_numpy().argmax(axis=1))
            return pd.Series(
                np.asarray(self._labelled(codes)), chances.index, name=self.design.response
            )
        levels = [] if quantile is None else np.ravel(quantile).tolist()
        for level in levels:
            check_level("quantile", level)
        fitted, variates, index = self._smooth(data)
        if quantile is None:
            return pd.Series(fitted, index, name=self.design.response)
        bands, known = np.tile(fitted, (len(levels), 1)).T, ~np.isnan(fitted)
        bands[known] += self._smoother.residual_quantiles(variates[known], levels)
        frame = pd.DataFrame(bands, index, levels)
        return frame if np.ndim(quantile) else frame.iloc[:, 0]

    def predict_proba(self, data: Any = None, *, exog: Any = None) -> pd.DataFrame:
        """Return each row's probability of each class of a categorical response."""
        if self.design.classes is None:
            raise ValueError("predict_proba needs a categorical response, as in 'C(y) ~ x'.")
        chances, _, index = self._smooth(_new_rows(data, exog))
        return pd.DataFrame(chances, index, self.design.classes)

    @property
    def fittedvalues(self) -> pd.Series:
        """The predictions for the rows that were used."""
        return pd.Series(self.predict())

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`. For classes, 1 less the own class's probability."""
        y = self.design.sample.y
        if self.design.classes is None:
            values = y - self.fittedvalues.to_numpy()
        else:
            values = 1 - self.predict_proba().to_numpy()[np.arange(self.nobs), y.astype(int)]
        return pd.Series(values, self.design.index, name="resid")

    def plot_variates(self, ax: "Axes | None" = None) -> "Figure":
        """Plot the response against the variates, with the smoother's curve or surface.

        Above two dimensions, the first two variates are shown without a surface.
        """
        self._need_directions("variates to plot")
        variates, y = self.variates.to_numpy(), self.design.sample.y
        line = np.quantile(variates[:, 0], np.linspace(0, 1, 300))
        fitted = self._smoother.predict(line[:, None]) if self.ndim == 1 else None
        if self.design.classes is not None:
            labels = self._labelled(y.astype(int))
            return fit_plots.classes(ax, variates, labels, line, fitted)
        response = pd.Series(y, name=self.design.response)
        if fitted is not None:
            return fit_plots.curve(ax, variates[:, 0], response, line, fitted)
        grid, fitted = self._smoother.surface() if self.ndim == 2 else (None, None)
        return fit_plots.surface(ax, variates, response, grid, fitted)

    @cached_property
    def _smoother(self) -> Smoother:
        with single_blas_thread():
            return Smoother(self.estimate.white, self.estimate.basis)

    def _smooth(self, data: Any) -> tuple[Array, Array, pd.Index]:
        """Return the smoother's values, NaN for an incomplete row, the variates and the labels."""
        variates, index, known = self._reduce(data)
        values = self._smoother.predict(variates[known])
        filled = np.full((len(index), *values.shape[1:]), np.nan)
        filled[known] = values
        return filled, variates, index

    def _reduce(self, data: Any) -> tuple[Array, pd.Index, Array]:
        """Return the variates of some data, the rows' labels, and which rows are complete."""
        design = self.design
        x, index = (design.sample.x, design.index) if data is None else design.predictors(data)
        with np.errstate(over="ignore"):
            variates = (x - self.estimate.white.center) @ self.estimate.params
        return variates, index, np.isnan(x).sum(axis=1) == 0

    def _labelled(self, codes: Array) -> pd.Series:
        labels = pd.Categorical.from_codes(codes, pd.Index(self.design.classes))
        return pd.Series(labels, name=self.design.response)

    def _by_predictor(self, values: Array) -> pd.DataFrame:
        names = pd.Index(self.design.names, tupleize_cols=False)
        return pd.DataFrame(values, names, self._directions(self.ndim), copy=True)

    @staticmethod
    def _directions(count: int) -> pd.Index:
        return pd.Index([f"dir{i + 1}" for i in range(count)])

    def _need_directions(self, what: str) -> None:
        if not self.ndim:
            raise ValueError(f"No structure was found, so there is no {what}. Pass ndim to fit().")


def _new_rows(data: Any, exog: Any) -> Any:
    """Return whichever of the two names for new rows was used."""
    if data is not None and exog is not None:
        raise TypeError("Give data or exog, not both: they are two names for the new rows.")
    return exog if data is None else data
