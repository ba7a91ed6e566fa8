"""Which penalty to use, if any, and whether the data show any structure under it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rdr._typing import Array
from rdr.estimators.base import Estimator
from rdr.estimators.penalized.choice import FOLDS, Comparison, Fold, Method, compare
from rdr.estimators.penalized.index_model import IndexModel
from rdr.estimators.penalized.problem import Directions, Problem
from rdr.estimators.penalized.shrinkage import shrunken_directions
from rdr.estimators.penalized.subset import best_subset
from rdr.estimators.penalized.table import Table
from rdr.penalties import Penalty, Ridge, Sparse
from rdr.sample.partitions import folds
from rdr.sample.responses import Classes
from rdr.sample.sample import Sample

# An unpenalised fit loses about p / 2n of log likelihood on each new row, and no penalty can win
# back more than that. These are rows for each column:
SCARCE = 2  # Below this, the loss is as large as the noise itself.
PLENTIFUL = 10  # From here it is under 0.05, of which only collinear columns let much be regained.
ABUNDANT = 15  # From here a gain of LEAST_GAIN is out of reach, even with them.
WIDEST_STEP = 100  # Columns of a term. A subset search refits so wide a factor too slowly.
MOST_UNPENALIZED = 150  # Columns. With more and few rows, the search is slow and far behind ridge.
FEWEST_COLUMNS = 5  # With fewer, there is too little to share or to drop.
MANY_COLUMNS = 50  # Of more, most may be idle, and dropping those regains nearly all of the loss.
COLLINEAR = 100  # A variance inflation factor: the other columns explain 99% of one.

LEAST_GAIN = 0.02  # In held-out log likelihood for each row: 2% of the error's standard deviation.
CLEAR = 2.0  # Standard errors by which a fit must lead one that is preferred to it.
SEPARATED = 0.6  # Of their entropy. Classes that are predicted so well have no unpenalised maximum.
SIMPLER = 3.0  # And by which it must lead the best subset, which gains most from further rows.
MOST_FORGONE = 0.25  # Of the best gain. Few rows, or few mistakes, make a large lead look unsure.
# Noise reaches either of these about once in a hundred samples.
STRUCTURE_ODDS = 4.0  # A subset's log posterior odds.
STRUCTURE_GAIN = 6.5  # A summed held-out log ratio. The folds share the same chance features.


@dataclass(frozen=True)
class Plan:
    """How a penalised fit reduces its columns.

    Attributes
    ----------
    stepwise : bool
        Whether it takes the best subset, rather than a solution on the `penalty`'s path.
    ndim : int
        The fewest directions to look for.
    structure : bool
        Whether the response depends on the predictors at all.
    """

    penalty: Penalty
    stepwise: bool
    ndim: int = 1
    structure: bool = True

    @property
    def name(self) -> str:
        """The method, as a summary names it."""
        if isinstance(self.penalty, Sparse):
            return "best subset" if self.stepwise else "lasso"
        return "ridge" if type(self.penalty) is Ridge else type(self.penalty).__name__

    def directions(self, problem: Problem) -> Directions:
        """Carry out the plan."""
        if self.stepwise:
            return best_subset(problem, self.ndim)
        return shrunken_directions(self.penalty, problem, self.ndim)


def needs_comparing(sample: Sample) -> bool:
    """Return whether the rows are so few, or the columns so alike, that a penalty might pay."""
    n, p = sample.x.shape
    if p < FEWEST_COLUMNS and n >= SCARCE * p:
        return False
    response = sample.response
    if n < 2 * ABUNDANT * p and (isinstance(response, Classes) or response.levels.max() == 1):
        n -= np.bincount(response.levels).max()  # As in the rule of ten events for each variable.
    if n >= ABUNDANT * p:
        return False
    if n < PLENTIFUL * p or p > MANY_COLUMNS:
        return True
    correlations = np.corrcoef(np.tanh(sample.robust_units.values / 10), rowvar=False)
    return bool(np.linalg.pinv(correlations, hermitian=True).diagonal().max() > COLLINEAR)


def is_hopeless_without_penalty(sample: Sample) -> bool:
    """Return whether a fit that `needs_comparing` would surely lose, or take too long to try."""
    n, p = sample.x.shape
    return n < SCARCE * p or p > MOST_UNPENALIZED


def choose(
    sample: Sample,
    table: Table,
    penalty: Penalty | None,
    unpenalized: Estimator | None,
    ndim: int | None,
) -> tuple[Plan | None, dict[str, float]]:
    """Return the best plan, or None for no penalty, and each method's held-out gain.

    Parameters
    ----------
    penalty : Penalty or None
        None compares all that are built in.
    unpenalized : Estimator or None
        The fit to keep unless a penalty is clearly better.
    """
    plans = [
        Plan(each, False, ndim or 1) for each in ([penalty] if penalty else [Ridge(), Sparse()])
    ]
    problem, places = table.problem(sample)
    if plans[-1].penalty == Sparse() and np.diff(problem.edges).max() <= WIDEST_STEP:
        plans.insert(0, Plan(Sparse(), True, ndim or 1))
    if len(plans) == 1 and ndim:
        return plans[0], {}

    methods: dict[str, Method] = {plan.name: partial(_penalized, plan) for plan in plans}
    plain = {}
    if unpenalized:
        for k in [ndim] if ndim else sorted({1, 2, min(len(problem.outcomes), 5) - 1} - {0}):
            plain[f"no penalty, d = {k}"] = partial(_plain, unpenalized, k, sample, table, places)
    masks = [_merged(mask, places) for mask in folds(table.white(sample), FOLDS)]
    comparison = compare(
        problem, methods | plain, [mask for mask in masks if mask.any()], list(plain)
    )

    best = _preferred(plans, comparison)
    gains = {method: comparison.mean(method) for method in methods}
    if plain:
        rival = comparison.best(list(plain))
        gains = {"no penalty": comparison.mean(rival)} | gains
        gain, error = comparison.lead(best.name, rival)
        parted = (
            not problem.outcomes.scaled and gains[best.name] > SEPARATED * problem.outcomes.entropy
        )
        if gain < max(CLEAR * error, LEAST_GAIN) and not parted:
            return None, gains
    if ndim or _holds_up(comparison, problem):
        return best, gains
    return replace(plans[0], structure=plans[0].stepwise and _is_probable(problem)), gains


def _preferred(plans: list[Plan], comparison: Comparison) -> Plan:
    """Return ridge, or else the best subset, unless another is clearly ahead. Or else the best.

    Ridge varies least from sample to sample, and a subset is the easiest to read.
    """
    best = max(plans, key=lambda plan: comparison.mean(plan.name))
    most = comparison.mean(best.name)
    for plan in sorted(plans, key=lambda plan: (plan.penalty.selects, not plan.stepwise)):
        leads = (comparison.lead(other.name, plan.name) for other in plans)
        errors = SIMPLER if plan.stepwise else CLEAR
        if all(gain <= min(errors * error, MOST_FORGONE * most) for gain, error in leads):
            return plan
    return best


def _holds_up(comparison: Comparison, problem: Problem) -> bool:
    """Return whether any method predicts held-out rows, with each cluster counted once."""
    gain = max(np.nansum(ratios) for ratios in comparison.log_ratios.values())
    return bool(gain * problem.independent_share > STRUCTURE_GAIN)


def _is_probable(problem: Problem) -> bool:
    """Return whether the best subset has good odds. All the rows may show what no fold does."""
    outcomes = problem.outcomes
    outcomes = replace(outcomes, weights=outcomes.weights * problem.independent_share)
    return best_subset(replace(problem, outcomes=outcomes), 1).evidence > STRUCTURE_ODDS


def _merged(mask: Array, places: Array) -> Array:
    """Turn a mask of a sample's rows into one of a problem's."""
    return np.bincount(places[places >= 0], mask[places >= 0]) > 0


def _penalized(plan: Plan, fold: Fold) -> Array:
    """Return the held-out rows' linear predictors under a plan."""
    return plan.directions(fold.training).predictors(fold.testing)


def _plain(
    estimator: Estimator, ndim: int, sample: Sample, table: Table, places: Array, fold: Fold
) -> Array:
    """Return the held-out rows' linear predictors, from an unpenalised fit.

    It is given the same link and the same repaired cells as the others, so only directions compete.
    """
    white = estimator.whiten(sample.reweighted((places >= 0) & ~fold.held_out[places]))
    params = estimator.roughly().fit(white, ndim).params
    loadings = params[table.columns] * table.scale[:, None]
    model = IndexModel(fold.training.x @ loadings, fold.training.outcomes, np.eye(ndim))
    model = model.fitted(8, hold_loadings=True)
    return model.link.predictors(fold.testing.x @ loadings @ model.loadings)
