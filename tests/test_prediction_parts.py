"""The parts of a predictor, each against its plain formula."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import Ridge

import rdr
from rdr.prediction import crossfit
from rdr.prediction.base import predictor_for
from rdr.prediction.crossfit import CrossFit, Fold, cross_fit
from rdr.prediction.curves import ridge_path
from rdr.prediction.logit import FREE, fit_logit
from rdr.prediction.residuals import plotting_positions
from rdr.sample.responses import Classes, Numeric
from rdr.sample.sample import Sample


def predictor(variates, response, weights=None):
    """A predictor on known variates."""
    n = len(variates)
    folds = tuple(Fold(np.arange(n) % 5 == k, variates) for k in range(5))
    weights = None if weights is None else weights / weights.mean()
    sample = Sample(variates, response, weights)
    return predictor_for(response, CrossFit(sample, folds, np.arange(n), n, response.values.max()))


def test_the_ridge_path_is_weighted_ridge_regression():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(40, 6)), rng.normal(size=40), rng.random(40)
    path = ridge_path(np.c_[np.ones(40), x], y, weights, np.array([1e-3, 2.0]))
    for found, penalty in zip(path.T, [1e-3, 2.0], strict=True):
        fit = Ridge(penalty * weights.sum()).fit(x, y, weights)
        assert_allclose(found, np.r_[fit.intercept_, fit.coef_])


@pytest.mark.parametrize("nclasses", [2, 4])
def test_the_logit_maximises_its_penalised_likelihood(nclasses):
    rng = np.random.default_rng(0)
    x, weights = np.c_[np.ones(80), rng.normal(size=(80, 2))], rng.random(80)
    own = np.eye(nclasses)[(x[:, 1] + rng.normal(size=80) + 2).clip(0, nclasses - 1).astype(int)]

    def loss(flat):
        b = flat.reshape(3, nclasses)
        return np.r_[FREE, 2, 2] @ (b**2).sum(1) / 2 - weights @ (own * log_softmax(x @ b, 1)).sum(
            1
        )

    best = minimize(loss, np.zeros(3 * nclasses), tol=1e-9).x.reshape(3, nclasses)
    found = np.zeros_like(best)
    for _ in range(4):  # Each call ends with one step, and exact steps converge quadratically.
        found = fit_logit(x, own, weights, 2.0, found)
    assert_allclose(log_softmax(x @ found, 1), log_softmax(x @ best, 1), atol=1e-4)


def test_equal_weights_give_weibulls_positions():
    assert_allclose(plotting_positions(np.full(4, 0.3)), [0.2, 0.4, 0.6, 0.8])


def test_quantiles_and_mean_with_a_mass_inside_the_range():
    rng = np.random.default_rng(0)
    v = rng.normal(size=(4000, 1))
    y = (v[:, 0] + rng.normal(size=4000)) * (rng.random(4000) < 0.6)
    fit, places = predictor(v, Numeric(y)), np.array([[-1.0], [0.0], [1.0]])
    levels = np.array([0.03, 0.2, 0.45, 0.55, 0.8, 0.97])
    draws = (places + rng.normal(size=200_000)) * (rng.random(200_000) < 0.6)
    expected = np.quantile(draws, levels, axis=1).T
    assert_allclose(fit.quantiles(places, levels), expected, atol=0.2)
    assert (fit.quantiles(places, levels)[1, 2:4] == 0).all()
    assert_allclose(fit.mean(places), 0.6 * places[:, 0], atol=0.08)


def test_weights_undo_sampling_by_the_response():
    rng = np.random.default_rng(0)
    v = rng.normal(size=(16_000, 1))
    y, middle = v[:, 0] + rng.normal(size=16_000), np.zeros((1, 1))
    chances = np.where(y > 0, 0.9, 0.25)
    kept = rng.random(16_000) < chances
    fit = predictor(v[kept], Numeric(y[kept]), 1 / chances[kept])
    assert_allclose([fit.typical(middle), fit.mean(middle)], 0, atol=0.1)
    assert_allclose(fit.quantiles(middle, np.array([0.1, 0.9]))[0], [-1.28, 1.28], atol=0.15)
    assert fit.measure("rsquared", fit.held_out) == pytest.approx(0.5, abs=0.04)
    fit = predictor(v[kept], Classes(1.0 * (y[kept] > 0)), 1 / chances[kept])
    assert_allclose(fit.probabilities(middle), 0.5, atol=0.05)
    assert fit.measure("accuracy", fit.held_out) == pytest.approx(0.75, abs=0.03)


def test_a_folds_variates_are_those_of_a_fit_without_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 6))
    y = x[:, 0] + rng.normal(size=100)
    results = rdr.PHD(y, x).fit(1)
    data = cross_fit(results.estimator, results.estimate)
    assert (np.sum([fold.held_out for fold in data.folds], axis=0) == 1).all()
    known = data.rows[~data.folds[0].held_out]
    again = rdr.PHD(y[known], x[known]).fit(1).transform(x[data.rows])
    assert_allclose(np.abs(data.folds[0].variates), np.abs(again), atol=1e-8)


def test_clusters_stay_whole_in_the_folds():
    rng = np.random.default_rng(0)
    x, clusters = rng.normal(size=(120, 3)), np.arange(120) // 6
    estimator = rdr.SIR(x[:, 0], x).estimator
    sample = Sample(x, Numeric(x[:, 0] + rng.normal(size=120)), clusters=clusters)
    data = cross_fit(estimator, estimator.fit(estimator.whiten(sample), 1))
    for fold in data.folds:
        assert set(np.bincount(clusters[data.rows], fold.held_out)) == {0, 6}


def test_a_subsample_keeps_a_rare_class_and_its_frequency(monkeypatch):
    monkeypatch.setattr(crossfit, "MOST_ROWS", 1000)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 2))
    y = rng.random(20_000) < 0.01 * np.exp(x[:, 0] - 0.5)
    results = rdr.SIR(pd.Series(y), x).fit(1)
    rows = cross_fit(results.estimator, results.estimate).rows
    assert len(rows) < 1100 and y[rows].sum() == y.sum()
    assert results.predict_proba()[True].mean() == pytest.approx(y.mean(), rel=0.15)
