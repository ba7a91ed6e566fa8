"""The working model of a pair's sum given its difference, or of the difference given the sum."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy.linalg import block_diag

from rdr._typing import Array
from rdr.estimators.renyi.flexibility import Terms
from rdr.estimators.renyi.row_gradients import RowGradients
from rdr.estimators.renyi.transformation_model import IntervalLikelihoods, TransformationModel
from rdr.estimators.renyi.working_models import Likelihoods, Margin
from rdr.sample.multiple import Partnered

CONSTANT_VARIANCE = 0.1  # Of b's constant, which is near 0 as the two are uncorrelated overall.


class PartnerModel(TransformationModel):
    r"""The model :math:`T(y) = m(u) + b(u) v + s(u) \varepsilon`, where v is the row's partner.

    The spreads of a sum and a difference are two of the three entries of a pair's covariance, and
    b gives the third. The two are uncorrelated overall, so v says little unless u does. The
    coefficients of b follow those of log s, and shrink with m's curved terms.
    """

    def __init__(self, margin: Margin, rows: Array, ndim: int) -> None:
        super().__init__(margin, rows, ndim)
        self.partner = cast(Partnered, margin.response).partner[rows]
        m, count = self.sizes.sum(), self.sizes[1]
        self.sizes = np.append(self.sizes, count)
        of_slope = np.eye(count) / CONSTANT_VARIANCE
        self.precision = block_diag(self.precision[:m, :m], of_slope, self.precision[m:, m:])
        both = self.link_terms, self.polynomials.shrinking(m, count, lowest=2)
        self.link_terms = Terms(*map(np.concatenate, zip(*both, strict=True)))

    def at(self, variates: Array, coefficients: Array) -> Likelihoods:
        return _PartnerLikelihoods(self, variates, coefficients)


class _PartnerLikelihoods(IntervalLikelihoods):
    """The location is m + b v, so a derivative in b is v times that in m."""

    model: PartnerModel

    def _location_and_scale(self) -> Array:
        link, log_scale, slope = self.surfaces.heights
        return np.array([link + slope * self.model.partner, log_scale])

    def _through_ends(self, grad_ends: Array) -> RowGradients:
        rows = super()._through_ends(grad_ends)
        return replace(
            rows, heights=np.vstack([rows.heights, rows.heights[0] * self.model.partner])
        )
