"""From scikit-learn's conventions to a model and its fit."""

from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from rdr._parts import check_choice
from rdr._typing import Array
from rdr.formula.checks import independent_columns
from rdr.models.base import DimensionReduction
from rdr.models.inverse import DR, PHD, SAVE, SIME, SIR, WIRE
from rdr.models.opg import OPG
from rdr.models.renyi import RenyiDR

MODELS = {model.__name__: model for model in (RenyiDR, WIRE, SIME, SIR, SAVE, PHD, DR, OPG)}
SETTINGS = ("alpha", "divergence", "kernel", "bandwidth", "scatter", "variant", "penalty")


class Adapter(BaseEstimator):
    """The parameters and the fit that the three estimators share."""

    model: Any = "RenyiDR"  # A pickle from 0.1.0 lacks these.
    penalty: Any = "auto"
    model_params: dict[str, Any] | None = None

    def __init__(
        self,
        n_components: int | None = None,
        *,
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
        self.n_components, self.model, self.model_params = n_components, model, model_params
        self.alpha, self.divergence, self.penalty = alpha, divergence, penalty
        self.kernel, self.bandwidth, self.scatter = kernel, bandwidth, scatter
        self.variant, self.method, self.n_jobs = variant, method, n_jobs

    def _validated(self, X: Any, y: Any, **checks: Any) -> tuple[Array, Any]:
        return validate_data(self, X, y, dtype=np.float64, ensure_min_samples=3, **checks)

    def _fit(self, X: Array, y: Any, sample_weight: Any, least_ndim: int = 0) -> Self:
        settings = self._changed(SETTINGS) | (self.model_params or {})
        counted = np.ones(len(X), bool)
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            check_consistent_length(X, weights)
            if weights.ndim > 1 or (weights < 0).any() or not weights.any():
                raise ValueError("sample_weight must be 1-d, not negative, and not all zero.")
            settings["weights" if (weights % 1).any() else "freq_weights"] = weights
            counted = weights > 0
        if is_classifier(self) and len(set(y[counted])) < 2:
            raise ValueError("The rows that have weight hold one class, and two are needed.")
        kept = independent_columns(X[counted])
        model = _model_class(self.model)(y, self._frame(X).loc[:, kept], **settings)
        options = self._changed(("method", "n_jobs") if isinstance(model, RenyiDR) else ("method",))
        self.results_ = model.fit(self.n_components, **options)
        if self.results_.ndim < least_ndim:
            self.results_ = model.fit(least_ndim, **options)
        self.n_components_ = self.results_.ndim
        self.components_ = np.zeros((self.n_components_, X.shape[1]))
        self.components_[:, kept] = self.results_.solution.params.T
        self.center_ = np.zeros(X.shape[1])
        self.center_[kept] = self.results_.solution.center
        return self

    def _changed(self, names: tuple[str, ...]) -> dict[str, Any]:
        """Return those of some parameters that differ from their defaults."""
        defaults, given = signature(Adapter).parameters, self.get_params(deep=False)
        return {name: given[name] for name in names if given[name] != defaults[name].default}

    def _frame(self, X: Array) -> pd.DataFrame:
        """Return the features with their names, by which the model finds those that it uses."""
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return pd.DataFrame(X, columns=names)

    def _new(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self._frame(validate_data(self, X, dtype=np.float64, reset=False))


def _model_class(model: Any) -> type[DimensionReduction]:
    """Return the class that `model` names, or that it is."""
    if isinstance(model, type) and issubclass(model, DimensionReduction):
        return model
    check_choice("model", model, tuple(MODELS))
    return MODELS[model]
