"""Partial reduction's predictors: centred within strata, in the fit and in new data."""

from typing import Any, cast

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.formula.checks import check_rank
from rdr.formula.columns import encode
from rdr.formula.design import Design
from rdr.formula.tables import along, as_frame, is_table, pick
from rdr.sample.sample import Sample
from rdr.sample.stratified import Stratified
from rdr.sample.units import is_constant


def within_strata(design: Design, robust: bool) -> tuple[Sample, Array]:
    """Return the sample with all strata moved to one centre, and how far each was from it."""
    sample = design.sample

    def center(rows: Array) -> Array:
        x, weights = sample.x[rows], sample.weights[rows]
        if robust:
            return np.quantile(x, 0.5, axis=0, weights=weights, method="inverted_cdf")
        return weights / weights.sum() @ x

    members = [rows for rows, _ in sample.response.parts]
    if not design.needs_penalty:
        _check_varies(design, members)
    offsets = np.array([center(rows) for rows in members]) - center(np.arange(sample.nobs))
    x = sample.x.copy()
    for rows, offset in zip(members, offsets, strict=True):
        x[rows] -= offset
    return sample.with_predictors(x), offsets


def strata_of(design: Design, data: Any, index: pd.Index, strata: Any) -> Array:
    """Return the code of each new row's stratum, or -1. `strata` overrides the data's column."""
    labels = design.strata_labels
    assert labels is not None
    if strata is not None:
        column = (
            pd.Series(strata, index) if np.ndim(strata) == 0 else along(strata, index, "strata")
        )
    elif is_table(data) and labels.name in as_frame(data).columns:
        column = pick(as_frame(data), labels.name)
    elif isinstance(data, pd.Series) and labels.name in data.index:
        column = pd.Series(data[labels.name], index)
    else:
        raise DataError(
            f"Each stratum has its own link, so new rows need the column {labels.name!r}, or "
            "their strata given as strata=."
        )
    return encode(column, labels.tolist(), labels.name)


def _check_varies(design: Design, members: list[Array]) -> None:
    """Refuse a predictor, or a combination of them, that the strata determine."""
    x = design.sample.x
    constant = np.all([is_constant(x[rows]) for rows in members], axis=0)
    if constant.any():
        names = ", ".join(repr(design.names[j]) for j in np.flatnonzero(constant))
        raise DataError(
            f"Within each stratum there is no variation in {names}, whose effect the strata's own "
            "links take up. Leave it out."
        )
    strata = cast(Stratified, design.sample.response).strata
    indicators = strata[:, None] == np.arange(1, len(members))
    labels = [f"stratum {label}" for label in cast(pd.Index, design.strata_labels)[1:]]
    check_rank(design.sample.with_predictors(np.hstack([indicators, x])), labels + design.names)
