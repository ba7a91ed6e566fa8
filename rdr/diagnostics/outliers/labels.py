"""Checks for rows that are in the wrong class."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from rdr._typing import Array
from rdr.diagnostics.outliers.evidence import Check, Kind
from rdr.diagnostics.outliers.scales import rescale

LEAST_ROWS = 10  # A class with fewer fitted rows is not judged.
EDGE = 0.025  # The share of a class, at each end of each variate, that is not its interior.
FAR = 2  # Deviations from its own class, beyond which a row's neighbours are looked up.
NEIGHBOURS, LONELY = 10, 0.2  # A mislabelled row has at most this share of them in its class.


def label_checks(
    codes: Array, variates: Array, fitted: Array, share: float
) -> Iterator[tuple[Check, Array]]:
    """Yield checks of each class's variates, each with its rows.

    A row that is far from its class counts only if it is inside another, and alone there. Under a
    curved boundary, a class may well have a small second branch beyond another class.
    """
    judged = np.flatnonzero(np.bincount(codes[fitted]) >= LEAST_ROWS)
    if len(judged) < 2:
        return
    intruding, deviates = np.zeros(len(codes), bool), np.zeros(variates.shape)
    for code in judged:
        inside, some = codes == code, fitted[codes[fitted] == code]
        for j, values in enumerate(variates.T):
            deviates[inside, j] = rescale(values, some, powers=False).values[inside]
        low, high = np.quantile(variates[some], [EDGE, 1 - EDGE], axis=0)
        intruding |= ~inside & ((low < variates) & (variates < high)).all(axis=1)
    far = np.flatnonzero(intruding & (np.abs(deviates).max(axis=1) > FAR))
    nearest = fitted[KDTree(variates[fitted]).query(variates[far], NEIGHBOURS)[1]]
    intruding[far] = np.mean(codes[nearest] == codes[far, None], axis=1) <= LONELY
    for code in judged:
        members = np.flatnonzero(codes == code)
        for values in deviates[members].T:
            left = values * intruding[members]
            yield Check(Kind.CLASS, values, share / variates.shape[1], unexplained=left), members
