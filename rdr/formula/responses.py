"""Deciding what kind of response the left side of a formula gives."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.exceptions import DataError, LimitError
from rdr.formula.checks import check_finite
from rdr.formula.factors import Factor, Rows
from rdr.sample.censored import Censored
from rdr.sample.multiple import Multiple
from rdr.sample.responses import Classes, Numeric, Ordered, Response
from rdr.sample.units import is_constant

MOST_CLASSES = 100
MOST_RESPONSES = 20  # Each has a link of its own to estimate.


@dataclass(frozen=True, eq=False)
class LeftSide:
    """The left side's values in some rows.

    Attributes
    ----------
    values : ndarray
        n x m numbers, which are codes for a response that has levels.
    classes : list or None
        The levels of a single categorical response.
    """

    values: Array
    names: list[Hashable]
    classes: list[Any] | None
    ordered: bool

    @classmethod
    def learn(cls, factors: list[Factor], rows: Rows) -> "LeftSide":
        """Evaluate each response."""
        blocks = [each.learn(rows, response=True).reshape(len(rows), -1) for each in factors]
        names: list[Hashable] = []
        for factor, block in zip(factors, blocks, strict=True):
            columns = [f"{factor.label}[{j}]" for j in range(block.shape[1])]
            names += columns if len(columns) > 1 else [factor.label]
        if len(names) == 1:
            return cls(blocks[0].copy(), names, factors[0].levels, factors[0].ordered)
        if len(names) > MOST_RESPONSES:
            raise LimitError(
                f"There are {len(names):,} responses, and the limit is {MOST_RESPONSES}. Use "
                "fewer, or their leading principal components."
            )
        for factor in factors:
            if len(factor.levels or ()) > 2 and not factor.ordered:
                raise DataError(
                    f"Several responses must each have an order, and {factor.label!r} holds "
                    "unordered classes. Fit it on its own, or give its dummies as responses."
                )
        return cls(np.hstack(blocks), names, None, False)

    @property
    def label(self) -> Hashable:
        """The name of the whole."""
        return self.names[0] if len(self.names) == 1 else " + ".join(map(str, self.names))

    def response(self, index: pd.Index, events: Array | None) -> Response:
        """Check the values, and return them as a response. `events` marks the uncensored rows."""
        values, classes = self.values, self.classes
        check_finite(values, self.names, index)
        for name, constant in zip(self.names, is_constant(values), strict=True):
            if constant:
                raise DataError(
                    f"The response {name!r} is constant, so there is nothing to explain."
                )
        if events is not None and (classes is not None or len(self.names) > 1):
            raise DataError(
                f"status= marks the censored values of one numeric time, and {self.label!r} is not "
                "one. Leave status out, or fit the time on its own."
            )
        values.flags.writeable = False
        if len(self.names) > 1:
            return Multiple(values)
        if classes is None:
            if events is None or events.all():
                return Numeric(values[:, 0])
            return Censored(values[:, 0], events=events)
        if len(classes) > MOST_CLASSES:
            raise LimitError(
                f"The response {self.label!r} has {len(classes)} classes, and the limit is "
                f"{MOST_CLASSES}. Merge the rare ones, or give it as numbers."
            )
        return Ordered(values[:, 0]) if self.ordered else Classes(values[:, 0])
