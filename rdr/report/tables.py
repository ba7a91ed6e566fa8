"""statsmodels' tables and summaries, in which the user's names stay text in every format."""

import csv
import html
import io
import re
import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from numbers import Integral
from typing import Any

import pandas as pd
from statsmodels.iolib import summary
from statsmodels.iolib.table import SimpleTable

WIDTH = 78

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def _csv(rows: Sequence[Sequence[str]]) -> str:
    """Write rows, with an apostrophe before any text that a spreadsheet would run as a formula."""
    formula = re.compile(r"\s*[=+@-]")
    number = re.compile(r"-(inf|[\d.]+(e[-+]\d+)?)")
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        ["'" * bool(formula.match(cell) and not number.fullmatch(cell)) + cell for cell in row]
        for row in rows
    )
    return buffer.getvalue()


class Table(SimpleTable):
    """Rows of text, with an optional header. The columns in `labels` are aligned left."""

    def __init__(
        self,
        rows: Sequence[Sequence[str]],
        header: Sequence[str] | None = None,
        title: str = "",
        labels: Sequence[int] = (0,),
    ) -> None:
        self.grid = [
            [" ".join(cell.splitlines()) for cell in row]
            for row in [*([header] if header else []), *rows]
        ]
        self.headed = header is not None
        self.aligns = ["l" if j in labels else "r" for j in range(len(self.grid[0]))]
        super().__init__(self.grid[self.headed :], header, title=title)

    def __reduce__(self) -> tuple[Any, ...]:
        labels = [j for j, align in enumerate(self.aligns) if align == "l"]
        return Table, (
            self.grid[self.headed :],
            self.grid[0] if self.headed else None,
            self.title,
            labels,
        )

    def as_text(self, width: int = WIDTH) -> str:
        """Return the table as fixed-width text."""
        sizes = [max(map(len, column)) for column in zip(*self.grid, strict=True)]
        spare = max(width - sum(sizes) - 2 * (len(sizes) - 1), 0)
        rights = [j for j, align in enumerate(self.aligns) if align == "r"]
        for turn in range(spare):
            sizes[rights[turn % len(rights)]] += 1
        lines = [
            "  ".join(
                cell.ljust(size) if align == "l" else cell.rjust(size)
                for cell, size, align in zip(row, sizes, self.aligns, strict=True)
            )
            for row in self.grid
        ]
        width = len(lines[0])
        lines[self.headed : self.headed] = ["-" * width] * self.headed
        lines = [self.title.center(width)] * bool(self.title) + ["=" * width, *lines, "=" * width]
        return "\n".join(line.rstrip() for line in lines)

    def as_html(self) -> str:
        """Return the table as HTML."""
        lines = ['<table class="simpletable">']
        if self.title:
            lines.append(f"<caption>{html.escape(self.title)}</caption>")
        for i, row in enumerate(self.grid):
            tags = ["th" if align == "l" or i < self.headed else "td" for align in self.aligns]
            cells = (f"<{tag}>{_html(cell)}</{tag}>" for tag, cell in zip(tags, row, strict=True))
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return "\n".join([*lines, "</table>"])

    def as_latex_tabular(self, center: bool = True) -> str:
        """Return the table as LaTeX, for the booktabs package."""
        rows = [" & ".join(map(_latex, row)) + r" \\" for row in self.grid]
        rows[self.headed : self.headed] = [r"\midrule"] * self.headed
        title = [rf"\multicolumn{{{len(self.aligns)}}}{{c}}{{{_latex(self.title)}}} \\"]
        lines = [rf"\begin{{tabular}}{{{''.join(self.aligns)}}}", *title * bool(self.title)]
        lines += [r"\toprule", *rows, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([r"\begin{center}", *lines, r"\end{center}"] if center else lines)

    def as_csv(self) -> str:
        """Return the table as comma-separated values."""
        return _csv([[self.title]] * bool(self.title) + self.grid)


def _html(text: str) -> str:
    # A notebook would read the text between two dollar signs as mathematics.
    return html.escape(text).replace("$", "<span>$</span>")


class Summary(summary.Summary):
    """Tables followed by notes."""

    def __init__(self, tables: Sequence[Table], notes: Sequence[str] = ()) -> None:
        super().__init__()
        self.tables = list(tables)
        self.notes = [f"[{i}] {note}" for i, note in enumerate(notes, 1)]
        self.extra_txt = "\n".join(map(_wrapped, self.notes))

    def __repr__(self) -> str:
        return self.as_text()

    def add_extra_txt(self, etext: str | Sequence[str]) -> None:
        """Add text after the notes, in every format.

        Parameters
        ----------
        etext : str or list of str
            The lines to add. They are plain text, and are escaped for HTML, LaTeX and CSV.
        """
        lines = [etext] if isinstance(etext, str) else list(etext)
        self.extra_txt = "\n".join([self.extra_txt, *lines] if self.extra_txt else lines)

    def as_text(self) -> str:
        """Return the summary as fixed-width text."""
        width = max(len(line) for table in self.tables for line in table.as_text().splitlines())
        lines: list[str] = []
        for table in self.tables:
            lines += table.as_text(width).splitlines()[bool(lines) and not table.title :]
        return "\n".join(lines + ["", "Notes:", self.extra_txt] * bool(self.extra_txt))

    def as_html(self) -> str:
        """Return the summary as HTML."""
        notes = [f"<p>{_html(note)}</p>" for note in self._paragraphs()]
        return "\n".join([table.as_html() for table in self.tables] + notes)

    def as_latex(self) -> str:
        """Return the summary as LaTeX, for the booktabs package."""
        notes = [_latex(note) for note in self._paragraphs()]
        return "\n\n".join([table.as_latex_tabular() for table in self.tables] + notes)

    def as_csv(self) -> str:
        """Return the summary as comma-separated values."""
        notes = [[note] for note in self._paragraphs()]
        return "".join(table.as_csv() for table in self.tables) + _csv(notes)

    def _paragraphs(self) -> list[str]:
        """Return the lines of `extra_txt`, which the user may have set, with each note on one."""
        text = self.extra_txt or ""
        for note in self.notes:
            text = text.replace(_wrapped(note), note)
        return text.splitlines()


def _wrapped(note: str) -> str:
    return textwrap.fill(note, WIDTH, subsequent_indent="    ")


def number(value: Any) -> str:
    """Return a cell's text, with four decimals or, for the very large and small, an exponent."""
    if isinstance(value, str | Integral):
        return str(value)
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e5 else f"{value:.3g}"


def frame_table(frame: pd.DataFrame, title: str = "", corner: str | None = None) -> Table:
    """Return a frame as a table. P-values and test statistics get fewer decimals."""
    formats = {
        "pvalue": "{:.3f}".format,
        "P>|z|": "{:.3f}".format,
        "P>|t|": "{:.3f}".format,
        "z": "{:.2f}".format,
        "t": "{:.2f}".format,
        "statistic": "{:.2f}".format,
    }
    columns = [
        map(formats.get(str(name), number), values.tolist()) for name, values in frame.items()
    ]
    corner = str(frame.index.name or "") if corner is None else corner
    rows = list(zip(map(str, frame.index), *columns, strict=True))
    return Table(rows, [corner, *map(str, frame.columns)], title)


def facts_table(title: str, left: dict[str, Any], right: dict[str, Any]) -> Table:
    """Return two lists of named facts side by side, like the top of a regression's summary."""
    sides = (
        [(f"{name}:", number(value)) for name, value in side.items()] for side in (left, right)
    )
    rows = [(*a, *b) for a, b in zip_longest(*sides, fillvalue=("", ""))]
    return Table(rows, title=title, labels=(0, 2))
