"""All the checks of a sample, combined into a p-value and an outlyingness for each row."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from rdr._typing import Array
from rdr.diagnostics.outliers.checks import FITTED_ROWS, Rows, check_rows
from rdr.diagnostics.outliers.evidence import DOUBT, Evidence, thinned
from rdr.diagnostics.outliers.scales import FEW_ROWS
from rdr.diagnostics.outliers.tails import TINY
from rdr.sample.responses import Response

TIE_BREAK = 1e-7  # The weight of a flagged row's deviate beside its p-value.


@dataclass(frozen=True, eq=False)
class Outliers:
    """How strange each row is.

    Attributes
    ----------
    pvalues : ndarray
        The chance that a clean sample has any row as strange. It never rises with `outlyingness`.
    findings : ndarray
        n x 3: the `Kind`, column and sign of what is strangest about the row.
    count : int
        The number of rows that were judged. Copies of a row count once.
    """

    pvalues: Array
    outlyingness: Array
    findings: Array
    count: int


def cutoff(alpha: Array | float, n: int) -> Array:
    """Return the outlyingness at which a row's p-value is alpha: Bonferroni's normal deviate."""
    return -ndtri(np.maximum(alpha, 1e-290) / (2 * n))


def find_outliers(x: Array, response: Response, variates: Array, order: Array) -> Outliers:
    """Check every row.

    Parameters
    ----------
    order : ndarray
        The rows, in an order that does not depend on how they were given.
    """
    firsts = _first_copies(x, response, order)
    if firsts.all():
        return _find(x, response, variates, order)
    distinct, copies = order[firsts], np.empty_like(order)
    copies[order] = np.cumsum(firsts) - 1
    found = _find(
        x[distinct], response.take(distinct), variates[distinct], np.arange(len(distinct))
    )
    arrays = found.pvalues[copies], found.outlyingness[copies], found.findings[copies]
    return Outliers(*arrays, found.count)


def _first_copies(x: Array, response: Response, order: Array) -> Array:
    """Return a mask, along `order`, that leaves out the repeats of a row.

    Copies would vouch for each other. Where all columns are tied, though, rows agree by chance.
    """
    firsts, levels = np.ones(len(x), bool), response.levels
    repeats = 1 + np.flatnonzero(np.diff(levels[order]) == 0)
    for column in x.T:
        repeats = repeats[column[order[repeats]] == column[order[repeats - 1]]]
    firsts[repeats] = False
    some = thinned(order[firsts], FITTED_ROWS)
    varied = (len(np.unique(column[some])) > len(some) / 2 for column in (levels, *x.T))
    return firsts if any(varied) else np.ones(len(x), bool)


def _find(x: Array, response: Response, variates: Array, order: Array) -> Outliers:
    # A loaded result's variates differ by rounding error, which must not change the order.
    n, variates = len(x), variates.round(9)
    rows = Rows(np.asfortranarray(x), variates, order, np.arange(n), lenient=True)
    evidence = Evidence(n)
    check_rows(response, rows, evidence)
    pvalues = evidence.pvalues
    if n < FEW_ROWS:  # Order the rows without leniency, but flag only those far either way.
        evidence = Evidence(n)
        check_rows(response, replace(rows, lenient=False), evidence)
        pvalues = np.maximum(pvalues, evidence.pvalues)

    # The deviates are squeezed below the outlyingness of every row whose p-value raises doubt.
    deviates = np.hypot(evidence.deviates, evidence.remoteness) - np.log(pvalues + TINY) / 2
    scores = deviates / np.sqrt(1 + (deviates / cutoff(DOUBT, n)) ** 2)
    doubted = pvalues < DOUBT
    ties = np.log1p(deviates[doubted]) + evidence.remoteness[doubted]
    scores[doubted] = cutoff(pvalues[doubted], n) + TIE_BREAK * ties
    # Raising a p-value keeps it valid. These are raised to agree with the order.
    above = np.flatnonzero(scores >= scores[pvalues < 1].min(initial=np.inf))
    above = above[np.lexsort((-pvalues[above], -scores[above]))]
    pvalues[above] = np.maximum.accumulate(pvalues[above])
    return Outliers(pvalues, scores, evidence.findings, n)
