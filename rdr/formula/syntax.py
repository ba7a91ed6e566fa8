"""Reading a formula: awkward column names, the dot, and any number of terms.

Every column that a formula mentions gets a plain stand-in name before patsy sees it. That frees
columns to be called `class`, `x.1`, `2nd`, `net worth`, `C` or `Q`.
"""

import ast
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from keyword import iskeyword
from types import ModuleType
from typing import Any, TypeAlias

from patsy import ModelDesc, PatsyError
from patsy.parse_formula import parse_formula

from rdr.exceptions import DataError
from rdr.formula.tables import no_such

Term: TypeAlias = tuple[str, ...]  # The code of each factor in a product.

STAND_IN = re.compile(r"_column(\d+)_")
MATRIX = re.compile(r"_matrix_\('([0-9a-f]*)'(?:, _column\d+_)+\)")  # Its label is in hex.
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_TOKENS = (
    rf"(?P<quoted>(?<![\w.])Q\(\s*(?P<literal>{_STRING}|\d+)\s*\)|`[^`]+`)|(?P<string>{_STRING})"
    r"|(?<![\w.])(?P<name>{odd}[^\W\d]\w*)(?!\w)(?!\s*\(|\s*=(?!=))"
)


def stand_in(place: int) -> str:
    """Return the name by which code refers to the column at `place`."""
    return f"_column{place}_"


@dataclass(frozen=True)
class Formula:
    """A formula's parts, as code in which ``stand_in(i)`` refers to ``columns[i]``."""

    responses: list[str]
    terms: list[Term]
    columns: list[Hashable]

    def places(self, codes: Iterable[str]) -> list[int]:
        """Return the places of the columns that some code uses."""
        return sorted({int(place) for code in codes for place in STAND_IN.findall(code)})

    @property
    def factors(self) -> list[str]:
        """The code of every factor of every term, with repeats."""
        return [code for term in self.terms for code in term]

    def spell(self, text: str) -> str:
        """Put the columns' own names back into code or a message."""
        text = MATRIX.sub(lambda match: bytes.fromhex(match[1]).decode(), text)
        return STAND_IN.sub(lambda match: str(self.columns[int(match[1])]), text)

    def rewritten(self, rewrite: Callable[[str], str], columns: list[Hashable]) -> "Formula":
        """Return the formula with all its code rewritten to refer to other columns."""
        terms = [tuple(map(rewrite, term)) for term in self.terms]
        return Formula(list(map(rewrite, self.responses)), terms, columns)

    def label(self, code: str) -> Hashable:
        """Return a column's own label, or else the spelling of the code."""
        bare = STAND_IN.fullmatch(code)
        return self.columns[int(bare[1])] if bare else self.spell(code)


def parse(
    text: str, columns: list[Hashable], namespace: Mapping[str, Any], reserved: list[Hashable]
) -> tuple[Formula, list[Hashable]]:
    """Read ``response ~ terms``, and list the columns that only a dot brought in.

    An intercept is ignored, since a subspace has no origin. A dot skips the `reserved` columns.
    """
    if not isinstance(text, str):
        raise TypeError(f"formula must be a string such as 'y ~ x1 + x2', not {text!r}.")
    places = {str(name): place for place, name in enumerate(columns)}
    code = with_stand_ins(text.replace("\n", " "), places, namespace)
    left, *right = _split(code, "~")
    if not right or not left.strip():
        raise DataError(f"The formula {text!r} needs a response, as in 'y ~ x1 + x2'.")
    formula = Formula([], [], columns)
    if re.search(r"\^\s*[-(]*[\d.]", re.sub(_STRING, "", code)):
        raise DataError(
            f"The formula {text!r} has ^, which is no power in Python. Write I(a**2) for a square, "
            "or (a + b)**2 for terms with their interactions."
        )
    try:
        responses = _terms(left)
        if not responses or any(len(term) != 1 for term in responses):
            raise DataError(
                f"The formula {text!r} needs one response, or several joined by +. Put arithmetic "
                "in I()."
            )
        taken = formula.places(code for (code,) in responses)
        skipped = {*taken, *map(columns.index, reserved)}
        others = [stand_in(place) for place in range(len(columns)) if place not in skipped]
        terms: dict[frozenset[str], Term] = {}
        for piece in _split("".join(right)[1:], "+-"):
            sign, body = (piece[0], piece[1:]) if piece[:1] in ("+", "-") else ("+", piece)
            for term in _terms(body, others) if body.strip() or len(terms) else []:
                if sign == "+":
                    terms.setdefault(frozenset(term), term)
                else:
                    _check_removable(term, namespace, columns)
                    terms.pop(frozenset(term), None)
    except _LostPowerError as error:
        power = formula.spell(str(error))
        raise DataError(
            f"In a formula, {power} is no power: it crosses a term with itself, which adds "
            f"nothing. Write I({power.replace(':', '*')})."
        ) from None
    except (PatsyError, SyntaxError) as error:
        reason = formula.spell(getattr(error, "message", None) or str(error))
        raise DataError(
            f"The formula {text!r} cannot be read: {reason}. Put an unusual name in `backticks`."
        ) from None
    formula = Formula([code for (code,) in responses], list(terms.values()), columns)
    if not terms:
        raise DataError(f"The formula {text!r} has no predictors.")
    predictors = set(formula.places(formula.factors))
    for response in formula.responses:
        if (used := formula.places([response])) and set(used) <= predictors:
            name = formula.spell(response)
            raise DataError(f"The response {name!r} is among the predictors. Remove it.")
    dotted = predictors - set(formula.places([code]))
    return formula, [columns[place] for place in sorted(dotted)]


