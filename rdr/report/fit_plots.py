"""Plots of the loadings: a point for each predictor, or a line along a spectrum."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.report.canvas import GREY, MARKERS, axes, colour, figure, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_NAMED = 40  # Predictors whose names fit on a page.
LEADING = 25  # Of more than that, unless they are a spectrum, this many are shown.
TALLEST = 9.0  # Inches.
SPECTRAL = 0.7  # In a spectrum, most columns have at least this correlation with the next.
JUDGING_ROWS = 500  # Enough to see that.


def loadings(
    ax: "Axes | None", values: pd.DataFrame, margins: pd.DataFrame | None, x: Array
) -> "Figure":
    """Draw each direction's standardized loadings, with 95% intervals if `margins` are given.

    The predictors `x` tell whether many columns are the channels of a spectrum.
    """
    label = "Standardized loading" + ", with 95% interval" * (margins is not None)
    if len(values) <= MOST_NAMED:
        return _points(ax, values, margins, label, "Predictor")
    if _is_spectrum(x):
        return _lines(ax, values, margins, label)
    leading = np.argsort(-np.linalg.norm(values, axis=1), kind="stable")[:LEADING]
    margins = None if margins is None else margins.iloc[leading]
    title = f"The {LEADING} leading predictors of {len(values):,}"
    return _points(ax, values.iloc[leading], margins, label, title)


def _points(
    ax: "Axes | None", values: pd.DataFrame, margins: pd.DataFrame | None, label: str, title: str
) -> "Figure":
    (p, k), handles = values.shape, []
    ax = axes(ax, label, title, float(np.clip(1 + 0.13 * p * (k + 1), 3, TALLEST)))
    ax.axvline(0, color=GREY, linewidth=0.8)
    for j, name in enumerate(values):
        places = np.arange(p) + (j - (k - 1) / 2) * 0.6 / k
        style: dict[str, Any] = {"color": colour(j), "markersize": 4.5, "linewidth": 1}
        style["xerr"] = None if margins is None else margins[name]
        handles.append(ax.errorbar(values[name], places, fmt=MARKERS[j % len(MARKERS)], **style))
    ax.set_yticks(np.arange(p), list(map(str, values.index)), parse_math=False)
    ax.set_ylim(p - 0.4, -0.6)
    if k > 1:
        legend(ax, handles, values.columns)
    return figure(ax)


def _lines(
    ax: "Axes | None", values: pd.DataFrame, margins: pd.DataFrame | None, label: str
) -> "Figure":
    """Draw along the numbers in the columns' names, such as wavelengths, if those are in order."""
    ax, handles, names = axes(ax, "Predictor", label), [], values.index.map(str)
    places = names.str.extract(r"(\d+\.?\d*)\D*$", expand=False).astype(float).to_numpy()
    if not ((np.diff(places) > 0).all() or (np.diff(places) < 0).all()):
        places = np.arange(len(names))
        ticks = np.linspace(0, len(names) - 1, 5).astype(int)
        ax.set_xticks(ticks, names[ticks], parse_math=False)
    for j, name in enumerate(values):
        handles += ax.plot(places, values[name], color=colour(j), linewidth=1.5)
        if margins is not None:
            ends = values[name] - margins[name], values[name] + margins[name]
            ax.fill_between(places, *ends, color=colour(j), alpha=0.2, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    if values.shape[1] > 1:
        legend(ax, handles, values.columns)
    return figure(ax)


def _is_spectrum(x: Array) -> bool:
    """Return whether the median rank correlation of neighbouring columns is high."""
    ranks = pd.DataFrame(x[:: len(x) // JUDGING_ROWS + 1]).rank().to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    lengths = np.linalg.norm(ranks, axis=0)
    products = np.einsum("ij,ij->j", ranks[:, 1:], ranks[:, :-1])
    return bool(np.mean(products > SPECTRAL * lengths[1:] * lengths[:-1]) > 0.5)
