"""Plots of the response against one, two or more variates."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from rdr._typing import Array
from rdr.report.canvas import (
    BLUE,
    CENSORING,
    GREY,
    LINES,
    MANY,
    MARKERS,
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

Curve: TypeAlias = Callable[..., Array]  # From rows of the variates shown, and perhaps a stratum.

PIXELS = 200  # Along a curve, and each side of a surface.
OPACITY = 0.38  # Of a surface, which is paler than the points on it.
NEIGHBOURS = 3  # A surface is painted where this many rows are near.
REACH = 0.4  # Near is this share of a side over the fourth root of n, and it fades from half that.


class Rows(NamedTuple):
    """The variates to show, the response, and where that is only a lower bound."""

    variates: pd.DataFrame
    y: pd.Series
    censored: Array


def line(ax: "Axes | None", rows: Rows, fit: Curve | None, band: Curve) -> "Figure":
    """Draw the response against one variate. With a `fit`, add its curves and a number's band."""
    (name,), variate = rows.variates.columns, rows.variates.to_numpy()[:, 0]
    grid = _grid_along(variate)
    if rows.y.dtype == "category":
        ax = axes(ax, name, "Probability" if fit else "")
        handles = _rugs(ax, variate, rows.y, bool(fit))
        if fit:
            handles = _curves(ax, grid, fit(grid))
        legend(ax, handles, rows.y.cat.categories, rows.y.name)
        return figure(ax)
    ax = axes(ax, name, rows.y.name)
    handles = censored_dots(ax, variate, rows.y.to_numpy(), rows.censored, BLUE)
    labels = CENSORING[: len(handles)]
    if fit:
        handles += ax.plot(grid, fit(grid), color=VERMILION, linewidth=2)
        style: dict[str, Any] = {"color": VERMILION, "alpha": 0.15, "linewidth": 0, "zorder": 0}
        handles.append(ax.fill_between(grid[:, 0], *band(grid).T, **style))
        labels += ["Typical", "80% band"]
    if handles:
        legend(ax, handles, labels)
    return figure(ax)


def lines_by_stratum(
    ax: "Axes | None", rows: Rows, strata: pd.Series, fit: Curve | None
) -> "Figure":
    """Draw the response against one variate, with the curves of each stratum if `fit` is given.

    Strata differ in colour or, where colours are classes, in their lines' dashes.
    """
    (name,), variate, y = rows.variates.columns, rows.variates.to_numpy()[:, 0], rows.y
    classes, handles, labels = y.dtype == "category", [], []
    ax = axes(ax, name, "Probability" * bool(fit) if classes else y.name)
    if classes:
        handles, labels = _rugs(ax, variate, y, bool(fit)), list(y.cat.categories)
    for code, label in enumerate(strata.cat.categories):
        own = (strata.cat.codes == code).to_numpy()
        grid = _grid_along(variate[own])
        if not classes:
            censored_dots(ax, variate[own], y.to_numpy()[own], rows.censored[own], colour(code))
            curve: Any = (grid, fit(grid, code)) if fit else ([], [])
            handles += ax.plot(*curve, color=colour(code), linewidth=2)
            labels.append(label)
        elif fit:
            dashes = LINES[code % len(LINES)]
            _curves(ax, grid, fit(grid, code), dashes)
            handles += ax.plot([], [], color=GREY, linestyle=dashes)
            labels.append(f"{strata.name} = {label}")
    legend(ax, handles, labels, y.name if classes else strata.name)
    return figure(ax)


def plane(ax: "Axes | None", rows: Rows, surface: Curve | None) -> "Figure":
    """Draw two variates coloured by the response, over the predicted surface if it is given."""
    (first, second), points = rows.variates.columns, rows.variates.to_numpy()
    ax = axes(ax, first, second, height=4.8)
    handles = _points(ax, points, rows)
    if surface:
        _paint(ax, points, rows.y, surface, handles[0])
    _key(ax, ax, handles, rows.y)
    return figure(ax)


def pairs(rows: Rows) -> "Figure":
    """Draw each pair of variates, in a triangle of panels."""
    side = rows.variates.shape[1] - 1
    grid = panels(side, side, (max(7.5, 2.1 * side), max(6.0, 1.8 * side)), "col", "row")
    for (down, across), ax in np.ndenumerate(grid):
        if across > down:
            ax.set_axis_off()
            continue
        pair = rows.variates.iloc[:, [across, down + 1]]
        handles = _points(axes(ax, *pair.columns), pair.to_numpy(), rows)
        ax.label_outer()
    _key(grid[0, -1], grid, handles, rows.y)
    return figure(grid[0, 0])


