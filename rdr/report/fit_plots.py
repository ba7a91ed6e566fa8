"""Plots of a fit: the response against the variates, and the loadings."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.report.canvas import BLUE, COLOURS, GREY, MARKERS, VERMILION, axes, dots, figure, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def curve(ax: "Axes | None", variate: Array, y: pd.Series, grid: Array, fitted: Array) -> "Figure":
    """Draw a numeric response against one variate, with the smoother's curve."""
    ax = axes(ax, "Variate 1", y.name)
    dots(ax, variate, y.to_numpy(), color=BLUE)
    ax.plot(grid, fitted, color=VERMILION, linewidth=2)
    return figure(ax)


def surface(
    ax: "Axes | None", variates: Array, y: pd.Series, grid: Array | None, fitted: Array | None
) -> "Figure":
    """Draw two variates coloured by a numeric response, over the smoother's surface if given."""
    ax = axes(ax, "Variate 1", "Variate 2", height=4.8)
    low, high = np.quantile(y, [0.05, 0.95]) if fitted is None else np.nanquantile(fitted, [0, 1])
    low, high = (low, high) if low < high else (y.min(), y.max())
    colours: dict[str, Any] = {"cmap": "viridis", "vmin": low, "vmax": high}
    if grid is not None:
        levels = np.linspace(low, high, 13)
        ax.contourf(*grid, fitted, levels, alpha=0.45, extend="both", **colours)
        ax.use_sticky_edges = False
    edge: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.3 * (len(y) < 3000), "alpha": 1}
    points = dots(ax, variates[:, 0], variates[:, 1], c=y.to_numpy(), **colours, **edge)
    figure(ax).colorbar(points, ax=ax, extend="both").set_label(str(y.name), parse_math=False)
    return figure(ax)


def classes(
    ax: "Axes | None", variates: Array, y: pd.Series, grid: Array, chances: Array | None
) -> "Figure":
    """Draw classes in the plane of two variates, or their probabilities along one."""
    single, handles = variates.shape[1] == 1, []
    ax = axes(ax, "Variate 1", "Probability" if single else "Variate 2")
    for code in range(len(y.cat.categories)):
        members, colour = variates[y.cat.codes == code], COLOURS[code % len(COLOURS)]
        if single and chances is not None:
            handles += ax.plot(grid, chances[:, code], color=colour, linewidth=2)
            rug = np.full(len(members), -0.05 * (code + 1))
            dots(ax, members[:, 0], rug, color=colour, marker="|", linewidths=0.8, s=40)
            ax.set_yticks(np.linspace(0, 1, 6))
        else:
            handles.append(
                dots(ax, *members.T[:2], color=colour, marker=MARKERS[code % len(MARKERS)])
            )
    legend(ax, handles, y.cat.categories, y.name)
    return figure(ax)


def loadings(ax: "Axes | None", values: pd.DataFrame, margins: pd.DataFrame) -> "Figure":
    """Draw each direction's standardized loadings, with their intervals."""
    (p, k), handles = values.shape, []
    ax = axes(
        ax, "Standardized loading, with 95% interval", "Predictor", max(3.0, 1 + 0.13 * p * (k + 1))
    )
    ax.axvline(0, color=GREY, linewidth=0.8)
    for j, name in enumerate(values):
        places = np.arange(p) + (j - (k - 1) / 2) * 0.6 / k
        style: dict[str, Any] = {
            "color": COLOURS[j % len(COLOURS)],
            "markersize": 4.5,
            "linewidth": 1,
        }
        handles.append(
            ax.errorbar(
                values[name], places, xerr=margins[name], fmt=MARKERS[j % len(MARKERS)], **style
            )
        )
    ax.set_yticks(np.arange(p), list(map(str, values.index)), parse_math=False)
    ax.set_ylim(p - 0.4, -0.6)
    if k > 1:
        legend(ax, handles, values.columns)
    return figure(ax)