def free_names(code: str) -> set[str]:
    """Return the names, other than columns, that some code needs from outside."""
    if STAND_IN.fullmatch(code):
        return set()
    nodes = list(ast.walk(ast.parse(code.strip(), mode="eval")))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return {name.id for name in names if not STAND_IN.fullmatch(name.id)} - bound


def _check_removable(term: Term, namespace: Mapping[str, Any], columns: list[Hashable]) -> None:
    """Refuse to subtract a misspelt column, which would leave the real one in the model."""
    for code in term:
        for name in free_names(code) - set(namespace):
            raise no_such("column", name, columns)


def with_stand_ins(text: str, places: Mapping[str, int], namespace: Mapping[str, Any]) -> str:
    """Replace each mention of a column, whose place is given by its name, with its stand-in."""
    odd = [name for name in places if re.fullmatch(r"\w[\w. ]*", name) and not name.isidentifier()]
    odd = sorted((name for name in odd if re.search(r"[^\d. ]", name)), key=len, reverse=True)
    tokens = _TOKENS.replace(
        "{odd}", "".join(f"{re.escape(name)}|" for name in odd if name in text)
    )

    def replace(match: re.Match[str]) -> str:
        if match["quoted"]:
            name = str(ast.literal_eval(match["literal"])) if match["literal"] else match[0][1:-1]
            if name not in places:
                raise no_such("column", name, places)
            return stand_in(places[name])
        name, before, after = match["name"], text[: match.start()].rstrip(), text[match.end() :]
        module = after.startswith(".") and isinstance(namespace.get(name), ModuleType)
        operator = iskeyword(name or "") and re.search(r"""[\w)\]'"`]$""", before)
        return stand_in(places[name]) if name in places and not (module or operator) else match[0]

    return re.sub(tokens, replace, text)


def _split(code: str, marks: str) -> list[str]:
    """Cut code before each of `marks` that is outside brackets and strings."""
    cuts, depth = [0], 0
    for match in re.finditer(rf"{_STRING}|[][(){{}}{re.escape(marks)}]", code):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if depth == 0 and match[0] in marks:
            cuts.append(match.start())
    return [code[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]


def _terms(code: str, others: list[str] | None = None) -> list[Term]:
    """Return the terms of one summand, in which a dot stands for the sum of `others`."""
    code = code.strip()
    if STAND_IN.fullmatch(code):
        return [(code,)]
    if others is not None:
        if code == ".":
            return [(name,) for name in others]
        dot = rf"""({_STRING})|(?<![\w)\]])\.(?!\w)"""
        code = re.sub(dot, lambda match: match[1] or _balanced_sum(others), code)
    if not code:
        raise SyntaxError("a term is missing")
    _check_powers(parse_formula(code))
    described = ModelDesc.from_formula(code).rhs_termlist
    return [tuple(factor.code for factor in term.factors) for term in described if term.factors]


class _LostPowerError(Exception):
    """A piece of a formula, such as a**2 or a*a, that patsy would reduce to a."""


def _check_powers(node: Any) -> None:
    """Refuse a single term that is crossed with itself, anywhere in patsy's parse tree."""
    if node.type in ("**", "*", ":"):
        left, right = (child.origin.relevant_code().strip() for child in node.args)
        alone = len(ModelDesc.from_formula(f"0 + {left}").rhs_termlist) == 1
        if alone and (right != "1" if node.type == "**" else left == right):
            raise _LostPowerError(f"{left}{node.type}{right}")
    for child in node.args:
        _check_powers(child)


def _balanced_sum(names: list[str]) -> str:
    """Return a sum that is bracketed as a shallow tree, since patsy's parser recurses."""
    half = len(names) // 2
    return (
        f"({_balanced_sum(names[:half])} + {_balanced_sum(names[half:])})"
        if half
        else "".join(names)
    )
