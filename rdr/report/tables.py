"""statsmodels' tables and summaries, in which the user's names stay text in every format."""

import textwrap
from collections.abc import Callable, Sequence
from itertools import zip_longest
from numbers import Integral
from typing import Any

import pandas as pd
from statsmodels.iolib import summary
from statsmodels.iolib.table import SimpleTable

from rdr.report.escapes import comma_separated, hypertext, latex, with_stand_ins
from rdr.report.journal import JournalTable

WIDTH = 78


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
            lines.append(f"<caption>{hypertext(self.title)}</caption>")
        for i, row in enumerate(self.grid):
            tags = ["th" if align == "l" or i < self.headed else "td" for align in self.aligns]
            cells = (
                f"<{tag}>{hypertext(cell)}</{tag}>" for tag, cell in zip(tags, row, strict=True)
            )
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return "\n".join([*lines, "</table>"])

    def as_latex_tabular(self, center: bool = True) -> str:
        """Return the table as LaTeX, for the booktabs package."""
        rows = [" & ".join(map(latex, row)) + r" \\" for row in self.grid]
        rows[self.headed : self.headed] = [r"\midrule"] * self.headed
        title = [rf"\multicolumn{{{len(self.aligns)}}}{{c}}{{{latex(self.title)}}} \\"]
        lines = [rf"\begin{{tabular}}{{{''.join(self.aligns)}}}", *title * bool(self.title)]
        lines += [r"\toprule", *rows, r"\bottomrule", r"\end{tabular}"]
        lines = [r"\begin{center}", *lines, r"\end{center}"] if center else lines
        return with_stand_ins("\n".join(lines))

    def as_csv(self) -> str:
        """Return the table as comma-separated values."""
        return comma_separated([[self.title]] * bool(self.title) + self.grid)


class Summary(summary.Summary):
    """Tables followed by notes.

    Attributes
    ----------
    tables : list
        The tables of the text, and of a notebook's display.
    """

    def __init__(
        self,
        tables: Sequence[Table],
        notes: Sequence[str] = (),
        journal: JournalTable | Callable[[], JournalTable] | None = None,
    ) -> None:
        super().__init__()
        self.tables, self._journal = list(tables), journal
        self.notes = [f"[{i}] {note}" for i, note in enumerate(notes, 1)]
        self.extra_txt = "\n".join(map(_wrapped, self.notes))

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html(full=True)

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

    def as_html(self, full: bool = False) -> str:
        """Return the table for a paper as HTML, followed by any text that was added.

        Parameters
        ----------
        full : bool
            Return all the tables and notes of the text instead.

        Returns
        -------
        str
        """
        journal = self._for_paper(full)
        tables = [journal.as_html()] if journal else [table.as_html() for table in self.tables]
        return "\n".join(tables + [f"<p>{hypertext(text)}</p>" for text in self._after(journal)])

    def as_latex(self, full: bool = False) -> str:
        """Return the table for a paper as LaTeX, followed by any text that was added.

        It needs the package booktabs and, if it is longer than a page, longtable.

        Parameters
        ----------
        full : bool
            Return all the tables and notes of the text instead.

        Returns
        -------
        str
        """
        journal = self._for_paper(full)
        tables = [journal.as_latex()] if journal else [t.as_latex_tabular() for t in self.tables]
        return "\n\n".join(tables + [with_stand_ins(latex(text)) for text in self._after(journal)])

    def as_csv(self) -> str:
        """Return the summary as comma-separated values."""
        notes = [[note] for note in self._paragraphs()]
        return "".join(table.as_csv() for table in self.tables) + comma_separated(notes)

    def _for_paper(self, full: bool) -> JournalTable | None:
        """Return the one table for a paper, if there is one. A costly one is made only now."""
        if full:
            return None
        return self._journal() if callable(self._journal) else self._journal

    def _after(self, journal: JournalTable | None) -> list[str]:
        """Return the paragraphs that follow the tables. A journal's table has its own notes."""
        return [text for text in self._paragraphs() if not (journal and text in self.notes)]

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
