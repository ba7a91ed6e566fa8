"""Predictions of ordered, censored and several responses, and within strata."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import norm
from statsmodels.duration.survfunc import SurvfuncRight

import rdr
from rdr.prediction import hazards
from rdr.prediction.splines import SplineDesign
from rdr.sample.censored import Censored
from tests.test_prediction_parts import predictor


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 4)), columns=["a", "b", "c", "e"])
    frame["y"] = frame.a + 0.5 * frame.pop("e")
    limit = np.exp(0.5 + 0.5 * frame.a + rng.normal(size=900))
    frame["time"], frame["event"] = np.minimum(np.exp(frame.y), limit), np.exp(frame.y) <= limit
    frame["g"] = rng.choice(["up", "down"], 900)
    frame["crossed"] = np.where(frame.g == "up", frame.y, 3 - 2 * frame.y)
    frame["grade"] = pd.cut(frame.y, [-9, -0.5, 0.5, 9], labels=["low", "fair", "high"])
    return frame


NEW = pd.DataFrame({"a": [-1.0, 0.0, 1.0], "b": 0.0, "c": 0.0})


def draws(results):
    for plot in results.plot_variates, results.plot_effects, results.plot_residuals:
        plot().draw_without_rendering()


def test_ordered_classes(data):
    results = rdr.SIR.from_formula("grade ~ a + b + c", data).fit(1)
    expected = np.diff(norm.cdf([-np.inf, -0.5, 0.5, np.inf], NEW[["a"]], 0.5))
    assert_allclose(results.predict_proba(NEW)[["low", "fair", "high"]], expected, atol=0.07)
    assert results.predict(NEW, [0.05, 0.5]).to_numpy().tolist() == [
        ["low", "low"],
        ["low", "fair"],
        ["fair", "high"],
    ]
    assert results.predict(NEW).tolist() == ["low", "fair", "high"]
    draws(results)


@pytest.mark.parametrize("status", ["event", None])
def test_survival_curves_and_quantiles(data, status):
    left = "time" if status else "np.exp(y)"
    results = rdr.SIR.from_formula(f"{left} ~ a + b + c", data, status=status).fit(1)
    times, levels = np.array([0.3, 1, 3]), [0.1, 0.5, 0.9]
    expected = norm.sf(np.log(times), NEW[["a"]], 0.5)
    assert_allclose(results.predict_survival(NEW, times), expected, atol=0.08)
    assert_allclose(
        np.log(results.predict(NEW, levels)), norm.ppf(levels, NEW[["a"]], 0.5), atol=0.2
    )
    assert_allclose(results.predict(NEW, which="mean"), np.exp(NEW.a + 0.125), rtol=0.15)
    assert (np.diff(results.predict_survival(NEW)) <= 0).all()


def test_concordance_is_near_that_of_the_true_index(data):
    results = rdr.SIR.from_formula("time ~ a + b + c", data, status="event").fit(1)
    time, a = data.time.to_numpy(), data.a.to_numpy()
    pairs = (time > time[:, None]) & data.event.to_numpy()[:, None]
    assert results.concordance == pytest.approx((a > a[:, None])[pairs].mean(), abs=0.015)
    assert f"{results.concordance:.3f}" in results.summary().as_text()
    draws(results)
    residuals = [points.get_offsets() for points in results.plot_residuals().axes[0].collections]
    assert abs(np.vstack(residuals)[:, 1].mean()) < 0.03
    events, censored = results.plot_variates().axes[0].collections[:2]
    assert len(censored.get_offsets()) == (~data.event).sum() == 900 - len(events.get_offsets())


def test_without_variates_survival_is_kaplan_meiers(data):
    times = np.ceil(4 * data.time.to_numpy()).clip(max=12)
    events = data.event.to_numpy() & (times < 12)
    expected = SurvfuncRight(times, events)
    fit = predictor(np.zeros((900, 0)), Censored(times, events=events))
    found = fit.survival(np.zeros((1, 0)), expected.surv_times)[0]
    assert_allclose(found, expected.surv_prob, atol=3e-3)
    assert fit.mean(np.zeros((1, 0)))[0] == pytest.approx(1 + expected.surv_prob.sum(), abs=0.02)


def test_the_hazards_newton_step_matches_finite_differences(data, monkeypatch):
    rows = data.iloc[:60]
    times = Censored(np.ceil(5 * rows.time.to_numpy()), events=rows.event.to_numpy())
    fit = predictor(rows[["a"]].to_numpy(), times)
    regression, matrix = fit.regression, SplineDesign(fit.data, 2).whole
    monkeypatch.setattr(hazards, "maximize", lambda *arguments: arguments)
    start = np.random.default_rng(0).normal(size=len(regression._trend) + 6) / 3
    evaluate, newton_step, _ = regression._fit(matrix, np.linspace(0.5, 2, 60), 1.0, start)

    def gradient(b):
        return approx_fprime(b - 5e-5, lambda c: evaluate(c)[0], 1e-4)

    expected = np.linalg.solve(-approx_fprime(start, gradient, 1e-4), gradient(start))
    assert_allclose(newton_step(start, evaluate(start)[1])[0], expected, atol=5e-3)


def test_several_responses(data):
    results = rdr.SIR.from_formula("y + I(10 - 2 * y) ~ a + b + c", data).fit(1)
    first, second = results.design.responses
    assert_allclose(results.predict(NEW), np.c_[NEW.a, 10 - 2 * NEW.a], atol=0.2)
    bands = results.predict(NEW, [0.1, 0.9])
    assert_allclose(bands[second, 0.9], 10 - 2 * bands[first, 0.1], atol=1e-3)
    assert list(results.predict(NEW, 0.5).columns) == [first, second]
    assert_allclose(results.rsquared[[first, second]], 0.8, atol=0.04)
    assert_allclose(results.resid + results.fittedvalues, np.c_[data.y, 10 - 2 * data.y])
    assert results.plot_variates(response=second).axes[0].get_ylabel() == second
    draws(results)


def test_each_stratum_has_its_own_link(data):
    results = rdr.SIR.from_formula("crossed ~ a + b + c", data, strata="g").fit(1)
    mixed = NEW.assign(g=["up", "down", "up"])
    assert_allclose(results.predict(mixed), [-1, 3, 1], atol=0.25)
    assert_allclose(results.predict(NEW, strata="down"), 3 - 2 * NEW.a, atol=0.3)
    assert results.rsquared == pytest.approx(1 - 0.625 / data.crossed.var(), abs=0.03)
    assert len(results.plot_variates().axes[0].lines) == 2
    draws(results)


def test_a_stratum_may_lack_a_class(data):
    rows = data[(data.g == "up") | (data.grade != "high")]
    results = rdr.SIR.from_formula("grade ~ a + b + c", rows, strata="g").fit(1)
    assert results.predict_proba(NEW, strata="down")["high"].max() < 0.01
    assert results.predict(NEW, strata="up").tolist() == ["low", "fair", "high"]
    draws(results)
