"""A fitted reduction: its directions, and the variates that they give."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.model import Results

from rdr._parallel import single_blas_thread
from rdr._typing import Array
from rdr.diagnostics.refits import sensitivity
from rdr.diagnostics.validation import Choice
from rdr.estimators.base import Estimate, Estimator, Sensitivity
from rdr.formula.design import Design
from rdr.formula.strata import strata_of
from rdr.report.tables import Table
from rdr.subspace import align, distance, orthonormal

REPRODUCED = 1e-9  # A fit this near a saved one differs from it by rounding error.


@dataclass(frozen=True, eq=False)
class Solution:
    """What a fit found, and all that is saved of it. Its variates are ``(x - center) @ params``.

    Attributes
    ----------
    chosen_by : str or None
        The words that complete "The dimension was chosen by", unless the user chose it.
    gains : ndarray
        The held-out evidence for that choice, as in `Choice`.
    rotation : ndarray
        The orthogonal k x k matrix by which the estimate's directions were turned into `params`.
    """

    params: Array
    center: Array
    converged: bool
    eigenvalues: Array
    chosen_by: str | None
    gains: Array
    rotation: Array

    @classmethod
    def of(cls, estimate: Estimate, choice: Choice) -> "Solution":
        """Return what an estimate comes to in the predictors' units."""
        center, unturned = estimate.white.whitening.center, np.eye(estimate.ndim)
        found = estimate.converged, estimate.eigenvalues
        return cls(estimate.params, center, *found, choice.chosen_by, choice.gains, unturned)

    @property
    def choice(self) -> Choice:
        """The dimension, and how it was chosen."""
        return Choice(self.params.shape[1], self.chosen_by, self.gains)

    @property
    def unrotated(self) -> Array:
        """The directions in the estimate's own basis, for work that a rotation must not change."""
        return self.params @ self.rotation.T

    @property
    def is_rotated(self) -> bool:
        """Whether the directions are other than the estimate's own."""
        return not np.array_equal(self.rotation, np.eye(len(self.rotation)))


