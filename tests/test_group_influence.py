"""Influence by cluster, and under rotation."""

import numpy as np
import pandas as pd
import pytest

import rdr

FORMULA = "y ~ a + b + c"


@pytest.fixture
def panel(frame):
    return frame.assign(firm=np.resize([f"firm {i}" for i in range(30)], len(frame)))


def test_a_groups_influence_is_that_of_a_fit_without_it(panel):
    results = rdr.SIR.from_formula(FORMULA, panel, groups="firm").fit(1)
    influence = results.get_influence("exact", by="group")
    assert set(influence.sif.index) == set(panel.firm)
    for firm in "firm 0", "firm 17":
        others = rdr.SIR.from_formula(FORMULA, panel[panel.firm != firm]).fit(1)
        variates = np.c_[results.variates, others.transform(panel)]
        sine = np.sqrt(1 - np.corrcoef(variates.T)[0, 1] ** 2)
        assert influence.sif[firm] == pytest.approx(-29 * sine)


def test_the_steps_of_groups_are_close_to_refits(panel):
    results = rdr.RenyiDR.from_formula(FORMULA, panel, groups="firm").fit(1)
    exact, approx = (results.get_influence(m, by="group").esif for m in ("exact", "approx"))
    assert np.corrcoef(exact.to_numpy().ravel(), approx.to_numpy().ravel())[0, 1] > 0.9


def test_a_group_is_as_strange_as_its_strangest_row(panel):
    panel.loc["row34", "c"] = 50
    results = rdr.SIR.from_formula(FORMULA, panel, groups="firm").fit(1)
    influence = results.get_influence(by="group")
    expected = results.outlyingness.groupby(panel.firm).max()
    np.testing.assert_array_equal(influence.summary_frame().outlyingness[expected.index], expected)
    assert influence.reason["firm 4"] == "c is too high for its column"
    assert "firm 4" in [text.get_text() for text in influence.plot_influence().axes[0].texts]
    assert "30 groups" in repr(influence)


def test_influence_by_group_needs_groups(frame):
    with pytest.raises(ValueError, match="groups="):
        rdr.SIR.from_formula(FORMULA, frame).fit(1).get_influence(by="group")


def test_influence_turns_with_the_basis(frame):
    plain = rdr.SIR.from_formula(FORMULA, frame).fit(2)
    turned = plain.rotate("varimax")
    rotation = np.linalg.lstsq(plain.params, turned.params)[0]
    first, second = (results.get_influence("approx") for results in (plain, turned))
    rows = [influence.esif.iloc[0].to_numpy().reshape(2, 3).T for influence in (first, second)]
    np.testing.assert_allclose(rows[0] @ rotation, rows[1], atol=1e-8)
    point = 1.0, pd.Series({"a": 1, "b": -1, "c": 2})
    np.testing.assert_allclose(
        first.influence_function(*point) @ rotation, second.influence_function(*point), atol=1e-6
    )
