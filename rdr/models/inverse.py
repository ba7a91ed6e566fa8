"""The inverse-regression models: WIRE, SIME, SIR, SAVE, pHd and directional regression."""

from dataclasses import replace
from typing import Any, ClassVar, Unpack

import numpy as np
import pandas as pd

from rdr import scatter as scatters
from rdr._parts import check_choice, check_count, resolve
from rdr.estimators.base import Estimator
from rdr.estimators.inverse.censored import CensoredSIREstimator
from rdr.estimators.inverse.dr import DREstimator
from rdr.estimators.inverse.phd import PHDEstimator
from rdr.estimators.inverse.pooled import PooledEstimator
from rdr.estimators.inverse.save import SAVEEstimator
from rdr.estimators.inverse.sime import SIMEEstimator
from rdr.estimators.inverse.sir import SIREstimator
from rdr.estimators.inverse.slicing import SlicedEstimator
from rdr.estimators.inverse.wire import WEIGHTS, Weight, WIREEstimator
from rdr.exceptions import DataError
from rdr.formula.study import Study
from rdr.formula.tables import along
from rdr.models.base import DimensionReduction
from rdr.models.results import DimensionReductionResults
from rdr.sample.censored import Censored
from rdr.sample.multiple import Multiple
from rdr.sample.responses import Classes, Numeric, Ordered, Response
from rdr.sample.stratified import Stratified

MOST_SLICES = 1000
SLICE_ROWS = 8  # By default a slice has at least this many rows, so that its center is steady.


class InverseResults(DimensionReductionResults):
    """The results of an inverse regression."""

    @property
    def eigenvalues(self) -> pd.Series:
        """All p eigenvalues of the method's matrix, largest in magnitude first."""
        values = self.solution.eigenvalues
        return pd.Series(values, self._directions(len(values)), name="eigenvalue", copy=True)

    def _facts(self) -> dict[str, Any]:
        shown = self.solution.eigenvalues[: self.ndim + 1]
        return {f"Eigenvalue {i}": value for i, value in enumerate(shown, 1)} | super()._facts()


class InverseRegression(DimensionReduction):
    """Base class of the models whose directions are eigenvectors."""

    results_class = InverseResults


