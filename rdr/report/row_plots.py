"""Plots of each row's influence and outlyingness."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._typing import Array
from rdr.report.canvas import BLUE, GREY, MANY, VERMILION, axes, dots, figure, name_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_NAMES = 8  # For each measure, unless the user asks for more.
CUTOFF: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 0.8}
CAPTION: dict[str, Any] = {"color": GREY, "fontsize": 8, "textcoords": "offset points"}


@dataclass(frozen=True, eq=False)
class Measure:
    """A value for each row, and the cutoff beyond which a row stands out.

    Unless it is `pinned`, a cutoff far beyond every value is not drawn, since it would squash them.
    """

    values: pd.Series
    label: str
    cutoff: float
    caption: str
    pinned: bool = True

    @property
    def beyond(self) -> Array:
        """A mask of the rows that stand out."""
        return np.abs(self.values.to_numpy()) > abs(self.cutoff)

    def named(self, count: int | None) -> Array:
        """Return the `count` most extreme rows or, by default, the first few that stand out."""
        count = min(self.beyond.sum(), MOST_NAMES) if count is None else count
        return np.argsort(-np.abs(self.values.to_numpy()), kind="stable")[:count]


def by_position(ax: "Axes | None", xlabel: str, measure: Measure, names: int | None) -> "Figure":
    """Draw each row's value against its position."""
    ax, y = axes(ax, xlabel, measure.label), measure.values.to_numpy()
    x = np.arange(1, len(y) + 1)
    if len(x) <= MANY:
        ax.vlines(x, 0, y, color=BLUE, linewidth=0.5, alpha=0.5)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    _level(ax, measure)
    return _points(ax, x, y, measure.beyond, measure.named(names), measure.values.index)


def against(ax: "Axes | None", across: Measure, up: Measure, names: int | None) -> "Figure":
    """Draw one measure against another."""
    ax = axes(ax, across.label, up.label)
    ax.axvline(across.cutoff, **CUTOFF)
    place = ax.get_xaxis_transform()
    ax.annotate(across.caption, (across.cutoff, 1), (0, 2), place, ha="center", **CAPTION)
    _level(ax, up)
    named = pd.unique(np.append(across.named(names), up.named(names)))
    x, y = across.values.to_numpy(), up.values.to_numpy()
    return _points(ax, x, y, across.beyond | up.beyond, named, up.values.index)


def _level(ax: "Axes", measure: Measure) -> None:
    """Draw a cutoff across the axes, with its caption outside them, clear of any name."""
    if not measure.pinned and abs(measure.cutoff) > 2 * measure.values.abs().max():
        return
    ax.axhline(measure.cutoff, **CUTOFF)
    caption, place = measure.caption.replace(" ", "\n", 1), ax.get_yaxis_transform()
    ax.annotate(caption, (1, measure.cutoff), (3, 0), place, va="center", **CAPTION)


def _points(
    ax: "Axes", x: Array, y: Array, beyond: Array, named: Array, labels: pd.Index
) -> "Figure":
    dots(ax, x, y, color=BLUE)
    dots(ax, x[beyond], y[beyond], color=VERMILION, alpha=1, s=20)
    ax.margins(0.06, 0.1)
    name_points(ax, x, y, named, labels)
    return figure(ax)
