"""A design's terms as a reader would name them: ``log(x)`` and ``g``, not patsy's code."""

import ast
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from rdr._typing import Array
from rdr.formula.design import Design
from rdr.formula.syntax import STAND_IN, Term

SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
TIMES = " \N{MULTIPLICATION SIGN} "
MODULES = ("np", "numpy", "pd", "pandas", "math")
SPLINES = ("bs", "cr", "cc", "te")
# What patsy's contrasts put before a level, and what the column then compares.
CONTRASTS = {"T": "{}", "S": "{} vs. mean", "H": "{} vs. earlier", "D": "step from {}"}


def term_factors(design: Design) -> dict[Hashable, Term]:
    """Return the code of the factors of each term."""
    formula = design.source.formula
    every = {formula.label(":".join(term)): term for term in formula.terms}
    return {name: every[name] for name in design.terms}


def margins(design: Design) -> dict[Hashable, Array]:
    """Return the columns of each term's margins: for a:b, those of a and of b."""
    factors, found = term_factors(design), {}
    columns = {frozenset(term): design.terms[name] for name, term in factors.items()}
    for name, term in factors.items():
        parts = (part for size in range(1, len(term)) for part in combinations(term, size))
        found[name] = np.array([j for part in parts for j in columns.get(frozenset(part), ())], int)
    return found


class Labels:
    """Readable names for the parts of a design.

    Parameters
    ----------
    given : dict
        The user's labels, for columns of the data, terms, or columns of the design.
    """

    def __init__(self, design: Design, given: Mapping[Any, Any]) -> None:
        self.design, self.formula = design, design.source.formula
        self.factors, self.given = term_factors(design), dict(given)
        # patsy respells I(x**2) as I(x ** 2), and the user may have written either.
        unspaced = {str(key).replace(" ", ""): label for key, label in given.items()}
        for name in (design.response, *design.terms, *design.names):
            if "(" in (key := str(name).replace(" ", "")) and key in unspaced:
                self.given.setdefault(name, unspaced[key])

    @property
    def response(self) -> str:
        """The response's name."""
        name = ", ".join(map(self._factor, self.formula.responses))
        return str(self.given.get(self.design.response, name))

    def reference_levels(self, terms: Iterable[Hashable]) -> list[str]:
        """Return "factor = level" for the factors of some terms that have a reference level."""
        codes = {self.formula.label(code): code for term in terms for code in self.factors[term]}
        levels = self.design.reference_levels
        return [f"{self._factor(codes[name])} = {levels[name]}" for name in codes if name in levels]

    def term(self, name: Hashable) -> str:
        """Return a term's name."""
        return str(self.given.get(name, TIMES.join(map(self._factor, self.factors[name]))))

    def within(self, term: Hashable, column: Hashable) -> str:
        """Return what tells a column from the others of its term, such as a level."""
        if column == term:
            return ""
        if column in self.given:
            return str(self.given[column])
        codes = self.factors[term]
        factors = (re.escape(str(self.formula.label(code))) for code in codes)
        pattern = "".join(rf"(?:{factor}(\[.*?\]|\.[\w^]+)?(?::|$))?" for factor in factors)
        match = re.fullmatch(pattern, str(column), re.DOTALL)
        if not match:
            return str(column)
        suffixes = zip(codes, match.groups(), strict=True)
        return TIMES.join(self._level(code, suffix) for code, suffix in suffixes if suffix)

    def column(self, term: Hashable, column: Hashable) -> str:
        """Return a name for a column that stands alone."""
        if column in self.given:
            return str(self.given[column])
        within = self.within(term, column)
        return f"{self.term(term)}: {within}" if within else self.term(term)

    def _level(self, code: str, suffix: str) -> str:
        """Return patsy's suffix, such as ``[T.b]``, ``[0]`` or ``.Linear``, in plain words."""
        if suffix.startswith("."):
            return suffix[1:].lower().replace("^", "degree ")
        inner, levels = suffix[1:-1], self.design.encoder.factors[code].levels
        if levels is None:
            return str(int(inner) + 1)
        kind, _, level = inner.partition(".")
        if kind in CONTRASTS and inner not in map(str, levels):
            return CONTRASTS[kind].format(level or kind)
        return inner

    def _factor(self, code: str) -> str:
        label = self.formula.label(code)
        if label in self.given or STAND_IN.fullmatch(code):
            return str(self.given.get(label, label))
        text = ast.unparse(_Plain().visit(ast.parse(code.strip(), mode="eval")))
        text = re.sub(r" \*\* (\d+)(?![\d.])", lambda m: m[1].translate(SUPERSCRIPTS), text)
        text = text.replace(" ** ", "^").replace(" * ", TIMES).replace(" == ", " = ")
        names = [self.given.get(column, column) for column in self.formula.columns]
        return replace(self.formula, columns=names).spell(text)


class _Plain(ast.NodeTransformer):
    """Takes out of a factor's code what only a computer needs."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        return ast.Name(node.attr) if ast.unparse(node.value) in MODULES else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        function = node.func
        if isinstance(function, ast.Name) and node.args:
            if function.id in ("C", "I"):
                return node.args[0]
            if function.id in SPLINES:
                columns = [part for part in node.args if STAND_IN.search(ast.unparse(part))]
                return ast.Call(ast.Name("spline"), columns, [])
        return node
