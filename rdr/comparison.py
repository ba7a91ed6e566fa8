"""Comparing subspaces, and fits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rdr._parts import check_choice
from rdr._typing import Array
from rdr.models.results.reduction import Reduction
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
    """
    check_choice("metric", metric, METRICS)
    first, second = _bases([a, b])
    return _distance(first, second, metric)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several fits side by side.

    Attributes
    ----------
    params : DataFrame
        Each fit's directions, scaled to unit variates and per standard deviation of each predictor
        under the first fit's scatter. Those of the first fit's dimension are rotated toward it.
    distances : DataFrame
        The distance between each pair of subspaces, in the first fit's whitened coordinates.
    """

    params: pd.DataFrame
    distances: pd.DataFrame
    metric: str

    def summary(self) -> Summary:
        """Return both tables."""
        params = self.params.set_axis([" ".join(pair) for pair in self.params.columns], axis=1)
        titles = "Standardized Directions", f"Subspace Distances ({self.metric})"
        return Summary([frame_table(params, titles[0]), frame_table(self.distances, titles[1])])

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def compare(
    results: Sequence[Reduction] | Mapping[str, Reduction], metric: str = "spectral"
) -> Comparison:
    """Put fits on the same predictors side by side, with the distances between their subspaces.

    Parameters
    ----------
    results : list or dict of results
        A dict's keys name the fits. Otherwise their models do.
    metric : str
        As in `subspace_distance`.
    """
    check_choice("metric", metric, METRICS)
    fits = list(results.values() if isinstance(results, Mapping) else results)
    if not fits or not all(isinstance(fit, Reduction) for fit in fits):
        raise TypeError("compare needs a list or dict of fitted results.")
    names = list(map(str, results)) if isinstance(results, Mapping) else _names(fits)
    bases, first = _bases(fits), fits[0]
    distances = [[_distance(a, b, metric) for b in bases] for a in bases]
    whitening = first.estimate.white.whitening
    to_loadings = whitening.root * whitening.spreads[:, None]
    tables = {}
    for name, fit, basis in zip(names, fits, bases, strict=True):
        turned = align(basis, bases[0]) if fit.ndim == first.ndim else basis
        tables[name] = pd.DataFrame(to_loadings @ turned, first.params.index, fit.params.columns)
    return Comparison(pd.concat(tables, axis=1), pd.DataFrame(distances, names, names), metric)


def _names(fits: list[Reduction]) -> list[str]:
    names = [type(fit.model).__name__ for fit in fits]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({i})" for i, name in enumerate(names, 1)]


def _distance(a: Array, b: Array, metric: str) -> float:
    smaller, larger = (a, b) if a.shape[1] <= b.shape[1] else (b, a)
    return float(distance(smaller, larger, metric))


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
    bases = [fit.estimate.white.whitening.to_whitened(basis) for basis in bases] if fit else bases
    return [orthonormal(independent("a basis", basis)) for basis in bases]
