import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from statsmodels.api import RLM, add_constant

import rdr
from rdr.datasets import make_study1

FOLDS = KFold(5, shuffle=True, random_state=0)


def test_predicts_the_clean_mean_despite_outliers():
    results = rdr.RenyiDR.from_formula("y ~ .", make_study1(rng=0).data).fit(1)
    new = make_study1(rng=1).data
    assert np.abs(results.predict(new) - (new.x1 + 2 * new.x2)).mean() < 0.2
    assert_allclose(results.resid + results.fittedvalues, results.model.endog)


def test_bands_follow_the_spread():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    y = x[:, 0] + np.exp(x[:, 0] / 2) * rng.normal(size=3000)
    bands = rdr.RenyiDR(y[:1000], x[:1000]).fit(1).predict(x[1000:], quantile=[0.1, 0.9])
    inside = (bands[0.1] < y[1000:]) & (y[1000:] < bands[0.9])
    assert_allclose(inside.groupby(x[1000:, 0] > 0).mean(), 0.8, atol=0.05)


def test_far_from_the_data_stays_in_range(frame):
    results = rdr.RenyiDR.from_formula("y ~ a + b + c", frame).fit(2)
    far = pd.DataFrame({"a": [50, -1e9, 1e300], "b": [50, 0, 1e300], "c": 0})
    assert results.predict(far).between(frame.y.min(), frame.y.max()).all()
    assert results.predict(far).iloc[0] > frame.y.quantile(0.9)


def test_class_probabilities():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 3))
    chance = 1 / (1 + np.exp(-2 * x[:, 0]))
    results = rdr.RenyiDR(np.where(rng.random(1500) < chance, "yes", "no"), x).fit(1)
    chances = results.predict_proba(x)
    assert_allclose(chances.sum(axis=1), 1)
    assert np.abs(chances["yes"] - chance).mean() < 0.04
    assert (results.predict(x) == chances.idxmax(axis=1)).all()


def beats_rlm(y, x):
    errors = []
    for train, test in FOLDS.split(x):
        linear = RLM(y[train], add_constant(x[train])).fit().predict(add_constant(x[test]))
        mine = rdr.RenyiDR(y[train], x[train], penalty=None).fit(2).predict(x[test])
        errors.append([np.abs(y[test] - guess).mean() for guess in (mine, linear)])
    return np.less(*np.mean(errors, axis=0))


def test_beats_rlm_on_baseball(hitters):
    players = hitters.dropna()
    assert beats_rlm(np.log(players.pop("Salary").to_numpy()), players.to_numpy(float))


def test_beats_rlm_on_house_prices(shared):
    houses = pd.read_csv(shared / "kc_house.csv").drop(columns=["id", "date", "sqft_basement"])
    assert beats_rlm(np.log(houses.pop("price").to_numpy()), houses.to_numpy(float))


@pytest.mark.parametrize("ndim", [1, 3])
def test_beats_lda_on_satellite_images(shared, ndim):
    x = pd.read_csv(shared / "satellite.csv")
    y, (train, test) = x.pop(x.columns[-1]), next(FOLDS.split(x))
    lda = make_pipeline(LinearDiscriminantAnalysis(n_components=ndim), LinearDiscriminantAnalysis())
    mine = rdr.RenyiDR(y[train], x.loc[train]).fit(ndim).predict(x.loc[test])
    assert (mine == y[test]).mean() > lda.fit(x.loc[train], y[train]).score(x.loc[test], y[test])


