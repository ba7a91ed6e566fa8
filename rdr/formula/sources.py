"""The two ways in: a formula with a table, or a response with a matrix."""

from collections import ChainMap
from collections.abc import Hashable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.columns import plain
from rdr.formula.design import Source
from rdr.formula.syntax import STAND_IN, Formula, free_names, parse, stand_in, with_stand_ins
from rdr.formula.tables import along, as_array, as_frame, as_series, is_table, no_such, pick
from rdr.formula.terms import BUILT_INS, is_built_in


def caller_namespace(depth: int) -> Mapping[str, Any]:
    """Return the variables of the function `depth` calls above the one that asks."""
    environment = EvalEnvironment.capture(depth + 1)
    return ChainMap(*environment._namespaces)


def from_formula(
    text: str, frame: pd.DataFrame, rows: Array | None, caller: Mapping[str, Any]
) -> Source:
    """Copy what a formula uses of some rows of a frame, and of the caller's variables."""
    known = ChainMap(dict(caller), BUILT_INS)
    names: list[Hashable] = list(dict.fromkeys(frame.columns))
    formula = parse(text, names, known)
    namespace, outside = {}, {}
    for name in sorted(set().union(*map(free_names, [formula.response, *formula.factors]))):
        if name not in known or (name in formula.factors and callable(known[name])):
            raise no_such("column", name, names)
        value = known[name]
        # A matrix of the caller's that is named C or I does not hide the function of that name.
        if is_built_in(name, value) or (name in ("C", "I") and not callable(value)):
            continue
        if isinstance(value, np.ndarray | pd.Series | list) and np.shape(value)[:1] == (
            len(frame),
        ):
            outside[name] = along(value, frame.index, name)
        else:
            namespace[name] = (
                deepcopy(value)
                if isinstance(value, np.ndarray | pd.Series | list | dict | set)
                else value
            )
    if outside:  # Columns that the caller holds outside the frame. A dot does not include them.
        places = {name: len(names) + i for i, name in enumerate(outside)}
        formula = formula.rewritten(
            lambda code: with_stand_ins(code, places, {}), [*names, *outside]
        )

    used = formula.places([formula.response, *formula.factors])
    labels = [formula.columns[place] for place in used]
    columns = [outside[str(name)] if name in outside else pick(frame, name) for name in labels]
    if rows is not None:
        columns = [column.iloc[rows] for column in columns]
    renumbered = {str(place): stand_in(new) for new, place in enumerate(used)}
    formula = formula.rewritten(partial(STAND_IN.sub, lambda match: renumbered[match[1]]), labels)
    return _source(
        formula, columns, frame.index if rows is None else frame.index[rows], namespace, text
    )


def from_matrix(endog: Any, exog: Any) -> Source:
    """Copy a response and a matrix of predictors, each with or without labels."""
    if is_table(exog):
        frame = as_frame(exog)
    elif isinstance(exog, pd.Series):
        frame = as_series(exog, "x1").to_frame()
    else:
        matrix = as_array(exog)
        if matrix.ndim not in (1, 2):
            raise DataError(f"exog must be a table or a matrix, not of shape {matrix.shape}.")
        frame = pd.DataFrame(matrix, copy=False).rename(columns=lambda j: f"x{j + 1}")
    if frame.shape[1] == 0:
        raise DataError("exog has no columns.")
    if isinstance(endog, pd.Series | pd.DataFrame) and not isinstance(
        exog, pd.Series | pd.DataFrame
    ):
        frame = frame.set_axis(endog.index) if len(endog) == len(frame) else frame
    response = along(endog, frame.index, "y")
    columns = [response, *(pick(frame, name) for name in frame.columns)]
    if response.name in frame.columns and response.equals(frame[response.name]):
        raise DataError(f"The response {response.name!r} is among the predictors. Remove it.")
    terms: list[tuple[str, ...]] = [(stand_in(place),) for place in range(1, len(columns))]
    formula = Formula(stand_in(0), terms, [response.name, *frame.columns])
    return _source(formula, columns, frame.index, {}, None)


def _source(
    formula: Formula,
    columns: list[pd.Series],
    index: pd.Index,
    namespace: dict[str, Any],
    text: str | None,
) -> Source:
    return Source(formula, list(map(plain, columns)), index.copy(deep=True), namespace, text)