class Reduction(Results):
    """The base of each group of methods in the results.

    A group adds to the summary by extending `_facts`, `_tables` and `_notes`.
    """

    def __init__(
        self, model: Any, estimator: Estimator, solution: Solution, estimate: Estimate | None = None
    ) -> None:
        self.model, self.estimator, self.solution = model, estimator, solution
        self.design: Design = model.design
        self.ndim, self.nobs = solution.params.shape[1], len(self.design.index)
        self.converged, self.chosen_by, self.k_constant = solution.converged, solution.chosen_by, 0
        self._estimate = estimate

    @property
    def params(self) -> pd.DataFrame:
        """The p x ndim directions, in the predictors' units.

        The variates have unit scatter and are uncorrelated under it. Directions come in order of
        strength. Each variate rises with the response or, if it has no clear trend, has its largest
        standardized loading positive.
        """
        return self._by_predictor(self.solution.params)

    @property
    def standardized_params(self) -> pd.DataFrame:
        """The directions per standard deviation of each predictor, under the model's scatter."""
        return self.params.mul(self.estimate.white.whitening.spreads, axis=0)

    @property
    def variates(self) -> pd.DataFrame:
        """The reduced predictors of the rows that were used, centred."""
        return self.transform(None)

    def transform(self, data: Any = None, *, exog: Any = None) -> pd.DataFrame:
        """Return the variates of new data, with NaN in the place of an incomplete row.

        Parameters
        ----------
        data : DataFrame or array_like, optional
            New rows. Columns are matched by name, and the response need not be there. By default,
            the rows of the fit.
        exog : DataFrame or array_like, optional
            statsmodels' name for `data`.

        Returns
        -------
        DataFrame
            A row for each of the data's, and a column for each direction.
        """
        data = new_rows(data, exog)
        frame = pd.DataFrame(*self._reduce(data, self.solution)[:2], self._directions(self.ndim))
        return self.design.once(frame) if data is None else frame

    @property
    def estimate(self) -> Estimate:
        """The estimate on plain arrays, from which diagnostics and predictions work.

        :meta private:
        """
        if self._estimate is None:
            with single_blas_thread():
                self._estimate = self._fit_again()
        return self._estimate

    def _fit_again(self) -> Estimate:
        """Return the estimate of a loaded result, in the basis that is nearest the saved one.

        The default search reproduces a fit that it made. One that came from other starts, or from
        an earlier release, is followed to the nearest maximum of the current method.
        """

        def saved(estimate: Estimate) -> Array:
            return orthonormal(estimate.white.whitening.to_whitened(self.solution.unrotated))

        def gap(estimate: Estimate) -> float:
            return float(distance(estimate.basis, saved(estimate), "spectral"))

        white = self.estimator.whiten(self.model.sample)
        estimate = self.estimator.fit(white, self.ndim)
        if self.ndim and gap(estimate) > REPRODUCED:
            start = Estimate(estimate.white, saved(estimate))
            estimate = min(estimate, self.estimator.fit(white, self.ndim, start), key=gap)
        return replace(estimate, basis=align(estimate.basis, saved(estimate)))

    @property
    def _current(self) -> Solution:
        """The solution under the current method, and unrotated, from which predictions work."""
        return Solution.of(self.estimate, self.solution.choice)

    @cached_property
    def _sensitivity(self) -> Sensitivity:
        with single_blas_thread():
            return sensitivity(self.estimator, self.estimate)

    def _facts(self) -> dict[str, Any]:
        """Return further figures for the top of the summary."""
        return {}

    def _tables(self, alpha: float) -> list[Table]:
        """Return the summary's tables after the first."""
        return []

    def _notes(self) -> list[str]:
        """Return the summary's notes."""
        return []

    def _reduce(self, data: Any, solution: Solution) -> tuple[Array, pd.Index, Array]:
        """Return the variates of some data, the rows' labels, and which rows are complete."""
        design = self.design
        x, index = (design.sample.x, design.index) if data is None else design.predictors(data)
        with np.errstate(over="ignore"):
            variates = (x - solution.center) @ solution.params
        return variates, index, np.isnan(x).sum(axis=1) == 0

    def _reduce_within_strata(self, data: Any, strata: Any) -> tuple[Array, pd.Index, Array, Array]:
        """Return `_reduce` in the estimate's own coordinates, and each row's stratum.

        Those coordinates are centred within strata. Without strata, every row's code is 0.
        """
        variates, index, known = self._reduce(data, self._current)
        if self.model.offsets is None:
            if strata is not None:
                raise ValueError("The model has no strata.")
            return variates, index, known, np.zeros(len(index), int)
        if data is None and strata is None:
            codes = self.design.sample.response.strata  # type: ignore[attr-defined]
        else:
            codes = strata_of(self.design, data, index, strata)
        variates = variates - (self.model.offsets @ self.estimate.params)[codes]
        return variates, index, known & (codes >= 0), codes

    def _by_predictor(self, values: Array) -> pd.DataFrame:
        names = _index_of(*self.design.names).view()
        return pd.DataFrame(values, names, self._directions(self.ndim), copy=True)

    @staticmethod
    def _directions(count: int) -> pd.Index:
        return _index_of(*(f"dir{i + 1}" for i in range(count))).view()

    def _need_directions(self, what: str) -> None:
        if not self.ndim:
            raise ValueError(f"No structure was found, so there is no {what}. Pass ndim to fit().")


@lru_cache(16, typed=True)
def _index_of(*labels: Hashable) -> pd.Index:
    """Return an index to take views of. Making one of text takes a twentieth of a small fit."""
    return pd.Index(list(labels), tupleize_cols=False)


def new_rows(data: Any, exog: Any) -> Any:
    """Return whichever of the two names for new rows was used."""
    if data is not None and exog is not None:
        raise TypeError("Give data or exog, not both: they are two names for the new rows.")
    return exog if data is None else data
