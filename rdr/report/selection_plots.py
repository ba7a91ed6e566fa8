"""The plot of selected terms."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rdr.report.canvas import BLUE, GREY, VERMILION, axes, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LEAST_SHOWN = 1e-12  # Smaller q-values would squeeze those near the rate together.
MOST_NAMED = 60


def qvalues(ax: "Axes | None", values: pd.Series, fdr: float) -> "Figure":
    """Draw terms' q-values on a log scale, and the rate that selects them."""
    values = values.tail(MOST_NAMED)
    label = f"q-value; the line is a false discovery rate of {fdr:g}"
    ax = axes(ax, label, "Term", max(3.0, 1 + 0.22 * len(values)))
    ax.set_yticks(np.arange(len(values)), list(map(str, values.index)), parse_math=False)
    ax.set_ylim(len(values) - 0.4, -0.6)
    colours = np.where(values <= fdr, BLUE, GREY)
    ax.scatter(values.clip(lower=LEAST_SHOWN), np.arange(len(values)), 22, colours)
    ax.axvline(fdr, color=VERMILION, linewidth=1)
    ax.set_xscale("log")
    return figure(ax)
