"""The part of `RenyiDR` that decides on a penalty, and on the dimension under one."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from rdr import penalties
from rdr._parts import check_choice, check_count, resolve
from rdr.diagnostics.validation import Choice
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimator
from rdr.estimators.penalized.estimator import PenalizedEstimator, Reduced
from rdr.estimators.penalized.plan import choose, is_hopeless_without_penalty, needs_comparing
from rdr.estimators.penalized.table import Table
from rdr.exceptions import DataError
from rdr.formula.checks import FEWEST_PENALIZED_ROWS
from rdr.models.base import DimensionReduction
from rdr.models.penalized import PenalizedResults
from rdr.models.renyi_results import RenyiResults
from rdr.sample.whitening import Whitened


class Penalizable(DimensionReduction):
    """A model that takes a `penalty`. Unless it is `automatic`, "auto" means none."""

    def __init__(
        self,
        endog: Any,
        exog: Any,
        penalty: penalties.Penalty | str | None,
        automatic: bool,
        **options: Any,
    ) -> None:
        self.penalty = _resolved(penalty)
        if self.penalty != "auto":
            self._penalized = self.penalty is not None
        elif automatic:
            self._penalized = None
        super().__init__(endog, exog, **options)
        if self._penalized and self.sample.nobs < FEWEST_PENALIZED_ROWS:
            raise DataError(f"A penalty needs at least {FEWEST_PENALIZED_ROWS} complete rows.")

    @cached_property
    def _table(self) -> Table:
        terms = np.zeros(len(self.design.names), int)
        for code, columns in enumerate(self.design.terms.values()):
            terms[columns] = code
        return Table(self.sample, terms)

    def _penalize(
        self, estimator: Estimator, ndim: int | None
    ) -> tuple[Estimator, dict[str, float]]:
        """Return the estimator under the penalty, if any, and the scores of those compared."""
        (n, p), needed = self.sample.x.shape, self._penalized or self.design.needs_penalty
        optional = self._penalized is None and n >= FEWEST_PENALIZED_ROWS
        if not (needed or (optional and needs_comparing(self.sample))):
            return estimator, {}
        needed = needed or is_hopeless_without_penalty(self.sample)
        if ndim is not None:
            ndim = check_count("ndim", ndim, 1, min(p, n // 2))
        penalty = self.penalty if isinstance(self.penalty, penalties.Penalty) else None
        plan, scores = choose(
            self.sample, self._table, penalty, None if needed else estimator, ndim
        )
        return PenalizedEstimator(estimator, plan, self._table) if plan else estimator, scores

    def _choose(self, estimator: Estimator, white: Whitened, runner: Runner) -> Choice:
        """Under a penalty, a direction must hold up on the features, and in their selection too."""
        if not (isinstance(estimator, PenalizedEstimator) and isinstance(white, Reduced)):
            return super()._choose(estimator, white, runner)
        rule = (
            "the evidence for each direction, net of the search for columns, and cross-validation"
        )
        most = white.features.most_ndim if estimator.plan.structure else 0
        if most <= 1:
            return Choice(most, rule)
        found = super()._choose(estimator.inner, white.inner, runner).ndim
        return Choice(int(np.clip(found, 1, most)), rule)

    def _results_class(self, estimator: Estimator) -> type[RenyiResults]:
        return PenalizedResults if isinstance(estimator, PenalizedEstimator) else RenyiResults

    @classmethod
    def _restore(cls, record: dict[str, Any]) -> Self:
        """A model from before there were penalties has none."""
        return super()._restore(record | {"settings": {"penalty": None} | record["settings"]})


def _resolved(penalty: penalties.Penalty | str | None) -> penalties.Penalty | str | None:
    """Return the penalty that a name stands for. None and "auto" stand for themselves."""
    if isinstance(penalty, str):
        penalty = penalty.lower()
        check_choice("penalty", penalty, ["auto", *penalties.NAMES])
    if penalty is None or penalty == "auto":
        return penalty
    return resolve("penalty", penalty, penalties.Penalty, penalties.NAMES)
