"""What all models share: the two ways in, and the steps of a fit."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self, Unpack

import numpy as np
import pandas as pd
from statsmodels.base.model import Model

from rdr import storage
from rdr._parallel import single_blas_thread, threads
from rdr._parts import check_count
from rdr.diagnostics.validation import Choice, choose_dimension
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimate, Estimator
from rdr.exceptions import ConvergenceWarning, DataError
from rdr.formula import sources
from rdr.formula.design import Design
from rdr.formula.sources import Source
from rdr.formula.strata import within_strata
from rdr.formula.study import ARGUMENTS, Study
from rdr.formula.tables import along, as_frame, subset_positions
from rdr.models import docstrings
from rdr.models.readonly import ReadOnly
from rdr.models.results import DimensionReductionResults
from rdr.models.results.reduction import Solution
from rdr.sample.responses import Classes, Numeric, Ordered, Response
from rdr.sample.stratified import Stratified
from rdr.sample.whitening import Whitened

THREADED_CELLS = 30_000  # Below this, handing work to threads costs more than it saves.


class DimensionReduction(Model, ReadOnly):
    """Base class of the models. A model's settings and data are read-only."""

    title: ClassVar[str]
    per_row: ClassVar[tuple[str, ...]] = ()  # Arguments that may hold one value for each row.
    results_class: ClassVar[type[DimensionReductionResults]] = DimensionReductionResults
    kinds: ClassVar[tuple[type[Response], ...]] = (Numeric, Ordered, Classes)  # That it can fit.
    _robust_centers: ClassVar[bool] = True  # Whether strata are centred at their medians.
    estimator: Estimator
    settings: dict[str, Any]  # The constructor's keywords, as a saved result holds them.
    _penalized: bool | None = False  # As `Design` takes it.

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ and docstrings.filled(cls.__doc__)

    def __init__(
        self, endog: Any, exog: Any, *, missing: str = "drop", **study: Unpack[Study]
    ) -> None:
        for unknown in study.keys() - ARGUMENTS:
            raise TypeError(f"{type(self).__name__} got an unexpected keyword {unknown!r}.")
        source = endog if isinstance(endog, Source) else sources.from_matrix(endog, exog, study)
        with single_blas_thread():
            self.design = Design(source, missing, self._penalized)
        self.sample, self.settings, self.formula = self.design.sample, {}, source.text
        self._check_kind(self.sample.response)
        self.offsets = None  # Of each stratum's predictors, which `sample` has had taken off.
        if self.design.strata_labels is not None:
            self.sample, self.offsets = within_strata(self.design, self._robust_centers)
        y, x = self.sample.response.values, self.design.sample.x
        labelled = pd.Series if y.ndim == 1 else pd.DataFrame
        super().__init__(labelled(y, self.design.index, copy=True), x, hasconst=False)
        self.endog = self.data.endog = y
        self.data.xnames, self.data.ynames = self.design.names, self.design.response

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, subset: Any = None, *, eval_env: int = 0, **settings: Any
    ) -> Self:
        """Create a model from a formula and a table.

        Parameters
        ----------
        formula : str
            Such as ``"np.log(y) ~ x1 + C(g) + x1:x2"``, ``"y ~ ."`` or ``"y ~ . - id"``. It may
            call the caller's own functions, and is run as code. Any column name may be written
            between backticks.
        data : DataFrame or dict
            A pandas or polars frame, or a dict of columns.
        subset : array_like, optional
            A mask of the rows to use, or their labels.
        eval_env : int
            How many calls further up to look for the functions that the formula uses.
        **settings
            The keywords of the model's constructor.

        Returns
        -------
        DimensionReduction
            The model, of the class on which this was called.
        """
        frame = as_frame(data)
        rows = None if subset is None else subset_positions(frame.index, subset)
        for name in cls.per_row:
            if (
                rows is not None
                and np.ndim(settings.get(name, 0))
                and len(settings[name]) == len(frame)
            ):
                settings[name] = along(settings[name], frame.index, name).iloc[rows]
        caller = sources.caller_namespace(eval_env + 1)
        study = {name: settings.pop(name) for name in ARGUMENTS if name in settings}
        return cls(sources.from_formula(formula, frame, rows, caller, study), None, **settings)

    @abstractmethod
    def _describe(self) -> dict[str, Any]:
        """Return the settings that a summary shows."""

    def fit(self, ndim: int | None = None) -> DimensionReductionResults:
        """Estimate the central subspace.

        Parameters
        ----------
        ndim : int, optional
            Its dimension. By default it is chosen from the data, and may be 0.

        Returns
        -------
        DimensionReductionResults
        """
        return self._fit(self.estimator, ndim, self.estimator.fit, Runner())

    def predict(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuse: directions alone do not predict. Call `predict` on the results of `fit`."""
        raise NotImplementedError(
            "Directions alone do not give predictions, since the link is estimated too. Call "
            "model.fit().predict(exog), or model.fit().transform(exog) for the variates."
        )

    def _check_kind(self, response: Response) -> None:
        """Refuse a kind of response for which the method is not defined."""
        if type(response) not in self.kinds:
            raise DataError(
                f"{type(self).__name__} cannot take {response.description}. Use RenyiDR or SIR."
            )
        if isinstance(response, Stratified):
            self._check_kind(response.pooled)

    def _fit(
        self,
        estimator: Estimator,
        ndim: int | None,
        search: Callable[[Whitened, int], Estimate],
        runner: Runner,
    ) -> DimensionReductionResults:
        n_jobs = runner.n_jobs if self.sample.x.size > THREADED_CELLS else 1
        with single_blas_thread():
            with threads(n_jobs):
                white = estimator.whiten(self.sample)
            if ndim is None:
                choice = self._choose(estimator, white, runner)
            else:
                choice = Choice(check_count("ndim", ndim, 1, estimator.max_ndim(white)))
            with threads(n_jobs):
                return self._results(estimator, search(white, choice.ndim), choice)

    def _choose(self, estimator: Estimator, white: Whitened, runner: Runner) -> Choice:
        """Return the dimension that the data support."""
        return choose_dimension(estimator, white, runner)

    def _results(
        self, estimator: Estimator, estimate: Estimate, choice: Choice
    ) -> DimensionReductionResults:
        if not estimate.converged:
            message = "The search stopped before it converged. Raise maxiter, or lower ndim."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        estimate = estimate.oriented()
        solution = Solution.of(estimate, choice)
        return self._results_class(estimator)(self, estimator, solution, estimate)

    def _results_class(self, estimator: Estimator) -> type[DimensionReductionResults]:
        return self.results_class

    def _record(self) -> dict[str, Any]:
        """Return the model as plain values."""
        return {
            "class": type(self),
            "source": self.design.source.record(),
            "settings": dict(self.settings),
        }

    @classmethod
    def _restore(cls, record: dict[str, Any]) -> Self:
        """Return the model that `_record` described."""
        return cls(Source.restore(record["source"]), None, **record["settings"])

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.reduce(self._record())
