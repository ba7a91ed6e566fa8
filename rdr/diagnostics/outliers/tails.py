"""Whether the largest of some values belong to the tail that the others trace out.

The tail is taken to be that of Student's t, with unknown scale and degrees of freedom, so it may be
as short as the normal law's or longer than Cauchy's. Every p-value is averaged over the posterior
of those two. A small sample, which cannot show that its tail is short, therefore gets more room.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, softmax, stdtr, stdtrit

from rdr._typing import Array

TAIL_SHARE = 0.04  # Of the rows, which set a tail's shape. More would describe the body instead.
TAIL_ROWS = 150, 600  # The fewest and the most, whatever that share is.
TAIL_VALUES = 5  # A tied column's tail goes down at least this many distinct values.
FEWEST = 4  # Fewer rows than this below a gap say nothing about the tail.
GAPS = 3  # The number of gaps that are tested, besides the one below the largest value.
NEXT_GAPS = 30  # They are those that are widest beside the mean of so many below them.
LARGEST_SHARE = 0.35  # Of the rows. More are never outliers together.
CODE_SHARE = 0.1  # Of the rows. Up to here, a pile on one far value may be a code such as 99.
DECILE = 0.1  # The share of each column's rows that `Prior.usual` does not see.
RELUCTANT_ROWS = 40  # With fewer rows in all, the prior grows no stronger.
TINY = 1e-300

DEGREES = np.array([0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 20, 100])[:, None, None]
LOG_SCALES = np.linspace(-4, 4, 9)[:, None]  # A flat prior, on a grid of standard errors.


@dataclass(frozen=True)
class Prior:
    """What is expected of a tail's index, 1 / degrees, which is 0 if normal and 1 if Cauchy.

    The log prior is ``-strength * (index - usual) ** 2 / distinct values``. A few values cannot
    rule out Cauchy's tail, under which nothing is an outlier, so there the prior has to. Many can.
    """

    usual: float = 0.0
    strength: float = 120


LUMP_PRIOR = Prior(strength=720)  # For once a gap is shown, and a long tail has had its chance.


def tail_pvalues(
    values: Array,
    least: float,
    most: int,
    prior: Prior,
    zero: float = np.nan,
    folded: bool = False,
    lumpy: bool = True,
) -> tuple[Array, Array]:
    """Return the rows with the largest values, and the chance of any like them in a clean sample.

    Rows above a gap are judged by the rows below it, so that they do not mask each other.

    Parameters
    ----------
    least : float
        The least value that may lie above a gap.
    most : int
        The most rows that may lie above a gap. More than that are a group, unless they are tied.
    zero : float
        The value that stands for 0 in the data. A pile there is not a code.
    folded : bool
        Whether the values are absolute deviations, so that all of them belong to the tail.
    lumpy : bool
        Whether clean values may come in lumps, as real predictors do. To a gap's p-value is then
        added the chance that a sample of only the lower rows would go as far as each value.
    """
    n = len(values)
    deepest = min(max(most, int(CODE_SHARE * n)), int(LARGEST_SHARE * n))
    size = int(np.clip(TAIL_SHARE * n, *TAIL_ROWS))
    depth = min(int(np.sum(values >= least)) + size, n - 1 if folded else (n + deepest) // 2)
    levels, counts = _top_levels(values, depth)
    above = np.cumsum(counts)
    scattered = above - np.maximum.accumulate(np.where(levels == zero, 0, counts))
    allowed = (above <= most) | ((scattered < most) & (above <= CODE_SHARE * n))
    allowed &= (above <= LARGEST_SHARE * n) & (levels >= least)
    # The allowed gaps share the level, the k-th in proportion to 1 / k.
    ranks = np.arange(1, allowed[:-2].sum() + 1)
    charges = ranks * np.sum(1 / ranks)
    cuts = _widest_gaps(levels, charges)
    if not cuts:
        return np.empty(0, int), np.empty(0)
    pvalues, strength = np.ones(max(cuts)), prior.strength * min(n / RELUCTANT_ROWS, 1)
    for cut in cuts:
        gap = _Gap(levels, counts, cut, n * (1 + folded), size)
        if gap.rows < FEWEST:
            continue
        usual = prior.usual
        if above[cut - 1] > DECILE * n and cut > 1:
            # So many would themselves have made the usual tail look long. If they lie close
            # together, Hill's estimate of the index says that it is not.
            usual = min(usual, np.log(levels[: cut - 1] / levels[cut - 1]).mean())
        found: Array | float = charges[cut - 1] * gap.pvalue(Prior(usual, strength))
        if lumpy and cut > 1 and found < 1:
            found = found + gap.chances_alone()
        pvalues[:cut] = np.minimum(pvalues[:cut], found)
    rows = np.flatnonzero(values >= levels[max(cuts) - 1])
    return rows, pvalues[np.searchsorted(-levels, -values[rows])]


def _top_levels(values: Array, depth: int) -> tuple[Array, Array]:
    """Return the distinct values of the top `depth` rows, descending, and their counts."""
    threshold = np.partition(values, -depth - 1)[-depth - 1]
    levels, counts = np.unique(values[values >= threshold], return_counts=True)
    if len(levels) <= TAIL_VALUES:
        levels, counts = np.unique(values, return_counts=True)
        levels, counts = levels[-TAIL_VALUES - 1 :], counts[-TAIL_VALUES - 1 :]
    return levels[::-1], counts[::-1]


def _widest_gaps(levels: Array, charges: Array) -> list[int]:
    """Return how many levels lie above the first gap, and above the widest for their charges."""
    if not len(charges):
        return []
    # In an exponential tail, k times the k-th gap has the same law for every k.
    spacings = -np.diff(levels) * np.arange(1, len(levels))
    cuts = np.arange(1, len(charges) + 1)
    sums = np.append(np.cumsum(spacings[::-1])[::-1], 0)  # From below, as the top may be vast.
    ends = np.minimum(cuts + NEXT_GAPS, len(spacings))
    usual = (sums[cuts] - sums[ends]) / (ends - cuts)
    widths = spacings[: len(cuts)] / usual - np.log(charges)
    widest = np.argsort(-widths)[:GAPS]
    return sorted({1, *cuts[widest[widths[widest] > 0]].tolist()})


class _Gap:
    """The gap below the first `cut` levels of a symmetric sample of n, and `size` rows below it."""

    def __init__(self, levels: Array, counts: Array, cut: int, n: int, size: int) -> None:
        rest = n - counts[:cut].sum()
        depth = int(np.searchsorted(np.cumsum(counts[cut:]), min(size, rest // 2)))
        end = min(cut + max(depth + 1, TAIL_VALUES), len(levels) - 1)
        ties, steps = counts[cut:end], -np.diff(levels[cut : end + 1])
        self.rows, self._shares = ties.sum(), (counts[:end].sum() / n, ties.sum() / rest)
        # Tied values were rounded, so they stand for the whole step down to the next value.
        self._excesses = levels[cut:end] - levels[end] - steps * (1 - 1 / ties) / 2
        self._edge = levels[cut] - levels[end]
        rounding = steps[0] if ties[0] > 1 else steps.min() * (ties.max() > 1)
        self._suspects = np.maximum(levels[:cut] - levels[end] - rounding, self._edge)
        # Rows that are all repeated, as in a panel, tell no more than one copy does.
        weights = ties / (np.gcd.reduce(ties) if len(ties) > TAIL_VALUES else 1)
        self._weights = weights * min(size / weights.sum(), 1)
        # A pile may be one value that was copied or heaped, so it counts for less than its rows.
        self._count = int(np.clip(counts[:cut].sum() // ties.min(), cut, 2 * cut - (cut == 1)))

    def pvalue(self, prior: Prior) -> float:
        """Return the chance that the least of k clean values beyond the edge is as far.

        With S the tail's survival function, that is ``(S(least) / S(edge)) ** k``.
        """
        below = self._excesses, self._weights, self._shares[0], self._edge
        tail = _Tail.fit(*below, self._count, prior)
        return float(tail.chances(self._edge, self._suspects[-1:], self._count)[0])

    def chances_alone(self) -> Array:
        """Return the chance that a sample of only the lower rows goes as far as each suspect."""
        tail = _Tail.fit(self._excesses, self._weights, self._shares[1], self._edge, 0, LUMP_PRIOR)
        suspects = self._suspects
        marks = np.unique(np.append(suspects[:: -(-len(suspects) // 20)], suspects[-1]))
        return np.exp(np.interp(suspects, marks, np.log(tail.chances(self._edge, marks) + TINY)))


@dataclass(frozen=True, eq=False)
class _Tail:
    """Laws under which ``threshold + rate * excess`` is t, and their posterior probabilities."""

    thresholds: Array
    rates: Array
    posterior: Array

    @classmethod
    def fit(
        cls,
        excesses: Array,
        weights: Array,
        share: float,
        edge: float,
        censored: int,
        prior: Prior,
    ) -> "_Tail":
        """Fit the top `share` of a sample: some excesses, and `censored` more beyond an edge."""
        size, share = weights.sum(), min(share, 0.7)
        median = excesses[np.searchsorted(np.cumsum(weights), size / 2)]
        thresholds = -stdtrit(DEGREES, share)
        medians = -stdtrit(DEGREES, share * (1 - size / (size + censored) / 2)) - thresholds
        rates = medians / median * np.exp(LOG_SCALES / np.sqrt(size))
        log_densities = np.log(rates / np.sqrt(DEGREES)) - betaln(0.5, DEGREES / 2)
        kernels = (DEGREES + 1) / 2 * np.log1p((thresholds + rates * excesses) ** 2 / DEGREES)
        beyond = np.log(stdtr(DEGREES, -thresholds - rates * edge) + TINY)[:, :, 0]
        log_likelihoods = (log_densities - kernels) @ weights + censored * beyond
        log_prior = -prior.strength * (1 / DEGREES[:, 0] - prior.usual) ** 2 / len(excesses)
        return cls(thresholds, rates, softmax(log_prior + log_likelihoods))

    def chances(self, edge: float, excesses: Array, power: int = 1) -> Array:
        """Return the posterior mean of ``(S(excess) / S(edge)) ** power``."""
        survivals = stdtr(DEGREES, -self.thresholds - self.rates * np.append(excesses, edge)) + TINY
        return np.tensordot(self.posterior, (survivals[:, :, :-1] / survivals[:, :, -1:]) ** power)
