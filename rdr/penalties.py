"""Penalties, for predictors that are too many or too collinear for the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import ClassVar

import numpy as np

from rdr._compiled import compiled
from rdr._typing import Array

__all__ = ["Penalty", "Ridge", "Sparse"]

RIDGE_GRID = np.logspace(1, -10, 34)  # Of the largest eigenvalue. Spectra need 1e-7 of it.
LASSO_STEP = 0.8  # The ratio of one strength on the lasso's path to the last.
LASSO_STEPS = 30  # So the path ends at a thousandth of the strength that drops every term.
LASSO_PATIENCE = 4  # Steps past the least estimated error, after which the path is cut short.
LASSO_KEPT = 4  # Solutions that a path returns: the best, the next, and the sparser ones before.
ACTIVE_PER_ROW = 0.7  # Columns with a loading. Past this, leverages say little of held-out error.
MOST_ACTIVE = 300  # And past this, the fit is slow and no longer sparse.
MOST_LEVERAGE = 0.8  # A row with more has a column to itself, which would leave along with it.
DESCENT_TOLERANCE = 0.01  # A change of the gradient that is negligible, as a share of the strength.
MOST_SWEEPS = 200  # Nearly equal columns converge slowly, but trading them hardly moves the fit.


class Penalty(ABC):
    """Base class: give `path`.

    A fit linearises its link, and so solves a series of penalised least-squares problems. It keeps
    the solution on each path that has the least leave-one-out error.

    Attributes
    ----------
    selects : bool
        Whether the penalty drops terms. If not, it is given principal components for columns.
    strength : float or None
        None if the strength is chosen from the data.
    """

    selects: ClassVar[bool] = False
    strength: float | None = None

    @abstractmethod
    def path(self, x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
        """Solve a penalised least-squares problem at each of m strengths.

        Parameters
        ----------
        x, y : ndarray
            The n x p predictors and the working response, both centred.
        terms : ndarray
            The code of each column's term. The codes do not decrease.

        Returns
        -------
        coefficients : ndarray
            p x m.
        leverages : ndarray
            n x m: the derivative of each fitted value in its own response.
        """

    def solver(self, x: Array, terms: Array) -> Callable[[Array], tuple[Array, Array]]:
        """Return `path` as a function of y alone. Override this to share work between responses.

        Parameters
        ----------
        x, terms : ndarray
            As for `path`.

        Returns
        -------
        callable
        """
        return lambda y: self.path(x, y, terms)


@dataclass(frozen=True)
class Ridge(Penalty):
    r"""Shrinks all loadings, for dense signals and collinear columns such as spectra.

    It minimises :math:`\|y - Xb\|^2 / n + \lambda \|b\|^2` on standardized columns.

    Parameters
    ----------
    strength : float, optional
        :math:`\lambda`. By default it is chosen by leave-one-out error.
    """

    strength: float | None = None

    def __post_init__(self) -> None:
        if self.strength is not None and not 0 < self.strength < inf:
            raise ValueError(f"strength must be positive and finite, not {self.strength!r}.")

    def path(self, x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
        return self.solver(x, terms)(y)

    def solver(self, x: Array, terms: Array) -> Callable[[Array], tuple[Array, Array]]:
        eigenvalues, axes = np.linalg.eigh(x.T @ x)
        strengths = [len(x) * self.strength] if self.strength else eigenvalues[-1] * RIDGE_GRID
        factors = 1 / np.add.outer(np.maximum(eigenvalues, 0), strengths)
        scores = x @ axes
        leverages = scores**2 @ factors
        return lambda y: (axes @ ((y @ scores)[:, None] * factors), leverages)


@dataclass(frozen=True)
class Sparse(Penalty):
    r"""Keeps or drops whole terms, across all directions.

    By default two fits are compared on held-out rows: the best subset of terms, unshrunken, and
    the group lasso. The lasso minimises :math:`\|y - Xb\|^2 / 2n + \lambda \sum_t \sqrt{p_t}
    \|b_t\|` on standardized columns, where term t has :math:`p_t` of them.

    Parameters
    ----------
    strength : float, optional
        Use the lasso alone, with :math:`\lambda` at this share of the least value that drops every
        term. It lies strictly between 0 and 1.
    """

    strength: float | None = None
    selects: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.strength is not None and not 0 < self.strength < 1:
            raise ValueError(f"strength must lie strictly between 0 and 1, not {self.strength!r}.")

    def path(self, x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
        shares = LASSO_STEP ** np.arange(1, LASSO_STEPS + 1)
        if self.strength:
            shares = np.append(shares[shares > self.strength], self.strength)
        (n, p), rows = x.shape, x
        if p < min(n, MOST_ACTIVE) and not self.strength:
            # The p + 1 rows of R, in [x y] = QR, have the same sums of products.
            both = np.asarray(np.linalg.qr(np.column_stack([x, y]), mode="r"))
            x, y = both[:, :-1], both[:, -1]
        x, squares = np.asfortranarray(x), np.einsum("ij,ij->j", x, x)
        largest = _term_norms(y @ x, terms).max() or 1.0  # A fold's response may be constant.
        solution, gradient = np.zeros(p), y @ x
        steps: list[tuple[Array, float]] = []
        errors: list[float] = []
        for strength in largest * shares:
            solution, gradient = _lasso(x, y, terms, strength, solution, gradient)
            active = np.flatnonzero(solution)
            steps.append((solution, strength))
            if self.strength:
                continue
            if errors and len(active) > min(ACTIVE_PER_ROW * n, MOST_ACTIVE):
                steps.pop()
                break
            # Generalised cross-validation, with the degrees of freedom of orthogonal columns.
            curvatures = _hessian(solution[active], terms[active], strength).diagonal()
            df = np.sum(squares[active] / (squares[active] + curvatures))
            errors.append(np.sum((y - x[:, active] @ solution[active]) ** 2) / max(n - df, 1) ** 2)
            if len(errors) - np.argmin(errors) > LASSO_PATIENCE:
                break
        # Leverages cost more than the path, so only the solutions about the best one get them.
        end = int(np.argmin(errors)) + 2 if errors else len(steps)
        kept = steps[:end][-(LASSO_KEPT if errors else 1) :]
        leverages = [_leverages(rows, solution, terms, strength) for solution, strength in kept]
        return np.transpose([solution for solution, _ in kept]), np.transpose(leverages)


def _term_norms(values: Array, terms: Array) -> Array:
    """Return, for each column, the root mean square of the values in its term."""
    return np.sqrt(np.bincount(terms, values**2)[terms] / np.bincount(terms)[terms])


def _lasso(
    x: Array, y: Array, terms: Array, strength: float, start: Array, gradient: Array
) -> tuple[Array, Array]:
    """Return the group lasso's solution, and x'(y - xb) there. `gradient` is that at `start`.

    Only the terms that violate the conditions for a minimum are visited, the worst first, so no
    p x p matrix is formed.
    """
    solution, visited = start.copy(), start != 0
    while True:
        excess = np.where(visited, 0, _term_norms(gradient, terms) / strength)
        worst = np.sort(excess)[-len(x) :][0]
        joining = (excess > 1 + DESCENT_TOLERANCE) & (excess >= worst)
        if not joining.any() and not np.array_equal(solution, start):
            return solution, gradient
        visited |= joining
        if not visited.any():
            return solution, gradient
        columns, part = x[:, visited], solution[visited]
        edges = np.flatnonzero(np.diff(terms[visited], prepend=-1, append=-1))
        _descend(columns.T @ columns, gradient[visited], part, edges, strength)
        settled = np.array_equal(part, solution[visited])
        solution[visited] = part
        gradient = (y - columns @ part) @ x
        if settled:
            return solution, gradient


@compiled
def _descend(gram: Array, gradient: Array, b: Array, edges: Array, strength: float) -> None:
    """Update `b` and the `gradient` in place, by soft-thresholding one term at a time.

    Term t holds the columns from ``edges[t]`` up to ``edges[t + 1]``. Its step is 1 over the
    largest absolute row sum of its block of `gram`, which bounds that block's eigenvalues.
    """
    bounds = np.zeros(len(edges) - 1)
    for t in range(len(bounds)):
        for j in range(edges[t], edges[t + 1]):
            total = 0.0
            for k in range(edges[t], edges[t + 1]):
                total += abs(gram[j, k])
            bounds[t] = max(bounds[t], total)
    proposal = np.zeros(len(b))
    for _ in range(MOST_SWEEPS):
        largest = 0.0
        for t in range(len(bounds)):
            squares = 0.0
            for j in range(edges[t], edges[t + 1]):
                proposal[j] = gradient[j] + bounds[t] * b[j]
                squares += proposal[j] ** 2
            norm = np.sqrt(squares / (edges[t + 1] - edges[t]))
            factor = (1 - strength / norm) / bounds[t] if norm > strength else 0.0
            for j in range(edges[t], edges[t + 1]):
                change = factor * proposal[j] - b[j]
                if change != 0:
                    b[j] = factor * proposal[j]
                    for k in range(len(b)):
                        gradient[k] -= gram[j, k] * change
                    largest = max(largest, abs(change) * bounds[t])
        if largest < DESCENT_TOLERANCE * strength:
            break


def _hessian(b: Array, terms: Array, strength: float) -> Array:
    r"""Return the penalty's Hessian P in the loadings that are not 0.

    Its block for term t is :math:`\lambda \sqrt{p_t} (I - b_t b_t' / \|b_t\|^2) / \|b_t\|`, which
    is 0 for one column.
    """
    norms = _term_norms(b, terms)
    unit = b / (norms * np.sqrt(np.bincount(terms)[terms]))
    within = np.outer(unit, unit) * (terms[:, None] == terms)
    return np.asarray((np.eye(len(b)) - within) * strength / norms)


def _leverages(x: Array, b: Array, terms: Array, strength: float) -> Array:
    """Return the diagonal of X (X'X + P)^-1 X' on the columns that have a loading."""
    active = np.flatnonzero(b)
    x, hessian = x[:, active], _hessian(b[active], terms[active], strength)
    jitter = 1e-8 * len(x) * np.eye(len(active))  # Active columns may be collinear.
    leverages = np.einsum("ij,ij->i", x @ np.linalg.inv(x.T @ x + hessian + jitter), x)
    return np.asarray(np.minimum(leverages, MOST_LEVERAGE))


NAMES = {"ridge": Ridge, "sparse": Sparse}
