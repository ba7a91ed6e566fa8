"""Reading the directions: correlations, the terms' importance, and an easier basis."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from rdr._parallel import single_blas_thread
from rdr._parts import check_choice
from rdr.diagnostics import interpretation
from rdr.formula.labels import margins
from rdr.models.results.reduction import Reduction


class Interpretation(Reduction):
    """The part of the results that says what the directions mean."""

    @property
    def correlations(self) -> pd.DataFrame:
        """The p x ndim correlations of each predictor with each variate.

        Rows count by their case weights. Under a robust scatter they also count by their robustness
        weights, so that a gross cell has no say. A constant column has NaN.
        """
        fit = self.estimate.white, self.solution.params, self.estimator.scatter.robust
        with single_blas_thread():
            return self._by_predictor(interpretation.correlations(*fit))

    @property
    def importance(self) -> pd.Series:
        """Each term's share of the variates. The shares sum to 1, or are 0 if `ndim` is.

        Among uncorrelated terms, it is the share of the variates' variance that a term supplies.
        Near copies divide theirs. It does not depend on the basis, a factor's coding or a column's
        units. Every direction counts alike, and rows count as in `correlations`.
        """
        terms, lower = self.design.terms, margins(self.design)
        fit = self.estimate.white, self.solution.params, self.estimator.scatter.robust
        with single_blas_thread():
            shares = interpretation.importance(*fit, [(terms[t], lower[t]) for t in terms])
        index = pd.Index(list(terms), name="term", tupleize_cols=False)
        return pd.Series(shares, index, name="importance")

    def rotate(self, method: str = "varimax") -> Self:
        """Return results for the same subspace and predictions, in an easier basis.

        Parameters
        ----------
        method : {"varimax"}
            Varimax makes each direction load on few predictors, as judged by `standardized_params`.

        Returns
        -------
        DimensionReductionResults
            Its variates still have unit scatter and no correlation. Each direction takes the place
            of the one that it is nearest, and is signed as usual. The standard errors take the
            rotation as given.
        """
        check_choice("method", method, ("varimax",))
        estimate, solution = self.estimate, self.solution
        if self.ndim > 1:
            rotation = interpretation.varimax(self.standardized_params.to_numpy())
            rotation = rotation[:, linear_sum_assignment(-np.abs(rotation))[1]]
            turned = replace(estimate, basis=estimate.basis @ solution.rotation @ rotation)
            rotation *= np.sign((turned.oriented().basis * turned.basis).sum(axis=0))
            solution = replace(
                solution, params=solution.params @ rotation, rotation=solution.rotation @ rotation
            )
        return type(self)(self.model, self.estimator, solution, estimate)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | ({"Rotation": "varimax"} if self.solution.is_rotated else {})

    def _notes(self) -> list[str]:
        note = "The directions are rotated, so their order is not that of strength."
        return super()._notes() + [note] * self.solution.is_rotated
