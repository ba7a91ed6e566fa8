"""Comparing subspaces, and fits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rdr._parts import check_choice
from rdr._typing import Array
from rdr.diagnostics.interpretation import coordinates
from rdr.models.results.journal import Journal, side_by_side
from rdr.models.results.reduction import Reduction
from rdr.report.journal import JournalTable
from rdr.report.tables import Summary, frame_table
from rdr.subspace import METRICS, align, distance, independent, orthonormal


def subspace_distance(a: Any, b: Any, metric: str = "spectral") -> float:
    r"""Return a distance between two subspaces: 0 if they agree, and at most 1.

    If their dimensions differ, it is how far the smaller is from lying inside the larger.

    Parameters
    ----------
    a, b : array_like or results
        Bases, with one row for each predictor. Labelled rows are matched by label. If either is a
        fit, angles are taken in its whitened coordinates, so the predictors' units do not matter.
    metric : {"spectral", "benasseni", "hotelling"}
        With principal angles :math:`\theta_l`: the largest :math:`\sin \theta_l`; the mean length
        of what `a`'s orthonormal directions have outside `b`; or :math:`1 - \prod \cos \theta_l`.

    Returns
    -------
    float
    """
    check_choice("metric", metric, METRICS)
    first, second = _bases([a, b])
    return _distance(first, second, metric)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several fits side by side. Each is judged against the first that has the same predictors.

    Attributes
    ----------
    params : DataFrame
        Each fit's directions, scaled to unit variates and per standard deviation of each predictor
        under that first fit's scatter. Those of its dimension are rotated toward it. A predictor
        that a fit lacks has NaN.
    distances : DataFrame
        The distance between each pair of subspaces, in that first fit's whitened coordinates. It is
        NaN if their predictors differ, or if one has no direction.
    fits : dict
        The results, by name.
    """

    params: pd.DataFrame
    distances: pd.DataFrame
    metric: str
    fits: dict[str, Journal]

    def summary(self) -> Summary:
        """Return `params` and `distances` as tables.

        Returns
        -------
        Summary
            It prints as text, and has ``as_csv``. Its ``as_latex`` and ``as_html`` give `table`,
            the one table for a paper, unless ``full=True``.
        """
        shown = {fit.design.names[j] for fit in self.fits.values() for j in fit._leading(None)[0]}
        params = self.params.set_axis([" ".join(pair) for pair in self.params.columns], axis=1)
        params = params[[name in shown for name in params.index]] if shown else params
        titles = "Standardized Directions", f"Subspace Distances ({self.metric})"
        frames = [
            frame.astype(object).where(frame.notna(), "") for frame in (params, self.distances)
        ]
        tables = [frame_table(*pair) for pair in zip(frames, titles, strict=True) if pair[0].size]
        notes = ["Each fit's leading predictors are shown."] * (len(params) < len(self.params))
        if self.distances.isna().to_numpy().any():
            notes.append("A distance needs two fits with directions, and with the same predictors.")
        return Summary(tables, notes, self.table)

    def table(
        self,
        labels: Mapping[Any, str] | None = None,
        *,
        caption: str | None = None,
        standardized: bool = False,
        pvalues: bool = False,
        digits: int | None = None,
        max_rows: int | None = None,
    ) -> JournalTable:
        """Return one table for a paper, with each fit's own directions and standard errors.

        Parameters
        ----------
        labels : dict, optional
            Names to print for columns of the data, for terms, or for rows of `params`.
        caption : str, optional
            The table's title.
        standardized : bool
            Whether to show each fit's `standardized_params`, in place of its `params`.
        pvalues : bool
            Whether to give each fit a column of its terms' p-values.
        digits : int, optional
            The number of decimals. By default 3, or more in a row whose numbers are small.
        max_rows : int, optional
            Show only this many of each fit's predictors, those with the largest standardized
            loadings. By default all, or 30 of a penalised fit.

        Returns
        -------
        JournalTable
            It prints as text, and has ``as_latex``, ``as_html`` and ``as_csv``.
        """
        entries = {
            name: fit._entry(labels, standardized, pvalues, max_rows)
            for name, fit in self.fits.items()
        }
        gaps = ["", *("" if np.isnan(gap) else f"{gap:.3f}" for gap in self.distances.iloc[0, 1:])]
        if not any(gaps):
            return side_by_side(entries, caption, digits)
        note = f"The distance ({self.metric}) runs from 0, where one span holds the other, to 1."
        return side_by_side(entries, caption, digits, {"Distance to first": gaps}, [note])

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html(full=True)