def _grid_along(variate: Array) -> Array:
    """Return a column of places for a curve: evenly spaced, and closer where the rows are."""
    steps = np.linspace(0, 1, PIXELS)
    return np.union1d(np.quantile(variate, steps), variate.min() + steps * np.ptp(variate))[:, None]


def _rugs(ax: "Axes", variate: Array, y: pd.Series, under_curves: bool) -> list[Any]:
    """Draw a row of ticks for each class."""
    ax.set_yticks(np.linspace(0, 1, 6) if under_curves else [])
    handles = []
    for code in range(len(y.cat.categories)):
        members = variate[y.cat.codes == code]
        rug = np.full(len(members), -0.05 * (code + 1))
        handles.append(dots(ax, members, rug, color=colour(code), marker="|", linewidths=0.8, s=40))
    return handles


def _curves(ax: "Axes", grid: Array, probabilities: Array, dashes: str = "-") -> list[Any]:
    return [
        ax.plot(grid, curve, color=colour(code), linewidth=2, linestyle=dashes)[0]
        for code, curve in enumerate(probabilities.T)
    ]


def _points(ax: "Axes", points: Array, rows: Rows) -> list[Any]:
    """Draw outlined points. Return a collection for each class, or for events and censored rows."""
    y, censored = rows.y, rows.censored
    style: dict[str, Any] = {}
    if len(y) <= MANY:
        style = {"edgecolors": "black", "linewidths": 0.35, "alpha": 1}
    if y.dtype == "category":
        return [
            dots(ax, *points[y.cat.codes == code].T, color=colour(code), marker=marker, **style)
            for code, marker in enumerate(np.resize(list(MARKERS), len(y.cat.categories)))
        ]
    low, high = np.quantile(y, [0.02, 0.98])  # An outlier would leave the rest one colour.
    low, high = (low, high) if low < high else (y.min(), y.max())
    style |= {"cmap": "viridis", "vmin": low, "vmax": high, "alpha": 1}
    handles = [dots(ax, *points[~censored].T, c=y.to_numpy()[~censored], **style)]
    if censored.any():
        edges = handles[0].to_rgba(y.to_numpy()[censored])
        style = {"facecolors": "white", "edgecolors": edges, "linewidths": 0.9, "zorder": 0.5}
        handles.append(dots(ax, *points[censored].T, **style))
    return handles


def _key(ax: "Axes", beside: Any, handles: list[Any], y: pd.Series) -> None:
    """Add a legend of the classes to `ax`, or a colour bar beside some axes."""
    if y.dtype == "category":
        legend(ax, handles, y.cat.categories, y.name)
    else:
        bar = figure(ax).colorbar(handles[0], ax=beside, extend="both", aspect=30)
        bar.set_label(f"{y.name}" + " (hollow if censored)" * (len(handles) > 1), parse_math=False)


def _paint(ax: "Axes", points: Array, y: pd.Series, surface: Curve, scale: Any) -> None:
    """Paint the predictions behind the points, in the colours of `scale` or of the classes."""
    from matplotlib.colors import to_rgba_array

    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    steps = (np.arange(PIXELS) + 0.5) / PIXELS
    pixels = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    reach = REACH / len(points) ** 0.25
    tree = KDTree(np.unique((points - low) / (high - low), axis=0))
    gaps = tree.query(pixels, NEIGHBOURS)[0].clip(max=1).mean(axis=1)
    nearness = np.clip(2 - 2 * gaps / reach, 0, 1)
    near, image = nearness > 0, np.ones((len(pixels), 4))
    predicted = surface(low + pixels[near] * (high - low))
    if y.dtype == "category":
        image[near] = predicted @ to_rgba_array(list(map(colour, range(predicted.shape[1]))))
    else:
        image[near] = scale.to_rgba(predicted)
    image[:, 3] = OPACITY * nearness**2 * (3 - 2 * nearness)
    extent = low[0], high[0], low[1], high[1]
    style: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "bilinear"}
    ax.imshow(image.clip(0, 1).reshape(PIXELS, PIXELS, 4), extent=extent, zorder=0, **style)
