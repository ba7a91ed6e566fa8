"""The arguments that say how the rows were observed: weights, clusters, strata and censoring."""

from collections.abc import Hashable, Mapping
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.exceptions import DataError, LimitError
from rdr.formula.columns import plain
from rdr.formula.tables import along, pick

FEWEST_CLUSTERS = 10  # With fewer, a sandwich error is itself too uncertain to report.
MOST_STRATA = 20  # Each has a link of its own to estimate.
FEWEST_IN_STRATUM = 10  # Rows, for that link.
MOST_REPEATED_ROWS = 10**7  # Frequency weights repeat the rows, which takes their memory.


class Study(TypedDict, total=False):
    """Each is a value for every row, or the name of a column."""

    freq_weights: Any
    weights: Any
    groups: Any
    strata: Any
    status: Any


ARGUMENTS = tuple(Study.__annotations__)
Columns = dict[str, pd.Series]  # By argument. A Series' name is its column's, or the argument.


def study_columns(study: Mapping[str, Any], frame: pd.DataFrame) -> tuple[Columns, list[Hashable]]:
    """Copy each argument in the order of a frame, and list the frame's columns that they are."""
    columns, taken = {}, []
    for argument, value in study.items():
        if value is None:
            continue
        if np.ndim(value) == 0 and not isinstance(value, str) and value not in frame.columns:
            raise TypeError(f"{argument} must be a column's name or a value for each row.")
        named = np.ndim(value) == 0
        column = pick(frame, value) if named else along(value, frame.index, argument)
        if column.name in frame.columns and column.equals(frame[column.name]):
            taken.append(column.name)
        columns[argument] = column.copy()
    return columns, taken


def copies(study: Columns, nrows: int) -> Array:
    """Return how many rows of the sample each row of the data stands for."""
    counts = np.ones(nrows)
    if "freq_weights" in study:
        counts = _weights(study, "freq_weights")
        if (counts % 1).any():
            raise DataError(
                f"freq_weights must be whole numbers, not {counts[np.argmax(counts % 1 > 0)]:g}. "
                "For sampling weights, pass weights= instead."
            )
    if "weights" in study:
        counts = counts * (_weights(study, "weights") > 0)
    if counts.sum() > max(MOST_REPEATED_ROWS, nrows):
        raise LimitError(
            f"freq_weights add up to {counts.sum():,.0f} rows, and the limit is "
            f"{MOST_REPEATED_ROWS:,}. If they are sampling weights, pass weights= instead."
        )
    return counts.astype(int)


def case_weights(study: Columns) -> Array | None:
    """Return the sampling weights, scaled to average 1."""
    if "weights" not in study:
        return None
    weights = _weights(study, "weights")
    weights = weights / weights.max()  # So that the sum cannot overflow.
    return weights / weights.mean()


def clusters(study: Columns) -> tuple[Array | None, pd.Index | None]:
    """Return each row's cluster, as a code, and the clusters' labels."""
    if "groups" not in study:
        return None, None
    codes, labels = _coded(study["groups"])
    if len(labels) < FEWEST_CLUSTERS:
        raise DataError(
            f"groups has {len(labels)} clusters, which is too few: errors and folds by cluster "
            f"need at least {FEWEST_CLUSTERS}. Use {labels.name!r} as a predictor, or as strata=."
        )
    return codes, labels


def strata(study: Columns) -> tuple[Array | None, pd.Index | None]:
    """Return each row's stratum, as a code, and the strata's labels."""
    if "strata" not in study:
        return None, None
    codes, labels = _coded(study["strata"])
    if len(labels) > MOST_STRATA:
        raise LimitError(
            f"strata has {len(labels):,} levels, and the limit is {MOST_STRATA}, since each has a "
            "link of its own. Merge some or, for clusters of dependent rows, pass groups=."
        )
    sizes = np.bincount(codes)
    if sizes.min() < FEWEST_IN_STRATUM:
        raise DataError(
            f"The stratum {labels.tolist()[sizes.argmin()]!r} has {sizes.min()} rows, and a link "
            f"of its own needs at least {FEWEST_IN_STRATUM}. Merge it with another."
        )
    return codes, labels


def events(study: Columns) -> Array | None:
    """Return whether each row's time is that of an event."""
    if "status" not in study:
        return None
    column = plain(study["status"])
    if not column.isin([0, 1]).all():
        values = ", ".join(map(repr, study["status"].drop_duplicates().head(5).tolist()))
        raise DataError(
            f"status must be 1 for an event and 0 for a censored time, and it holds {values}. "
            "Compare it with the code of the event, as in status=data.status == 2."
        )
    observed = column.to_numpy(bool)
    if observed.sum() < 2:
        raise DataError(f"status marks {observed.sum()} events: there is nothing to explain.")
    return observed


def _coded(column: pd.Series) -> tuple[Array, pd.Index]:
    codes, labels = pd.factorize(column, sort=True)
    return codes, pd.Index(labels, name=column.name)


def _weights(study: Columns, argument: str) -> Array:
    """Return weights as numbers, having checked that they can be weights."""
    column = plain(study[argument], widen=True)
    if column.dtype.kind not in "fb":
        raise DataError(f"{argument} must be numbers. Convert them with pd.to_numeric.")
    weights = column.to_numpy(float, na_value=np.nan)
    faults = {"missing": np.isnan(weights), "infinite": np.isinf(weights), "negative": weights < 0}
    for fault, rows in faults.items():
        if rows.any():
            raise DataError(
                f"{argument} is {fault} in {rows.sum():,} of the rows, first in row "
                f"{column.index[rows.argmax()]}. A weight of 0 leaves a row out."
            )
    if not weights.any():
        raise DataError(f"{argument} are all zero, which leaves no row.")
    return weights
