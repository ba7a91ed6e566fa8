"""Predictions from the variates, and the plot of the response against them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._parts import check_level
from rdr._typing import Array
from rdr.models.results.reduction import Reduction, new_rows
from rdr.prediction.smoother import Smoother
from rdr.report import fit_plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Predictions(Reduction):
    """The part of the results that estimates the response from the variates."""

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
        data = new_rows(data, exog)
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
        chances, _, index = self._smooth(new_rows(data, exog))
        return pd.DataFrame(chances, index, self.design.classes)

    @property
    def fittedvalues(self) -> pd.Series:
        """The predictions for the rows that were used."""
        return pd.Series(self.predict())

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`. For classes, 1 less the own class's probability."""
        y = self.model.endog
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
        variates, y = self.estimate.variates, self.model.endog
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
        variates, index, known = self._reduce(data, self._current)
        values = self._smoother.predict(variates[known])
        filled = np.full((len(index), *values.shape[1:]), np.nan)
        filled[known] = values
        return filled, variates, index

    def _labelled(self, codes: Array) -> pd.Series:
        labels = pd.Categorical.from_codes(codes, pd.Index(self.design.classes))
        return pd.Series(labels, name=self.design.response)
