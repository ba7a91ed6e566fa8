"""The whole of a result: its groups of methods, its summary, and what is saved of it."""

from dataclasses import fields
from typing import Any, Self

from rdr import storage
from rdr._parts import check_level
from rdr.models.results.dimension import DimensionDiagnostics
from rdr.models.results.interpretation import Interpretation
from rdr.models.results.journal import Journal
from rdr.models.results.prediction_plots import PredictionPlots
from rdr.models.results.reduction import Solution
from rdr.models.results.rows import RowDiagnostics
from rdr.models.results.selection import Selection
from rdr.report.tables import Summary, facts_table

STUDY_LABELS = {
    "freq_weights": "Frequencies",
    "weights": "Weights",
    "groups": "Clusters",
    "strata": "Strata",
    "status": "Status",
}


class DimensionReductionResults(
    DimensionDiagnostics, Interpretation, RowDiagnostics, PredictionPlots, Journal, Selection
):
    """What every model's `fit` returns. Tables carry the user's row and column labels.

    Attributes
    ----------
    model : DimensionReduction
        The model that was fitted.
    ndim : int
        The dimension. 0 means that `fit` looked for structure and found none.
    nobs : int
        The number of rows used.
    converged : bool
        Whether the search met its tolerance.
    """

    def __repr__(self) -> str:
        return f"<{type(self.model).__name__} results: ndim={self.ndim}, nobs={self.nobs}>"

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the settings, the directions with their standard errors, and the terms' tests.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.

        Returns
        -------
        Summary
            It prints as text, and has ``as_csv``. Its ``as_latex`` and ``as_html`` give `table`,
            the one table for a paper, unless ``full=True``.
        """
        check_level("alpha", alpha)
        design = self.design
        left = {"Dep. Variable": str(design.response), "Model": type(self.model).__name__}
        right = {"No. Observations": self.nobs, "Dropped (missing)": design.ndropped}
        if design.classes is not None:
            right["No. Classes"] = len(design.classes)
        for argument, column in design.source.study.items():
            left[STUDY_LABELS[argument]] = str(column.name)
        if design.group_labels is not None:
            right["No. Clusters"] = len(design.group_labels)
        right |= {"Dimension": self.ndim} | self._facts()
        head = facts_table(f"{self.model.title} Results", left | self.model._describe(), right)
        return Summary([head, *self._tables(alpha)], self._notes(), self.table())

    def save(self, path: storage.File) -> None:
        """Write the result, with the columns that it uses, for `rdr.load` to open.

        Parameters
        ----------
        path : str, path or binary file
            A file's name, or an open file or buffer. An existing file is replaced only by a whole
            new one, and not at all if it is read-only.

        Raises
        ------
        StorageError
            If it would not load, as when the formula calls a function that cannot be imported.
        """
        storage.save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.reduce(self._record())

    def _notes(self) -> list[str]:
        notes, design = super()._notes(), self.design
        if design.reference_levels:
            pairs = (f"{factor} = {level}" for factor, level in design.reference_levels.items())
            notes.append(f"Reference levels: {'; '.join(pairs)}.")
        if design.constants:
            names = ", ".join(map(str, design.constants))
            notes.append(f"Set aside as an intercept, being constant: {names}.")
        return notes

    def _record(self) -> dict[str, Any]:
        """Return the result as plain values. None of them depends on how a method works inside."""
        return {"class": type(self), "model": self.model._record()} | vars(self.solution)

    @classmethod
    def _restore(cls, record: dict[str, Any]) -> Self:
        """Return the result that `_record` described."""
        model = record["model"]["class"]._restore(record["model"])
        solution = Solution(**{field.name: record[field.name] for field in fields(Solution)})
        return cls(model, model.estimator, solution)