def compare(
    results: Sequence[Journal] | Mapping[str, Journal], metric: str = "spectral"
) -> Comparison:
    """Put fits side by side, with the distances between their subspaces.

    Parameters
    ----------
    results : list or dict of results
        A dict's keys name the fits. Otherwise their models do. Their predictors may differ.
    metric : str
        As in `subspace_distance`.

    Returns
    -------
    Comparison
    """
    check_choice("metric", metric, METRICS)
    listed = list(results.values() if isinstance(results, Mapping) else results)
    if not listed or not all(isinstance(fit, Journal) for fit in listed):
        raise TypeError("compare needs a list or dict of fitted results.")
    names = list(map(str, results)) if isinstance(results, Mapping) else _names(listed)
    fits = dict(zip(names, listed, strict=True))
    alike: dict[frozenset[Any], list[str]] = {}
    for name, fit in fits.items():
        if fit.ndim:
            alike.setdefault(frozenset(fit.design.names), []).append(name)

    tables = {name: fit.params for name, fit in fits.items()}
    distances = pd.DataFrame(np.nan, names, names)
    for group in alike.values():
        first, bases = fits[group[0]], _bases([fits[name] for name in group])
        gaps = [[0.0 if a is b else _distance(a, b, metric) for b in bases] for a in bases]
        distances.loc[group, group] = gaps
        for name, basis in zip(group, bases, strict=True):
            turned = align(basis, bases[0]) if basis.shape == bases[0].shape else basis
            params = fits[name].params.loc[first.params.index]
            mixing = np.linalg.lstsq(_whitened(first, params.to_numpy()), turned, rcond=None)[0]
            loadings = params.to_numpy() @ mixing * first.estimate.white.whitening.spreads[:, None]
            tables[name] = pd.DataFrame(loadings, params.index, params.columns)
    return Comparison(pd.concat(tables, axis=1, sort=False), distances, metric, fits)


def _names(fits: list[Journal]) -> list[str]:
    names = [type(fit.model).__name__ for fit in fits]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({i})" for i, name in enumerate(names, 1)]


def _distance(a: Array, b: Array, metric: str) -> float:
    smaller, larger = (a, b) if a.shape[1] <= b.shape[1] else (b, a)
    return float(distance(smaller, larger, metric))


def _whitened(fit: Reduction, params: Array) -> Array:
    return coordinates(fit.estimate.white, params, fit.estimator.scatter.robust)


def _bases(things: Sequence[Any]) -> list[Array]:
    """Return orthonormal bases in common coordinates."""
    fit = next((thing for thing in things if isinstance(thing, Reduction)), None)
    tables = [thing.params if isinstance(thing, Reduction) else thing for thing in things]
    labelled = [table.index for table in tables if isinstance(table, pd.DataFrame | pd.Series)]
    labels = fit.params.index if fit else labelled[0] if labelled else []
    bases = []
    for table in tables:
        if isinstance(table, pd.DataFrame | pd.Series) and not table.index.equals(labels):
            if set(table.index) != set(labels):
                odd = sorted(map(str, set(table.index) ^ set(labels)))
                raise ValueError(f"The subspaces have different predictors: {', '.join(odd)}.")
            table = table.loc[labels]
        basis = np.asarray(table, float)
        bases.append(basis.reshape(len(basis), -1) if basis.ndim == 1 else basis)
    if any(
        b.ndim != 2 or len(b) != len(bases[0]) or not b.size or not np.isfinite(b).all()
        for b in bases
    ):
        raise ValueError("Each basis must be finite, with the same rows and at least one column.")
    bases = [_whitened(fit, basis) for basis in bases] if fit else bases
    return [orthonormal(independent("a basis", basis)) for basis in bases]