def linear(n, p, noise, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    return x, x[:, 0] + noise * rng.normal(size=n)


def coverage(x, y, n, ndim):
    """The share of the last 1,000 rows in the 80% bands of fits to each n of the others."""
    shares = []
    for rows in np.arange(len(y) - 1000).reshape(-1, n):
        low, high = (
            rdr.RenyiDR(y[rows], x[rows], penalty=None)
            .fit(ndim)
            .predict(x[-1000:], [0.1, 0.9])
            .T.values
        )
        shares.append(np.mean((low <= y[-1000:]) & (y[-1000:] <= high)))
    return np.mean(shares)


def test_bands_hold_with_few_rows_per_column():
    assert coverage(*linear(1300, 25, 0.5), 60, 1) == pytest.approx(0.8, abs=0.06)


def test_bands_hold_and_are_narrow_without_noise():
    x = np.random.default_rng(0).random((2200, 5))
    y = np.exp(2 * x[:, 0] - x[:, 1])
    assert coverage(x, y, 200, 1) == pytest.approx(0.8, abs=0.06)
    band = rdr.RenyiDR(y[:200], x[:200]).fit(1).predict(x[200:], [0.1, 0.9])
    assert (band[0.9] - band[0.1]).median() < 0.05 * y.std()


@pytest.mark.parametrize("kind", ["count", "cost", "rating", "capped"])
def test_quantiles_and_means_of_tied_responses(kind):
    (x, latent), rng = linear(2600, 3, 1.0), np.random.default_rng(1)
    y = {
        "count": rng.poisson(np.exp(latent / 2 - 1)),
        "cost": (latent > 0.5) * np.exp(x[:, 0] / 2 + rng.normal(size=2600) / 2),
        "rating": np.digitize(latent, [-1, 0, 1]),
        "capped": np.minimum(latent, 1),
    }[kind]
    results, levels = rdr.RenyiDR(y[:600], x[:600]).fit(1), np.array([0.02, 0.1, 0.5, 0.9, 0.98])
    quantiles, new = results.predict(x[600:], levels).to_numpy(), y[600:, None]
    assert (np.diff(quantiles) >= 0).all()
    assert y[:600].min() <= quantiles.min() and quantiles.max() <= y[:600].max()
    assert ((new < quantiles).mean(axis=0) < levels + 0.04).all()
    assert ((new <= quantiles).mean(axis=0) > levels - 0.04).all()
    if kind in ("count", "rating"):
        assert np.isin(quantiles, y).all()
    if kind == "cost":
        assert (quantiles[x[600:, 0] < 0, 2] == 0).all()
    assert results.predict(which="mean").mean() == pytest.approx(y[:600].mean(), abs=0.03 * y.std())


def test_probabilities_are_modest_where_the_fit_separates_by_chance():
    x, latent = linear(1080, 20, 1.0)
    results = rdr.RenyiDR(latent[:80] > 0, x[:80], penalty=None).fit(1)
    loss = log_loss(latent[80:] > 0, results.predict_proba(x[80:]))
    assert loss < np.log(2)
    assert results.log_loss == pytest.approx(loss, abs=0.15)


def test_probabilities_follow_a_curved_boundary():
    x, rng = linear(1400, 4, 0)[0], np.random.default_rng(1)
    chance = 1 / (1 + np.exp(4 - 3 * (x[:, 0] ** 2 + x[:, 1] ** 2)))
    y = rng.random(1400) < chance
    results = rdr.RenyiDR(y[:400], x[:400]).fit(2)
    assert log_loss(y[400:], results.predict_proba(x[400:])) < 1.2 * log_loss(y[400:], chance[400:])
    assert results.accuracy == pytest.approx((results.predict(x[400:]) == y[400:]).mean(), abs=0.05)
    assert f"{results.log_loss:.3f}" in results.summary().as_text()
    assert not hasattr(results, "rsquared")


def test_rsquared_is_that_of_new_rows():
    x, y = linear(2300, 10, 1.0)
    results = rdr.RenyiDR(y[:300], x[:300]).fit(1)
    assert results.rsquared == pytest.approx(r2_score(y[300:], results.predict(x[300:])), abs=0.08)
    assert f"{results.rsquared:.3f}" in results.summary().as_text()
    noise = rdr.RenyiDR(y[:100], x[100:200]).fit(2)
    assert -0.15 < noise.rsquared < 0.05
    with pytest.raises(AttributeError, match="Use rsquared"):
        _ = results.accuracy


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_predictions_ignore_units_and_the_order_of_rows(unit):
    x, y = linear(150, 3, 0.5)
    y = np.maximum(y, 0)
    one, other = rdr.SIR(y, x).fit(1), rdr.SIR(unit * y[::-1], 7 * x[::-1]).fit(1)
    for options in {}, {"which": "mean"}, {"quantile": 0.8}:
        expected = one.predict(x, **options)
        assert_allclose(other.predict(7 * x, **options) / unit, expected, atol=1e-5)
    assert other.rsquared == pytest.approx(one.rsquared)


def test_gross_cells_and_responses_leave_the_curve():
    x, y = linear(300, 3, 0.3)
    spoiled, wrong = x.copy(), y.copy()
    spoiled[:10, 0], wrong[10:20] = 9999, 1e12
    new = x[np.abs(x[:, 0]) < 2]
    assert np.abs(rdr.RenyiDR(wrong, spoiled).fit(1).predict(new) - new[:, 0]).mean() < 0.1


def test_without_structure_predictions_are_the_responses_own():
    x, y = linear(400, 3, 1.0)
    y = y - x[:, 0]
    results = rdr.RenyiDR(y, x).fit()
    assert results.ndim == 0
    assert_allclose(results.predict(x[:2], [0.1, 0.9]), [np.quantile(y, [0.1, 0.9])] * 2, atol=0.08)
    assert_allclose(results.predict(x[:2], which="mean"), y.mean(), atol=0.02)
    assert abs(results.rsquared) < 0.02


def test_requests_without_a_meaning_are_refused(frame):
    numbers, classes = (rdr.SIR.from_formula(f"{y} ~ a + b", frame).fit(1) for y in "yg")
    with pytest.raises(ValueError, match="not both"):
        numbers.predict(quantile=0.5, which="mean")
    with pytest.raises(ValueError, match="typical"):
        numbers.predict(which="mode")
    with pytest.raises(ValueError, match="no mean"):
        classes.predict(which="mean")


def test_the_curve_is_smooth_on_tied_variates():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 6, 200).astype(float)
    results = rdr.RenyiDR(rng.poisson(1 + x), x).fit(1)
    grid = np.linspace(0, 5, 101)
    assert np.abs(np.diff(results.predict(grid))).max() < 0.12
    assert_allclose(results.predict(grid, which="mean"), 1 + grid, atol=0.7)


def test_probabilities_of_a_table_of_counts():
    cells = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "rate": [0.1, 0.3, 0.3, 0.6]})
    rows = cells.loc[cells.index.repeat(100)].assign(draw=np.tile(np.arange(100), 4))
    results = rdr.RenyiDR(rows.draw < 100 * rows.rate, rows[["a", "b"]]).fit(1)
    assert_allclose(results.predict_proba(cells)[True], cells.rate, atol=0.04)


def test_extreme_responses_and_weights_give_finite_predictions():
    x, y = linear(100, 3, 0.3)
    for results in (
        rdr.SIR(np.r_[1e308, -1e308, y[2:]], x).fit(1),
        rdr.SIR(y, x, weights=np.r_[1e6, np.ones(99)]).fit(1),
    ):
        assert np.isfinite(results.predict(quantile=[0.1, 0.9])).all(axis=None)
        assert np.isfinite(results.rsquared)
