"""The design: the one path from columns to a checked sample, and from new data to predictors."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rdr._parts import check_choice
from rdr._typing import Array
from rdr.exceptions import DataError, LimitError
from rdr.formula import study
from rdr.formula.checks import (
    check_finite,
    check_rank,
    check_size,
    has_full_rank,
    may_be_wide,
)
from rdr.formula.factors import Factor, Rows
from rdr.formula.new_data import new_rows
from rdr.formula.responses import LeftSide
from rdr.formula.running import handles_missing, is_running
from rdr.formula.sources import Source
from rdr.formula.syntax import stand_in
from rdr.formula.terms import Encoder, coded_terms
from rdr.sample.sample import Sample
from rdr.sample.stratified import Stratified
from rdr.sample.units import is_constant

Table = TypeVar("Table", pd.Series, pd.DataFrame)


class Design:
    """A checked sample, with its labels.

    Parameters
    ----------
    penalized : bool or None
        Whether the fit has a penalty, which admits any columns. None if the data are to decide.

    Attributes
    ----------
    index : Index
        The labels of the rows that are used. Frequency weights repeat a row.
    response, responses : label, list
        The name of the formula's left side, and of each response in it.
    group_labels, strata_labels : Index or None
        The label of each cluster, and of each stratum.
    names : list
        The label of each column of ``sample.x``.
    terms : dict
        The columns that belong to each term.
    classes : list or None
        The levels of a categorical response.
    constants : list
        Constant columns that were set aside, as the intercept is.
    reference_levels : dict
        For each treatment-coded factor, the level that its other levels are compared with.
    needs_penalty : bool
        Whether the columns are constant, collinear or too many for a fit without one.
    """

    def __init__(
        self, source: Source, missing: str = "drop", penalized: bool | None = False
    ) -> None:
        self._penalized = penalized
        check_choice("missing", missing, ("drop", "raise", "none"))
        if not len(source.index):
            raise DataError("There are too few rows: the data have none.")
        copies = study.copies(source.study, len(source.index))
        self._origins = np.repeat(np.arange(len(copies)), copies)
        self.source, self._source = (
            source,
            source if (copies == 1).all() else source.take(self._origins),
        )
        self._rows = np.arange(len(self._origins))
        self._columns = {stand_in(j): column for j, column in enumerate(self._source.columns)}
        self._absences: dict[Hashable, int] = {}
        self._drop(self._prepare_factors(), missing)
        x, y = self._evaluate()
        if not (np.isfinite(y).all() and np.isfinite(x).all()):
            x, y = self._drop_undefined(x, y, missing)
        self.index = self._used.index
        check_finite(x, self.names, self.index)
        with self._blaming_missing_values():
            wide = self._may_be_wide()
            x = self._without_constants(x, wide)
            x.flags.writeable = False
            self.sample = self._sample(x)
            check_size(len(y), self.terms, wide)
            self.needs_penalty = wide and not has_full_rank(self.sample)
            if not wide:
                check_rank(self.sample, self.names)
        self.reference_levels = self.encoder.reference_levels

    def __reduce__(self) -> tuple[Any, ...]:
        # What patsy has learnt cannot be pickled.
        return Design, (self.source, "drop", self._penalized)

    @property
    def rows(self) -> Array:
        """The positions in the source of the sample's rows."""
        return self._origins[self._rows]

    @cached_property
    def first_copies(self) -> Array:
        """The places in the sample of each of the user's rows, or of the first of its copies."""
        return np.flatnonzero(np.diff(self.rows, prepend=-1))

    def once(self, table: Table) -> Table:
        """Return a table of the sample's rows without the copies that frequency weights made."""
        return table if len(self.first_copies) == len(table) else table.iloc[self.first_copies]

    @property
    def ndropped(self) -> int:
        """The number of rows left out for a missing value."""
        return len(self._origins) - len(self._rows)

    def predictors(self, data: Any) -> tuple[Array, pd.Index]:
        """Return the predictors of new data, NaN in an incomplete row, and the rows' labels."""
        for factor in self._running:
            if factor not in self._responses:
                raise DataError(
                    f"{factor.label!r} depends on other rows, as x - x.mean() does, so new rows "
                    "would be treated differently. Use center() or standardize(), or make it a "
                    "column."
                )
        rows = new_rows(data, self.source, self.constants, self._origins[self._rows[0]])
        x = np.full((len(rows.labels), len(self.names)), np.nan)
        if len(rows):
            x[rows.positions] = self.encoder.matrix(rows)[:, self._kept]
        check_finite(x, self.names, rows.labels)
        return x, rows.labels

    @property
    def _used(self) -> Rows:
        return Rows(self._columns, self._source.index, self._rows)

    def _prepare_factors(self) -> list[tuple[Hashable, Array]]:
        """Compute running terms on all rows, and return where the other terms lack a column."""
        source, formula = self._source, self.source.formula
        codes = dict.fromkeys(c for term in coded_terms(formula, self._columns) for c in term)
        settings = formula, source.namespace, source.lenient
        self._responses = [Factor(code, *settings) for code in formula.responses]
        self._factors = {code: Factor(code, *settings) for code in codes}
        factors = [*self._responses, *self._factors.values()]

        absent = {code: pd.isna(column.array) for code, column in self._columns.items()}
        rows, complete = self._used, np.ones(len(self._rows), bool)
        for mask in absent.values():
            complete &= ~mask
        if source.lenient:
            rows, complete = rows.take(complete), complete[complete]
        self._running = [factor for factor in factors if is_running(factor, rows, complete)]
        for factor in self._running:
            if source.lenient:
                factor.whole = None
            if source.is_subset:
                raise DataError(
                    f"{factor.label!r} depends on other rows, so it could be computed before or "
                    "after subset= is applied. Make it a column, or pass only the rows to use."
                )
        exempt = {factor.code for factor in self._running if handles_missing(factor)}
        needed = formula.places({*formula.responses, *formula.factors} - exempt)
        gaps = [(formula.columns[place], absent[stand_in(place)]) for place in needed]
        return gaps + [(column.name, pd.isna(column.array)) for column in source.study.values()]

    def _drop(self, absent: list[tuple[Hashable, Array]], missing: str) -> None:
        """Leave out the rows in which some column is absent."""
        dropped = np.zeros(len(self._rows), bool)
        for name, mask in absent:
            if mask.any():
                dropped |= mask
                self._absences[name] = int(mask.sum())
        if dropped.all():
            raise DataError(f"{self._worst_absences()} No row is complete.")
        if dropped.any() and missing != "drop":
            raise DataError(f'{self._worst_absences()} Fill them, or pass missing="drop".')
        self._rows = self._rows[~dropped]

    def _drop_undefined(self, x: Array, y: Array, missing: str) -> tuple[Array, Array]:
        """Learn again without the rows that a transform left undefined: a level may go too."""
        rows = self._used
        for name, code in zip(self.source.formula.columns, self._columns, strict=True):
            if self._columns[code].dtype.kind == "f":
                check_finite(rows[code].to_numpy()[:, None], [name], rows.index)
        absent: list[tuple[Hashable, Any]] = list(zip(self.responses, np.isnan(y).T, strict=True))
        absent += [(term, np.isnan(x[:, js]).any(axis=1)) for term, js in self.terms.items()]
        self._drop(absent, missing)
        x, y = self._evaluate()
        if np.isnan(y).any() or np.isnan(x).any():
            raise DataError("A term depends on neighbouring rows. Make it a column first.")
        return x, y

    def _evaluate(self) -> tuple[Array, Array]:
        rows = self._used
        with self._blaming_missing_values(only_if_most=True):
            self._left = LeftSide.learn(self._responses, rows)
            self.encoder = Encoder(self.source.formula, self._factors, rows)
        self.names, self.terms = self.encoder.names, self.encoder.terms
        self.response, self.responses = self._left.label, self._left.names
        self.classes = self._left.classes
        with self._blaming_missing_values():
            # One column is spare, since it may prove to be an intercept.
            check_size(len(rows), self.terms, self._may_be_wide(), spare=1)
        return self.encoder.matrix(rows), self._left.values

    def _sample(self, x: Array) -> Sample:
        """Join the predictors with the response, and with what the study says of each row."""
        used = {name: column.iloc[self._rows] for name, column in self._source.study.items()}
        response = self._left.response(self.index, study.events(used))
        clusters, self.group_labels = study.clusters(used)
        strata, self.strata_labels = study.strata(used)
        if strata is not None:
            response = Stratified(response.values, pooled=response, strata=strata)
        return Sample(x, response, study.case_weights(used), clusters)

    def _may_be_wide(self) -> bool:
        return may_be_wide(self._penalized, len(self._rows), self.ndropped, self.terms)

    def _worst_absences(self) -> str:
        """Return a sentence that names the columns with the most missing values."""
        counts = sorted(self._absences.items(), key=lambda pair: -pair[1])
        (worst, most), total = counts[0], len(self._origins)
        others = "".join(f", {name!r} in {n:,}" for name, n in counts[1:5] if n >= most / 2)
        return f"{worst!r} is missing or undefined (NaN) in {most:,} of {total:,} rows{others}."

    @contextmanager
    def _blaming_missing_values(self, only_if_most: bool = False) -> Iterator[None]:
        """Add to a refusal which columns cost rows. That comes first if they cost most rows."""
        try:
            yield
        except DataError as error:
            most = self.ndropped >= len(self._rows)
            if isinstance(error, LimitError) or not (most if only_if_most else self.ndropped):
                raise
            cause = f"{self._worst_absences()} That leaves {len(self._rows):,}."
            if not most:
                raise DataError(f"{error} ({cause})") from error.__cause__
            raise DataError(
                f"{cause} Fill those values, or leave that column out. In the rows that are "
                f"left: {error}"
            ) from error.__cause__

    def _without_constants(self, x: Array, wide: bool) -> Array:
        """Set aside an intercept that the user supplied, and refuse any other constant.

        A `wide` design keeps its constants, whose loadings will be 0, unless there is only one and
        the rows are enough to do without a penalty.
        """
        constant = is_constant(x)
        intercept = constant.sum() == 1 and x[0, constant.argmax()] == 1 and len(x) > x.shape[1]
        if wide and not (intercept or constant.all()):
            constant[:] = False
        self._kept, self.constants = ~constant, [self.names[j] for j in np.flatnonzero(constant)]
        if not constant.any():
            return x
        refused = [
            repr(name)
            for name, value in zip(self.constants, x[0, constant], strict=True)
            if constant.all() or not (value == 1 or (value and not self.source.text))
        ]
        if refused:
            verb, pronoun = ("is", "it") if len(refused) == 1 else ("are", "them")
            raise DataError(
                f"{', '.join(refused)} {verb} constant in the rows that are used. "
                f"Leave {pronoun} out."
            )
        places = np.cumsum(self._kept) - 1
        terms = {term: places[js[self._kept[js]]] for term, js in self.terms.items()}
        self.terms = {term: js for term, js in terms.items() if len(js)}
        self.names = [self.names[j] for j in np.flatnonzero(self._kept)]
        return np.asfortranarray(x[:, self._kept])
