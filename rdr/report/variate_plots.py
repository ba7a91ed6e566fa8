"""Plots of the response against one, two or more variates."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from rdr._typing import Array
from rdr.report.canvas import (
    BLUE,
    MANY,
    MARKERS,
    VERMILION,
    axes,
    colour,
    dots,
    figure,
    legend,
    panels,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PIXELS = 200  # Along each side of a surface.
OPACITY = 0.45  # Of a surface, which is paler than the points on it.
NEIGHBOURS = 3  # A surface is painted where this many rows are near.
REACH = 0.6  # Near is this share of a side over the fourth root of n, and it fades from half that.


def grid_along(variate: Array) -> Array:
    """Return places at which to draw a curve: evenly spaced, and closer where the rows are."""
    steps = np.linspace(0, 1, 200)
    return np.union1d(np.quantile(variate, steps), variate.min() + steps * np.ptp(variate))


def line(
    ax: "Axes | None",
    variate: pd.Series,
    y: pd.Series,
    fitted: pd.DataFrame | None = None,
    band: Array | None = None,
) -> "Figure":
    """Draw the response against one variate, with the curves in `fitted` and a band if given."""
    if y.dtype == "category":
        return _class_line(ax, variate, y, fitted)
    ax = axes(ax, variate.name, y.name)
    dots(ax, variate.to_numpy(), y.to_numpy(), color=BLUE)
    if fitted is not None and band is not None:
        (curve,) = ax.plot(fitted.index, fitted[0], color=VERMILION, linewidth=2)
        style: dict[str, Any] = {"color": VERMILION, "alpha": 0.15, "linewidth": 0, "zorder": 0}
        shade = ax.fill_between(fitted.index, *band.T, **style)
        legend(ax, [curve, shade], ["Typical", "80% band"])
    return figure(ax)


def plane(
    ax: "Axes | None",
    variates: pd.DataFrame,
    y: pd.Series,
    surface: Callable[[Array], Array] | None,
) -> "Figure":
    """Draw two variates coloured by the response, over the predicted surface if it is given."""
    ax = axes(ax, variates.columns[0], variates.columns[1], height=4.8)
    handles = _points(ax, variates.to_numpy(), y)
    if surface is not None:
        _paint(ax, variates.to_numpy(), y, surface, handles[0])
    _key(ax, ax, handles, y)
    return figure(ax)


def pairs(variates: pd.DataFrame, y: pd.Series) -> "Figure":
    """Draw each pair of variates, in a triangle of panels."""
    side = variates.shape[1] - 1
    grid = panels(side, side, (max(7.5, 2.1 * side), max(6.0, 1.8 * side)), "col", "row")
    for (row, column), ax in np.ndenumerate(grid):
        if column > row:
            ax.set_axis_off()
            continue
        pair = variates.iloc[:, [column, row + 1]]
        handles = _points(axes(ax, *pair.columns), pair.to_numpy(), y)
        ax.label_outer()
    _key(grid[0, -1], grid, handles, y)
    return figure(grid[0, 0])


def _class_line(
    ax: "Axes | None", variate: pd.Series, y: pd.Series, fitted: pd.DataFrame | None
) -> "Figure":
    """Draw a row of ticks for each class, under the curves of their probabilities if given."""
    ax, handles = axes(ax, variate.name, "" if fitted is None else "Probability"), []
    for code in range(len(y.cat.categories)):
        members = variate.to_numpy()[y.cat.codes == code]
        rug = np.full(len(members), -0.05 * (code + 1))
        handles.append(dots(ax, members, rug, color=colour(code), marker="|", linewidths=0.8, s=40))
        if fitted is not None:
            (handles[-1],) = ax.plot(fitted.index, fitted[code], color=colour(code), linewidth=2)
    ax.set_yticks([] if fitted is None else np.linspace(0, 1, 6))
    legend(ax, handles, y.cat.categories, y.name)
    return figure(ax)


def _points(ax: "Axes", points: Array, y: pd.Series) -> list[Any]:
    """Draw outlined points, and return one collection for numbers or one for each class."""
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
    return [dots(ax, *points.T, c=y.to_numpy(), **style)]


def _key(ax: "Axes", beside: Any, handles: list[Any], y: pd.Series) -> None:
    """Add a legend of the classes to `ax`, or a colour bar beside some axes."""
    if y.dtype == "category":
        legend(ax, handles, y.cat.categories, y.name)
    else:
        bar = figure(ax).colorbar(handles[0], ax=beside, extend="both", aspect=30)
        bar.set_label(str(y.name), parse_math=False)


def _paint(
    ax: "Axes", points: Array, y: pd.Series, surface: Callable[[Array], Array], scale: Any
) -> None:
    """Paint the predictions behind the points, in the colours of `scale` or of the classes."""
    from matplotlib.colors import to_rgba_array

    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    steps = (np.arange(PIXELS) + 0.5) / PIXELS
    pixels = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    reach = REACH / len(points) ** 0.25 / 2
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
