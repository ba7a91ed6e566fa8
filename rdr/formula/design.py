"""The design: the one path from columns to a checked sample, and from new data to predictors."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rdr._parts import check_choice
from rdr._typing import Array
from rdr.estimation.sample import Sample, is_constant
from rdr.exceptions import DataError
from rdr.formula.checks import check_finite, check_rank, check_response, check_size
from rdr.formula.columns import conform, plain
from rdr.formula.syntax import Formula, stand_in
from rdr.formula.tables import as_array, as_frame, is_table, pick
from rdr.formula.terms import Columns, Encoder, evaluate_response


@dataclass(frozen=True, eq=False)
class Source:
    """A private copy of all that a design is built from. A saved result holds this.

    Attributes
    ----------
    columns : list of Series
        Plain columns, in the order of ``formula.columns``.
    namespace : dict
        The caller's functions and constants that the formula uses.
    text : str or None
        The formula as it was written. None if the predictors came as a matrix.
    """

    formula: Formula
    columns: list[pd.Series]
    index: pd.Index
    namespace: dict[str, Any]
    text: str | None

    def record(self) -> dict[str, Any]:
        """Return the source as plain values."""
        return {
            "text": self.text,
            "response": self.formula.response,
            "terms": self.formula.terms,
            "names": self.formula.columns,
            "columns": [column.array for column in self.columns],
            "index": self.index,
            "namespace": self.namespace,
        }

    @classmethod
    def restore(cls, record: dict[str, Any]) -> "Source":
        """Return the source that `record` described."""
        formula, index = (
            Formula(record["response"], record["terms"], record["names"]),
            record["index"],
        )
        columns = [pd.Series(values, index, values.dtype) for values in record["columns"]]
        return cls(formula, columns, index, record["namespace"], record["text"])


class Design:
    """A checked sample, with its labels.

    Attributes
    ----------
    rows, index : ndarray, Index
        The positions in the source, and the labels, of the rows that are used.
    names : list
        The label of each column of ``sample.x``.
    terms : dict
        The columns that belong to each term.
    classes : list or None
        The levels of a categorical response.
    constants : list
        Constant columns that were set aside, as the intercept is.
    """

    def __init__(self, source: Source, missing: str = "drop") -> None:
        check_choice("missing", missing, ("drop", "raise", "none"))
        self.source, formula = source, source.formula
        self.response = formula.label(formula.response)
        columns = {stand_in(place): column for place, column in enumerate(source.columns)}
        absent = [(formula.label(code), pd.isna(c.array)) for code, c in columns.items()]
        self.rows = _complete(absent, np.arange(len(source.index)), missing)
        x, y = self._evaluate(columns)
        if np.isnan(y).any() or np.isnan(x).any():
            # One infinity would make center() or a spline undefined in every row.
            for name, column in zip(formula.columns, source.columns, strict=True):
                if column.dtype == float:
                    check_finite(
                        column.to_numpy()[self.rows, None], [name], source.index[self.rows]
                    )
            absent = list(zip([self.response, *self.names], np.isnan([y, *x.T]), strict=True))
            # Learn again without the rows that a transform left undefined: a level may go too.
            self.rows = _complete(absent, self.rows, missing)
            x, y = self._evaluate(columns)
            if np.isnan(y).any() or np.isnan(x).any():
                raise DataError("A term depends on neighbouring rows. Make it a column first.")
        self.index = source.index if len(y) == len(source.index) else source.index[self.rows]
        check_finite(y[:, None], [self.response], self.index)
        check_finite(x, self.names, self.index)
        self.sample = Sample(self._without_constants(x), y, self.classes is not None)
        check_response(self.sample, self.response)
        check_size(len(y), self.terms)
        check_rank(self.sample, self.names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.source,)  # What patsy has learnt cannot be pickled.

    @property
    def ndropped(self) -> int:
        """The number of rows left out for a missing value."""
        return len(self.source.index) - len(self.rows)

    def predictors(self, data: Any) -> tuple[Array, pd.Index]:
        """Return the predictors of new data, NaN in an incomplete row, and the rows' labels."""
        if not self._rowwise:
            raise DataError(
                "A term of the formula depends on other rows, as x - x.mean() does, so new rows "
                "would be treated differently. Use center() or standardize(), or make it a column."
            )
        frame, formula = self._frame(data), self.source.formula
        columns = {}
        for place in formula.places(formula.factors):
            name, fitted = formula.columns[place], self.source.columns[place]
            if name in self.constants and not self.source.text and name not in frame.columns:
                frame = frame.assign(**{str(name): fitted.iloc[self.rows[0]]})
            columns[stand_in(place)] = conform(plain(pick(frame, name)), fitted, name)
        rows = np.flatnonzero(~np.any([column.isna() for column in columns.values()], axis=0))
        x = np.full((len(frame), len(self.names)), np.nan)
        if len(rows):
            x[rows] = self.encoder.matrix(_take(columns, rows), len(rows))[:, self._kept]
        check_finite(x, self.names, frame.index)
        return x, frame.index

    def _evaluate(self, columns: Columns) -> tuple[Array, Array]:
        formula, namespace = self.source.formula, self.source.namespace
        columns = _take(columns, self.rows)
        y, self.classes = evaluate_response(formula, columns, namespace)
        self.encoder = Encoder(formula, columns, namespace)
        self.names, self.terms = self.encoder.names, self.encoder.terms
        check_size(len(self.rows) + 1, self.terms)  # One column may yet prove to be an intercept.
        return self.encoder.matrix(columns, len(self.rows)), y

    def _without_constants(self, x: Array) -> Array:
        """Set aside an intercept that the user supplied, and refuse any other constant."""
        constant = is_constant(x)
        self._kept, self.constants = ~constant, [self.names[j] for j in np.flatnonzero(constant)]
        if not constant.any():
            return x
        for name, value in zip(self.constants, x[0, constant], strict=True):
            if constant.all() or not (value == 1 or (value and not self.source.text)):
                raise DataError(f"{name!r} is constant in the rows that are used. Leave it out.")
        places = np.cumsum(self._kept) - 1
        terms = {term: places[js[self._kept[js]]] for term, js in self.terms.items()}
        self.terms = {term: js for term, js in terms.items() if len(js)}
        self.names = [self.names[j] for j in np.flatnonzero(self._kept)]
        return np.asfortranarray(x[:, self._kept])

    @cached_property
    def _rowwise(self) -> bool:
        """Whether rows get the same predictors on their own as they did among the rest."""
        if not self.encoder.coded:
            return True
        x = self.sample.x
        columns = {stand_in(place): column for place, column in enumerate(self.source.columns)}
        # Alone, a row gets one value from such a term whatever it holds, so an extreme differs.
        coded = x[:, [j for j, name in enumerate(self.names) if "(" in str(name)]]
        extremes = pd.unique(np.stack([coded.argmin(axis=0), coded.argmax(axis=0)], 1).ravel())
        for few in np.arange(min(len(x) // 2, 50)), *extremes[:60, None]:
            try:
                alone = self.encoder.matrix(_take(columns, self.rows[few]), len(few))
            except DataError:
                return False
            if not (np.abs(alone[:, self._kept] - x[few]) <= 1e-9 * np.abs(x).max(axis=0)).all():
                return False
        return True

    def _frame(self, data: Any) -> pd.DataFrame:
        """Return new data as a frame with the source's column names."""
        names = self.source.formula.columns[1:]  # In a matrix's design the response comes first.
        if isinstance(data, pd.Series):
            one_row = data.name not in self.source.formula.columns and len(data) > 0
            if one_row and data.index.isin(self.source.formula.columns).any():
                return pd.DataFrame([data.to_dict()], [0 if data.name is None else data.name])
            if data.name is not None:
                return data.to_frame()
        if is_table(data) or self.source.text:
            return as_frame(data)
        matrix = as_array(data)
        matrix = (
            matrix.reshape((-1, 1) if len(names) == 1 else (1, -1)) if matrix.ndim < 2 else matrix
        )
        if matrix.shape[1] == len(names) - len(self.constants):
            names = [name for name in names if name not in self.constants]
        if matrix.ndim != 2 or matrix.shape[1] != len(names):
            raise DataError(
                f"The model has {len(names)} columns, but the data's shape is {matrix.shape}."
            )
        return pd.DataFrame(matrix, columns=names)


def _complete(absent: list[tuple[Hashable, Array]], rows: Array, missing: str) -> Array:
    """Return the rows in which no column is absent."""
    dropped = np.any([mask for _, mask in absent], axis=0)
    if not len(rows):
        raise DataError("There are too few rows: the data have none.")
    if dropped.any() and (missing != "drop" or dropped.all()):
        worst, mask = max(absent, key=lambda pair: pair[1].sum())
        cure = "No row is complete." if dropped.all() else 'Fill them, or pass missing="drop".'
        raise DataError(
            f"{worst!r} is missing or undefined (NaN) in {mask.sum()} of {len(rows)} rows. {cure}"
        )
    return rows[~dropped]


def _take(columns: Columns, rows: Array) -> Columns:
    """Return some rows of each column, with booleans that any NumPy code can use."""
    taken = {}
    for code, column in columns.items():
        values = column if len(rows) == len(column) else column.iloc[rows]
        taken[code] = values.astype(bool) if values.dtype == "boolean" else values
    return taken
