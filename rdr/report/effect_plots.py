"""Plots of each column's effect on the predictions, and of the residuals."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.report.canvas import (
    BLUE,
    CENSORING,
    GREY,
    VERMILION,
    axes,
    censored_dots,
    colour,
    dots,
    figure,
    legend,
    panels,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEW_VALUES = 12  # A column with no more has a marker at each.
LONGEST_LEVEL = 16  # Characters of a level's name, beyond which it would squeeze its panel.
RUG = 100  # The most ticks that show where a column's values lie.
BIN_ROWS, MOST_BINS = 40, 15  # Forty rows fix an 80% range to about a seventh of its width.


def effects(
    ax: "Axes | None",
    found: list[tuple[pd.Series, pd.DataFrame]],
    response: Hashable,
    classes: list[Any] | None,
) -> "Figure":
    """Draw a panel for each column and its mean predictions, all on one scale."""
    across = len(found) if len(found) <= 3 else 2 if len(found) == 4 else 3 + (len(found) > 9)
    down = -(-len(found) // across)
    size = (6.4, 4.2) if len(found) == 1 else (max(6.4, 0.8 + 2.4 * across), 0.6 + 2.2 * down)
    grid = [ax] if ax is not None else list(panels(down, across, size, "none", "all").flat)
    binary = classes is not None and len(classes) == 2
    label = response if classes is None else f"P({response} = {classes[1]})" if binary else None
    for number, (column, means) in enumerate(found):
        panel = axes(grid[number], column.name, "" if number % across else label or "Probability")
        handles = _effect(panel, column, means.iloc[:, 1:] if binary else means)
    for unused in grid[len(found) :]:
        unused.set_axis_off()
    if classes is not None and not binary:
        legend(grid[across - 1], handles, classes, response)
    return figure(grid[0])


def residuals(ax: "Axes | None", label: str, x: Array, resid: Array, weights: Array) -> "Figure":
    """Draw residuals against the fitted values `x`, with their quantiles in bins."""
    ax = axes(ax, label, "Residual")
    dots(ax, x, resid, color=BLUE)
    ax.axhline(0, color=GREY, linewidth=0.8)
    bins, levels = _bins(x, weights), [0.1, 0.5, 0.9]
    if len(bins) > 1:
        places = [np.median(x[rows]) for rows in bins]
        quantiles = [
            np.quantile(resid[rows], levels, weights=weights[rows], method="inverted_cdf")
            for rows in bins
        ]
        low, middle, high = ax.plot(places, quantiles, color=VERMILION, linewidth=2)
        for side in low, high:
            side.set(linestyle="--", linewidth=1.2)
        legend(ax, [middle, high], ["Median", "10%, 90%"])
    return figure(ax)


def martingale_residuals(
    ax: "Axes | None", label: str, x: Array, resid: Array, weights: Array, censored: Array
) -> "Figure":
    """Draw martingale residuals against the fitted values `x`, with their means in bins."""
    ax, bins = axes(ax, label, "Martingale residual"), _bins(x, weights)
    handles = censored_dots(ax, x, resid, censored, BLUE)
    ax.axhline(0, color=GREY, linewidth=0.8)
    means = [np.average([x[rows], resid[rows]], axis=1, weights=weights[rows]) for rows in bins]
    handles += ax.plot(*np.transpose(means), color=VERMILION, linewidth=2)
    legend(ax, handles, [*CENSORING, "Mean"])
    return figure(ax)


def binned_residuals(
    ax: "Axes | None", probabilities: Array, y: pd.Series, weights: Array
) -> "Figure":
    """Draw each class's share less its probability, in bins of that probability."""
    ax = axes(ax, "Predicted probability", "Observed share less probability, ± 2 SE")
    ax.axhline(0, color=GREY, linewidth=0.8)
    classes, handles = y.cat.categories, []
    codes = range(len(classes) == 2, len(classes))  # Of two classes, one mirrors the other.
    for code in codes:
        p, own, table = probabilities[:, code], (y.cat.codes == code).to_numpy(), []
        for rows in _bins(p, weights):
            shares = weights[rows] / weights[rows].sum()
            error = np.sqrt(shares**2 @ (p[rows] * (1 - p[rows])))
            table.append((shares @ p[rows], shares @ (own[rows] - p[rows]), 2 * error))
        style: dict[str, Any] = {"fmt": "o", "markersize": 4.5, "linewidth": 1}
        handles.append(ax.errorbar(*np.transpose(table), color=colour(code - codes[0]), **style))
    legend(ax, handles, classes[codes], y.name)
    return figure(ax)


def _effect(ax: "Axes", column: pd.Series, means: pd.DataFrame) -> list[Any]:
    """Draw a line along a column of numbers or times, or a point at each level of any other."""
    style: dict[str, Any] = {"marker": "o" if len(means) <= FEW_VALUES else None, "markersize": 5}
    if column.dtype.kind in "fiuM" and len(means) > 2:
        places = means.index
        inside = column[column.between(places[0], places[-1])].sort_values()
        rug = inside.iloc[:: len(inside) // RUG + 1]
        place = ax.get_xaxis_transform()
        ax.plot(rug, np.full(len(rug), 0.02), "|", color=GREY, alpha=0.4, transform=place)
        ax.tick_params("x", labelrotation=30 * (column.dtype.kind == "M"))
    else:
        places, style["linestyle"] = np.arange(len(means)), "none"
        names = [f"{v:g}" if isinstance(v, float) else str(v) for v in means.index]
        names = [s if len(s) <= LONGEST_LEVEL else s[: LONGEST_LEVEL - 1] + "…" for s in names]
        crowded = sum(map(len, names)) > LONGEST_LEVEL
        tilt: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(places, names, parse_math=False, **(tilt if crowded else {}))
        ax.set_xlim(-0.5, len(means) - 0.5)
    return [
        ax.plot(places, values, color=colour(code), **style)[0]
        for code, values in enumerate(means.to_numpy().T)
    ]


def _bins(values: Array, weights: Array) -> list[Array]:
    """Return the rows of bins with about equal counts, in order. Tied values share a bin."""
    rows = np.flatnonzero(weights > 0)
    count = np.clip(len(rows) // BIN_ROWS, 1, MOST_BINS)
    labels = np.searchsorted(np.quantile(values[rows], np.arange(1, count) / count), values[rows])
    return [rows[labels == label] for label in np.unique(labels)]
