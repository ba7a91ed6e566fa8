import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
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
        mine = rdr.RenyiDR(y[train], x[train]).fit(2).predict(x[test])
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
