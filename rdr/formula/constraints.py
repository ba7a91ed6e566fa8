"""Linear constraints on the loadings, from text, labels or a matrix."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import patsy
from scipy.linalg import qr

from rdr._typing import Array

REDUNDANT = 1e-10  # A constraint this near to the span of the others adds nothing.


def constraint_matrix(
    given: Any, names: Sequence[Hashable], terms: Mapping[Hashable, Array]
) -> Array:
    """Return R, with a column for each of the `names`, for the hypothesis ``R @ params = 0``."""
    items = [given] if isinstance(given, str) else given
    if isinstance(items, list | tuple) and all(isinstance(item, str) for item in items) and items:
        matrix = np.vstack([_parsed(item, names, terms) for item in items])
    else:
        matrix = _checked(given, len(names))
    if not matrix.any():
        raise ValueError("There is no constraint to test: every coefficient is 0.")
    return matrix


def reparametrized(matrix: Array) -> tuple[Array, Array]:
    """Return a p x p transform T, and the columns of ``x @ T`` that the constraints remove.

    The constraints are solved for some loadings in terms of the rest. A column that they do not
    involve stays as it is.
    """
    matrix = matrix[matrix.any(axis=1)]
    _, triangle, order = qr(matrix / np.abs(matrix).max(axis=1)[:, None], pivoting=True)
    rank = int(np.sum(np.abs(triangle.diagonal()) > REDUNDANT))
    solved, free, transform = order[:rank], order[rank:], np.eye(matrix.shape[1])
    transform[np.ix_(solved, free)] = -np.linalg.solve(
        triangle[:rank, :rank], triangle[:rank, rank:]
    )
    return transform, np.sort(solved)


def _parsed(text: str, names: Sequence[Hashable], terms: Mapping[Hashable, Array]) -> Array:
    """Read constraints in patsy's language, to which a term of several columns is one more name."""
    whole = {str(term): columns for term, columns in terms.items() if term not in names}
    labels, identity = [*map(str, names), *whole], np.eye(len(names))
    try:
        parsed = patsy.DesignInfo(labels).linear_constraint(text)
    except patsy.PatsyError as error:
        shown = ", ".join(map(repr, labels[:20]))
        raise ValueError(f"Cannot read {text!r}: {error.message}. Labels: {shown}.") from error
    if parsed.constants.any():
        raise ValueError(
            f"{text!r} has a constant, but a direction's scale is arbitrary. Compare loadings with "
            "0 or with each other, as in 'a = 2 * b'."
        )
    rows = []
    for row in parsed.coefs:
        used = [labels[j] for j in np.flatnonzero(row)]
        if not whole.keys() & used:
            rows.append(row[: len(names)])
        elif len(used) == 1:
            rows.extend(identity[whole[used[0]]])
        else:
            raise ValueError(
                f"In {text!r}, a whole term can only be set to 0. To compare, name its columns."
            )
    return np.array(rows)


def _checked(given: Any, count: int) -> Array:
    message = (
        "Give the constraints as text, as a list of labels, or as a finite matrix with a column "
        f"for each of the {count} predictors."
    )
    try:
        matrix = np.atleast_2d(np.asarray(given, float))
    except (TypeError, ValueError) as error:
        raise ValueError(message) from error
    if matrix.ndim > 2 or matrix.shape[1] != count or not np.isfinite(matrix).all():
        raise ValueError(message)
    return matrix
