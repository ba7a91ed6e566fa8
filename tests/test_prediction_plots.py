import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rdr


@pytest.fixture
def three(frame):
    return rdr.SIR.from_formula("y ~ .", frame).fit(3)


def test_any_pair_of_variates(three):
    ax = three.plot_variates(dims=(3, 1)).axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Variate 3", "Variate 1")
    assert_allclose(ax.collections[0].get_offsets(), three.variates[["dir3", "dir1"]])
    assert three.plot_variates(dims="dir2").axes[0].get_ylabel() == "y"
    assert sum(ax.axison and ax.get_label() == "" for ax in three.plot_variates().axes) == 3
    for dims in 0, (1, 4), (2, 2), ():
        with pytest.raises(ValueError, match="dims"):
            three.plot_variates(dims=dims)
    with pytest.raises(ValueError, match="one pair"):
        three.plot_variates(plt.subplots()[1], dims=(1, 2, 3))


@pytest.mark.parametrize("dims", [(1, 2), (2, 1)])
def test_the_surface_is_the_prediction_and_only_where_rows_are(dims):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 400)
    x = np.c_[np.cos(angles), np.sin(angles)] + 0.03 * rng.normal(size=(400, 2))
    results = rdr.SIR(x[:, 0] + 0.05 * rng.normal(size=400), x).fit(2)
    ax = results.plot_variates(dims=dims).axes[0]
    points, image = ax.collections[0], ax.images[0].get_array()
    low, high = np.reshape(ax.images[0].get_extent(), (2, 2)).T
    across, up = ((points.get_offsets() - low) / (high - low) * len(image)).astype(int).T
    assert np.abs(image[up, across, :3] - points.to_rgba(results.predict())[:, :3]).max() < 0.05
    assert image[up, across, 3].min() > 0 == image[len(image) // 2, len(image) // 2, 3]


@pytest.mark.parametrize("terms", ["a + I(a**2) + b + g", "a * b + a:g"])
def test_an_effect_is_the_mean_prediction_with_the_column_set(frame, terms):
    results = rdr.SIR.from_formula(f"y ~ {terms}", frame).fit(1)
    values, means = results.plot_effects("a").axes[0].lines[-1].get_data()
    expected = [results.predict(frame.assign(a=value)).mean() for value in values]
    assert_allclose(means, expected, atol=0.06 * frame.y.std())
    assert {ax.get_xlabel() for ax in results.plot_effects().axes} == {"a", "b", "g"}
    with pytest.raises((KeyError, ValueError), match="column"):
        results.plot_effects("c")


def test_effects_of_dates_and_of_text_that_looks_like_mathematics(frame):
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(frame)), "D")
    frame["$x^$"] = frame.g.map({"u": "$\\a$", "v": "$b^$", "w": "c"})
    results = rdr.SIR.from_formula("I(y > 2) ~ a + I(day.dt.month) + `$x^$`", frame).fit(1)
    figure = results.plot_effects()
    figure.draw_without_rendering()
    assert {ax.get_xlabel() for ax in figure.axes} == {"a", "day", "$x^$"}


def test_residuals(three, frame):
    points = three.plot_residuals().axes[0].collections[0].get_offsets()
    assert_allclose(points, np.c_[three.fittedvalues, three.resid])
    classes = rdr.SIR.from_formula("I(y > 2) ~ a + b", frame.iloc[:120]).fit(1)
    chances, gaps = classes.plot_residuals().axes[0].containers[0][0].get_data()
    assert np.mean(chances + gaps) == pytest.approx((frame.y.iloc[:120] > 2).mean())


def test_many_loadings_fit_a_page():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(400, 60))
    spectra = pd.DataFrame(steps.cumsum(axis=1), columns=[f"nm{900 + 2 * j}" for j in range(60)])
    results = rdr.SIR(spectra.nm960 + rng.normal(size=400), spectra).fit(1)
    places, loadings = results.plot_loadings().axes[0].lines[0].get_data()
    assert_allclose(places, 900 + 2 * np.arange(60))
    assert_allclose(loadings, results.standardized_params["dir1"])
    figure = rdr.SIR(steps[:, 6] + rng.normal(size=400), steps).fit(1).plot_loadings()
    assert figure.get_figheight() < 9
    assert figure.axes[0].get_yticklabels()[0].get_text() == "x7"
