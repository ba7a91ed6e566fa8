"""The layout of a journal's table, apart from any format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from rdr._typing import Array

LEAST_DECIMALS = 3
MOST_DECIMALS = 6  # Beyond this, and from a million up, an exponent is easier to read.
MOST_FIGURES = 4  # Significant ones, however small the standard error.


class Cell(NamedTuple):
    """Text that covers `span` columns, from the one numbered `start`."""

    text: str
    start: int
    span: int


@dataclass(frozen=True)
class Line:
    """A label, and a text for each column.

    Attributes
    ----------
    groups : list of int, optional
        Neighbouring columns with the same code share one cell.
    held : bool
        Whether a page must not end after this line.
    """

    label: str
    texts: Sequence[str]
    groups: Sequence[int] | None = None
    indented: bool = False
    held: bool = False

    @property
    def cells(self) -> list[Cell]:
        """The cells after the label."""
        columns = range(len(self.texts))
        runs = (list(run) for _, run in groupby(columns, (self.groups or columns).__getitem__))
        return [Cell(self.texts[run[0]], run[0], len(run)) for run in runs]

    def take(self, columns: slice) -> Self:
        """Return the line with only some columns."""
        return replace(self, texts=self.texts[columns], groups=self.groups and self.groups[columns])


@dataclass(frozen=True)
class Layout:
    """Headings, a body of numbers, facts about each fit, and notes.

    Attributes
    ----------
    fits : list of int
        The fit that each column belongs to.
    """

    head: list[Line]
    body: list[Line]
    foot: list[Line]
    notes: list[str]
    fits: list[int]

    @property
    def lines(self) -> list[Line]:
        """All the lines, in order."""
        return [*self.head, *self.body, *self.foot]

    def take(self, columns: slice) -> "Layout":
        """Return the table with only some columns, less the lines that are then empty."""
        head, body, foot = (
            [line.take(columns) for line in part] for part in (self.head, self.body, self.foot)
        )
        kept: list[Line] = []
        for line in reversed(body):
            heading = line.label and not line.indented and kept and kept[-1].indented
            if any(line.texts) or heading:
                kept.append(line)
        foot = [line for line in foot if any(line.texts)]
        return Layout(head, kept[::-1], foot, self.notes, self.fits[columns])

    def paddings(self) -> list[list[str]]:
        """Return, for each cell of the body, the blank figures that align its decimal point."""
        tails = [[text.partition(".")[2] for text in line.texts] for line in self.body]
        decimals = [[len(t.rstrip(")")) * ("e" not in t) for t in row] for row in tails]
        most = [max(column) for column in zip(*decimals, strict=True)]
        closing = [
            ")" * any(t.endswith(")") for t in column) for column in zip(*tails, strict=True)
        ]
        return [
            [
                "0" * (most[j] - counts[j]) * (counts[j] > 0) + closing[j] * (tail[-1:] != ")")
                for j, tail in enumerate(row)
            ]
            for row, counts in zip(tails, decimals, strict=True)
        ]

    def widths(self, measure: Callable[[str], float], gap: float) -> Array:
        """Return each column's width, given that of any text and the `gap` between columns."""
        widths = np.zeros(len(self.fits))
        for line, pads in zip(self.body, self.paddings(), strict=True):
            sizes = [
                measure(text) + measure(pad) for text, pad in zip(line.texts, pads, strict=True)
            ]
            widths = np.maximum(widths, sizes)
        cells = [cell for line in (*self.head, *self.foot) for cell in line.cells]
        for text, start, span in sorted(cells, key=lambda cell: cell.span):
            covered = widths[start : start + span]
            covered += max(measure(text) - covered.sum() - gap * (span - 1), 0) / span
        return widths


def figures(values: Array, errors: Array, digits: int | None) -> tuple[list[str], list[str]]:
    """Return a row's estimates, and its standard errors in parentheses. NaN is blank.

    By default the row has enough decimals for two figures of its least error or, if it has none,
    for three of its largest estimate.
    """
    decimals = digits
    if decimals is None:
        largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1.0
        least = errors[errors > 0].min(initial=np.inf)
        unit = least / 10 if np.isfinite(least) else largest / 100
        unit = max(unit, largest / 10 ** (MOST_FIGURES - 1))
        decimals = max(LEAST_DECIMALS, -int(np.floor(np.log10(unit))))

    def text(value: float) -> str:
        if np.isnan(value):
            return ""
        extreme = abs(value) >= 10**MOST_DECIMALS or (digits is None and decimals > MOST_DECIMALS)
        return f"{value:.2e}" if extreme else f"{value:z.{decimals}f}"

    return list(map(text, values)), [f"({each})" if each else "" for each in map(text, errors)]


def pvalue_text(pvalue: float) -> str:
    """Return a p-value as journals print it. NaN is blank."""
    return "" if np.isnan(pvalue) else "<0.001" if pvalue < 0.001 else f"{pvalue:.3f}"
