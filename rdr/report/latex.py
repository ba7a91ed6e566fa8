"""A journal's table in LaTeX, fitted to the page.

Widths are estimated from those of Computer Modern, in ems of the table's font.
"""

import re
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from rdr.report.escapes import latex, with_stand_ins
from rdr.report.layout import Layout, Line

WIDTHS = {".,:;'fijl": 0.28, " ()rst": 0.39, "abcdeghknopquvxyz0123456789": 0.52}
WIDE = 0.78  # Any other character, such as a capital or a minus sign.
EXPONENT = re.compile(r"(?<=\d)e([-+]\d+)")
LEAST_LABEL = 7.5  # Labels are wrapped to make room, but to no less than this.
WIDEST_HEADING = 15.0  # A longer name of a response or a fit is wrapped.
LEAST_WIDTH = 26.0  # Of a table, so that its notes are not a thin column.
MOST_LINES = 42  # With its notes, a longer table would not fit on a page of the article class.


class Style(NamedTuple):
    """A font's command, the points in its em, and the points on each side of a column."""

    size: str
    em: float
    padding: int

    @property
    def gap(self) -> float:
        """The ems between two columns."""
        return 2 * self.padding / self.em

    def numbers(self, layout: Layout) -> float:
        """Return the width of all columns but the labels'."""
        widths = layout.widths(lambda text: min(_measure(text), WIDEST_HEADING), self.gap)
        return float((widths + self.gap).sum())

    def holds(self, layout: Layout, width: float) -> bool:
        """Return whether a table can be set in `width` points."""
        return self.numbers(layout) + min(_label_width(layout), LEAST_LABEL) <= width / self.em


USUAL, TIGHT = Style(r"\small", 9.25, 5), Style(r"\footnotesize", 8.5, 2)


def journal_latex(layout: Layout, caption: str | None, label: str | None, width: float) -> str:
    """Return a table for a line of `width` points, with its columns in several parts if need be."""
    style = USUAL if USUAL.holds(layout, width) else TIGHT
    parts = _parts(layout, style, width)
    long = sum(_height(part, style, width) for part in parts) > MOST_LINES
    title = rf"\caption{{{latex(caption)}}}" if caption else ""
    title += rf"\label{{{label}}}" if label else ""
    font = rf"{style.size}\setlength{{\tabcolsep}}{{{style.padding}pt}}"
    if long:
        tables = [_longtable(parts[0], style, width, title)]
        # Every longtable takes a number, and these parts are one table.
        again = r"\addtocounter{table}{-1}"
        tables += [f"{again}\n{_longtable(part, style, width, '')}" for part in parts[1:]]
        lines = ["% Needs the packages booktabs and longtable.", rf"\begingroup{font}", *tables]
        lines += [r"\addtocounter{table}{-1}"] * (not caption) + [r"\endgroup"]
    else:
        tables = ["\n\n\\bigskip\n".join(_tabular(part, style, width) for part in parts)]
        start, end = [r"\begin{center}"], r"\end{center}"
        if title:
            start, end = [r"\begin{table}[htbp]", r"\centering", title, r"\medskip"], r"\end{table}"
        lines = ["% Needs the package booktabs.", *start, font, *tables, end]
    return with_stand_ins("\n".join(lines))


def _parts(layout: Layout, style: Style, width: float) -> list[Layout]:
    """Split the columns into parts that fit, between fits if possible. The last has the notes."""
    parts, count = [], len(layout.fits)
    start = 0
    while start < count:
        end = start + 1
        while end < count and style.holds(layout.take(slice(start, end + 1)), width):
            end += 1
        if end < count and layout.fits[start] != layout.fits[end]:
            end = layout.fits.index(layout.fits[end])
        part = layout.take(slice(start, end))
        parts.append(part if end == count else replace(part, notes=[]))
        start = end
    return parts


def _measure(text: str) -> float:
    characters = EXPONENT.sub(lambda match: f"X10-{abs(int(match[1]))}", text)
    return sum(next((w for some, w in WIDTHS.items() if c in some), WIDE) for c in characters)


def _label_width(layout: Layout) -> float:
    return max(_measure(line.label) + line.indented for line in layout.lines)


