"""What a journal's table says of one fit, or of several side by side."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rdr._parts import check_count
from rdr._typing import Array
from rdr.formula.labels import Labels
from rdr.models.results.inference import Inference
from rdr.models.results.predictions import Predictions
from rdr.report.journal import JournalTable
from rdr.report.layout import Layout, Line, figures, pvalue_text

LEADING = 30  # Loadings that are shown of a penalised fit, which may have thousands.


@dataclass(frozen=True)
class Entry:
    """One fit's part of a table.

    Attributes
    ----------
    rows : dict
        For each term, and each of its columns that is shown, the loadings above their errors.
    pvalues : dict
        For each term. It is empty if they are not shown.
    notes, remarks : list of str
        How to read the table, and what holds of this fit alone.
    """

    labels: Labels
    ndim: int
    rows: dict[Hashable, dict[Hashable, Array]]
    pvalues: dict[Hashable, float]
    facts: dict[str, str]
    notes: list[str]
    remarks: list[str]

    @property
    def width(self) -> int:
        """The number of columns: one for each direction, or an empty one, and one of p-values."""
        return max(self.ndim, 1) + bool(self.pvalues)

    def headings(self, word: str) -> list[str]:
        """Return a heading for each column."""
        directions = [f"{word} {j + 1}" for j in range(self.ndim)] or ["No direction"]
        return directions + ["p-value"] * bool(self.pvalues)

    def numbers(self, term: Hashable, column: Hashable) -> Array:
        """Return a column's loadings above their errors, with NaN where there is none."""
        numbers = np.full((2, self.width), np.nan)
        numbers[:, : self.ndim] = self.rows.get(term, {}).get(column, np.nan)
        return numbers

    def tests(self, term: Hashable) -> list[str]:
        """Return blanks, but for the term's p-value."""
        return [""] * (self.width - 1) + [pvalue_text(self.pvalues.get(term, np.nan))]


class Journal(Predictions, Inference):
    """The part of the results that makes a table for a paper."""

    def table(
        self,
        labels: Mapping[Any, str] | None = None,
        *,
        caption: str | None = None,
        standardized: bool = False,
        pvalues: bool = True,
        digits: int | None = None,
        max_rows: int | None = None,
    ) -> JournalTable:
        """Return one table for a paper: the directions side by side, with errors beneath.

        Parameters
        ----------
        labels : dict, optional
            Names to print for columns of the data, for terms, or for rows of `params`. They are
            plain text. A column's name is used in each term that has it.
        caption : str, optional
            The table's title.
        standardized : bool
            Whether to show `standardized_params`, in place of `params`.
        pvalues : bool
            Whether to show each term's p-value from `test_predictors`. A penalised fit has none.
        digits : int, optional
            The number of decimals. By default 3, or more in a row whose numbers are small.
        max_rows : int, optional
            Show only this many predictors, those with the largest standardized loadings. By
            default all, or 30 of a penalised fit.

        Returns
        -------
        JournalTable
            It prints as text, and has ``as_latex``, ``as_html`` and ``as_csv``.
        """
        entry = self._entry(labels, standardized, pvalues, max_rows)
        return side_by_side({"": entry}, caption, digits)

    def _entry(
        self, given: Mapping[Any, str] | None, standardized: bool, tested: bool, most: int | None
    ) -> Entry:
        if given is not None and not hasattr(given, "items"):
            raise TypeError("labels must be a dict, such as {'bmi': 'Body mass index'}.")
        design, labels = self.design, Labels(self.design, {} if given is None else dict(given))
        params, spreads = self.solution.params, self.estimate.white.whitening.spreads[:, None]
        errors = self.bse.to_numpy() if self._has_errors else params * np.nan
        numbers = np.stack([params, errors], axis=1) * (spreads[:, None] if standardized else 1)

        leading, loaded = self._leading(most)
        shown, count = set(leading.tolist()), len(leading)
        rows = {
            term: {design.names[j]: numbers[j] for j in columns if j in shown}
            for term, columns in design.terms.items()
            if shown.intersection(columns.tolist())
        }
        pvalues = {}
        if tested and rows and self._has_errors:
            pvalues = dict(zip(rows, self.test_predictors(list(rows)).table["pvalue"], strict=True))

        remarks = {
            f"The {count} largest of {loaded:,} standardized loadings are shown.": count < loaded,
            "Rows have sampling weights.": "weights" in design.source.study,
            "The directions have a varimax rotation.": self.solution.is_rotated,
            "The data support no direction.": not self.ndim,
            "The search did not converge.": not self.converged,
        }
        notes = self._table_notes(standardized, bool(pvalues)) if self.ndim else []
        return Entry(labels, self.ndim, rows, pvalues, self._table_facts(), notes, _true(remarks))

    def _leading(self, most: int | None) -> tuple[Array, int]:
        """Return the columns that a table shows, and the number that have a loading to show."""
        sizes = np.linalg.norm(self.standardized_params, axis=1)
        loaded = len(sizes) if self._has_errors and self.ndim else int(np.count_nonzero(sizes))
        usual = loaded if self._has_errors else LEADING
        count = min(loaded, usual if most is None else check_count("max_rows", most, 1))
        return np.argsort(-sizes, kind="stable")[:count], loaded

    def _table_facts(self) -> dict[str, str]:
        facts = {"Method": type(self.model).__name__, "Observations": f"{self.nobs:,}"}
        design = self.design
        for name, codes in ("Clusters", design.group_labels), ("Strata", design.strata_labels):
            if codes is not None:
                facts[name] = f"{len(codes):,}"
        return facts | self._held_out_facts()

    def _table_notes(self, standardized: bool, tested: bool) -> list[str]:
        unit = "standard deviation" if standardized else "unit"
        notes = {
            f"Loadings are per {unit} of each predictor, for variates of unit variance.": True,
            "Standard errors are in parentheses.": self._has_errors,
            "A penalised fit has no standard errors.": not self._has_errors,
            "Each p-value tests that a term plays no part, given the others.": tested,
            "With several directions only their span is identified, and errors take the basis as "
            "given.": self.ndim > 1 and self._has_errors,
        }
        return _true(notes)


