import numpy as np
import pytest

from rdr import datasets


def test_real_data():
    players = datasets.load_hitters()
    assert (players.shape, players["Salary"].count()) == ((322, 20), 263)
    assert players.loc["Steve Sax", "Salary"] == 90
    assert datasets.load_ais()["sex"].value_counts().to_dict() == {"m": 102, "f": 100}


@pytest.mark.parametrize(
    ("make", "settings", "mean", "sd", "highest"),
    [
        (datasets.make_study1, {"model": "I"}, "x1 + 2 * x2", 0.5, 50),
        (datasets.make_study1, {"model": "II"}, "x1 + x2 + x3 + x4", 0.5, 50),
        (datasets.make_study1, {"model": "III"}, "(x1 + 2 * x2 + 3 * x3) ** 2", 0.5, 50),
        (datasets.make_study2, {}, "x1 * (x2 + 1)", 0.3, 20),
        (datasets.make_study3, {}, "x1 / (0.5 + (x2 + 1.5) ** 2)", 0.3, 20),
    ],
)
def test_simulations_follow_table_1(make, settings, mean, sd, highest):
    data, basis, spoiled = make(20_000, contamination=0.05, rng=0, **settings)
    errors = data.y - data.eval(mean)
    assert spoiled.mean() == pytest.approx(0.05, abs=0.005)
    assert errors[~spoiled].std() == pytest.approx(sd, rel=0.02)
    assert errors[spoiled].mean() == pytest.approx(highest / 2, rel=0.05)
    assert [name for name in basis.index if f"{name} " in f"{mean} ".replace(")", " ")] == list(
        basis.index[basis.any(axis=1)]
    )


def test_skewed_predictors_have_the_papers_means():
    means = [
        make(50_000, rng=0).data.drop(columns="y").mean()
        for make in (datasets.make_study2, datasets.make_study3)
    ]
    expected = [[0, 0, 0, 0, 0, 4, 0, 3, 6, 0], [12, 0, 0, 3, 0, 0, 0, 20, 6, 0]]
    np.testing.assert_allclose(means, expected, atol=0.1)
