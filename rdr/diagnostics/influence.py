"""What each row does to the estimate."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.refits import Refit, refit, warn_unless_converged
from rdr.diagnostics.work import Runner, check_work
from rdr.estimators.base import Estimate, Estimator, Sensitivity
from rdr.sample.stratified import Stratified
from rdr.sample.whitening import whiten
from rdr.scatter import Robust
from rdr.subspace import distance

METHODS = ("auto", "exact", "approx")
CHECKED_ROWS = 2000  # Up to here, "auto" checks the steps on some rows and may refit them all.
PROBES = 10  # Rows in that check, and the most influential rows that are always refitted.
MOST_ERROR = 0.2  # The share of their size by which the probes' steps may be off.
LONG_STEP = 0.1  # A Cook's distance from which a step is doubtful, if it is twice the mean too.
AUTO_WORK = 10**6  # Refits times rows that "auto" spends on doubtful steps: about a second.
CHEAPER = 'Use the "auto" or "approx" influence.'
MASS = 0.002  # Of the point at which the influence function is differenced, in rows.
BLOCK_SIZE = 10**6  # Entries of the bases that are worked on at once. All of them may take 1.6 GB.


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """The estimate without each row.

    Attributes
    ----------
    bases : ndarray
        n x p x k, orthonormal in the full sample's coordinates and aligned with its basis.
    refitted : ndarray
        A mask of the rows that were refitted. The others took a Newton step.
    benasseni : ndarray
        1 less the mean length of what the full estimate's directions have outside each subspace.
    clusters : ndarray, optional
        Each row's cluster, if whole clusters were left out. The other arrays then go by cluster.
    """

    bases: Array
    refitted: Array
    benasseni: Array
    clusters: Array | None = None

    @property
    def sif(self) -> Array:
        """The sample influence function."""
        return (len(self.bases) - 1) * (self.benasseni - 1)


def blocks(bases: Array) -> list[slice]:
    """Return slices that cut a stack of bases into blocks of about `BLOCK_SIZE` entries."""
    count = max(BLOCK_SIZE // bases[0].size, 1)
    return [slice(first, first + count) for first in range(0, len(bases), count)]


def check_method(method: str, nobs: int, fits: int = 1) -> None:
    """Refuse exact influence on too many rows."""
    if method == "exact":
        check_work(fits * nobs, nobs, CHEAPER)


def leave_one_out(
    estimator: Estimator,
    sensitivity: Sensitivity,
    method: str,
    runner: Runner,
    clusters: Array | None = None,
) -> LeaveOneOut:
    """Leave out each row or each cluster in turn, by refitting or by its Newton step."""
    basis, steps = sensitivity.estimate.basis, sensitivity.changes()
    nobs, cooks = len(steps), sensitivity.cooks_distance
    if clusters is not None:
        sums = np.zeros((clusters.max() + 1, *basis.shape))
        np.add.at(sums, clusters, steps)
        steps, cooks = sums, np.bincount(clusters, cooks)
    n, squared_lengths = len(steps), np.einsum("ipk,ipk->i", steps, steps)
    bases = steps  # Each step gives way to the basis that it leads to.
    for block in blocks(steps):
        bases[block] = _stepped(basis, steps[block])
    refitted = np.zeros(n, bool)

    def refit_without(rows: Array) -> None:
        rows = rows[~refitted[rows]]
        tasks = [(row, sensitivity.warm_start(row if clusters is None else None)) for row in rows]
        refits = runner.map("leave-one-out", partial(_without, estimator, clusters), tasks)
        warn_unless_converged([each.converged for each in refits])
        for row, each in zip(rows, refits, strict=True):
            bases[row], refitted[row] = each.basis, True

    if method == "exact" or sensitivity.groups is not None:
        check_work(n, nobs, CHEAPER)
        refit_without(np.arange(n))
    elif method == "auto":
        longest = np.argsort(-cooks, kind="stable")
        doubtful = np.count_nonzero(cooks > max(LONG_STEP, 2 * cooks.mean()))
        refit_without(longest[: min(doubtful, max(PROBES, AUTO_WORK // nobs))])
        if nobs <= CHECKED_ROWS and doubtful < n:
            probes = longest[np.linspace(doubtful, (n + doubtful) // 2, PROBES, dtype=int)]
            stepped = bases[probes]
            refit_without(np.unique(probes))
            error = np.linalg.norm(stepped - bases[probes], axis=(1, 2)).sum()
            size = np.linalg.norm(bases[probes] - basis, axis=(1, 2)).sum()
            if error > MOST_ERROR * size + 1e-9:
                refit_without(np.arange(n))
            refit_without(np.argsort(-squared_lengths)[:PROBES])
    distances = [distance(basis, bases[block], "benasseni") for block in blocks(bases)]
    return LeaveOneOut(bases, refitted, 1 - np.concatenate(distances), clusters)


def _stepped(basis: Array, steps: Array) -> Array:
    """Return the orthonormal bases nearest to a basis plus each step, which is orthogonal to it."""
    squares, axes = np.linalg.eigh(steps.mT @ steps)
    return (basis + steps) @ (axes / np.sqrt(1 + np.abs(squares))[:, None] @ axes.mT)


def _without(estimator: Estimator, clusters: Array | None, task: tuple[int, Estimate]) -> Refit:
    row, start = task
    units = np.arange(start.white.nobs) if clusters is None else clusters
    return refit(estimator, start, units != row)


def influence_at(
    estimator: Estimator, sensitivity: Sensitivity, y: Array, x: Array, stratum: int = 0
) -> Array:
    r"""Return the influence function at one point, as a change of the whitened basis.

    The estimate solves :math:`g(A, F) = 0`, where g is the gradient of the index, so its
    derivative toward a point mass is :math:`-H^{-1} \partial g / \partial \epsilon`. Here g moves
    through the densities, ranks, scatter and bandwidths as well, so the equation is solved at two
    slight masses and the solutions are differenced.
    """
    estimate, start = sensitivity.estimate, sensitivity.warm_start()
    response = estimate.white.response
    longer = (
        response.appended(y, stratum) if isinstance(response, Stratified) else response.appended(y)
    )
    sample, n = estimate.white.sample.appended(x, longer), estimate.white.nobs

    def with_mass(mass: float) -> Array:
        white = estimator.whiten(sample.reweighted(np.append(np.ones(n), mass)))
        return estimate.express(estimator.fit(white, estimate.ndim, start))

    return (with_mass(2 * MASS) - with_mass(MASS)) * n / MASS


def robust_distances(estimator: Estimator, estimate: Estimate) -> Array:
    """Return each row's distance under the estimator's scatter, or a robust one in its place."""
    white = estimate.white
    if not estimator.scatter.robust:
        reduced = white.z.shape[1] < white.sample.x.shape[1]  # As by a penalty.
        white = whiten(white.sample.with_predictors(white.z) if reduced else white.sample, Robust())
    return np.linalg.norm(white.z, axis=1)