def _true(statements: dict[str, bool]) -> list[str]:
    return [statement for statement, holds in statements.items() if holds]


def side_by_side(
    entries: dict[str, Entry],
    caption: str | None,
    digits: int | None,
    more_facts: Mapping[str, list[str]] | None = None,
    more_notes: Sequence[str] = (),
) -> JournalTable:
    """Return a table of named fits, with a row for each column that any of them shows.

    `more_facts` end its foot, with a text for each fit, and `more_notes` end its notes.
    """
    digits = None if digits is None else check_count("digits", digits, 0)
    parts, several = list(entries.values()), len(entries) > 1
    fits = [i for i, entry in enumerate(parts) for _ in range(entry.width)]

    def spanning(label: str, texts: list[str]) -> Line:
        return Line(label, [texts[i] for i in fits], fits)

    responses = [entry.labels.response for entry in parts]
    head = [spanning("", responses)]
    if len(set(responses)) == 1:
        head = [Line("", head[0].texts, [0] * len(fits))]
    head += [spanning("", list(entries))] * several
    word = "Dir." if len(fits) > 4 else "Direction"
    head.append(Line("", [heading for entry in parts for heading in entry.headings(word)]))

    terms = dict.fromkeys(term for entry in parts for term in entry.rows)
    body = [line for term in terms for line in _term_lines(term, parts, digits)]
    names = dict.fromkeys(name for entry in parts for name in entry.facts)
    facts = {name: [entry.facts.get(name, "") for entry in parts] for name in names}
    facts |= more_facts or {}
    foot = [spanning(name, texts) for name, texts in facts.items() if texts != list(entries)]

    notes = list(dict.fromkeys(note for entry in parts for note in entry.notes))
    for remark in dict.fromkeys(remark for entry in parts for remark in entry.remarks):
        owners = [name for name, entry in entries.items() if remark in entry.remarks]
        notes.append(remark if len(owners) == len(parts) else f"{', '.join(owners)}: {remark}")
    levels = [level for entry in parts for level in entry.labels.reference_levels(entry.rows)]
    if levels:
        notes.append(f"Reference levels: {'; '.join(dict.fromkeys(levels))}.")
    return JournalTable(Layout(head, body, foot, [*notes, *more_notes], fits), caption)


def _term_lines(term: Hashable, parts: list[Entry], digits: int | None) -> list[Line]:
    """Return a term's lines. One of several columns has a heading, which carries its p-value."""
    having = [entry for entry in parts if term in entry.rows]
    labels = having[0].labels
    columns = {column: entry.labels for entry in having for column in entry.rows[term]}
    tests = [text for entry in parts for text in entry.tests(term)]
    headed = len(columns) > 1
    lines = [Line(labels.term(term), tests, held=True)] * headed
    for column, labels in columns.items():
        numbers = np.hstack([entry.numbers(term, column) for entry in parts])
        values, errors = figures(numbers[0], numbers[1], digits)
        if headed:
            label = labels.within(term, column) or labels.term(term)
        else:
            label = labels.column(term, column)
            values = [value or test for value, test in zip(values, tests, strict=True)]
        lines.append(Line(label, values, indented=headed, held=any(errors)))
        lines += [Line("", errors)] * any(errors)
    return lines
