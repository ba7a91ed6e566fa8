"""A sliced method for several responses: the mean of its matrices for their `components`."""

from dataclasses import dataclass, replace

import numpy as np

from rdr.estimators.base import DimensionTest, Estimate, Estimator
from rdr.estimators.components import components
from rdr.estimators.inverse.spectral import SpectralEstimator
from rdr.sample.whitening import Whitened
from rdr.scatter import Scatter


@dataclass(frozen=True)
class PooledEstimator(Estimator):
    """Slicing all responses at once would leave too few rows in a slice, so each is cut apart."""

    single: SpectralEstimator
    scatter: Scatter

    def fit(self, white: Whitened, ndim: int, start: Estimate | None = None) -> Estimate:
        samples = (white.sample.with_response(each) for each in components(white))
        matrices = [self.single.candidate(replace(white, sample=each)).matrix for each in samples]
        return Estimate.from_matrix(white, np.mean(matrices, axis=0), ndim)

    def dimension_test(self, white: Whitened, ndim: int) -> DimensionTest:
        """Treat all coordinates alike, since a permutation mixes the tied ones with the others."""
        return super().dimension_test(white.with_predictors(white.z), ndim)
