"""Evaluating one factor of a formula, such as ``np.log(x)`` or ``C(g)``, on some rows."""

import builtins
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.columns import encode, is_factor, learn_levels, plain
from rdr.formula.stateful import OnDefinedRows
from rdr.formula.syntax import STAND_IN, Formula
from rdr.formula.tables import along, as_series

Value: TypeAlias = "pd.Series | pd.DataFrame"  # A plain column, or a matrix of numbers.


@dataclass(frozen=True)
class Marked:
    """What ``C(...)`` returns: values that the user has declared to be a factor."""

    values: Any
    contrast: Any = None
    levels: Any = None


BUILT_INS: dict[str, Any] = {
    **vars(builtins),
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    "C": Marked,
    "np": np,
    "_matrix_": lambda label, *columns: np.column_stack(columns),
}


def is_built_in(name: str, value: Any) -> bool:
    """Return whether a variable is only what a formula has under that name anyway."""
    return name in BUILT_INS and (value is BUILT_INS[name] or value is patsy.builtins.C)


@dataclass(frozen=True)
class Rows:
    """Some rows of plain columns, which go by their stand-in names."""

    whole: dict[str, pd.Series]
    labels: pd.Index
    positions: Array

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, code: str) -> pd.Series:
        """Return a column, with booleans that any NumPy code can use."""
        column = self.select(self.whole[code])
        return column.astype(bool) if column.dtype == "boolean" and not column.hasnans else column

    @property
    def index(self) -> pd.Index:
        """The rows' labels."""
        return self.labels if len(self) == len(self.labels) else self.labels[self.positions]

    def select(self, value: Value) -> Value:
        """Return these rows of a value that has all of them."""
        return value if len(self) == len(value) else value.iloc[self.positions]

    def take(self, places: Array) -> "Rows":
        """Return some of these rows, given their places in rising order or a mask."""
        return Rows(self.whole, self.labels, self.positions[places])


class Factor:
    """A piece of code whose value is checked, and whose state and levels are remembered.

    Attributes
    ----------
    whole : Series, DataFrame or None
        The value in all rows, if it has to be computed from all of them at once.
    levels : list or None
        The levels, if the value is not numeric.
    ordered : bool
        Whether they are those of an ordered Categorical, which is not inside ``C()``.
    """

    def __init__(
        self, code: str, formula: Formula, namespace: dict[str, Any], lenient: bool
    ) -> None:
        self.code, self.formula, self.label = code, formula, formula.label(code)
        self.namespace, self.lenient = namespace, lenient
        self.uses = list(dict.fromkeys(match[0] for match in STAND_IN.finditer(code)))
        self.bare = self.uses == [code]
        self.whole: Value | None = None
        self.levels: list[Any] | None = None
        self.marked: Marked | None = None
        self.ordered = False

    def learn_state(self, rows: Rows) -> None:
        """Let transforms such as center() learn from some rows."""
        if self.bare:
            return
        self._state: dict[str, Any] = {}
        with self._explained(rows):
            self._patsy = patsy.EvalFactor(self.code)
            environment = patsy.EvalEnvironment([self.namespace, BUILT_INS])
            passes = self._patsy.memorize_passes_needed(self._state, environment)
            transforms = self._state["transforms"]
            transforms.update({name: OnDefinedRows(inner) for name, inner in transforms.items()})
            for step in range(passes):
                self._patsy.memorize_chunk(self._state, step, {c: rows[c] for c in self.uses})
                self._patsy.memorize_finish(self._state, step)

    def learn(self, rows: Rows, response: bool = False) -> Array:
        """Learn the state and the levels from some rows, and return what `numbers` would."""
        if self.whole is None:
            self.learn_state(rows)
        value, self.levels = self.evaluate(rows), None
        if value.shape[1:] == (1,) and response:
            value = as_series(value.to_numpy(), self.label)
        self.ordered = not self.marked and getattr(value.dtypes, "ordered", False) is True
        if self.marked:
            self.levels = learn_levels(value, self.label, self.marked.levels)
        elif value.ndim == 1 and is_factor(value, self.label, response, self.lenient):
            self.levels = learn_levels(value, self.label)
        return self.numbers(value)

    def evaluate(self, rows: Rows) -> Value:
        """Return the value in some rows."""
        if self.bare:
            return rows.select(rows.whole[self.code])
        if self.whole is not None:
            return rows.select(self.whole)
        with self._explained(rows):
            value = self._patsy.eval(self._state, {code: rows[code] for code in self.uses})
        if isinstance(value, Marked):
            self.marked, value = value, value.values
        if np.ndim(value) == 2 and not self.marked:
            labels = value.index if isinstance(value, pd.DataFrame) else None
            found = pd.DataFrame(np.asarray(value, float), labels)
        else:
            found = plain(as_series(value, self.label), widen=True)
        places = np.arange(len(found))
        if isinstance(value, pd.Series | pd.DataFrame) and self._has_labels(value.index, rows):
            places = pd.Series(places, value.index)
        elif len(found) == len(rows):
            return found
        return found.iloc[along(places, rows.index, self.label).to_numpy()]

    def numbers(self, value: Value) -> Array:
        """Return a value as floats, which are codes if it has levels. NaN is missing."""
        if self.levels is None:
            return np.asarray(value.to_numpy(float, na_value=np.nan))
        codes = encode(value, self.levels, self.label)
        return np.where(codes < 0, np.nan, codes)

    def _has_labels(self, index: pd.Index, rows: Rows) -> bool:
        """Return whether the index of a computed value says which row is which."""
        if self.lenient or index.equals(rows.index):
            return False
        if any(index.equals(pd.Index(rows[code].to_numpy(object))) for code in self.uses):
            return False  # table[key] is labelled by the keys, and is in the rows' order.
        if not (self.uses and index.equals(pd.RangeIndex(len(rows)))):
            return True
        if index.isin(rows.index).all():
            raise DataError(
                f"{self.label!r} gives rows labelled 0, 1, 2, ..., and the data have those labels "
                "in another order. Keep the data's index, or return an array to pair by position."
            )
        return False  # pd.Series(array) has only the default labels.

    @contextmanager
    def _explained(self, rows: Rows) -> Iterator[None]:
        """Report a failure in the user's code by the user's names. NaN is checked later."""
        try:
            with np.errstate(all="ignore"):
                yield
        except patsy.PatsyError as error:
            text = [name for name in self.uses if rows.whole[name].dtype == object]
            hint = f" {text[0]!r} holds text: if it should not, use pd.to_numeric." if text else ""
            reason = f"{error.__cause__ or error.message}.{hint}"
            if "outermost knots" in reason:
                reason = (
                    "a value is outside the fitted range. Give bs() a lower_bound and an "
                    "upper_bound, or use cr() with constraints='center'."
                )
            message = f"{self.label!r} cannot be evaluated: {reason}"
            raise DataError(self.formula.spell(message)) from error
