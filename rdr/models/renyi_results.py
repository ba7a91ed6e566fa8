"""What the results of `RenyiDR` have beyond the others'."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from rdr._parallel import single_blas_thread
from rdr.estimators.base import Estimate
from rdr.estimators.renyi.estimator import RenyiEstimator
from rdr.models.alpha import AlphaDiagnostics
from rdr.penalties import Penalty

if TYPE_CHECKING:
    from rdr.models.renyi import RenyiDR


class RenyiResults(AlphaDiagnostics):
    """The results of `RenyiDR`.

    Attributes
    ----------
    penalty_scores : dict
        The mean held-out log density ratio of each penalty that was compared, if any were.
    """

    model: "RenyiDR"
    penalty_scores: Mapping[str, float] = MappingProxyType({})

    @property
    def penalty(self) -> Penalty | None:
        """The penalty that was used, if any."""
        return None

    @cached_property
    def objective(self) -> float:
        """The sample index of the fitted subspace: ``model.objective(params)``."""
        if not self.ndim:
            return 0.0
        estimate = self._searched
        with single_blas_thread():
            return self._search.objective(estimate.white, estimate.basis, estimate)

    @property
    def _search(self) -> RenyiEstimator:
        """The estimator that maximised the index."""
        return self.estimator

    @property
    def _searched(self) -> Estimate:
        """And its estimate."""
        return self.estimate

    def _facts(self) -> dict[str, Any]:
        search = "successive" if self._search.successive else "direct"
        facts = {"Index": self.objective, "Search": search, "Converged": str(self.converged)}
        return facts | {"Penalty": "none"} | super()._facts()

    def _notes(self) -> list[str]:
        notes, block = super()._notes(), self._search.ratio.rows_paired(self.nobs)
        if block < self.nobs:
            notes.append(
                "The index is approximate: its kernel part pairs each row with a block of "
                f"{block:,} others, so that time and memory grow linearly with the rows."
            )
        if len(self.penalty_scores) > 1:
            scores = "; ".join(f"{name} {score:.3f}" for name, score in self.penalty_scores.items())
            notes.append(f"{self._choice()} Mean held-out log density ratios: {scores}.")
        return notes

    def _choice(self) -> str:
        """Return a sentence that says why this penalty was used."""
        return "No penalty was used, since none was clearly better in cross-validation."

    def _record(self) -> dict[str, Any]:
        search = {name: getattr(self._search, name) for name in ("successive", "tol", "maxiter")}
        return super()._record() | {"search": search, "penalty_scores": dict(self.penalty_scores)}

    @classmethod
    def _restore(cls, record: dict[str, Any]) -> Self:
        results = super()._restore(record)
        results.estimator = replace(results.estimator, **record["search"])
        results.penalty_scores = record.get("penalty_scores", {})
        return results
