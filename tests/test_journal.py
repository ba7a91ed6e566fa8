"""The one table for a paper, of a fit and of a comparison."""

import csv
import io
import pickle
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rdr
from rdr.report.escapes import latex
from rdr.report.layout import figures
from tests.conftest import make_frame

FORMULA = "np.log(y + 9) ~ a + I(b**2) + np.exp(c) + C(g) * d"


@pytest.fixture(scope="module")
def results():
    return rdr.SIR.from_formula(FORMULA, make_frame()).fit(2)


def grid(table):
    return list(csv.reader(io.StringIO(table.as_csv())))


def stubs(table):
    return [line.label for line in table.layout.body if line.label]


def test_directions_stand_side_by_side_with_errors_beneath(results):
    spreads = results.standardized_params / results.params
    for standardized, scale in (False, 1), (True, spreads):
        rows = grid(results.table(digits=6, standardized=standardized))
        assert rows[1] == ["", "Direction 1", "Direction 2", "p-value"]
        place = [row[0] for row in rows].index("exp(c)")
        values, errors = ([float(c.strip("()")) for c in row[1:3]] for row in rows[place:][:2])
        assert_allclose(values, (results.params * scale).loc["np.exp(c)"], atol=1e-6)
        assert_allclose(errors, (results.bse * scale).loc["np.exp(c)"], atol=1e-6)


def test_a_pvalue_is_its_terms_test(results):
    shown = {row[0]: row[-1] for row in grid(results.table())}
    assert shown["g"] == f"{results.test_predictors('C(g)').table.pvalue.item():.3f}"
    assert shown["v"] == ""
    assert "p-value" not in str(results.table(pvalues=False))


def test_the_foot_says_how_well_it_predicts(results, frame):
    by_class = rdr.SIR.from_formula("C(y > 2) ~ a + b", frame).fit(1)
    rows = {row[0]: row[1:] for row in grid(rdr.compare([results, by_class]).table())}
    assert rows["R-squared (held out)"] == [f"{results.rsquared:.3f}"] * 2 + [""]
    assert rows["Accuracy (held out)"] == ["", "", f"{by_class.accuracy:.3f}"]


def test_the_summary_gives_the_one_table(results):
    summary = pickle.loads(pickle.dumps(results.summary()))
    assert summary.as_latex() == results.table().as_latex()
    assert summary.as_latex().count(r"\begin{tabular}") == 1
    assert len(ElementTree.fromstring(summary.as_html()).findall("tbody")) == 1
    assert summary.as_latex(full=True).count(r"\begin{tabular}") == len(summary.tables) > 3
    for text in summary.as_latex(), summary.as_html():
        assert not any(raw in text for raw in ("C(g)", "T.v", "np.", "**"))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(a**2)", ["a²"]),
        ("I(a > 0)", ["a > 0: True"]),
        ("np.sqrt(np.abs(a))", ["sqrt(abs(a))"]),
        ("a:b", ["a \N{MULTIPLICATION SIGN} b"]),
        ("C(g, Treatment('w'))", ["g", "u", "v"]),
        ("C(g, Sum)", ["g", "u vs. mean", "v vs. mean"]),
        ("C(g, Poly)", ["g", "linear", "quadratic"]),
        ("bs(a, df=3)", ["spline(a)", "1", "2", "3"]),
        ("`np.log(x)`", ["np.log(x)"]),
        ("odd", ["odd", "T.x]", "a]:b[c"]),
    ],
)
def test_labels_are_readable(frame, term, expected):
    frame["np.log(x)"], frame["odd"] = frame.a, frame.g.map({"u": "A", "v": "T.x]", "w": "a]:b[c"})
    assert stubs(rdr.SIR.from_formula(f"y ~ {term} + c", frame).fit(1).table())[:-1] == expected


def test_the_users_labels(results):
    labels = {"y": "Pay", "c": "Age", "I(b**2)": "Area", "g": "Region", "C(g)[T.w]": "West"}
    table = results.table(labels)
    assert stubs(table)[:6] == ["a", "Area", "exp(Age)", "Region", "v", "West"]
    assert "log(Pay + 9)" in str(table)
    assert "Reference levels: Region = u." in table.layout.notes
    with pytest.raises(TypeError, match="dict"):
        results.table(["Age"])


