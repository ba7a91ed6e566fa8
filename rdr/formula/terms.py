"""Evaluating a formula's terms on columns, in the fit and on new data alike."""

import builtins
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.columns import encode, is_factor, learn_levels, plain
from rdr.formula.syntax import STAND_IN, Formula, Term
from rdr.formula.tables import as_series

Columns = Mapping[str, pd.Series]  # Plain and complete, under their stand-in names.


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
}


def is_built_in(name: str, value: Any) -> bool:
    """Return whether a variable is only what a formula has under that name anyway."""
    return name in BUILT_INS and (value is BUILT_INS[name] or value is patsy.builtins.C)


class Factor(patsy.EvalFactor):
    """A piece of code whose value is checked, and whose levels are remembered."""

    def __init__(self, code: str, formula: Formula, response: bool = False) -> None:
        super().__init__(code)
        self.formula, self.label, self.response = formula, formula.label(code), response
        self.levels: list[Any] | None = None
        self.learnt = False

    def eval(self, memorize_state: Any, data: Columns) -> Any:
        """Return numbers, or a patsy factor with this one's levels."""
        value = super().eval(memorize_state, data)
        if not isinstance(value, Marked) and np.ndim(value) == 2:
            return np.asarray(value, float)
        column = self.convert(value)
        if self.levels is None:
            return column
        names = [str(v) if isinstance(v, pd.Interval) else v for v in self.levels]
        factor = pd.Categorical.from_codes(column, pd.Index(names, dtype=object))
        return patsy.builtins.C(factor, getattr(value, "contrast", None))

    def convert(self, value: Any) -> Array:
        """Return a value as numbers or, if this is a factor, as codes."""
        marked = isinstance(value, Marked)
        column = plain(as_series(value.values if marked else value, self.label))
        if not self.learnt:
            if marked or is_factor(column, self.label, self.response):
                self.levels = learn_levels(column, self.label, value.levels if marked else None)
            self.learnt = True
        if self.levels is not None:
            return encode(column, self.levels, self.label)
        return column.to_numpy(float, na_value=np.nan)

    def _eval(self, code: str, memorize_state: Any, data: Columns) -> Any:
        try:
            return super()._eval(code, memorize_state, data)
        except patsy.PatsyError as error:
            used = [match[0] for match in STAND_IN.finditer(self.code)]
            text = [name for name in used if data[name].dtype == object]
            hint = f" {text[0]!r} holds text: if it should not, use pd.to_numeric." if text else ""
            reason = f"{error.__cause__}.{hint}"
            if "outermost knots" in reason:
                reason = (
                    "a value is outside the fitted range. Give bs() a lower_bound and an "
                    "upper_bound, or use cr() with constraints='center'."
                )
            message = f"{self.code!r} cannot be evaluated: {reason}"
            raise DataError(self.formula.spell(message)) from error


@contextmanager
def _explained(formula: Formula) -> Iterator[None]:
    """Report a failure in the user's code with the user's names. NaN and inf are checked later."""
    try:
        with np.errstate(all="ignore"):
            yield
    except patsy.PatsyError as error:
        where = formula.spell(error.origin.relevant_code()) if error.origin else ""
        raise DataError(formula.spell(f"{error.message} {where}".strip())) from error


class _KeepMissing(patsy.NAAction):
    """Leaves NaN in numbers, and notes the rows in which a factor is missing."""

    def handle_NA(self, values: list[Array], is_NAs: list[Array], origins: Any) -> list[Array]:
        self.missing = np.any(is_NAs, axis=0)
        return [np.maximum(v, 0) if v.dtype.kind == "i" else v for v in values]


def evaluate_response(
    formula: Formula, columns: Columns, namespace: Mapping[str, Any]
) -> tuple[Array, list[Any] | None]:
    """Return the response, NaN where it is missing, and its classes if it has any."""
    factor = Factor(formula.response, formula, response=True)
    if factor.code in columns:
        value = columns[factor.code]
    else:
        state: dict[str, Any] = {}
        with _explained(formula):
            for step in range(factor.memorize_passes_needed(state, _environment(namespace))):
                factor.memorize_chunk(state, step, columns)
                factor.memorize_finish(state, step)
            value = patsy.EvalFactor.eval(factor, state, columns)
    values = factor.convert(value)
    return values if factor.levels is None else np.where(values < 0, np.nan, values), factor.levels


def _environment(namespace: Mapping[str, Any]) -> patsy.EvalEnvironment:
    return patsy.EvalEnvironment([namespace, BUILT_INS])


class Encoder:
    """Turns columns into the predictors' matrix, with the levels and states that it first learnt.

    Attributes
    ----------
    names : list
        A label for each column of the matrix.
    terms : dict
        The columns of the matrix that belong to each term.
    """

    def __init__(self, formula: Formula, columns: Columns, namespace: Mapping[str, Any]) -> None:
        self.formula, uses = formula, Counter(formula.factors)
        # A column of numbers that stands alone needs no coding, and skipping patsy saves most of
        # a small fit's set-up. The intercept stays while coding, so factors lose their first level.
        self.coded: dict[Term, patsy.Term] = {}
        factors: dict[str, Factor] = {}
        for term in formula.terms:
            alone = len(term) == 1 and uses[term[0]] == 1 and term[0] in columns
            if not (alone and columns[term[0]].dtype == float):
                factors |= {code: Factor(code, formula) for code in term if code not in factors}
                self.coded[term] = patsy.Term([factors[code] for code in term])
        if self.coded:
            with _explained(formula):
                terms = [patsy.INTERCEPT, *self.coded.values()]
                (self.info,) = patsy.design_matrix_builders(
                    [terms], lambda: iter([columns]), _environment(namespace)
                )
        for factor in factors.values():
            if factor.levels is not None and len(factor.levels) < 2:
                raise DataError(f"{factor.label!r} is constant: it has one level. Leave it out.")

        self.names: list[Hashable] = []
        self.terms: dict[Hashable, Array] = {}
        for term in formula.terms:
            label, first = formula.label(":".join(term)), len(self.names)
            if term in self.coded:
                names = self.info.column_names[self.info.term_slices[self.coded[term]]]
                self.names += map(formula.label, names)
            else:
                self.names.append(label)
            if len(self.names) > first:
                self.terms[label] = np.arange(first, len(self.names))

    def matrix(self, columns: Columns, nrows: int) -> Array:
        """Return the nrows x p predictors, with NaN in a row for which a term has no value."""
        blocks, action = [], _KeepMissing()
        if self.coded:
            with _explained(self.formula):
                (coded,) = patsy.build_design_matrices([self.info], columns, NA_action=action)
            if len(coded) != nrows:
                raise DataError("A term of the formula does not have one value for each row.")
            coded = np.asarray(coded)
        for term in self.formula.terms:
            if term in self.coded:
                blocks.append(coded[:, self.info.term_slices[self.coded[term]]].T)
            else:
                blocks.append(columns[term[0]].to_numpy()[None])
        x = np.concatenate(blocks).T
        if self.coded:
            x[action.missing & ~np.isnan(x).any(axis=1)] = np.nan
        return x
