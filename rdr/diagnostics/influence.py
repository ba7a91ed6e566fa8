"""What each row does to the estimate, and how strange it is."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.diagnostics.work import Runner, check_work
from rdr.estimation.base import Estimate, Estimator, Hint, Linearization
from rdr.estimation.sample import Sample
from rdr.estimation.smoother import Smoother
from rdr.estimation.whitening import whiten
from rdr.exceptions import LimitError
from rdr.scatter import Robust, trust
from rdr.subspace import distance

METHODS = ("auto", "exact", "approx")
CHECKED_ROWS = 2000  # Up to here, "auto" checks the steps on some rows and may refit them all.
PROBES = 10
MOST_STEPS = 2 * 10**8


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
        Equation (10).
    """

    bases: Array
    refitted: Array
    benasseni: Array

    @property
    def sif(self) -> Array:
        """Equation (9)."""
        return (len(self.bases) - 1) * (self.benasseni - 1)


def check_size(estimate: Estimate) -> None:
    """Refuse to hold every row's step if that would not fit in memory."""
    n = len(estimate.white.z)
    if n * (estimate.basis.size + 80) > MOST_STEPS:
        raise LimitError(
            f"Influence and standard errors for {n:,} rows and {estimate.basis.size} loadings are "
            f"past the limit: rows times (loadings + 80) may be {MOST_STEPS:,}. Fit a sample of "
            "the rows for those. The directions, transform and predict have no such limit."
        )


def check_method(method: str, nobs: int, fits: int = 1) -> None:
    """Refuse exact influence on too many rows."""
    if method == "exact":
        check_work(fits * nobs, nobs, 'Use the "auto" or "approx" influence.')


def leave_one_out(
    estimator: Estimator, estimate: Estimate, linear: Linearization, method: str, runner: Runner
) -> LeaveOneOut:
    """Drop each row in turn, by refitting or by its Newton step."""
    n, basis, steps = len(linear.steps), estimate.basis, linear.steps + linear.jumps
    # A step is orthogonal to the basis, so this is the orthonormal basis nearest to their sum.
    stretches, axes = np.linalg.eigh(steps.mT @ steps)
    bases = (basis + steps) @ (axes / np.sqrt(1 + np.abs(stretches))[:, None] @ axes.mT)
    refitted = np.zeros(n, bool)

    def refit(rows: Array) -> None:
        tasks = [(row, linear.hint(row)) for row in rows if not refitted[row]]
        found = runner.map("leave-one-out", partial(_without, estimator, estimate), tasks)
        for (row, _), result in zip(tasks, found, strict=True):
            bases[row], refitted[row] = result, True

    if method == "exact":
        refit(np.arange(n))
    elif method == "auto":
        by_strain = np.argsort(-linear.strain, kind="stable")
        doubtful = np.count_nonzero(linear.strain > max(0.1, 2 * linear.strain.mean()))
        refit(by_strain[: min(doubtful, max(10, 10**6 // n))])
        if n <= CHECKED_ROWS and doubtful < n:
            probes = by_strain[np.linspace(doubtful, (n + doubtful) // 2, PROBES, dtype=int)]
            stepped = bases[probes]
            refit(probes)
            errors = np.linalg.norm(stepped - bases[probes], axis=(1, 2))
            if errors.sum() > 0.2 * np.linalg.norm(bases[probes] - basis, axis=(1, 2)).sum() + 1e-9:
                refit(np.arange(n))
            refit(np.argsort(-np.linalg.norm(steps, axis=(1, 2)))[:PROBES])  # What users look at.
    return LeaveOneOut(bases, refitted, 1 - distance(basis, bases, "benasseni"))


def _without(estimator: Estimator, estimate: Estimate, task: tuple[int, Hint]) -> Array:
    counts = np.ones(len(estimate.white.z))
    counts[task[0]] = 0
    return estimator.refit(estimate, counts, task[1])


def influence_at(
    estimator: Estimator, estimate: Estimate, linear: Linearization, y: float, x: Array
) -> Array:
    r"""Return the influence function (7) at one point, as a change of the whitened basis.

    The estimate solves :math:`g(A, F) = 0`, where g is the gradient of the index, so its
    derivative toward a point mass is :math:`-H^{-1} \partial g / \partial \epsilon`. Here g moves
    through the densities, ranks, scatter and bandwidths as well, so the equation is solved at two
    slight masses and the solutions are differenced.
    """
    old, n, mass = estimate.white.sample, len(estimate.white.z), 0.002
    groups = old.groups
    if groups is not None:
        groups = np.append(groups, groups[np.abs(old.y - y).argmin()])
    sample = Sample(np.vstack([old.x, x]), np.append(old.y, y), old.categorical, groups, 1)
    counts = np.append(np.ones(n), mass)
    near = estimator.resume(
        replace(estimate, white=whiten(sample, estimator.scatter, np.append(np.ones(n), 0))),
        whiten(sample, estimator.scatter, counts),
        linear.hint(),
    )
    counts = np.append(np.ones(n), 2 * mass)
    far = estimator.resume(near, whiten(sample, estimator.scatter, counts), linear.hint())
    return (estimate.express(far) - estimate.express(near)) * n / mass


def outlyingness(estimator: Estimator, estimate: Estimate) -> tuple[Array, Array, Array]:
    """Return each row's outlyingness, and the log density ratio and robust distance in it.

    It is the sum of three surprises, each 0 for an ordinary row: a density ratio below 1, distant
    predictors, and a large residual. The residual finds a response that is gross but, being the
    largest where large ones are expected, has the right rank.
    """
    white, sample = estimate.white, estimate.white.sample
    robust = white if estimator.scatter.robust else whiten(sample, Robust())
    log_ratios = estimator.log_ratios(estimate)
    surprise = np.maximum(-log_ratios, 0) - np.log(robust.trust) / 2
    if not sample.categorical:
        smoother = Smoother(white, estimate.basis, neighbours=int(2 * len(white.z) ** 0.5))
        variates = white.z @ estimate.basis
        residuals = smoother.scaled(sample.y) - smoother.scaled(smoother.predict(variates))
        typical = smoother.residual_quantiles(variates, [0.68], absolute=True)[:, 0] / smoother.unit
        surprise -= np.log(trust((residuals / typical) ** 2, 1)) / 2
    return surprise, log_ratios, np.linalg.norm(robust.z, axis=1)
