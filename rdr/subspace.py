"""Geometry of subspaces. A basis is a p x k array; functions broadcast over leading axes."""

import numpy as np
from scipy.linalg.lapack import dgeqrf, dorgqr

from rdr._compiled import compiled, inner
from rdr._typing import Array

METRICS = ("spectral", "benasseni", "hotelling")


def orthonormal(basis: Array) -> Array:
    """Return the orthonormal basis of the same subspace that is nearest to `basis`."""
    left, _, right = np.linalg.svd(basis, full_matrices=False)
    return left @ right


def spectrum(matrix: Array) -> tuple[Array, Array]:
    """Return a symmetric matrix's eigenvalues and eigenvectors, largest first."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def gram_schmidt(frame: Array) -> Array:
    """Return an orthogonal matrix, each of whose columns is made of `frame`'s up to that one."""
    packed, factors, _, _ = dgeqrf(frame)
    return dorgqr(packed, factors)[0] * np.sign(packed.diagonal())


def independent(name: str, basis: Array) -> Array:
    """Return a user's basis with columns of unit length, or refuse it if they are dependent."""
    scaled = basis / np.maximum(np.abs(basis).max(axis=0), 1e-300)
    if np.linalg.matrix_rank(scaled) < basis.shape[1]:
        raise ValueError(f"The columns of {name} must be linearly independent.")
    return scaled / np.linalg.norm(scaled, axis=0)


def complete(basis: Array) -> Array:
    """Return an orthogonal p x p frame whose first k columns are ``orthonormal(basis)``."""
    frame, _, right = np.linalg.svd(basis)
    frame[:, : basis.shape[1]] = frame[:, : basis.shape[1]] @ right
    return frame


def align(basis: Array, target: Array) -> Array:
    """Rotate an orthonormal basis within its subspace to lie nearest to `target`."""
    return basis @ orthonormal(basis.mT @ target)


def turn(frame: Array, step: Array) -> Array:
    """Turn a frame's first k columns toward the others by the (p - k) x k `step`."""
    return _cayley(np.ascontiguousarray(frame), np.ascontiguousarray(step))


@compiled
def _cayley(frame: Array, step: Array) -> Array:
    r"""Multiply a frame (A, B) by the Cayley transform of :math:`[[0, -S^\top], [S, 0]]`.

    That gives :math:`(2M - A, B - M S^\top)`, for :math:`M (I + S^\top S / 4) = A + B S / 2`. As
    NumPy calls, it took a thirtieth of a small fit.
    """
    (q, k), p = step.shape, len(frame)
    system, turned = np.zeros((k, k + p)), np.empty((p, p))  # I + S'S / 4, beside (A + BS / 2)'.
    for a in range(k):
        for b in range(k):
            system[a, b] = (a == b) + _dot(step[:, a], step[:, b]) / 4
        for i in range(p):
            system[a, k + i] = frame[i, a] + _dot(frame[i, k:], step[:, a]) / 2
    for a in range(k):  # Gauss-Jordan elimination, which needs no pivoting here.
        for b in range(k):
            factor = system[b, a] / system[a, a] if a != b else 0.0
            for i in range(k + p):
                system[b, i] -= factor * system[a, i]
    middle = np.empty(k)
    for i in range(p):
        for a in range(k):
            middle[a] = system[a, k + i] / system[a, a]
            turned[i, a] = 2 * middle[a] - frame[i, a]
        for j in range(q):
            turned[i, k + j] = frame[i, k + j] - _dot(middle, step[j])
    return turned


@inner
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


def distance(basis: Array, other: Array, metric: str) -> Array:
    """Return a distance between orthonormal bases: see `rdr.subspace_distance`."""
    # Sines come from the residual, since arccos loses half the digits of a small angle.
    residual = basis - other @ (other.mT @ basis)
    if metric == "benasseni":
        return np.linalg.norm(residual, axis=-2).mean(axis=-1)
    sines = np.minimum(np.linalg.svd(residual, compute_uv=False), 1)
    if metric == "hotelling":
        return 1 - np.sqrt(1 - sines**2).prod(axis=-1)
    return sines[..., 0]
