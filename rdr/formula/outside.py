"""What a formula takes from the caller's variables: columns, matrices and constants."""

import ast
import re
from collections.abc import Hashable, Mapping
from copy import deepcopy
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from rdr.exceptions import DataError
from rdr.formula.factors import is_built_in
from rdr.formula.syntax import STAND_IN, Formula, free_names, stand_in
from rdr.formula.tables import along, is_matrix, is_table, matrix_columns, no_such


class Outside:
    """Rewrites a formula so that all it takes from the caller with a value per row is a column.

    ``other['a']`` is then paired by label, checked, subset and saved as any column is.

    Attributes
    ----------
    names : list
        The frame's column names, and then those of `columns`.
    columns : dict
        The columns that were found, in the order of the frame's rows.
    """

    def __init__(self, names: list[Hashable], index: pd.Index, known: Mapping[str, Any]) -> None:
        self.names, self.index, self.known = list(names), index, known
        self.columns: dict[Hashable, pd.Series] = {}

    def rewrite(self, code: str) -> str:
        """Return a factor's code with stand-ins for the caller's columns."""
        if STAND_IN.fullmatch(code):
            return code
        self._code, self._free = code.strip(), free_names(code)
        self._root = ast.parse(self._code, mode="eval").body
        text = self._code.encode()  # A node's offsets count bytes.
        for start, end, new in sorted(self._replacements(self._root), reverse=True):
            text = text[:start] + new.encode() + text[end:]
        return text.decode()

    def constants(self, formula: Formula) -> dict[str, Any]:
        """Return copies of the functions and other values that a rewritten formula still needs."""
        namespace = {}
        for name in sorted(set().union(*map(free_names, [*formula.responses, *formula.factors]))):
            if name not in self.known or (name in formula.factors and callable(self.known[name])):
                raise no_such("column", name, self.names)
            value = self.known[name]
            # A matrix of the caller's that is named C or I does not hide the function of that name.
            if not (is_built_in(name, value) or (name in ("C", "I") and not callable(value))):
                namespace[name] = _private_copy(value)
        return namespace

    def _replacements(self, node: ast.AST) -> list[tuple[int, int, str]]:
        """Return the spans of the code under a node that are columns, with their stand-ins."""
        if isinstance(node, ast.expr) and (name := self._variable(node)):
            new = self._matrix(node, name) or self._column(node, name)
            return [(node.col_offset, node.end_col_offset or 0, new)] if new else []
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            children.remove(node.func)
        # The table in x.map(table) or table[x] is looked up by x's values, not paired with rows.
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            arguments = [] if node.func.attr in ("map", "replace", "isin") else children[1:]
            children = [node.func.value, *arguments]
        if isinstance(node, ast.Subscript) and STAND_IN.search(ast.unparse(node.slice)):
            children = [node.slice] if self._variable(node.value) else children
        return [span for child in children for span in self._replacements(child)]

    def _variable(self, node: ast.expr) -> str | None:
        """Return ``other`` for an expression such as ``other.loc[:, 'a']``, free of columns."""
        root = node
        while isinstance(root, ast.Attribute | ast.Subscript | ast.Call):
            root = root.func if isinstance(root, ast.Call) else root.value
        if not isinstance(root, ast.Name) or root.id not in self._free:
            return None
        if node is root:
            return root.id
        text, value = ast.unparse(node), self.known.get(root.id, len)
        if self._members(root.id):
            return None if STAND_IN.search(text) else root.id
        if callable(value) or isinstance(value, ModuleType) or text.startswith(("C(", "I(")):
            return None
        if STAND_IN.search(text) or not free_names(text) <= self._free & self.known.keys():
            return None
        # Methods of a variable that is itself a column run on that column, in new data too.
        is_column = self._has_rows(value) and not is_table(value) and not is_matrix(value)
        return None if is_column else root.id

    def _column(self, node: ast.expr, name: str) -> str | None:
        """Return code for an expression that has a value for each row, or else None."""
        if name not in self.known:
            return None
        label, value = ast.get_source_segment(self._code, node) or name, self._value(node)
        if not self._has_rows(value):
            return None
        if not is_matrix(value):
            return self._place(label, along(value, self.index, label))
        if isinstance(value, pd.DataFrame) and node is not self._root and label == name:
            return None  # A function that is given a whole frame may need its names.
        return _matrix_code(label, self._place_matrix(label, value))

    def _matrix(self, node: ast.expr, name: str) -> str | None:
        """Return code for ``x`` or ``x[:, j]``, if x is a matrix in the data or the caller's."""
        value = self.known.get(name)
        is_array = isinstance(value, np.ndarray) and is_matrix(value) and self._has_rows(value)
        if is_array and not self._members(name):
            self._place_matrix(name, value)
        members = self._members(name)
        if not members:
            return None
        if isinstance(node, ast.Name):
            return _matrix_code(name, members)
        label = ast.get_source_segment(self._code, node) or name
        if not (isinstance(node, ast.Subscript) and ast.unparse(node).startswith(f"{name}[:, ")):
            return _matrix_code(name, members) + label.removeprefix(name)
        chosen = self._value(node, {name: np.array([members])})[0]
        return _matrix_code(label, list(chosen)) if np.ndim(chosen) else str(chosen)

    def _members(self, name: str) -> list[str]:
        """Return the stand-ins of a matrix's columns, which are named x[0], x[1], ..."""
        names = self.names
        if not isinstance(self.known.get(name), np.ndarray):  # For a list, x[0] is a whole column.
            names = names[: len(names) - len(self.columns)]
        member = re.compile(rf"{name}\[\d+\]")
        return [stand_in(j) for j, label in enumerate(names) if member.fullmatch(str(label))]

    def _value(self, node: ast.expr, extra: Mapping[str, Any] | None = None) -> Any:
        text = ast.unparse(node)
        variables = {name: self.known[name] for name in free_names(text) if name in self.known}
        try:
            return eval(text, variables | dict(extra or {}))
        except Exception as error:
            raise DataError(f"{text!r} cannot be evaluated: {error!r}.") from error

    def _has_rows(self, value: Any) -> bool:
        arrow = hasattr(value, "is_null") and hasattr(value, "__len__")
        kinds = np.ndarray | pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray
        if isinstance(value, list) or arrow:
            return len(value) == len(self.index)
        return (isinstance(value, kinds) or issparse(value)) and value.shape[:1] == self.index.shape

    def _place_matrix(self, label: str, value: Any) -> list[str]:
        columns = matrix_columns(value, label)
        return [self._place(key, along(columns[key], self.index, key)) for key in columns]

    def _place(self, label: Hashable, column: pd.Series) -> str:
        if label not in self.names:
            self.names.append(label)
            self.columns[label] = column
        return stand_in(self.names.index(label))


def _matrix_code(label: str, codes: list[str]) -> str:
    """Return code that stacks columns. It carries the label, in hex so that no quote can end it."""
    return f"_matrix_('{label.encode().hex()}', {', '.join(codes)})"


def _private_copy(value: Any) -> Any:
    """Return a value that later changes to the caller's own do not reach."""
    if isinstance(value, np.ndarray):
        return value.copy()  # deepcopy of a StringDType array crashes NumPy 2.0.
    mutable = pd.Series | pd.DataFrame | list | dict | set
    return deepcopy(value) if isinstance(value, mutable) else value
