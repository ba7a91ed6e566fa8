"""Plots of influence."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.report.canvas import BLUE, MANY, VERMILION, axes, dots, figure, name_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def influence_index(ax: "Axes | None", values: pd.Series, ylabel: str, named: Array) -> "Figure":
    """Draw each row's value against its position, and name some rows."""
    ax, x, y = axes(ax, "Row", ylabel), np.arange(1, len(values) + 1), values.to_numpy()
    ax.vlines(x, 0, y, color=BLUE, linewidth=0.5, alpha=0.5, rasterized=len(x) > MANY)
    return _with_names(ax, x, y, named, values.index)


def influence_scatter(
    ax: "Axes | None", strange: pd.Series, sif: pd.Series, named: Array
) -> "Figure":
    """Draw influence against outlyingness, and name some rows."""
    ax = axes(ax, "Outlyingness", "Influence, |SIF|")
    return _with_names(ax, strange.to_numpy(), np.abs(sif.to_numpy()), named, sif.index)


def _with_names(ax: "Axes", x: Array, y: Array, named: Array, labels: pd.Index) -> "Figure":
    dots(ax, x, y, color=BLUE)
    dots(ax, x[named], y[named], color=VERMILION, alpha=1, s=20)
    ax.margins(0.06)
    name_points(ax, x, y, named, labels)
    return figure(ax)
