"""What all plots share: axes, colours, and names that neither overlap nor turn into mathematics."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING, Any, cast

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
MANY = 3000  # Points beyond which a vector file would be too heavy.


def axes(ax: "Axes | None", xlabel: object, ylabel: object, height: float = 4.2) -> "Axes":
    """Return the user's axes or new ones, labelled."""
    if ax is None:
        import matplotlib.pyplot as plt  # Slow to import, and most runs draw nothing.

        ax = plt.subplots(figsize=(6.4, height), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(str(xlabel), parse_math=False)
    ax.set_ylabel(str(ylabel), parse_math=False)
    return ax


def figure(ax: "Axes") -> "Figure":
    """Return the figure that holds some axes."""
    return cast("Figure", ax.figure.figure)


def dots(ax: "Axes", x: Array, y: Array, **style: Any) -> Any:
    """Draw points, smaller and fainter the more of them there are."""
    crowded = len(x) > MANY
    look = {"s": 4 if crowded else 16, "alpha": 0.4 if crowded else 0.8, "linewidths": 0}
    return ax.scatter(x, y, rasterized=crowded, **(look | style))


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
    """Name some points, each in the nearby spot that hides the least. A name with none is left off."""
    from matplotlib.text import Text

    figure(ax).draw_without_rendering()  # Settles the layout, so that sizes can be measured.
    frame, points = ax.get_window_extent(), ax.transData.transform(np.column_stack([x, y]))
    taken: list[Any] = []
    for row in rows:
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
        name = ax.annotate(
            str(labels[row]), (x[row], y[row]), (0, 0), textcoords="offset points",
            fontsize=8, va="center", parse_math=False, arrowprops=line, in_layout=False,
        )  # fmt: skip
        spots = []
        for rise, side in product((0, -9, 9, -18, 18, -28, 28, -40, 40), ("left", "right")):
            spot = {
                "position": ((7 + abs(rise) / 3) * (1 if side == "left" else -1), rise),
                "ha": side,
            }
            name.set(**spot)
            name.update_positions(None)  # type: ignore[arg-type]
            box = Text.get_window_extent(name).padded(2)
            if (
                frame.contains(*box.min)
                and frame.contains(*box.max)
                and not box.count_overlaps(taken)
            ):
                spots.append((box.count_contains(points) + abs(rise) / 20, spot, box))
        if spots:
            _, spot, box = min(spots, key=lambda entry: entry[0])
            name.set(**spot)
            taken.append(box)
        else:
            name.remove()
