"""Coding a formula's terms as the columns of a matrix, in the fit and on new data alike."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.factors import Factor, Rows
from rdr.formula.syntax import Formula, Term


def coded_terms(formula: Formula, columns: Mapping[str, pd.Series]) -> list[Term]:
    """Return the terms that need patsy: all but the columns of numbers that stand alone.

    Skipping patsy for those saves most of a small fit's set-up.
    """
    uses, coded = Counter(formula.factors), []
    for term in formula.terms:
        alone = len(term) == 1 and uses[term[0]] == 1 and term[0] in columns
        if not (alone and columns[term[0]].dtype.kind == "f"):
            coded.append(term)
    return coded


class _KeepMissing(patsy.NAAction):
    """Leaves NaN in numbers, and notes the rows in which a factor is missing."""

    def handle_NA(self, values: list[Array], is_NAs: list[Array], origins: Any) -> list[Array]:
        self.missing = np.any(is_NAs, axis=0)
        return [np.maximum(v, 0) if v.dtype.kind == "i" else v for v in values]


class Encoder:
    """Turns rows into the predictors' matrix, with the levels and states that it first learnt.

    Attributes
    ----------
    names : list
        A label for each column of the matrix.
    terms : dict
        The columns of the matrix that belong to each term.
    """

    def __init__(self, formula: Formula, factors: dict[str, Factor], rows: Rows) -> None:
        self.formula, self.factors = formula, factors
        self.coded = {
            term: patsy.Term([patsy.LookupFactor(code) for code in term])
            for term in coded_terms(formula, rows.whole)
        }
        if self.coded:
            data = {
                code: _with_contrast(f, _for_patsy(f, f.learn(rows))) for code, f in factors.items()
            }
            # The intercept stays while coding, so factors lose their first level.
            terms = [patsy.INTERCEPT, *self.coded.values()]
            with self._explained():
                (self.info,) = patsy.design_matrix_builders([terms], lambda: iter([data]), 0)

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

    @property
    def reference_levels(self) -> dict[Hashable, Any]:
        """The level that each treatment-coded factor's other levels are compared with."""
        found = {}
        for term in self.coded.values():
            for subterm in self.info.term_codings[term]:
                for lookup, contrast in subterm.contrast_matrices.items():
                    factor = self.factors[lookup.name()]
                    if factor.levels and contrast.column_suffixes[0].startswith("[T."):
                        found[factor.label] = factor.levels[contrast.matrix.any(axis=1).argmin()]
        return found

    def matrix(self, rows: Rows) -> Array:
        """Return the predictors, with NaN in a row for which a term has no value."""
        blocks = []
        if self.coded:
            coded = self._coded_matrix(rows)
        for term in self.formula.terms:
            if term in self.coded:
                blocks.append(coded[:, self.info.term_slices[self.coded[term]]].T)
            else:
                blocks.append(rows[term[0]].to_numpy()[None])
        return np.concatenate(blocks, dtype=float).T

    def _coded_matrix(self, rows: Rows) -> Array:
        factors, action = self.factors.values(), _KeepMissing()
        data = {f.code: _for_patsy(f, f.numbers(f.evaluate(rows))) for f in factors}
        with self._explained():
            (built,) = patsy.build_design_matrices([self.info], data, NA_action=action)
        coded = np.asarray(built)
        undefined = np.isnan(coded)
        coded[action.missing & ~undefined.any(axis=1)] = np.nan
        if not any(factor.lenient for factor in factors):
            coded[undefined & ~action.missing[:, None]] = np.inf  # An infinity times a dummy's 0.
        return coded

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except patsy.PatsyError as error:
            marked = ", ".join(repr(f.label) for f in self.factors.values() if f.marked)
            where = f" See {marked}." if marked else ""
            raise DataError(self.formula.spell(f"{error.message}.{where}")) from error


def _for_patsy(factor: Factor, numbers: Array) -> Any:
    """Return a factor's numbers as they are, or its codes as a Categorical."""
    if factor.levels is None:
        return numbers
    if len(factor.levels) < 2:
        return numbers * 0  # A column of zeros, which is then named with the other constants.
    names = [str(v) if isinstance(v, pd.Interval) else v for v in factor.levels]
    codes = np.nan_to_num(numbers, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))


def _with_contrast(factor: Factor, values: Any) -> Any:
    """Attach the user's contrast. That is for learning only: patsy reads the result row by row."""
    if not isinstance(values, pd.Categorical):
        return values
    return patsy.builtins.C(values, factor.marked.contrast if factor.marked else None)