class Sliced(InverseRegression):
    """Base class of the models that slice the response."""

    per_row = ("slices",)
    estimator_class: ClassVar[type[SlicedEstimator]]
    usual_slices: ClassVar[int] = 10
    kinds: ClassVar[tuple[type[Response], ...]] = (Numeric, Ordered, Classes, Multiple)

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        slices: Any = None,
        missing: str = "drop",
        **study: Unpack[Study],
    ) -> None:
        super().__init__(endog, exog, missing=missing, **study)
        parts = self.sample.response.parts
        kind, fewest = type(parts[0][1]), min(len(rows) for rows, _ in parts)
        count = int(np.clip(fewest // SLICE_ROWS, 2, self.usual_slices))
        if np.ndim(slices) and kind in (Censored, Multiple):
            raise DataError(f"With {kind.description}, slices must be a number.")
        if np.ndim(slices):
            slices = along(slices, self.design.source.index, "slices")
            slices = pd.factorize(slices)[0]
            present, groups = np.unique(slices[self.design.rows], return_inverse=True)
            if present[0] < 0 or not 2 <= len(present) <= MOST_SLICES:
                raise DataError(f"slices must hold 2 to {MOST_SLICES:,} labels, and none missing.")
            self.sample = self.sample.with_response(
                replace(self.sample.response, given_slices=groups)
            )
        elif slices is not None:
            count = slices = check_count("slices", slices, 2, min(self.sample.nobs, MOST_SLICES))
        self.settings, self._nslices = {"slices": slices}, count
        self.estimator = self._estimator_for(kind)

    def _single(self) -> SlicedEstimator:
        """Return the estimator for one response that is fully observed."""
        return self.estimator_class(self._nslices)

    def _estimator_for(self, kind: type[Response]) -> Estimator:
        single = self._single()
        if kind is Censored:
            return CensoredSIREstimator(self._nslices)
        return PooledEstimator(single, single.scatter) if kind is Multiple else single

    @property
    def slices(self) -> pd.Series:
        """Each row's slice, from 0."""
        labels = self.sample.response.slices(self.sample.weights, self._nslices)
        return self.design.once(pd.Series(labels, self.design.index, name="slice"))

    def _describe(self) -> dict[str, Any]:
        scatter = type(self.estimator.scatter).__name__
        plain = isinstance(self.estimator, SlicedEstimator)
        count = int(self.slices.max()) + 1 if plain else self._nslices
        return {"No. Slices": count, "Scatter": scatter}


class SIR(Sliced):
    r"""Sliced inverse regression.

    The directions are the leading eigenvectors of

    .. math:: \sum_h p_h m_h m_h^\top,

    where :math:`m_h` is the mean of the whitened predictors in slice h of the response, and
    :math:`p_h` its share of the rows. There are 10 slices by default. SIR is quick, and efficient
    for a monotone link. It misses a symmetric one, and does not resist bad predictors.

    Parameters
    ----------
    <<data>>
    <<slices>>
    <<rows>>
    <<strata>>

    References
    ----------
    Li, K.-C. (1991). Sliced inverse regression for dimension reduction. *Journal of the American
    Statistical Association*, 86, 316-327.

    Examples
    --------
    >>> import rdr
    >>> data, truth, _ = rdr.datasets.make_study1(rng=0)
    >>> results = rdr.SIR.from_formula("y ~ .", data).fit(ndim=1)
    >>> rdr.subspace_distance(results, truth) < 0.2
    True
    """

    title = "Sliced Inverse Regression"
    estimator_class = SIREstimator
    kinds = (*Sliced.kinds, Censored, Stratified)
    _robust_centers = False


class SAVE(Sliced):
    r"""Sliced average variance estimation.

    The directions are the leading eigenvectors of

    .. math:: \sum_h p_h (I - V_h)^2,

    where :math:`V_h` is the covariance of the whitened predictors in slice h of the response, and
    :math:`p_h` its share of the rows. There are 5 slices by default. SAVE sees a symmetric link.
    It needs many rows, and predictors that are nearly normal.

    Parameters
    ----------
    <<data>>
    <<slices>>
    <<rows>>

    References
    ----------
    Cook, R. D. and Weisberg, S. (1991). Comment on "Sliced inverse regression for dimension
    reduction". *Journal of the American Statistical Association*, 86, 328-332.

    Examples
    --------
    >>> import rdr
    >>> data, truth, _ = rdr.datasets.make_study1(model="III", rng=0)
    >>> results = rdr.SAVE.from_formula("y ~ .", data).fit(ndim=1)
    >>> rdr.subspace_distance(results, truth) < 0.3
    True
    """

    title = "Sliced Average Variance Estimation"
    estimator_class = SAVEEstimator
    usual_slices = 5


class DR(Sliced):
    r"""Directional regression, which sees both trends and symmetric links.

    The directions are the leading eigenvectors of

    .. math:: 2 \sum_h p_h (E_h zz^\top - I)^2 + 2 M^2 + 2 \operatorname{tr}(M) M,
              \qquad M = \sum_h p_h (E_h z) (E_h z)^\top,

    where :math:`E_h` averages the whitened predictors z over slice h of the response, and
    :math:`p_h` is its share of the rows. There are 5 slices by default. The predictors should be
    nearly normal.

    Parameters
    ----------
    <<data>>
    <<slices>>
    <<rows>>

    References
    ----------
    Li, B. and Wang, S. (2007). On directional regression for dimension reduction. *Journal of the
    American Statistical Association*, 102, 997-1008.

    Examples
    --------
    >>> import rdr
    >>> data, truth, _ = rdr.datasets.make_study1(model="III", rng=0)
    >>> results = rdr.DR.from_formula("y ~ .", data).fit(ndim=1)
    >>> rdr.subspace_distance(results, truth) < 0.3
    True
    """

    title = "Directional Regression"
    estimator_class = DREstimator
    usual_slices = 5


class Resistant(Sliced):
    """Base class of the sliced models that take a robust scatter."""

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        slices: Any = None,
        scatter: scatters.Scatter | str = "t",
        missing: str = "drop",
        **study: Unpack[Study],
    ) -> None:
        self.scatter = resolve("scatter", scatter, scatters.Scatter, scatters.NAMES)
        super().__init__(endog, exog, slices=slices, missing=missing, **study)
        self.settings["scatter"] = self.scatter

    def _single(self) -> SlicedEstimator:
        return self.estimator_class(self._nslices, self.scatter)


class SIME(Resistant):
    r"""Sliced inverse median estimation, which resists outlying predictors.

    The directions are the leading eigenvectors of

    .. math:: \sum_h p_h m_h m_h^\top,

    where :math:`m_h` is the spatial median of the robustly whitened predictors in slice h of the
    response, and :math:`p_h` its share of the rows. There are 6 slices by default. SIME misses a
    symmetric link.

    Parameters
    ----------
    <<data>>
    <<slices>>
    <<scatter>>
    <<rows>>

    References
    ----------
    <<robust paper>>

    Examples
    --------
    >>> import rdr
    >>> data, truth, _ = rdr.datasets.make_study1(rng=0)
    >>> results = rdr.SIME.from_formula("y ~ .", data).fit(ndim=1)
    >>> rdr.subspace_distance(results, truth) < 0.2
    True
    """

    title = "Sliced Inverse Median Estimation"
    estimator_class = SIMEEstimator
    usual_slices = 6


class WIRE(Resistant):
    r"""Weighted inverse regression, which resists outlying and inlying predictors.

    The directions are the leading eigenvectors of

    .. math:: \sum_h p_h m_h m_h^\top, \qquad m_h = E_h\, \kappa(\|z\|)\, z,

    where :math:`E_h` averages the robustly whitened predictors z over slice h of the response, and
    :math:`p_h` is its share of the rows. There are 10 slices by default. WIRE misses a symmetric
    link.

    Parameters
    ----------
    <<data>>
    weight : callable or {"balanced", "contour", "canonical"}
        :math:`\kappa`, as a function of an array of radii. The names stand for
        :math:`r / (1 + r^2)`, which discounts outliers and inliers alike, contour projection's
        :math:`1 / r`, and weighted canonical correlation's :math:`1 / (1 + r^2)`.
    <<slices>>
    <<scatter>>
    <<rows>>

    References
    ----------
    <<robust paper>>

    Examples
    --------
    >>> import rdr
    >>> data, truth, _ = rdr.datasets.make_study1(rng=0)
    >>> results = rdr.WIRE.from_formula("y ~ .", data).fit(ndim=1)
    >>> rdr.subspace_distance(results, truth) < 0.2
    True
    """

    title = "Weighted Inverse Regression"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        weight: Weight | str = "balanced",
        slices: Any = None,
        scatter: scatters.Scatter | str = "t",
        missing: str = "drop",
        **study: Unpack[Study],
    ) -> None:
        if not callable(weight):
            check_choice("weight", weight, WEIGHTS)
        self.weight = weight
        super().__init__(endog, exog, slices=slices, scatter=scatter, missing=missing, **study)
        self.settings["weight"] = weight

    def _single(self) -> SlicedEstimator:
        return WIREEstimator(self._nslices, self.scatter, self.weight)

    def _describe(self) -> dict[str, Any]:
        name = self.weight if isinstance(self.weight, str) else "custom"
        return super()._describe() | {"Weight": name}


