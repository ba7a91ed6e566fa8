"""Plots of influence, and of the choices of dimension and alpha."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.report.canvas import (
    BLUE,
    COLOURS,
    GREY,
    LINES,
    MANY,
    VERMILION,
    axes,
    dots,
    figure,
    legend,
    name_points,
)  # fmt: skip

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


def boxes(ax: "Axes | None", values: pd.DataFrame, ylabel: str, chosen: int) -> "Figure":
    """Draw a box for each dimension, which is a column of `values`."""
    ax = axes(ax, "Dimension", ylabel)
    drawn = ax.boxplot(
        values.to_numpy(), positions=values.columns.tolist(), patch_artist=True, widths=0.55,
        medianprops={"color": "black"}, flierprops={"markersize": 2.5, "markeredgecolor": GREY},
    )  # fmt: skip
    for box, k in zip(drawn["boxes"], values.columns, strict=True):
        box.set(facecolor=VERMILION if k == chosen else BLUE, alpha=0.75)
    if np.min(values.to_numpy()) > 1e-9:
        ax.set_yscale("log")
    return figure(ax)


def bars(ax: "Axes | None", values: pd.Series, xlabel: str, ylabel: str, chosen: float) -> "Figure":
    """Draw a bar for each choice, with the chosen one set apart."""
    ax = axes(ax, xlabel, ylabel)
    colours = [VERMILION if choice == chosen else BLUE for choice in values.index]
    ax.bar([f"{choice:g}" for choice in values.index], values, 0.6, color=colours)
    return figure(ax)


def scores(ax: "Axes | None", values: pd.Series, errors: pd.Series, chosen: int) -> "Figure":
    """Draw the cross-validated score of each dimension, with the chosen one set apart."""
    ax = axes(ax, "Dimension", "Held-out mean log density ratio")
    ax.errorbar(values.index, values, errors, fmt="o-", color=BLUE, capsize=3)
    ax.plot(chosen, values[chosen], "o", color=VERMILION, markersize=10, zorder=3)
    ax.set_xticks(values.index)
    return figure(ax)


def curves(
    ax: "Axes | None", values: pd.DataFrame, xlabel: str, ylabel: str, title: str, chosen: float
) -> "Figure":
    """Draw a curve for each choice, which is a column of `values`, with the chosen one bold."""
    ax, handles = axes(ax, xlabel, ylabel), []
    others = [colour for colour in COLOURS[:-1] if colour != VERMILION]
    for j, choice in enumerate(values.columns):
        style: dict[str, Any] = {
            "color": others[j % len(others)],
            "linestyle": LINES[j % len(LINES)],
            "linewidth": 1.1,
        }
        if choice == chosen:
            style = {"color": VERMILION, "linewidth": 2.4, "zorder": 3}
        handles += ax.plot(np.arange(1, len(values) + 1), values[choice].to_numpy(), **style)
    legend(ax, handles, (f"{choice:g}" for choice in values.columns), title)
    return figure(ax)
