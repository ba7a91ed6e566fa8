"""Partial dependence: the mean prediction when every row is given one value of a column."""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.formula.design import Design

POINTS = 25  # The most values of a column at which its effect is found.
TAIL = 0.02  # The share of rows at each end that they leave out, where little is known.
MOST_LEVELS = 12  # Of a factor. The commonest are kept.


class PartialDependence:
    """The effect of each of the user's columns, through every term that uses it.

    Parameters
    ----------
    background, inputs : ndarray
        The rows over which predictions are averaged, and their variates, which their stratum may
        follow.
    """

    def __init__(self, design: Design, params: Array, background: Array, inputs: Array) -> None:
        self.design, self.params, self.background, self.inputs = design, params, background, inputs
        formula = design.source.formula
        self.places: dict[Hashable, int] = {}
        self.made_from: dict[Hashable, list[int]] = {}  # The matrix's columns that use each.
        self.interacting: set[Hashable] = set()
        for term in formula.terms:
            places = formula.places(term)
            for place in places if (label := formula.label(":".join(term))) in design.terms else ():
                name = formula.columns[place]
                self.places[name] = place
                self.made_from.setdefault(name, []).extend(design.terms[label])
                if len(places) > 1:
                    self.interacting.add(name)

    def strongest(self, count: int) -> list[Hashable]:
        """Return the columns whose terms move the variates most, the strongest first."""
        x = self.design.sample.x

        def strength(name: Hashable) -> float:
            part = x[:, self.made_from[name]] @ self.params[self.made_from[name]]
            return float(np.abs(part - np.median(part, axis=0)).sum())

        return sorted(self.places, key=strength, reverse=True)[:count]

    def column(self, name: Hashable) -> pd.Series:
        """Return a column's values in the rows of the fit."""
        return self.design.source.columns[self.places[name]].iloc[self.design.rows].rename(name)

    def effect(self, name: Hashable, predict: Callable[[Array], Array]) -> pd.DataFrame:
        """Return the mean prediction at a spread of a column's observed values."""
        column = self.column(name)
        donors = _spread_of_rows(column)
        rows, donated = np.tile(self.background, len(donors)), donors.repeat(len(self.background))
        x, own = self.design.sample.x, np.array(self.made_from[name])
        if name in self.interacting:
            frame = {other: self.column(other).array[rows] for other in self.places}
            frame[name] = column.array[donated]
            changed = self.design.predictors(pd.DataFrame(frame))[0][:, own]
        else:  # Its terms use no other column, so their values can be taken from the donors.
            changed = x[np.ix_(donated, own)]
        variates = np.tile(self.inputs, (len(donors), 1))
        variates[:, : self.params.shape[1]] += (changed - x[np.ix_(rows, own)]) @ self.params[own]
        defined = ~np.isnan(variates).any(axis=1)
        means = (
            pd.DataFrame(predict(variates[defined])).groupby(donated[defined], sort=False).mean()
        )
        return means.set_axis(pd.Index(column.array[means.index]))


def _spread_of_rows(column: pd.Series) -> Array:
    """Return the positions of rows with distinct values, in the order of those values."""
    codes = pd.factorize(column, sort=True)[0]
    levels, first, counts = np.unique(codes, return_index=True, return_counts=True)
    first, counts = first[levels >= 0], counts[levels >= 0]
    if column.dtype == "category":
        return first[np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])]
    if len(first) <= POINTS:
        return first
    ranks = np.linspace(TAIL, 1 - TAIL, POINTS) * counts.sum()
    return first[np.unique(np.searchsorted(counts.cumsum(), ranks))]
