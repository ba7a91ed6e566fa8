"""Whether the largest of some values belong to the tail that the others trace out.

The tail is taken to be that of Student's t, with unknown scale and degrees of freedom, so it may be
as short as the normal law's or longer than Cauchy's. Every p-value is averaged over the posterior
of those two. A small sample, which cannot show that its tail is short, therefore gets more room.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, softmax, stdtr, stdtrit

from rdr._typing import Array

TAIL_ROWS = 150  # The most rows that set a tail's shape. More would describe the body instead.
TAIL_VALUES = 5  # A tied column's tail goes down at least this many distinct values.
FEWEST = 4  # Fewer rows than this below a gap say nothing about the tail.
GAPS = 3  # The number of gaps that are tested, besides the one below the largest value.
NEXT_GAPS = 30  # They are those that are widest beside the mean of so many below them.
CHARGE = 1.5  # Any gap might be the widest, so the k-th gap's p-value is multiplied by k ** CHARGE.
LARGEST_SHARE = 0.35  # Of the rows. More are never outliers together.
CODE_SHARE = 0.1  # Of the rows. Up to here, a pile on one far value may be a code such as 99.
TINY = 1e-300

DEGREES = np.array([0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 20, 100])[:, None, None]
# The log prior is -RELUCTANCE / (degrees ** 2 * distinct values). A few values cannot rule out
# Cauchy's tail, under which nothing is an outlier, so there it has to be shown. Many values can.
RELUCTANCE = 120
LUMP_RELUCTANCE = 6  # A multiplier for once a gap is shown, and a long tail has had its chance.
RELUCTANT_ROWS = 40  # With fewer rows in all, the prior grows no stronger.
LOG_SCALES = np.linspace(-4, 4, 9)[:, None]  # A flat prior, on a grid of standard errors.


def tail_pvalues(
    values: Array, most: int, reluctance: float = 1.0, zero: float = np.nan, folded: bool = False
) -> tuple[Array, Array]:
    """Return the rows with the largest values, and the chance of any like them in a clean sample.

    Rows above a gap are judged by the rows below it, so that they do not mask each other.

    Parameters
    ----------
    most : int
        The most rows that may lie above a gap. More than that are a group, unless they are tied.
    reluctance : float
        A multiplier of `RELUCTANCE`, for what other columns say of long tails.
    zero : float
        The value that stands for 0 in the data. A pile there is not a code.
    folded : bool
        Whether the values are absolute deviations, so that all of them belong to the tail.
    """
    n = len(values)
    deepest = min(max(most, int(CODE_SHARE * n)), int(LARGEST_SHARE * n))
    depth = min(deepest + TAIL_ROWS, n - 1 if folded else (n + deepest) // 2)
    levels, counts = _top_levels(values, depth)
    above = np.cumsum(counts)
    scattered = above - np.maximum.accumulate(np.where(levels == zero, 0, counts))
    allowed = (above <= most) | ((scattered < most) & (above <= CODE_SHARE * n))
    allowed &= above <= LARGEST_SHARE * n
    cuts = _widest_gaps(levels, int(allowed[:-2].sum()))
    if not cuts:
        return np.empty(0, int), np.empty(0)
    pvalues, reluctance = np.ones(max(cuts)), reluctance * min(n / RELUCTANT_ROWS, 1)
    for cut in cuts:
        pvalues[:cut] = np.minimum(
            pvalues[:cut], _above_gap(levels, counts, cut, n * (1 + folded), reluctance)
        )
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


def _widest_gaps(levels: Array, count: int) -> list[int]:
    """Return how many levels lie above the first gap, and above the widest of the first `count`."""
    if not count:
        return []
    # In an exponential tail, k times the k-th gap has the same law for every k.
    spacings = -np.diff(levels) * np.arange(1, len(levels))
    cuts = np.arange(1, count + 1)
    sums = np.append(np.cumsum(spacings[::-1])[::-1], 0)  # From below, as the top may be vast.
    ends = np.minimum(cuts + NEXT_GAPS, len(spacings))
    usual = (sums[cuts] - sums[ends]) / (ends - cuts)
    widths = spacings[:count] / usual - CHARGE * np.log(cuts)
    return sorted({1, *cuts[np.argsort(-widths)[:GAPS]].tolist()})


def _above_gap(levels: Array, counts: Array, cut: int, n: int, reluctance: float) -> Array:
    """Return the p-values of the first `cut` levels, in a symmetric sample of n.

    With S the tail's survival function, the least of k clean values beyond a lies beyond b with
    probability ``(S(b) / S(a)) ** k``. That tests the gap. To it is added, for each value, the
    chance that a sample of only the lower rows would go so far, lest a mere lump be flagged.
    """
    rest = n - counts[:cut].sum()
    depth = int(np.searchsorted(np.cumsum(counts[cut:]), min(TAIL_ROWS, rest // 2)))
    end = cut + max(depth + 1, TAIL_VALUES)
    end = min(end, len(levels) - 1)
    ties, steps = counts[cut:end], -np.diff(levels[cut : end + 1])
    if ties.sum() < FEWEST:
        return np.ones(cut)
    # Tied values were rounded, so they stand for the whole step down to the next value.
    excesses = levels[cut:end] - levels[end] - steps * (1 - 1 / ties) / 2
    edge = levels[cut] - levels[end]
    rounding = steps[0] if ties[0] > 1 else steps.min() * (ties.max() > 1)
    suspects = np.maximum(levels[:cut] - levels[end] - rounding, edge)
    # Rows that are all repeated, as in a panel, tell no more than one copy does.
    weights = ties / (np.gcd.reduce(ties) if len(ties) > TAIL_VALUES else 1)
    weights *= min(TAIL_ROWS / weights.sum(), 1)

    # A pile may be one value that was copied or heaped, so piles count for less than their rows.
    count = int(np.clip(counts[:cut].sum() // ties.min(), cut, 2 * cut - (cut == 1)))
    whole = _Tail.fit(excesses, weights, counts[:end].sum() / n, edge, count, reluctance)
    gap = cut**CHARGE * whole.chances(edge, suspects[-1:], power=count)
    if cut == 1 or gap[0] >= 1:
        return np.repeat(gap, cut)
    lower = _Tail.fit(excesses, weights, ties.sum() / rest, edge, 0, LUMP_RELUCTANCE)
    marks = np.unique(np.append(suspects[:: -(-cut // 20)], suspects[-1]))
    return gap + np.exp(np.interp(suspects, marks, np.log(lower.chances(edge, marks) + TINY)))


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
        reluctance: float,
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
        log_prior = -RELUCTANCE * reluctance / (DEGREES[:, 0] ** 2 * len(excesses))
        return cls(thresholds, rates, softmax(log_prior + log_likelihoods))

    def chances(self, edge: float, excesses: Array, power: int = 1) -> Array:
        """Return the posterior mean of ``(S(excess) / S(edge)) ** power``."""
        survivals = stdtr(DEGREES, -self.thresholds - self.rates * np.append(excesses, edge)) + TINY
        return np.tensordot(self.posterior, (survivals[:, :, :-1] / survivals[:, :, -1:]) ** power)
