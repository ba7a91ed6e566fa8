"""`RenyiDR` as a scikit-learn transformer. It needs the ``sklearn`` extra."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from rdr._typing import Array
from rdr.formula.checks import independent_columns
from rdr.models.renyi import RenyiDR

__all__ = ["RenyiTransformer"]


class RenyiTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Reduce features to the few linear combinations that carry the target's information.

    Features that are constant or collinear in the training rows, as one-hot columns are, get a
    loading of 0.

    Parameters
    ----------
    n_components : int, optional
        The dimension. By default it is chosen by cross-validation, and is at least 1.
    categorical : bool, optional
        Whether the target holds classes. By default only text and booleans do.
    alpha, divergence, kernel, bandwidth, scatter, variant
        As in `rdr.RenyiDR`.
    method, n_jobs
        As in `rdr.RenyiDR.fit`.

    Attributes
    ----------
    components_ : ndarray
        The directions, with a row for each component.
    center_ : ndarray
        What is subtracted from the features first.
    results_ : RenyiResults
        The fit, with its summary and diagnostics.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        categorical: bool | None = None,
        alpha: float | None = None,
        divergence: Any = None,
        kernel: Any = "gaussian",
        bandwidth: Any = "silverman",
        scatter: Any = None,
        variant: str = "refined",
        method: str = "direct",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.categorical = n_components, categorical
        self.alpha, self.divergence = alpha, divergence
        self.kernel, self.bandwidth, self.scatter = kernel, bandwidth, scatter
        self.variant, self.method, self.n_jobs = variant, method, n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Estimate the directions."""
        declared = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=3)
        if self.categorical or (declared and self.categorical is None):
            y = pd.Categorical(y)
        kept = independent_columns(X)
        names = getattr(
            self, "feature_names_in_", np.char.add("x", np.arange(X.shape[1]).astype(str))
        )
        settings = ("alpha", "divergence", "kernel", "bandwidth", "scatter", "variant")
        exog = pd.DataFrame(X[:, kept], columns=names[kept])
        model = RenyiDR(y, exog, **{name: getattr(self, name) for name in settings})
        self.results_ = model.fit(self.n_components, self.method, n_jobs=self.n_jobs)
        if not self.results_.ndim:  # The next step of a pipeline needs a column.
            self.results_ = model.fit(1, self.method, n_jobs=self.n_jobs)
        self.n_components_ = self._n_features_out = self.results_.ndim
        self.components_, self.center_ = (
            np.zeros((self.n_components_, len(kept))),
            np.zeros(len(kept)),
        )
        self.components_[:, kept] = self.results_.solution.params.T
        self.center_[kept] = self.results_.solution.center
        return self

    def transform(self, X: Any) -> Array:
        """Return the variates."""
        check_is_fitted(self)
        return (validate_data(self, X, reset=False) - self.center_) @ self.components_.T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
