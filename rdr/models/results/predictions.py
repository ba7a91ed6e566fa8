"""Predictions from the variates, and how well they do on held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._parts import check_choice, check_level
from rdr._typing import Array
from rdr.models.results.reduction import Reduction, new_rows
from rdr.prediction.base import Predictor, predictor_for
from rdr.prediction.crossfit import cross_fit

CHUNK = 10_000  # Rows whose splines are held in memory at once.
TIMES = 100  # The most at which a survival curve is given by default.


class Predictions(Reduction):
    """The part of the results that estimates the response from the variates."""

    _reach = 0.0  # See `CrossFit`.

    def predict(
        self,
        data: Any = None,
        quantile: Any = None,
        *,
        which: str = "typical",
        strata: Any = None,
        exog: Any = None,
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
        strata : label or array_like, optional
            The new rows' strata, if the model has strata and the data lack their column.
        exog : DataFrame or array_like, optional
            statsmodels' name for `data`.

        Returns
        -------
        Series or DataFrame
            A value within the observed range for each row, and NaN for an incomplete one. A
            sequence of quantiles gives a column for each, and so do several responses. A censored
            time's typical value is its median, and nothing goes beyond the longest follow-up.
            After a penalty, a typical value or a mean may pass the range by a quarter of it.
        """
        data = new_rows(data, exog)
        check_choice("which", which, ("typical", "mean"))
        names = pd.Index(self.design.responses, tupleize_cols=False)
        if quantile is None:
            values, index = self._predicted(data, strata, getattr(self._predictor, which))
        else:
            if which == "mean":
                raise ValueError('Ask for quantile= or for which="mean", not both.')
            levels = np.ravel(quantile).tolist()
            for level in levels:
                check_level("quantile", level)
            quantiles = partial(self._predictor.quantiles, levels=np.array(levels))
            values, index = self._predicted(data, strata, quantiles)
            if len(names) == 1:
                names = pd.Index(levels)
            elif np.ndim(quantile):
                names = pd.MultiIndex.from_product([names, levels])
        values = values.reshape(len(index), len(names))
        if self.design.classes is not None:
            codes = np.nan_to_num(values, nan=-1).astype(int)
            values = np.asarray(self._labelled(codes.ravel())).reshape(codes.shape)
        frame = pd.DataFrame(values, index, names)
        return frame if np.ndim(quantile) or len(names) > 1 else frame.iloc[:, 0]

    def predict_proba(
        self, data: Any = None, *, strata: Any = None, exog: Any = None
    ) -> pd.DataFrame:
        """Predict the probability of each class of a categorical response.

        Parameters
        ----------
        data : DataFrame or array_like, optional
            New rows, as for `transform`. By default, the rows of the fit.
        strata : label or array_like, optional
            The new rows' strata, if the model has strata and the data lack their column.
        exog : DataFrame or array_like, optional
            statsmodels' name for `data`.

        Returns
        -------
        DataFrame
            A column for each class. An incomplete row is NaN.
        """
        found = self._predicted(new_rows(data, exog), strata, self._predictor.probabilities)
        return pd.DataFrame(*found, self.design.classes)

    def predict_survival(
        self, data: Any = None, times: Any = None, *, strata: Any = None
    ) -> pd.DataFrame:
        """Predict the chance that the time of the event exceeds each of some times.

        Parameters
        ----------
        data : DataFrame or array_like, optional
            New rows, as for `transform`. By default, the rows of the fit.
        times : float or sequence of float, optional
            On the scale of the formula's left side. By default, up to 100 of the observed times.
        strata : label or array_like, optional
            The new rows' strata, if the model has strata and the data lack their column.

        Returns
        -------
        DataFrame
            A column for each time. Beyond the longest follow-up, a curve keeps its last value.
        """
        if times is None:
            observed = self.design.sample.response.values
            times = np.unique(np.quantile(observed, np.linspace(0, 1, TIMES), method="nearest"))
        times = np.ravel(times).astype(float)
        if np.isnan(times).any():
            raise ValueError("times must be numbers, and none may be missing.")
        survival = partial(self._predictor.survival, times=times)
        return pd.DataFrame(*self._predicted(data, strata, survival), times)

    @property
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """The predictions for the rows that were used."""
        return self.predict()

    @property
    def resid(self) -> pd.Series | pd.DataFrame:
        """The response less `fittedvalues`. For classes, 1 less the own class's probability.

        That of a censored time is only a lower bound.
        """
        y = self.design.sample.response.values[self.design.first_copies]
        if self.design.classes is None:
            residuals = y - self.fittedvalues
            return residuals if y.ndim > 1 else residuals.rename("resid")
        chances = self.predict_proba()
        own = chances.to_numpy()[np.arange(len(y)), y.astype(int)]
        return pd.Series(1 - own, chances.index, name="resid")

    @property
    def rsquared(self) -> float | pd.Series:
        """The share of the response's variance that its predicted mean explains in held-out rows.

        The directions and the curve are both fitted without those rows, so it can be negative.
        Several responses have one each.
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

    @property
    def concordance(self) -> float:
        """Harrell's C for censored times: the share of held-out pairs whose order is predicted."""
        return self._measure("concordance")

    @cached_property
    def _predictor(self) -> Predictor:
        with single_blas_thread():
            data = replace(cross_fit(self.estimator, self.estimate), reach=self._reach)
            return predictor_for(data.sample.response, data)

    @cached_property
    def _measures(self) -> dict[str, Any]:
        predictor = self._predictor
        with single_blas_thread():
            held_out = predictor.held_out
            return {name: predictor.measure(name, held_out) for name in predictor.measures}

    def _measure(self, name: str) -> Any:
        known = self._predictor.measures
        if name not in known:
            raise AttributeError(f"This response has no {name}. Use {' or '.join(known)}.")
        value = self._measures[name]
        return pd.Series(value, self.design.responses, name=name) if np.ndim(value) else value

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | self._held_out_facts()

    def _held_out_facts(self) -> dict[str, str]:
        facts = {}
        for name, label in self._predictor.measures.items():
            value = self._measures[name]
            text = f"{value.min():.2f} to {value.max():.2f}" if np.ndim(value) else f"{value:.3f}"
            facts[f"{label} (held out)"] = text
        return facts

    def _inputs(self, data: Any, strata: Any) -> tuple[Array, pd.Index, Array]:
        """Return what the predictor takes of some rows, their labels, and which are complete."""
        variates, index, known, codes = self._reduce_within_strata(data, strata)
        stratified = self.design.strata_labels is not None
        return np.column_stack([variates, codes]) if stratified else variates, index, known

    def _predicted(
        self, data: Any, strata: Any, predict: Callable[[Array], Array]
    ) -> tuple[Array, pd.Index]:
        """Return a function of the variates, with NaN for an incomplete row, and the labels."""
        inputs, index, known = self._inputs(data, strata)
        if data is None:
            inputs, index, known = (
                each[self.design.first_copies] for each in (inputs, index, known)
            )
        with single_blas_thread():
            chunks = np.array_split(inputs[known], known.sum() // CHUNK + 1)
            values = np.concatenate([predict(chunk) for chunk in chunks])
        filled = np.full((len(index), *values.shape[1:]), np.nan)
        filled[known] = values
        return filled, index

    def _labelled(self, codes: Array) -> pd.Series:
        labels = pd.Categorical.from_codes(codes, pd.Index(self.design.classes))
        return pd.Series(labels, name=self.design.response)