def _room(layout: Layout, style: Style, width: float) -> tuple[float, float]:
    """Return the width of the labels' column, and of the whole table."""
    numbers = style.numbers(layout)
    labels = max(_label_width(layout), LEAST_WIDTH - numbers)
    labels = max(min(labels, width / style.em - numbers), min(labels, LEAST_LABEL))
    return labels, labels + numbers


def _height(layout: Layout, style: Style, width: float) -> int:
    labels, whole = _room(layout, style, width)
    wrapped = sum(max(ceil(_measure(line.label) / labels), 1) for line in layout.lines)
    return wrapped + ceil(_measure(" ".join(layout.notes)) / whole)


def _tabular(layout: Layout, style: Style, width: float) -> str:
    columns, head, rest = _pieces(layout, style, width, "")
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *head, *rest, r"\end{tabular}"])


def _longtable(layout: Layout, style: Style, width: float, title: str) -> str:
    columns, head, rest = _pieces(layout, style, width, "*")
    more = rf"\multicolumn{{{len(layout.fits) + 1}}}{{r@{{}}}}{{\emph{{Continued}}}} \\"
    lines = [rf"\begin{{longtable}}{{{columns}}}"]
    lines += [rf"{title} \\", *head, r"\endfirsthead"] * bool(title)
    lines += [*head, r"\endhead", r"\midrule", more, r"\endfoot", r"\endlastfoot"]
    return "\n".join([*lines, *rest, r"\end{longtable}"])


def _pieces(
    layout: Layout, style: Style, width: float, hold: str
) -> tuple[str, list[str], list[str]]:
    """Return the columns' specification, the head's lines, and the rest."""
    (labels, whole), count = _room(layout, style, width), len(layout.fits)
    head, rest = [r"\toprule"], []
    for line in layout.head:
        head.append(_row(line, labels, _centred(line)))
        if line.groups and line is not layout.head[-1]:
            spans = (f"{{{start + 2}-{start + span + 1}}}" for _, start, span in line.cells)
            head.append("".join(rf"\cmidrule(l){span}" for span in spans))
    for line, pads in zip(layout.body, layout.paddings(), strict=True):
        rest.append(_row(line, labels, list(map(_number, line.texts, pads))) + hold * line.held)
    rest += [r"\midrule"] * bool(layout.body)
    rest += [_row(line, labels, _centred(line)) + hold for line in layout.foot] + [r"\bottomrule"]
    if layout.notes:
        notes = rf"\footnotesize\raggedright {latex(' '.join(layout.notes))}"
        column = f"@{{}}p{{{np.floor(whole - 1):g}em}}@{{}}"
        rest.append(r"\noalign{\nobreak\smallskip}")
        rest.append(rf"\multicolumn{{{count + 1}}}{{{column}}}{{{notes}}} \\")
    return f"@{{}}p{{{labels:.1f}em}}{'r' * count}@{{}}", [*head, r"\midrule"], rest


def _row(line: Line, width: float, cells: list[str]) -> str:
    label = r"\quad " * line.indented + _wrapped(line.label, width - line.indented, "raggedright")
    return " & ".join([label, *cells]) + r" \\"


def _wrapped(text: str, width: float, alignment: str) -> str:
    """Return text that fits a width. Its last line is level with the row's numbers."""
    if _measure(text) <= width + 0.05:  # The column's width is rounded.
        return latex(text)
    pieces = re.split(r"(?<=[_./])(?=[^\W\d])", text)
    breakable = r"\allowbreak{}".join(map(latex, pieces))
    return rf"\parbox[b]{{{width:.1f}em}}{{\{alignment}\strut {breakable}}}"


def _centred(line: Line) -> list[str]:
    cells = []
    for text, start, span in line.cells:
        column = "c@{}" if start + span == len(line.texts) else "c"
        cells.append(
            rf"\multicolumn{{{span}}}{{{column}}}{{{_wrapped(text, WIDEST_HEADING, 'centering')}}}"
        )
    return cells


def _number(text: str, padding: str) -> str:
    if not text:
        return ""
    text = EXPONENT.sub(lambda match: rf"{{\times}}10^{{{int(match[1])}}}", text)
    text = text.replace("inf", r"\infty").replace("<", "{<}")
    return rf"\({text}\)" + rf"\phantom{{{padding}}}" * bool(padding)
