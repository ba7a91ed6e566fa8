"""The penalised estimator: another estimator, on the few columns that a plan makes of many."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from rdr._typing import Array
from rdr.estimators.base import Estimate, Estimator, Sensitivity
from rdr.estimators.penalized.features import Features
from rdr.estimators.penalized.plan import Plan
from rdr.estimators.penalized.table import Table
from rdr.sample.sample import Sample
from rdr.sample.whitening import Whitened, Whitening
from rdr.scatter import Scatter


@dataclass(frozen=True, eq=False, kw_only=True)
class ReducedWhitening(Whitening):
    """A whitening whose `root` is p x q, with q far below p.

    Attributes
    ----------
    projection : ndarray
        q x p. It regresses any variate on z.
    scale : ndarray
        Each predictor's standard deviation; 0 for one that was set aside.
    """

    projection: Array
    scale: Array

    def to_whitened(self, params: Array) -> Array:
        """Express directions in the predictors' units as the nearest directions in z."""
        return np.asarray(self.projection @ params)

    @property
    def spreads(self) -> Array:
        return self.scale


@dataclass(frozen=True, eq=False)
class Reduced(Whitened):
    """A whitened sample whose z comes from some `features`, as the `inner` estimator saw them."""

    features: Features
    inner: Whitened


@dataclass(frozen=True, eq=False)
class PenalizedEstimate(Estimate):
    """An estimate, and the `inner` estimator's own."""

    white: Reduced
    inner: Estimate = field(kw_only=True)

    def unwrapped(self) -> Estimate:
        """Return the inner estimate, with this one's signs and rotation."""
        return replace(self.inner, basis=self.basis)


@dataclass(frozen=True, eq=False)
class PenalizedSensitivity(Sensitivity):
    """Each row's effect on the `inner` estimate, given the features."""

    estimate: PenalizedEstimate
    inner: Sensitivity = field(kw_only=True)

    def warm_start(self, row: int | None = None) -> Estimate:
        return replace(self.estimate, inner=self.inner.warm_start(row))


@dataclass(frozen=True, eq=False)
class PenalizedEstimator(Estimator):
    """Reduces the columns by a `plan`, and fits the `inner` estimator to what is left.

    A fit from nothing repeats the reduction, so rows without weight have no part in it. A fit from
    a start keeps the start's features.
    """

    inner: Estimator
    plan: Plan
    table: Table
    fits_link: ClassVar[bool] = True

    @property
    def scatter(self) -> Scatter:  # type: ignore[override]
        """The inner estimator's."""
        return self.inner.scatter

    def whiten(self, sample: Sample, near: Estimate | None = None) -> Reduced:
        if isinstance(near, PenalizedEstimate):
            features = near.white.features.extended(sample)
            return self._reduced(sample, features, near.inner)
        return self._reduced(sample, self._learn(sample, self.plan), None)

    @property
    def efficient(self) -> bool:
        return self.inner.efficient

    def fit(self, white: Whitened, ndim: int, start: Estimate | None = None) -> PenalizedEstimate:
        inner_start = None
        if isinstance(start, PenalizedEstimate):
            inner_start = start.inner
            if not (isinstance(white, Reduced) and white.features.weights is _weights(start)):
                white = self.whiten(white.sample, start)
        elif start is not None:
            inner_start = Estimate(white.inner, start.basis) if isinstance(white, Reduced) else None
        if not isinstance(white, Reduced) or (start is None and not _serves(white, ndim)):
            plan = replace(self.plan, ndim=max(ndim, self.plan.ndim))
            white = self._reduced(white.sample, self._learn(white.sample, plan), None)
        view = replace(white.inner, sample=white.sample.with_predictors(white.features.values))
        found = self.inner.fit(view, min(ndim, white.z.shape[1]), inner_start)
        return PenalizedEstimate(white, found.basis, found.value, found.converged, inner=found)

    def sensitivity(self, estimate: Estimate) -> Sensitivity | None:
        assert isinstance(estimate, PenalizedEstimate)
        inner = self.inner.sensitivity(estimate.unwrapped())
        if inner is None:
            return None
        return PenalizedSensitivity(estimate, inner.steps, inner.cooks_distance, inner=inner)

    def roughly(self) -> Self:
        return replace(self, inner=self.inner.roughly())

    def _learn(self, sample: Sample, plan: Plan) -> Features:
        table = self.table
        if sample.x is not table.source:
            same_columns = sample.x.shape[1] == table.source.shape[1]
            table = Table(sample, table.all_terms if same_columns else np.arange(sample.x.shape[1]))
        return Features.learn(sample, table, plan)

    def _reduced(self, sample: Sample, features: Features, near: Estimate | None) -> Reduced:
        """Whiten the features, and write that as a map from all the predictors."""
        inner = self.inner.whiten(sample.with_predictors(features.values), near)
        table, (p, q) = features.table, (sample.x.shape[1], inner.z.shape[1])
        root, projection, scale = np.zeros((p, q)), np.zeros((q, p)), np.zeros(p)
        loadings = features.weights @ inner.whitening.root
        root[table.columns], scale[table.columns] = loadings / table.scale[:, None], table.scale

        covariances = ((table.x @ loadings).T * table.robustness) @ table.x
        projection[:, table.columns] = np.linalg.solve(covariances @ loadings, covariances)
        shift = np.linalg.lstsq(features.weights.T, inner.whitening.center, rcond=None)[0]
        center = sample.x[0].copy()  # A column that was set aside has no loading.
        center[table.columns] = table.center + shift * table.scale
        whitening = ReducedWhitening(center, root, projection=projection * scale, scale=scale)
        by_row = inner.z, inner.robustness, inner.scatter_weights
        return Reduced(sample, whitening, *by_row, features, inner)


def _weights(estimate: PenalizedEstimate) -> Array:
    return estimate.white.features.weights


def _serves(white: Reduced, ndim: int) -> bool:
    """Return whether the features were learned from this very sample, and are enough."""
    return white.features.sample is white.sample and ndim <= white.z.shape[1]
