"""The refined density ratio: a mixture of a working model, a kernel estimate and contamination."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self, cast

import numpy as np

from rdr._parallel import thread_map
from rdr._typing import Array
from rdr.estimators.renyi.blocks import Partition
from rdr.estimators.renyi.flexibility import Flexibility
from rdr.estimators.renyi.kernel_ratio import SHRINKAGE, kernel_estimates
from rdr.estimators.renyi.logit_model import MultinomialLogit
from rdr.estimators.renyi.partner_model import PartnerModel
from rdr.estimators.renyi.proportions import log_prior, mixed
from rdr.estimators.renyi.ratios import BatchRatio, DensityRatio, Derivatives, Ratios
from rdr.estimators.renyi.survival_model import SurvivalModel
from rdr.estimators.renyi.transformation_model import TransformationModel
from rdr.estimators.renyi.working_models import Margin, WorkingModel
from rdr.optimize.objective import Evaluation
from rdr.optimize.point import Point
from rdr.sample.censored import Censored
from rdr.sample.inclusive import inclusive
from rdr.sample.multiple import Partnered
from rdr.sample.responses import Classes, Numeric, Ordered, Response
from rdr.sample.whitening import Whitened
from rdr.subspace import orthonormal

WORKING_MODELS: dict[type[Response], type[WorkingModel]] = {
    Numeric: TransformationModel,
    Ordered: TransformationModel,
    Classes: MultinomialLogit,
    Censored: SurvivalModel,
    Partnered: PartnerModel,
}

EXACT_ROWS = 600  # Up to here, every row is paired with every other. Then the blocks shrink ...
BLOCK_ROWS = 300  # ... at a constant cost until they have this size, which loses little accuracy.
# For the working model, the kernel estimate and each kind of contamination. A faint signal cannot
# tell the three apart, and the working model's count then keeps the others from fitting noise.
PSEUDO_COUNTS = (30.0, 0.5, 0.3)
# Many loadings could fit some rows exactly and leave the rest to the other parts. So the working
# model's count grows by this many for each unit of crowding.
CROWDED_COUNT = 10.0
START_ODDS = (1.0, 0.05, 0.01)  # The search begins by trusting the working model.
# Under the prior, a contamination has odds of 1 in 100. This makes them 1 in 2 that the
# predictors of the most isolated rows are gross.
ISOLATED_ODDS = 50.0


@dataclass(frozen=True, eq=False)
class Mixture(BatchRatio):
    r""":math:`r_i = \pi_0 g_i + \pi_1 k_i + \sum_c \pi_c b_{ci}`, on one batch.

    Here g is the working model, k the kernel estimate and b the contamination. That puts a floor
    under every ratio, so a gross outlier has almost no influence. The coefficients are the working
    model's, and then the log odds of each other proportion against :math:`\pi_0`.

    The last contamination is gross predictors. Its odds in a row are multiplied by that row's
    `isolation`, which is 0 in the body of the sample. If most isolated rows disagree with the fit,
    its proportion grows, and the fit then gains little by bending toward any one of them.
    """

    model: WorkingModel
    kernel: BatchRatio
    weights: Array
    isolation: Array
    crowding: float = 0.0  # The number of free loadings, squared, over that of rows.

    @property
    def nlogs(self) -> int:  # type: ignore[override]
        return self.model.nlogs + len(self.pseudo_counts) - 1

    @property
    def kernel_part(self) -> BatchRatio:
        return self.kernel

    def with_kernel_part(self, part: BatchRatio) -> BatchRatio:
        return replace(self, kernel=part)

    @cached_property
    def pseudo_counts(self) -> Array:
        """The Dirichlet prior's count for each proportion."""
        counts = np.repeat(PSEUDO_COUNTS, [1, 1, len(self.model.contamination) + 1])
        counts[0] += CROWDED_COUNT * self.crowding
        return counts

    def at(self, variates: Array, coefficients: Array) -> "MixtureRatios":
        return MixtureRatios(self, variates, coefficients)

    def start(self, variates: Array) -> Array:
        odds = np.repeat(START_ODDS, [0, 1, len(self.model.contamination) + 1])
        return np.concatenate([self.model.start(variates, self.weights), np.log(odds)])

    def log_prior(self, coefficients: Array, curvature: bool) -> Evaluation:
        value, gradient = log_prior(coefficients, self.model.precision, self.pseudo_counts)
        return Evaluation(value, gradient, self._prior_curvature if curvature else None)

    @cached_property
    def _prior_curvature(self) -> Array:
        m = len(self.model.precision)
        curvature = np.diag(np.concatenate([np.zeros(m), self.pseudo_counts[1:]]))
        curvature[:m, :m] = self.model.precision
        return curvature