class PHD(InverseRegression):
    r"""Principal Hessian directions.

    The directions are the eigenvectors, largest in magnitude first, of

    .. math:: E\, (y - \bar y)\, z z^\top,

    for the whitened predictors z. If those are normal, this is the average Hessian of the mean. So
    PHD finds curvature, and misses a linear trend. It does not resist outliers. The response must
    be numeric, or have two classes.

    Parameters
    ----------
    <<data>>
    residuals : bool
        Whether to use the residuals of a linear fit in place of the response.
    <<rows>>

    References
    ----------
    Li, K.-C. (1992). On principal Hessian directions for data visualization and dimension
    reduction: another application of Stein's lemma. *Journal of the American Statistical
    Association*, 87, 1025-1039.

    Examples
    --------
    >>> import rdr
    >>> data, truth, _ = rdr.datasets.make_study1(model="III", contamination=0, rng=0)
    >>> results = rdr.PHD.from_formula("y ~ .", data).fit(ndim=1)
    >>> rdr.subspace_distance(results, truth) < 0.4
    True
    """

    title = "Principal Hessian Directions"

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        residuals: bool = False,
        missing: str = "drop",
        **study: Unpack[Study],
    ) -> None:
        super().__init__(endog, exog, missing=missing, **study)
        if len(self.design.classes or ()) > 2:
            raise DataError(
                f"PHD needs a numeric response, and {self.design.response!r} is categorical. "
                "Use SAVE or DR."
            )
        self.residuals = bool(residuals)
        self.estimator = PHDEstimator(self.residuals)
        self.settings = {"residuals": self.residuals}

    def _describe(self) -> dict[str, Any]:
        return {"Based on": "residuals" if self.residuals else "response"}
