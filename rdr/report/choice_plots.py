"""Plots of the choices of dimension and alpha."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr.report.canvas import BLUE, COLOURS, GREY, LINES, VERMILION, axes, figure, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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


def bars(
    ax: "Axes | None",
    values: pd.Series,
    xlabel: str,
    ylabel: str,
    chosen: float,
    errors: pd.Series | None = None,
) -> "Figure":
    """Draw a bar for each choice, with the chosen one set apart."""
    ax = axes(ax, xlabel, ylabel)
    colours = [VERMILION if choice == chosen else BLUE for choice in values.index]
    ax.bar(
        [f"{choice:g}" for choice in values.index],
        values,
        0.6,
        color=colours,
        yerr=errors,
        capsize=3,
    )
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
