"""Summaries and plots, and that the user's text stays text in them."""

import csv
import io
import pickle
from itertools import combinations
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

import rdr
from tests.conftest import make_frame

NAMES = ["<b>x</b>", "a_b%^~{\\", "$\\bad$ $x", '=1+1,"']


@pytest.fixture(scope="module")
def results():
    frame = make_frame(80).drop(columns="g").set_axis([*NAMES, "@$y^$"], axis=1)
    frame.index = [f"$\\nope_{i}$" for i in range(80)]
    return rdr.RenyiDR(frame.iloc[:, -1], frame[NAMES]).fit(2)


def test_text_shows_the_estimates(results):
    text = str(results.summary(alpha=0.1))
    line = next(line for line in text.splitlines() if line.startswith(NAMES[0]))
    coef, error, *_, lower, upper = map(float, line.split()[1:])
    expected = results.params.iloc[0, 0], results.bse.iloc[0, 0], *results.conf_int(0.1).iloc[0]
    assert (coef, error, lower, upper) == pytest.approx(expected, abs=1e-4)
    assert "[0.05" in text
    assert "Only the subspace is identified" in text


def test_html(results):
    summary = results.summary()
    for html in summary._repr_html_(), summary.as_html(), summary.tables[1].as_html():
        page = ElementTree.fromstring(f"<div>{html}</div>")
        assert set(NAMES) <= {"".join(cell.itertext()) for cell in page.iter("th")}
        assert page.find(".//b") is None


@pytest.mark.parametrize("full", [False, True])
def test_latex(results, full):
    latex = results.summary().as_latex(full)
    assert r"a\_b\%\textasciicircum{}\textasciitilde{}\{\textbackslash{}" in latex
    assert r"\textless{}b\textgreater{}x" in latex
    assert latex.count("$") == latex.count(r"\$")


def test_csv(results):
    cells = {cell for row in csv.reader(io.StringIO(results.summary().as_csv())) for cell in row}
    assert {*NAMES[:3], "'" + NAMES[3], "'@$y^$"} <= cells
    assert not any(cell.startswith(("=", "@", "+", "'-")) for cell in cells)


def test_added_text_shows_in_every_format(results):
    summary = results.summary()
    summary.add_extra_txt(["=<i>50%</i>", "second"])
    summary.add_extra_txt("third")
    lines = ["=<i>50%</i>", "second", "third"]
    assert summary.as_text().splitlines()[-3:] == lines
    page = ElementTree.fromstring(f"<div>{summary.as_html()}</div>")
    assert [p.text for p in page.iter("p")] == lines
    page = ElementTree.fromstring(f"<div>{summary.as_html(full=True)}</div>")
    assert [p.text for p in page.iter("p")] == summary.notes + lines
    assert summary.as_latex().endswith(
        r"=\textless{}i\textgreater{}50\%\textless{}/i\textgreater{}" + "\n\nsecond\n\nthird"
    )
    assert summary.as_csv().splitlines()[-3:] == ["'" + lines[0], *lines[1:]]
    summary.extra_txt = "alone"
    assert summary.as_html().endswith("</table>\n<p>alone</p>")


def test_a_plot_stays_open_for_a_script_to_show(results):
    figure = results.plot_loadings()
    assert plt.fignum_exists(figure.number)
    assert pickle.loads(pickle.dumps(figure)).axes[0].has_data()


def test_plots_draw_any_names(results):
    influence = results.get_influence("approx")
    classes = np.where(results.model.endog > 2, "$\\no$", "_low")
    by_class = rdr.RenyiDR(classes, results.model.exog)
    plots = [
        results.plot_variates,
        results.plot_loadings,
        influence.plot_index,
        influence.plot_influence,
    ]
    for plot in *plots, by_class.fit(1).plot_variates, by_class.fit(2).plot_variates:
        figure = plot()
        figure.savefig(io.BytesIO())
        assert any(
            "$\\" in text.get_text() or "$y" in text.get_text() for text in figure.findobj(Text)
        )


def test_names_do_not_overlap(hitters):
    influence = (
        rdr.RenyiDR.from_formula("np.log(Salary) ~ .", hitters).fit(1).get_influence("approx")
    )
    for figure in influence.plot_index(names=12), influence.plot_influence(names=8):
        figure.canvas.draw()
        names = figure.axes[0].texts
        assert influence.sif.idxmin() in [name.get_text() for name in names]
        assert len(names) >= 10
        assert not any(
            a.overlaps(b) for a, b in combinations(map(Text.get_window_extent, names), 2)
        )


def test_every_kind_of_selection_plot(results):
    kinds = {
        "cv": ["curve", "bar"],
        "sif": ["box", "bar", "curve"],
        "bootstrap": ["box", "bar", "curve"],
    }
    choices = [
        (results.select_dimension(method, 2, resamples=5), kinds[method]) for method in kinds
    ]
    for choice, names in [*choices, (results.select_alpha([0.3, 0.8]), ["curve", "abs", "auc"])]:
        assert all(choice.plot(kind).axes[0].has_data() for kind in names)
        with pytest.raises(ValueError, match="kind"):
            choice.plot("pie")
