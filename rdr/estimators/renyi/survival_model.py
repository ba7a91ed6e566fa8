"""The working model of censored times, whose errors may be normal or give proportional hazards."""

from dataclasses import fields, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, ndtri_exp

from rdr._typing import Array
from rdr.estimators.renyi.interval_kernel import IntervalKernelEstimate
from rdr.estimators.renyi.intervals import curvature_roots, interval_ratios
from rdr.estimators.renyi.kernel_ratio import KernelEstimate
from rdr.estimators.renyi.row_gradients import RowGradients
from rdr.estimators.renyi.transformation_model import IntervalLikelihoods, TransformationModel
from rdr.estimators.renyi.working_models import Likelihoods, Margin

# The prior of the logit of lambda. It is vague, and leans toward proportional hazards.
SHAPE_MEAN, SHAPE_VARIANCE = 1.0, 4.0
# The extreme-value law is given the standard normal's median, and its density there.
LOG_HAZARD, HAZARD_SLOPE = np.log(np.log(2)), np.sqrt(2 / np.pi) / np.log(2)
LIMITS = (-100.0, 5.0)  # Of an error. Beyond them that law has no mass, and its terms overflow.


class SurvivalModel(TransformationModel):
    r"""A `TransformationModel` with the error law :math:`\Phi((1 - \lambda) e + \lambda g(e))`.

    Here g takes the extreme-value law to the normal one. So :math:`\lambda = 0` is a log-normal
    model, and :math:`\lambda = 1` is Cox's. Normal errors would give the earliest events too much
    weight where hazards are proportional. The logit of :math:`\lambda` less its prior
    mean is the last plain coefficient.
    """

    def __init__(self, margin: Margin, rows: Array, ndim: int) -> None:
        super().__init__(margin, rows, ndim)
        m = self.sizes.sum()
        blocks = self.precision[:m, :m], 1 / SHAPE_VARIANCE, self.precision[m:, m:]
        self.precision = block_diag(*blocks)

    def at(self, variates: Array, coefficients: Array) -> Likelihoods:
        return _SurvivalLikelihoods(self, variates, coefficients)

    def kernel_part(self, estimate: KernelEstimate) -> KernelEstimate:
        settings = {field.name: getattr(estimate, field.name) for field in fields(estimate)}
        return IntervalKernelEstimate(**settings, intervals=self.intervals)


class _SurvivalLikelihoods(IntervalLikelihoods):
    r"""An end e has the normal score :math:`t = e + \lambda (g(e) - e)`.

    Its derivative is :math:`1 + \lambda (g' - 1)` in e, and :math:`\lambda (1 - \lambda) (g - e)`
    in the logit.
    """

    def __init__(self, model: SurvivalModel, variates: Array, coefficients: Array) -> None:
        super().__init__(model, variates, coefficients)
        share = expit(coefficients[-model.nlogs - 1] + SHAPE_MEAN)
        warped, rates = _extreme_value_scores(self.ends)
        self.in_ends = 1 + share * (rates - 1)
        self.in_logit = share * (1 - share) * (warped - self.ends)
        scores = self.ends + share * (warped - self.ends)
        standard = np.ones(model.nlogs), np.zeros_like(scores)
        self.values, self.grad_scores, self.scores, _ = interval_ratios(
            scores, model.mass, *standard
        )
        self.grad_ends = self.grad_scores * self.in_ends

    def gradients(self, weights: Array) -> RowGradients:
        return self._through_scores(self.grad_scores * weights)

    def curvature_roots(self, weights: Array) -> list[RowGradients]:
        return [*map(self._through_scores, curvature_roots(self.grad_scores, self.scores, weights))]

    def _through_scores(self, grad_scores: Array) -> RowGradients:
        rows = self._through_ends(grad_scores * self.in_ends)
        return replace(
            rows, other=np.vstack([(grad_scores * self.in_logit).sum(axis=0), rows.other])
        )


def _extreme_value_scores(errors: Array) -> tuple[Array, Array]:
    r"""Return :math:`g = \Phi^{-1}(1 - \exp(-H))` and :math:`g' = c H \exp(-H) / \phi(g)`.

    The cumulative hazard H has a logarithm that is linear in the error, with the slope c.
    """
    logs = LOG_HAZARD + HAZARD_SLOPE * np.clip(errors, *LIMITS)
    hazards = np.exp(logs)
    scores = -ndtri_exp(-hazards)
    inside = (errors > LIMITS[0]) & (errors < LIMITS[1])
    return scores, inside * HAZARD_SLOPE * np.sqrt(2 * np.pi) * np.exp(
        logs - hazards + scores**2 / 2
    )
