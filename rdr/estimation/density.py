"""The density ratio on a fixed subspace."""

from rdr._typing import Array
from rdr.estimation.index import Index
from rdr.estimation.parts import Parts
from rdr.estimation.search import Ascent, ascend
from rdr.estimation.whitening import Whitened
from rdr.subspace import complete


def fit_density(
    white: Whitened,
    basis: Array,
    parts: Parts | None = None,
    held_out: Array | None = None,
    tol: float | None = None,
) -> tuple[Index, Ascent]:
    """Maximise the index over everything but the subspace."""
    parts = parts or Parts()
    index = Index(white, parts, parts.rings(white), basis, held_out)
    point = index.start(complete(basis))
    tol = tol or tolerance(len(white.z))
    return index, ascend(index, point, tol, 200, fixed=True)


def held_out_scores(white: Whitened, basis: Array, held_out: Array) -> Array:
    """Return every row's log ratio under a density that is fitted without the masked rows."""
    index, top = fit_density(white, basis, held_out=held_out, tol=0.1)
    return index.scores(top.evaluation)


def tolerance(nobs: int) -> float:
    """Return a gain in the summed index too small to seek. A standard error is worth 0.5."""
    return min(1e-7 * max(nobs / 2000, 1) ** 3, nobs * 1e-6)
