"""A regressor and a classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from rdr._typing import Array
from rdr.sklearn.adapter import Adapter


class RenyiRegressor(RegressorMixin, Adapter):
    """Predict a number by a robust curve in a few linear combinations of the features.

    Parameters
    ----------
    n_components : int, optional
        The dimension. By default it is chosen from the data.
    model : str or class
        Any of the models, such as "SIR" or `rdr.OPG`.
    alpha, divergence, kernel, bandwidth, scatter, variant, penalty
        As in `rdr.RenyiDR`. Another model must have those that are changed.
    model_params : dict, optional
        Further keywords of the model, such as ``{"slices": 5}``.
    method, n_jobs
        As in `rdr.RenyiDR.fit`.

    Attributes
    ----------
    n_components_ : int
        The dimension of the fit.
    components_ : ndarray
        The directions, with a row for each. A feature that is constant or collinear in the training
        rows, as the last one-hot column is, has loadings of 0.
    center_ : ndarray
        What is subtracted from the features first.
    results_ : DimensionReductionResults
        The fit, with its summary and diagnostics.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Estimate the directions, and the curve in them.

        Parameters
        ----------
        X : array_like
            The n x p features.
        y : array_like
            Numbers.
        sample_weight : array_like, optional
            Whole numbers count as repeated rows, and others as sampling weights.

        Returns
        -------
        self
        """
        X, y = self._validated(X, y, y_numeric=True)
        return self._fit(X, y.astype(float), sample_weight)

    def predict(self, X: Any, quantile: Any = None, *, which: str = "typical") -> Array:
        """Predict the target.

        Parameters
        ----------
        X : array_like
            The n x p features.
        quantile, which
            As in the results' ``predict``.

        Returns
        -------
        ndarray
            A value for each row, or a column for each of several quantiles.
        """
        frame = self._new(X)
        return np.array(self.results_.predict(frame, quantile, which=which))


class RenyiClassifier(ClassifierMixin, Adapter):
    """Predict classes by a calibrated logit in a few linear combinations of the features.

    Parameters
    ----------
    n_components : int, optional
        The dimension. By default it is chosen from the data.
    model : str or class
        Any of the models, such as "SIR" or `rdr.OPG`.
    alpha, divergence, kernel, bandwidth, scatter, variant, penalty
        As in `rdr.RenyiDR`. Another model must have those that are changed.
    model_params : dict, optional
        Further keywords of the model, such as ``{"slices": 5}``.
    method, n_jobs
        As in `rdr.RenyiDR.fit`.

    Attributes
    ----------
    n_components_ : int
        The dimension of the fit.
    components_ : ndarray
        The directions, with a row for each. A feature that is constant or collinear in the training
        rows, as the last one-hot column is, has loadings of 0.
    center_ : ndarray
        What is subtracted from the features first.
    results_ : DimensionReductionResults
        The fit, with its summary and diagnostics.
    classes_ : ndarray
        The labels, in the order of the probabilities' columns.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Estimate the directions, and the probabilities along them.

        Parameters
        ----------
        X : array_like
            The n x p features.
        y : array_like
            Labels. Integers are classes too.
        sample_weight : array_like, optional
            Whole numbers count as repeated rows, and others as sampling weights.

        Returns
        -------
        self
        """
        X, y = self._validated(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._fit(X, pd.Categorical.from_codes(codes, self.classes_), sample_weight)

    def predict_proba(self, X: Any) -> Array:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array_like
            The n x p features.

        Returns
        -------
        ndarray
            A column for each of `classes_`. A class whose rows all had weight 0 gets 0.
        """
        frame = self._new(X)
        return np.array(self.results_.predict_proba(frame).reindex(columns=self.classes_).fillna(0))

    def predict(self, X: Any) -> Array:
        """Predict the likeliest class.

        Parameters
        ----------
        X : array_like
            The n x p features.

        Returns
        -------
        ndarray
            A label for each row.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
