"""A transformer from features to variates."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from rdr._typing import Array
from rdr.sklearn.adapter import Adapter


class RenyiTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Adapter):
    """Reduce features to the few linear combinations that carry the target's information.

    Parameters
    ----------
    n_components : int, optional
        The dimension. By default it is chosen from the data, and is at least 1.
    categorical : bool, optional
        Whether the target holds classes. By default only text, booleans and Categoricals do.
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

    def __init__(
        self,
        n_components: int | None = None,
        *,
        categorical: bool | None = None,
        model: Any = "RenyiDR",
        alpha: float | None = None,
        divergence: Any = None,
        kernel: Any = "gaussian",
        bandwidth: Any = "silverman",
        scatter: Any = None,
        variant: str = "refined",
        penalty: Any = "auto",
        model_params: dict[str, Any] | None = None,
        method: str = "direct",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_components, model=model, penalty=penalty, model_params=model_params)
        self.categorical, self.alpha, self.divergence = categorical, alpha, divergence
        self.kernel, self.bandwidth, self.scatter = kernel, bandwidth, scatter
        self.variant, self.method, self.n_jobs = variant, method, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Estimate the directions.

        Parameters
        ----------
        X : array_like
            The n x p features.
        y : array_like
            The target.
        sample_weight : array_like, optional
            Whole numbers count as repeated rows, and others as sampling weights.

        Returns
        -------
        self
        """
        declared = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        X, y = self._validated(X, y)
        if self.categorical or (declared and self.categorical is None):
            y = pd.Categorical(y)
        self._fit(X, y, sample_weight, least_ndim=1)  # The next step of a pipeline needs a column.
        self._n_features_out = self.n_components_
        return self

    def transform(self, X: Any) -> Array:
        """Reduce the features.

        Parameters
        ----------
        X : array_like
            The n x p features.

        Returns
        -------
        ndarray
            The variates, with a column for each component.
        """
        frame = self._new(X)
        return np.array(self.results_.transform(frame))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
