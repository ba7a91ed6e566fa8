"""Choosing alpha."""

import numpy as np
import pytest
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure

import rdr
from rdr.diagnostics.alpha import Area, stable


def results(seed=0, **settings):
    data = rdr.datasets.make_study1(100, rng=seed).data
    return rdr.RenyiDR.from_formula("y ~ x1 + x2 + x3 + x4", data, **settings).fit(1)


@pytest.mark.parametrize(
    ("areas", "errors", "chosen"),
    [([90, 95, 100], [3, 3, 3], 2), ([80, 85, 100], [3, 3, 3], 0), ([80, 85, 100], [20, 3, 3], 1)],
)
def test_only_a_clearly_lesser_area_is_taken(areas, errors, chosen):
    assert (
        stable([Area(None, None, *pair) for pair in zip(areas, errors, strict=True)], 2) == chosen
    )


def test_the_models_own_alpha_stands_among_equals():
    chosen = results(alpha=0.75).select_alpha()
    assert chosen.alpha == chosen.results.model.alpha == 0.75
    assert len(chosen.auc) == 10


def test_the_published_variant_takes_the_least_area():
    chosen = results(variant="published").select_alpha([0.7, 0.8, 0.9])
    assert chosen.alpha == chosen.auc.idxmin()
    assert "least area" in str(chosen.summary())


def test_the_errors_are_about_the_spread_between_samples():
    choices = [results(seed).select_alpha([0.8]) for seed in range(16)]
    spread = np.std([each.auc.item() for each in choices], ddof=1)
    assert 0.6 < np.median([each.auc_se.item() for each in choices]) / spread < 1.6


def test_the_errors_are_drawn():
    chosen, ax = results().select_alpha([0.4, 0.8]), Figure().subplots()
    chosen.plot("auc", ax)
    (bars,) = (each for each in ax.containers if isinstance(each, ErrorbarContainer))
    lengths = [np.ptp(ends[:, 1]) for ends in bars.lines[2][0].get_segments()]
    assert lengths == pytest.approx(2 * chosen.auc_se.to_numpy())


def test_an_unknown_rule_is_refused():
    with pytest.raises(ValueError, match="rule"):
        results().select_alpha(rule="best")