def test_max_rows_keeps_the_largest(frame):
    table = rdr.SIR.from_formula("y ~ c + b + d + a", frame).fit(1).table(max_rows=2)
    assert stubs(table) == ["b", "a"]
    assert "The 2 largest of 4" in " ".join(table.layout.notes)


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (1.23456, 0.2, ["1.235", "(0.200)"]),
        (-0.00001, 0.2, ["0.000", "(0.200)"]),
        (0.001034, 0.000474, ["0.00103", "(0.00047)"]),
        (0.5, 1e-17, ["0.5000", "(0.0000)"]),
        (2e-9, 1e-9, ["2.00e-09", "(1.00e-09)"]),
        (0.01234, np.nan, ["0.0123", ""]),
    ],
)
def test_figures(value, error, expected):
    assert [text for (text,) in figures(np.array([value]), np.array([error]), None)] == expected


def test_fits_with_different_predictors_and_with_no_direction(frame):
    noise = frame.assign(y=np.random.default_rng(3).normal(size=len(frame)))
    fits = {
        "small": rdr.SIR.from_formula("y ~ a + b", frame).fit(1),
        "large": rdr.SIR.from_formula("y ~ c + a + b", frame).fit(2),
        "robust": rdr.WIRE.from_formula("y ~ b + a", frame).fit(1),
        "none": rdr.SIR.from_formula("y ~ .", noise).fit(),
    }
    comparison = rdr.compare(fits)
    gap = rdr.subspace_distance(fits["small"], fits["robust"])
    assert_allclose(comparison.distances["small"], [0, np.nan, gap, np.nan])
    assert_allclose(
        comparison.params["large"].loc[["c", "a", "b"]], fits["large"].standardized_params
    )
    assert np.isnan(comparison.params.loc["c", "small"]).all()
    assert "nan" not in str(comparison).lower()

    rows = {row[0]: row[1:] for row in grid(comparison.table(digits=4))}
    assert rows["c"] == ["", *(f"{v:.4f}" for v in fits["large"].params.loc["c"]), "", ""]
    assert rows["Distance to first"] == ["", "", "", f"{gap:.3f}", ""]
    assert comparison.summary().as_latex() == comparison.table().as_latex()
    assert comparison.summary().as_html().count("<table") == 1


def test_a_wide_table_is_cut_between_fits(results, frame):
    other = rdr.SIR.from_formula("y ~ b + g", frame).fit(1)
    first, second = (
        rdr.compare([results, other]).table().as_latex(width=180).split("bottomrule")[:2]
    )
    assert [name in first for name in ("SIR (1)", "exp(c)", "SIR (2)")] == [True, True, False]
    assert [name in second for name in ("SIR (1)", "exp(c)", "\ng &")] == [False, False, True]


def test_latex_of_other_alphabets():
    assert latex("β ≥ 5") == r"\ensuremath{\beta} \ensuremath{\geq} 5"
    assert latex("CO₂ m³") == r"CO\textsubscript{2} m\textsuperscript{3}"
    assert latex("e\N{COMBINING ACUTE ACCENT}--\n身") == "é-{}- 身"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed.")
def test_latex_compiles_and_stays_on_the_page(results, tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(300, 30))).add_prefix("x_")
    y = (x.x_0 + rng.normal(size=300)).rename("a long response " * 6)
    names = ["β (µg/m³)", "身高", "Łąka", '[$x^2$] & 5% #"{', "long_name_" * 12]
    odd = x.iloc[:, :5].set_axis(names, axis=1) * [1, 1e9, 1e-9, 1, 1]
    long, wide = rdr.SIR(y, x).fit(1), rdr.compare([rdr.SIR(y, odd).fit(3)] * 4)
    tables = [results.table(caption="A & B").as_latex("tab:a"), wide.summary().as_latex()]
    tables += [long.table(caption="Long").as_latex("tab:b"), long.summary().as_latex()]
    assert r"\begin{longtable}" in tables[-1]
    start = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n\n".join([start, *tables, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    for _ in range(2):  # A longtable learns its columns' widths in the first run.
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert b"Overfull" not in log
    assert b"too large" not in log
    assert rb"\newlabel{tab:b}{{2}" in (tmp_path / "paper.aux").read_bytes()
