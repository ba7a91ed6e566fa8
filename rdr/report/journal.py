"""One table for a journal, as text, HTML, LaTeX or CSV."""

import textwrap
from dataclasses import dataclass

import numpy as np

from rdr.report.escapes import comma_separated, hypertext
from rdr.report.latex import journal_latex
from rdr.report.layout import Layout, Line

LEAST_TEXT_WIDTH = 60  # Characters, so that the notes are not a thin column.
GAP = 2  # Spaces between columns.
# Styles are inline, so that they survive pasting into a word processor.
CELL = "padding:0.1em 0.6em;background:none;vertical-align:top;"
RULE, HEAVY_RULE = "1px solid", "2px solid"


@dataclass(frozen=True, repr=False)
class JournalTable:
    """Directions side by side, with their standard errors beneath.

    It prints as text, and shows as HTML in a notebook.
    """

    layout: Layout
    caption: str | None = None

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def as_latex(self, label: str | None = None, width: float = 345) -> str:
        """Return the table as LaTeX, for the packages booktabs and longtable.

        One that is too long for a page is a longtable. Any other is a tabular, and floats if it
        has a caption.

        Parameters
        ----------
        label : str, optional
            The key by which to refer to a table that has a caption.
        width : float
            The width of the page's text, in points; by default the article class's. A wider table
            gets a smaller font, and then is cut into parts.

        Returns
        -------
        str
        """
        if label and not self.caption:
            raise ValueError("Only a table with a caption has a number. Pass caption= to table().")
        if not width > 0:
            raise ValueError(f"width must be a positive number of points, not {width!r}.")
        return journal_latex(self.layout, self.caption, label, width)

    def as_html(self) -> str:
        """Return the table as HTML, which needs no style sheet.

        Returns
        -------
        str
        """
        layout = self.layout
        style = "border-collapse:collapse;font-variant-numeric:tabular-nums"
        lines = [f'<table class="journal" style="{style}">']
        if self.caption:
            lines.append(f"<caption>{hypertext(self.caption)}</caption>")
        lines.append("<thead>")
        for line in layout.head:
            top = HEAVY_RULE if line is layout.head[0] else ""
            bottom = RULE if line is layout.head[-1] else ""
            lines.append(_html_row(line, _spanning(line, "th"), top, bottom))
        lines += ["</thead>", "<tbody>"]
        for line, pads in zip(layout.body, layout.paddings(), strict=True):
            lines.append(_html_row(line, list(map(_html_number, line.texts, pads))))
        for line in layout.foot:
            top = RULE if line is layout.foot[0] else ""
            bottom = HEAVY_RULE if line is layout.foot[-1] else ""
            lines.append(_html_row(line, _spanning(line, "td"), top, bottom))
        # With no width of their own, the notes wrap to the table's.
        notes = f'<div style="width:24em;min-width:100%">{hypertext(" ".join(layout.notes))}</div>'
        style = f"{CELL}text-align:left;font-size:smaller"
        row = f'<tr><td colspan="{len(layout.fits) + 1}" style="{style}">{notes}</td></tr>'
        return "\n".join([*lines, "</tbody>", f"<tfoot>{row}</tfoot>", "</table>"])

    def as_text(self) -> str:
        """Return the table as fixed-width text.

        Returns
        -------
        str
        """
        layout = self.layout
        widths = np.ceil(layout.widths(len, GAP)).astype(int) + GAP
        stub = max(len(line.label) + GAP * line.indented for line in layout.lines)
        stub = max(stub, LEAST_TEXT_WIDTH - widths.sum())

        def row(line: Line, cells: list[str]) -> str:
            return (
                (" " * GAP * line.indented + " ".join(line.label.splitlines())).ljust(stub)
                + "".join(cells)
            ).rstrip()

        def centred(line: Line) -> str:
            sizes = [widths[start : start + span].sum() - GAP for _, start, span in line.cells]
            pairs = zip(line.cells, sizes, strict=True)
            return row(line, [" " * GAP + cell.text.center(size) for cell, size in pairs])

        body = []
        for line, pads in zip(layout.body, layout.paddings(), strict=True):
            cells = zip(line.texts, pads, widths, strict=True)
            body.append(row(line, [(text + " " * len(pad)).rjust(w) for text, pad, w in cells]))
        width = stub + widths.sum()
        lines = [*textwrap.wrap(self.caption or "", width), "=" * width, *map(centred, layout.head)]
        lines += ["-" * width, *body] * bool(body) + ["-" * width, *map(centred, layout.foot)]
        return "\n".join([*lines, "=" * width, *textwrap.wrap(" ".join(layout.notes), width)])

    def as_csv(self) -> str:
        """Return the table as comma-separated values.

        Returns
        -------
        str
        """
        rows = [[line.label, *line.texts] for line in self.layout.lines]
        caption = [[self.caption]] if self.caption else []
        return comma_separated([*caption, *rows, *([note] for note in self.layout.notes)])


def _html_row(line: Line, cells: list[str], top: str = "", bottom: str = "") -> str:
    rules = "".join(
        f"border-{side}:{rule};" for side, rule in (("top", top), ("bottom", bottom)) if rule
    )
    style = f"{CELL}text-align:left;font-weight:normal" + ";padding-left:1.6em" * line.indented
    label = f'<th scope="row" style="{style}">{hypertext(line.label)}</th>'
    return f'<tr style="{rules}background:none">{label}{"".join(cells)}</tr>'


def _spanning(line: Line, tag: str) -> list[str]:
    style = f"{CELL}text-align:center;font-weight:normal"
    if tag == "th" and line.groups:
        style += f";border-bottom:{RULE}"
    return [
        f'<{tag} colspan="{span}" style="{style}">{hypertext(text)}</{tag}>'
        for text, _, span in line.cells
    ]


def _html_number(text: str, padding: str) -> str:
    blank = padding.count("0") + 0.65 * padding.count(")")  # In figures: a parenthesis is narrower.
    style = f"{CELL}text-align:right;white-space:nowrap;padding-right:{1 + blank:g}ch"
    return f'<td style="{style}">{hypertext(text)}</td>'
