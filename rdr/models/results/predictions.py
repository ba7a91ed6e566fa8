"""Predictions from the variates, and how well they do on held-out rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._parts import check_choice, check_level
from rdr._typing import Array
from rdr.models.results.reduction import Reduction, new_rows
from rdr.prediction.base import Predictor, predictor_for
from rdr.prediction.crossfit import cross_fit


class Predictions(Reduction):
    """The part of the results that estimates the response from the variates."""

    def predict(
        self, data: Any = None, quantile: Any = None, *, which: str = "typical", exog: Any = None
    ) -> pd.Series | pd.DataFrame:
        """Predict the response, or the likeliest class, from the variates.

        Parameters
        ----------
        data : DataFrame or array_like, optional
            New rows, as for `transform`. By default, the rows of the fit.
        quantile : float or sequence of float, optional
            Return these quantiles of the response instead.
        which : {"typical", "mean"}
            The typical response is a smooth curve near the conditional median, which outliers
            hardly move. The conditional mean suits counts and costs that are to be added up.
        exog : DataFrame or array_like, optional
            statsmodels' name for `data`.

        Returns
        -------
        Series or DataFrame
            A value within the observed range for each row, and NaN for an incomplete one. A
            sequence of quantiles gives a column for each.
        """
        data = new_rows(data, exog)
        check_choice("which", which, ("typical", "mean"))
        if quantile is not None:
            if which == "mean":
                raise ValueError('Ask for quantile= or for which="mean", not both.')
            levels = np.ravel(quantile).tolist()
            for level in levels:
                check_level("quantile", level)
            found = self._predicted(data, lambda v: self._predictor.quantiles(v, np.array(levels)))
            frame = pd.DataFrame(*found, levels)
            return frame if np.ndim(quantile) else frame.iloc[:, 0]
        values, index = self._predicted(data, getattr(self._predictor, which))
        if self.design.classes is not None:
            values = np.asarray(self._labelled(np.nan_to_num(values, nan=-1).astype(int)))
        return pd.Series(values, index, name=self.design.response)

    def predict_proba(self, data: Any = None, *, exog: Any = None) -> pd.DataFrame:
        """Predict the probability of each class of a categorical response.

        Parameters
        ----------
        data : DataFrame or array_like, optional
            New rows, as for `transform`. By default, the rows of the fit.
        exog : DataFrame or array_like, optional
            statsmodels' name for `data`.

        Returns
        -------
        DataFrame
            A column for each class. An incomplete row is NaN.
        """
        found = self._predicted(new_rows(data, exog), self._predictor.probabilities)
        return pd.DataFrame(*found, self.design.classes)

    @property
    def fittedvalues(self) -> pd.Series:
        """The predictions for the rows that were used."""
        return pd.Series(self.predict())

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`. For classes, 1 less the own class's probability."""
        response = self.model.sample.response
        found = self._predicted(None, lambda v: self._predictor.residuals(v, response))
        return pd.Series(*found, name="resid")

    @property
    def rsquared(self) -> float:
        """The share of the response's variance that its predicted mean explains in held-out rows.

        The directions and the curve are both fitted without those rows, so it can be negative.
        """
        return self._measure("rsquared")

    @property
    def accuracy(self) -> float:
        """The share of held-out rows whose class is predicted."""
        return self._measure("accuracy")

    @property
    def log_loss(self) -> float:
        """The mean, over held-out rows, of minus the log probability of the row's own class."""
        return self._measure("log_loss")

    @cached_property
    def _predictor(self) -> Predictor:
        with single_blas_thread():
            data = cross_fit(self.estimator, self.estimate)
            return predictor_for(data.sample.response, data)

    def _measure(self, name: str) -> float:
        measures = self._predictor.measures
        if name not in measures:
            raise AttributeError(f"This response has no {name}. Use {' or '.join(measures)}.")
        with single_blas_thread():
            return float(getattr(self._predictor, name))

    def _facts(self) -> dict[str, Any]:
        labels = self._predictor.measures.items()
        fit = {f"{label} (held out)": f"{self._measure(name):.3f}" for name, label in labels}
        return super()._facts() | fit

    def _predicted(self, data: Any, predict: Callable[[Array], Array]) -> tuple[Array, pd.Index]:
        """Return a function of the variates, with NaN for an incomplete row, and the labels."""
        variates, index, known = self._reduce(data, self._current)
        with single_blas_thread():
            values = predict(variates[known])
        filled = np.full((len(index), *values.shape[1:]), np.nan)
        filled[known] = values
        return filled, index

    def _labelled(self, codes: Array) -> pd.Series:
        labels = pd.Categorical.from_codes(codes, pd.Index(self.design.classes))
        return pd.Series(labels, name=self.design.response)
