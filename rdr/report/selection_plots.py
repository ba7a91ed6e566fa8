"""Plots of selected terms, and of a penalised fit's loadings."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rdr.report.canvas import BLUE, COLOURS, GREY, LINES, MARKERS, VERMILION, axes, figure, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LEAST_SHOWN = 1e-12  # Smaller q-values would squeeze those near the rate together.
MOST_NAMED = 60
TICKS = 6


def qvalues(ax: "Axes | None", values: pd.Series, fdr: float) -> "Figure":
    """Draw terms' q-values on a log scale, and the rate that selects them."""
    values = values.tail(MOST_NAMED)
    ax = _by_name(ax, f"q-value; the line is a false discovery rate of {fdr:g}", values.index)
    colours = np.where(values <= fdr, BLUE, GREY)
    ax.scatter(values.clip(lower=LEAST_SHOWN), np.arange(len(values)), 22, colours)
    ax.axvline(fdr, color=VERMILION, linewidth=1)
    ax.set_xscale("log")
    return figure(ax)


def kept_loadings(ax: "Axes | None", values: pd.DataFrame) -> "Figure":
    """Draw each direction's standardized loadings on a few named columns."""
    ax = _by_name(ax, "Standardized loading", values.index)
    ax.axvline(0, color=GREY, linewidth=0.8)
    handles = []
    for j, name in enumerate(values):
        colour, marker = COLOURS[j % len(COLOURS)], MARKERS[j % len(MARKERS)]
        handles.append(ax.scatter(values[name], range(len(values)), 22, colour, marker=marker))
    if len(handles) > 1:
        legend(ax, handles, values.columns)
    return figure(ax)


def loading_curves(ax: "Axes | None", values: pd.DataFrame) -> "Figure":
    """Draw each direction's standardized loadings along the columns, as a spectrum is drawn."""
    ax, handles = axes(ax, "Predictor", "Standardized loading"), []
    ax.axhline(0, color=GREY, linewidth=0.8)
    for j, name in enumerate(values):
        colour, line = COLOURS[j % len(COLOURS)], LINES[j % len(LINES)]
        handles += ax.plot(values[name].to_numpy(), color=colour, linestyle=line, linewidth=1)
    places = np.linspace(0, len(values) - 1, TICKS).astype(int)
    ax.set_xticks(places, list(map(str, values.index[places])), parse_math=False)
    if len(handles) > 1:
        legend(ax, handles, values.columns)
    return figure(ax)


def _by_name(ax: "Axes | None", xlabel: str, names: pd.Index) -> "Axes":
    """Return axes with a line for each name, the first at the top."""
    ax = axes(ax, xlabel, "Predictor", max(3.0, 1 + 0.22 * len(names)))
    ax.set_yticks(np.arange(len(names)), list(map(str, names)), parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax
