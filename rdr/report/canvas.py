"""What all plots share: axes, colours, and names that neither overlap nor turn into mathematics."""

from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from rdr._typing import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#555555"
COLOURS = (BLUE, VERMILION, "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
MARKERS = "os^Dv"
LINES = ("-", "--", "-.", ":")
CENSORING = ["Event", "Censored"]
MANY = 3000  # Points beyond which a vector file would be too heavy.


def axes(ax: "Axes | None", xlabel: object, ylabel: object, height: float = 4.2) -> "Axes":
    """Return the user's axes or new ones, labelled."""
    if ax is None:
        ax = panels(1, 1, (6.4, height), "none", "none")[0, 0]
    ax.set_xlabel(str(xlabel), parse_math=False)
    ax.set_ylabel(str(ylabel), parse_math=False)
    return ax


def panels(down: int, across: int, size: tuple[float, float], share_x: Any, share_y: Any) -> Array:
    """Return the axes of a new figure, as a down x across array."""
    import matplotlib.pyplot as plt  # Slow to import, and most runs draw nothing.

    shared = {"sharex": share_x, "sharey": share_y}
    grid = plt.subplots(down, across, squeeze=False, figsize=size, layout="constrained", **shared)[
        1
    ]
    for ax in grid.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return grid


def colour(number: int) -> str:
    """Return the colour of a class or a direction."""
    return COLOURS[number % len(COLOURS)]


def figure(ax: "Axes") -> "Figure":
    """Return the figure that holds some axes, ready to be the last expression of a cell."""
    whole = ax.figure.figure
    vars(whole)["_repr_mimebundle_"] = partial(_show_once, whole)
    return whole


def _show_once(figure: "Figure", **options: Any) -> None:
    """Close a figure that IPython is showing, or the inline backend would show it again.

    That backend shows and closes every open figure when a cell ends. IPython calls this for the
    figure's formats and, given None, goes on to draw its usual picture.
    """
    import matplotlib.pyplot as plt

    if plt.get_backend().endswith("inline"):
        plt.close(figure)


def dots(ax: "Axes", x: Array, y: Array, **style: Any) -> Any:
    """Draw points, smaller and fainter the more of them there are."""
    crowded = len(x) > MANY
    look: dict[str, Any] = {
        "s": 4 if crowded else 16,
        "alpha": 0.4 if crowded else 0.8,
        "linewidths": 0,
    }
    return ax.scatter(x, y, rasterized=crowded, **(look | style))


def censored_dots(ax: "Axes", x: Array, y: Array, censored: Array, shade: str) -> list[Any]:
    """Draw points, hollow where censored. If any is, return a handle for each of `CENSORING`."""
    solid = dots(ax, x[~censored], y[~censored], color=shade)
    if not censored.any():
        return []
    hollow: dict[str, Any] = {"facecolors": "none", "edgecolors": shade, "linewidths": 0.6}
    return [solid, dots(ax, x[censored], y[censored], **hollow)]


def legend(
    ax: "Axes", handles: Iterable[Any], labels: Iterable[object], title: object = ""
) -> None:
    """Put a legend beside the axes, where it hides nothing."""
    box = ax.legend(
        list(handles),
        list(map(str, labels)),
        title=str(title),
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    for text in *box.get_texts(), box.get_title():
        text.set_parse_math(False)


def name_points(ax: "Axes", x: Array, y: Array, rows: Iterable[int], labels: Any) -> None:
    """Name some points, each in the nearby spot that hides least. With no free spot, leave it."""
    figure(ax).draw_without_rendering()  # Settles the layout, so that sizes can be measured.
    frame, points = ax.get_window_extent(), ax.transData.transform(np.column_stack([x, y]))
    style: dict[str, Any] = {"fontsize": 8, "va": "center", "parse_math": False, "in_layout": False}
    line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
    pixels = figure(ax).dpi / 72
    taken: list[Any] = []
    for row in rows:
        sample = ax.text(x[row], y[row], str(labels[row]), **style)
        size, spots = sample.get_window_extent(), []
        sample.remove()
        for rise, side in product((0, -9, 9, -18, 18, -28, 28, -40, 40), (1, -1)):
            across = side * (7 + abs(rise) / 3) - (side < 0) * size.width / pixels
            box = size.translated(across * pixels, rise * pixels).padded(2)
            inside = frame.contains(*box.min) and frame.contains(*box.max)
            if inside and not any(box.overlaps(other) for other in taken):
                spots.append((box.count_contains(points) + abs(rise) / 20, (across, rise), box))
        if spots:
            _, offset, box = min(spots, key=lambda spot: spot[0])
            taken.append(box)
            leader = line | {"relpos": (float(offset[0] < 0), 0.5)}
            place = {"xytext": offset, "textcoords": "offset points", "arrowprops": leader}
            ax.annotate(sample.get_text(), (x[row], y[row]), **place, **style)  # type: ignore[arg-type]