class MixtureRatios(Ratios):
    """A `Mixture` at one point. `posterior` has a row for g, for k and for each b."""

    def __init__(self, mixture: Mixture, variates: Array, coefficients: Array) -> None:
        model = mixture.model
        self.kernel = mixture.kernel.at(variates, coefficients[:0])
        self.model = model.at(variates, coefficients[: len(model.precision)])
        parts = self.model.values, self.kernel.values, model.contamination, mixture.isolation
        log_odds = coefficients[len(model.precision) :]
        self.proportions, self.values, self.posterior = mixed(log_odds, *parts)

    def derivatives(self, grad_log: Array) -> Derivatives:
        return _MixtureDerivatives(self, grad_log)

    def uncontaminated(self) -> Array:
        """Return the ratios without the contamination's floor."""
        return self.values * self.posterior[:2].sum(axis=0) / self.proportions[:2].sum(axis=0)


class _MixtureDerivatives(Derivatives):
    r"""Part c holds the posterior share :math:`\tau_{ci}` of :math:`r_i`.

    So :math:`\partial \log r_i = \sum_c \tau_{ci}\, \partial \log (\text{part } c)`, and the
    derivative of :math:`\log r_i` in the log odds of c is :math:`\tau_{ci} - \pi_c`.
    """

    def __init__(self, ratios: MixtureRatios, grad_log: Array) -> None:
        self.model, self.grad_log, posterior = ratios.model, grad_log, ratios.posterior
        self.in_odds = posterior[1:] - ratios.proportions[1:]
        self.model_weights = grad_log * posterior[0]
        self.kernel = ratios.kernel.derivatives(grad_log * posterior[1])
        in_variates, in_model = self.model.gradients(self.model_weights).summed()
        in_variates += self.kernel.grad_variates
        super().__init__(in_variates, np.concatenate([in_model, self.in_odds @ grad_log]))

    def add_curvature(self, curvature: Array, rest: Array) -> None:
        self.kernel.add_curvature(curvature, rest)
        odds = len(curvature) - len(self.in_odds)
        curvature[odds:, odds:] += self.in_odds * self.grad_log @ self.in_odds.T
        for root in self.model.curvature_roots(self.model_weights):
            root.add_outer_products(curvature, rest)

    def row_curvature(self, rest: Array) -> Array:
        jacobian = self.model.curvature_roots(self.model_weights)[0].jacobian(rest)
        return np.vstack([jacobian, np.zeros_like(self.in_odds)])

    def grad_weights(self) -> Array:
        return self.kernel.grad_weights()

    def grad_response(self) -> Array:
        """Follow the ranks through the working model. The other parts are too smooth to matter."""
        return self.model.grad_intervals(self.model_weights)


@dataclass(frozen=True)
class MixtureRatio(DensityRatio):
    """The refined ratio: a `Mixture` on the response's ranks, with robustness weights."""

    flexibility: Flexibility = field(default_factory=Flexibility)
    adapts: ClassVar[bool] = True

    def rows_paired(self, nobs: int) -> int:
        return min(self.block_size or max(EXACT_ROWS**2 // nobs, BLOCK_ROWS), nobs)

    def rows(self, white: Whitened) -> Whitened:
        return inclusive(white)

    def tuned(self, batch: BatchRatio, point: Point, there: Evaluation, nobs: int) -> Self:
        model = cast(Mixture, batch).model
        chosen = self.flexibility.chosen(model.link_terms, model.scale_terms, point, there, nobs)
        return replace(self, flexibility=chosen)

    def with_own_prior(self, batch: BatchRatio) -> BatchRatio:
        assert isinstance(batch, Mixture)
        return replace(batch, model=batch.model.under(self.flexibility))

    def weights(self, white: Whitened) -> Array:
        # The mixture itself discounts a distant row that is wrong, so distance need do less.
        return white.weights * np.sqrt(white.robustness)

    def on_batches(self, white: Whitened, partition: Partition, ndim: int) -> list[BatchRatio]:
        margin = Margin(white.response, self.weights(white), partition.nobs)
        model_class, batches = _working_model(white.response), partition.batches
        models = thread_map(
            lambda rows: model_class(margin, rows, ndim).under(self.flexibility), batches
        )
        coordinates = np.empty(white.nobs)
        for rows, model in zip(batches, models, strict=True):
            coordinates[rows] = model.coordinates
        kernels = kernel_estimates(self, white, partition, ndim, coordinates, SHRINKAGE)
        isolation = ISOLATED_ODDS * (1 - np.sqrt(white.robustness))
        crowding = ((white.z.shape[1] - ndim) * ndim) ** 2 / partition.nobs
        return [
            Mixture(model, model.kernel_part(kernel), kernel.weights, isolation[rows], crowding)
            for model, kernel, rows in zip(models, kernels, batches, strict=True)
        ]

    def through_response(self, white: Whitened, grad_response: Array) -> Array:
        return white.response.through_ranks(self.weights(white), grad_response)

    def canonical(self, basis: Array) -> Array:
        return orthonormal(basis)

    def unmodelled_leverage(self, white: Whitened) -> Array:
        return np.zeros(white.nobs)


def _working_model(response: Response) -> type[WorkingModel]:
    """Two values are classes, in whatever type they come: they give a transformation no scale."""
    binary = type(response) in (Numeric, Ordered) and response.levels.max() == 1
    return WORKING_MODELS[Classes if binary else type(response)]
