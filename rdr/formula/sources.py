"""The two ways in: a formula with a table, or a response with a matrix."""

from collections import ChainMap
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.columns import plain
from rdr.formula.disguises import check_row_index
from rdr.formula.factors import BUILT_INS
from rdr.formula.outside import Outside
from rdr.formula.study import Columns, study_columns
from rdr.formula.syntax import STAND_IN, Formula, parse, stand_in
from rdr.formula.tables import all_columns, along, as_array, as_frame, as_series, is_table, pick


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
    lenient : bool
        True for a source saved by 0.1.0, which must give the matrix that it gave then: terms see
        only the complete rows, values pair by position, and `disguises` are not looked for.
    is_subset : bool
        Whether ``subset=`` left rows out. It matters only to the checks of a new model.
    study : dict
        The weights, groups, strata and status that were given.
    """

    formula: Formula
    columns: list[pd.Series]
    index: pd.Index
    namespace: dict[str, Any]
    text: str | None
    lenient: bool = True
    is_subset: bool = False
    study: Columns = field(default_factory=dict)

    def take(self, rows: Array) -> "Source":
        """Return the source of some rows, which may repeat."""
        columns = [column.iloc[rows] for column in self.columns]
        study = {argument: column.iloc[rows] for argument, column in self.study.items()}
        return replace(self, columns=columns, index=self.index[rows], study=study)

    def record(self) -> dict[str, Any]:
        """Return the source as plain values."""
        return {
            "text": self.text,
            "responses": self.formula.responses,
            "terms": self.formula.terms,
            "names": self.formula.columns,
            "columns": [column.array for column in self.columns],
            "index": self.index,
            "namespace": self.namespace,
            "lenient": self.lenient,
            "study": {argument: (each.array, each.name) for argument, each in self.study.items()},
        }

    @classmethod
    def restore(cls, record: dict[str, Any]) -> "Source":
        """Return the source that `record` described."""
        formula = Formula(record["responses"], record["terms"], record["names"])
        index, lenient = record["index"], record.get("lenient", True)
        columns = [pd.Series(values, index, values.dtype) for values in record["columns"]]
        study = {
            argument: pd.Series(values, index, values.dtype, name)
            for argument, (values, name) in record["study"].items()
        }
        namespace, text = record["namespace"], record["text"]
        return cls(formula, columns, index, namespace, text, lenient, study=study)


def caller_namespace(depth: int) -> Mapping[str, Any]:
    """Return the variables of the function `depth` calls above the one that asks."""
    environment = EvalEnvironment.capture(depth + 1)
    return ChainMap(*environment._namespaces)


def from_formula(
    text: str,
    frame: pd.DataFrame,
    rows: Array | None,
    caller: Mapping[str, Any],
    study: Mapping[str, Any],
) -> Source:
    """Copy what a formula uses of some rows of a frame, and of the caller's variables."""
    known = ChainMap(dict(caller), BUILT_INS)
    names: list[Hashable] = list(dict.fromkeys(frame.columns))
    observed, reserved = study_columns(study, frame)
    formula, dotted = parse(text, names, known, reserved)
    for name in dotted if len(formula.terms) > 1 else []:
        check_row_index(pick(frame, name))
    outside = Outside(names, frame.index, known)
    formula = formula.rewritten(outside.rewrite, outside.names)
    namespace = outside.constants(formula)

    used = formula.places([*formula.responses, *formula.factors])
    labels = [formula.columns[place] for place in used]
    found = outside.columns
    columns = [found[name] if name in found else pick(frame, name) for name in labels]
    index = frame.index if rows is None else frame.index[rows]
    if rows is not None:
        columns = [column.iloc[rows] for column in columns]
        observed = {argument: column.iloc[rows] for argument, column in observed.items()}
    renumbered = {str(place): stand_in(new) for new, place in enumerate(used)}
    formula = formula.rewritten(partial(STAND_IN.sub, lambda match: renumbered[match[1]]), labels)
    columns, is_subset = list(map(plain, columns)), len(index) < len(frame)
    return Source(
        formula, columns, index.copy(deep=True), namespace, text, False, is_subset, observed
    )


def from_matrix(endog: Any, exog: Any, study: Mapping[str, Any]) -> Source:
    """Copy a response and a matrix of predictors, each with or without labels."""
    copied = False
    if is_table(exog):
        frame = as_frame(exog)
    elif isinstance(exog, pd.Series):
        frame = as_series(exog, "x1").to_frame()
    else:
        matrix = as_array(exog)
        if matrix.ndim not in (1, 2):
            raise DataError(f"exog must be a table or a matrix, not of shape {matrix.shape}.")
        if copied := matrix.dtype == np.float64:  # At once, since its columns are plain already.
            matrix = matrix.copy(order="F")
        frame = pd.DataFrame(matrix, columns=_numbered(matrix), copy=False)
    if frame.shape[1] == 0:
        raise DataError("exog has no columns.")
    if isinstance(endog, pd.Series | pd.DataFrame) and not isinstance(
        exog, pd.Series | pd.DataFrame
    ):
        frame = frame.set_axis(endog.index) if len(endog) == len(frame) else frame
    observed, reserved = study_columns(study, frame)
    frame = frame.drop(columns=reserved) if reserved else frame
    responses = [along(values, frame.index, name) for name, values in _responses(endog)]
    predictors = all_columns(frame)
    for response in responses:
        if response.name in frame.columns and response.equals(frame[response.name]):
            raise DataError(f"The response {response.name!r} is among the predictors. Remove it.")
    for column in predictors if len(predictors) > 1 else []:
        check_row_index(column)
    names = [*(response.name for response in responses), *frame.columns]
    codes = list(map(stand_in, range(len(names))))
    formula = Formula(codes[: len(responses)], [(code,) for code in codes[len(responses) :]], names)
    columns = [*map(plain, responses), *(predictors if copied else map(plain, predictors))]
    return Source(formula, columns, frame.index.copy(deep=True), {}, None, False, study=observed)


def _numbered(matrix: Array) -> pd.Index:
    count = matrix.shape[1] if matrix.ndim == 2 else 1
    return pd.Index([f"x{j + 1}" for j in range(count)], object)


def _responses(endog: Any) -> list[tuple[Hashable, Any]]:
    """Return the values of each response, with the name that it gets if it has none."""
    if np.ndim(endog) != 2 and not is_table(endog):
        return [("y", endog)]
    if not is_table(endog):
        matrix = as_array(endog).T
        return [(f"y{j + 1}" if len(matrix) > 1 else "y", y) for j, y in enumerate(matrix)]
    frame = as_frame(endog)
    labelled = isinstance(endog, pd.DataFrame)
    columns = all_columns(frame)
    return [(each.name, each if labelled else each.array) for each in columns]
