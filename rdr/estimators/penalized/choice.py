"""Choosing a penalty, or none, by cross-validation. Each fold repeats the whole selection."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from rdr._typing import Array
from rdr.estimators.penalized.index_model import CONTAMINATION
from rdr.estimators.penalized.outcomes import Outcomes
from rdr.estimators.penalized.problem import Problem

FOLDS = 5
HOPELESS = 3.0  # Standard errors behind the leader, at which a method is spared the later folds.
LEAST_ROWS = 40  # Held out, before any method is given up.
HALF_TIME = 0.35  # Of the rows. Or else:
TELLING_ROWS = 100
ENOUGH_ROWS = 200  # Methods that these cannot tell apart are about as good as each other.

# A fit to the rows that it was chosen on is too sure of itself, and later predictions correct for
# that. So each method's linear predictors get the best of these factors, and of these wider scales.
FACTORS = (1.2, 1.0, 0.85, 0.7, 0.5, 0.3, 0.0)
WIDENINGS = (0.0, 0.15, 0.3, 0.5, 0.8)


class Fold(NamedTuple):
    """A mask of the `held_out` rows, the problem of the others, and their own."""

    held_out: Array
    training: Problem
    testing: Problem


Method = Callable[[Fold], Array]  # It returns the held-out rows' linear predictors.


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each method's held-out log density ratios, on the rows that it was tried on; NaN on others.

    Attributes
    ----------
    weights, clusters : ndarray
        Of the rows. The `log_ratios` include the weights.
    """

    log_ratios: dict[str, Array]
    weights: Array
    clusters: Array

    def mean(self, name: str) -> float:
        """Return a method's mean held-out log density ratio."""
        tried = ~np.isnan(self.log_ratios[name])
        return float(self.log_ratios[name][tried].sum() / self.weights[tried].sum())

    def lead(self, name: str, other: str | None) -> tuple[float, float]:
        """Return a method's mean gain over another, or over none, and its standard error."""
        gains = self.log_ratios[name] - (self.log_ratios[other] if other else 0)
        tried = ~np.isnan(gains)
        total = self.weights[tried].sum()
        mean = gains[tried].sum() / total
        deviations = np.bincount(self.clusters[tried], (gains - mean * self.weights)[tried])
        return float(mean), float(np.linalg.norm(deviations) / total)

    def beats(self, name: str, other: str | None, errors: float) -> bool:
        """Return whether a method leads another by some standard errors."""
        gain, error = self.lead(name, other)
        return gain > errors * error

    def best(self, names: list[str]) -> str:
        """Return the best of some methods, each pair being compared on the rows that they share."""
        best = names[0]
        for name in names[1:]:
            best = name if self.beats(name, best, 0) else best
        return best


def compare(
    problem: Problem, methods: Mapping[str, Method], masks: list[Array], incumbents: list[str]
) -> Comparison:
    """Cross-validate some methods, until the choice is plain or the folds run out.

    The others must beat the `incumbents` clearly, so one that trails them at half time is given up.
    """
    outcomes, n = problem.outcomes, len(problem.x)
    predictors = {name: np.zeros((outcomes.npredictors, n)) for name in methods}
    log_ratios = {name: np.full(n, np.nan) for name in methods}
    comparison = Comparison(log_ratios, outcomes.weights, problem.clusters)
    running, tried = list(methods), np.zeros(n, bool)
    for held_out in masks:
        tried |= held_out
        fold = Fold(held_out, problem.take(~held_out), problem.take(held_out))
        for name in running:
            predictors[name][:, held_out] = methods[name](fold)
            log_ratios[name][tried] = _calibrated(outcomes.take(tried), predictors[name][:, tried])
        if (tried.mean() > HALF_TIME or tried.sum() >= TELLING_ROWS) and incumbents:
            rival = comparison.best(incumbents)
            running = [name for name in running if not comparison.beats(rival, name, 0)]
            if set(running) <= set(incumbents):
                break
        if tried.sum() >= LEAST_ROWS:
            leader = comparison.best(running)
            running = [name for name in running if not comparison.beats(leader, name, HOPELESS)]
            settled = len(running) == 1 or tried.sum() >= ENOUGH_ROWS
            if settled and comparison.beats(leader, None, HOPELESS):
                break
    return comparison


def _calibrated(outcomes: Outcomes, predictors: Array) -> Array:
    """Return the rows' log density ratios under the best correction for overconfidence."""
    m, trials = len(outcomes), []
    for factor, widening in product(FACTORS, WIDENINGS if outcomes.scaled else [0]):
        corrected = factor * predictors
        corrected[m:] = min(factor, 1) * predictors[m:] + (factor > 0) * widening
        trials.append(outcomes.evaluate(corrected, CONTAMINATION).log_ratios)
    return max(trials, key=np.sum)
