"""Rows' scores, standard errors and intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import rdr
from rdr.diagnostics.inference import jackknife
from rdr.diagnostics.refits import refit, sensitivity
from rdr.sample.responses import Numeric
from rdr.sample.sample import Sample
from rdr.sample.whitening import whiten
from rdr.sample.whitening_influence import WhiteningInfluence
from rdr.scatter import MCD, Classical, Robust, StudentT


def line(seed, n=300):
    rng = np.random.default_rng([43, seed])
    x = rng.normal(size=(n, 4))
    return x[:, 0] + x[:, 1] + 0.3 * rng.normal(size=n), x


def errors(model, sample):
    estimator = model.estimator
    found = sensitivity(estimator, estimator.fit(estimator.whiten(sample), 1))
    return jackknife.Jackknife.of(found, estimator.scatter).standard_errors


@pytest.mark.parametrize("model", [rdr.WIRE, rdr.SIME])
@pytest.mark.parametrize(("scatter", "tolerance"), [("classical", 0.02), ("t", 0.15)])
def test_a_rows_score_is_the_derivative_in_its_weight(model, scatter, tolerance):
    """A robust scatter's influence is exact only for elliptical rows, and in the limit."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1500, 4))
    if scatter == "classical":
        x[:, 0] = rng.exponential(size=1500)
    y = np.digitize(x[:, 0] + x[:, 1] ** 3 + 0.3 * rng.normal(size=1500), [-1, 0, 1, 2])
    results = model(y, x, scatter=scatter).fit(2)
    estimator, estimate = results.estimator, results.estimate
    slopes = -estimator.sensitivity(estimate).steps * (1 - estimate.white.leverage)[:, None, None]
    changes = rng.normal(size=(4, 1500)) * (0.001 if scatter == "classical" else 0.1)
    actual = [refit(estimator, estimate, 1 + change).basis - estimate.basis for change in changes]
    expected = np.tensordot(changes, slopes, 1)
    assert np.linalg.norm(actual - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("scatter", "tolerance"),
    [(Classical(), 0.03), (Robust(), 0.1), (StudentT(), 0.2), (MCD(), 0.3)],
)
def test_the_scatters_influence_predicts_a_refit(scatter, tolerance):
    rng = np.random.default_rng(0)
    sample = Sample(rng.standard_t(8, (20_000, 3)), Numeric(rng.normal(size=20_000)))
    white = whiten(sample, scatter)
    influence, identity = WhiteningInfluence.of(white, scatter), np.eye(3)
    # Weights that vary smoothly with the rows move the estimate far beyond its grain.
    change = 0.05 * (np.tanh(white.z[:, 0] ** 2) + np.tanh(white.z[:, 1] * (1 + white.z[:, 2])))
    change -= change.mean()
    moved = whiten(sample.reweighted(1 + change), scatter).whitening
    back = white.whitening.to_whitened(moved.root)
    for actual, by_row in (
        ((moved.center - white.whitening.center) @ white.whitening.root, influence.shift),
        (np.linalg.inv(back @ back.T) - identity, influence.between(identity, identity)),
    ):
        expected = np.tensordot(change, by_row, 1) / len(change)
        assert np.linalg.norm(actual - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize(("model", "draws"), [(rdr.RenyiDR, 50), (rdr.WIRE, 250), (rdr.DR, 100)])
def test_the_jackknife_matches_the_spread_over_draws(model, draws):
    fits = [model(*line(seed)).fit(1) for seed in range(draws)]
    misses = np.array([results.params["dir1"] for results in fits]) - np.sqrt([0.5, 0.5, 0, 0])
    variances = np.array([results._jackknife.standard_errors[:, 0] ** 2 for results in fits])
    for part in slice(2), slice(2, 4):  # The loadings that are not zero, and those that are.
        ratio = np.sqrt(variances[:, part].mean() / np.mean(misses[:, part] ** 2))
        assert abs(np.log(ratio)) < 2.5 / np.sqrt(2 * draws)


def test_the_tables_agree_with_each_other(frame):
    results = rdr.WIRE.from_formula("y ~ a + b + c + g", frame).fit(2)
    covariance, intervals = results.cov_params(), results.conf_int(0.1)
    assert covariance.index.equals(intervals.index)
    assert covariance.columns.equals(intervals.index)
    assert_allclose(np.sqrt(np.diag(covariance)), results.bse.to_numpy().T.ravel())
    assert np.linalg.eigvalsh(covariance).min() > -1e-12
    assert_allclose(results.tvalues, results.params / results.bse)
    assert_allclose(results.pvalues, 2 * norm.sf(results.tvalues.abs()), rtol=1e-4)
    excludes_zero = intervals["lower"] * intervals["upper"] > 0
    assert list(excludes_zero) == list(results.pvalues.to_numpy().T.ravel() < 0.1)


def test_no_loading_of_a_noise_direction_is_more_significant_than_its_term():
    results = rdr.RenyiDR(*line(0)).fit(3)
    of_terms = results.test_predictors().table["pvalue"].clip(upper=0.3)
    assert (results.pvalues.min(axis=1) >= 0.999 * of_terms).iloc[2:].all()
    assert results.tvalues["dir1"].iloc[:2].min() > 15


def test_a_ratios_interval_ends_where_its_constraint_is_just_rejected():
    results = rdr.SIR(*line(0)).fit(2)
    params, covariance = results.params["dir1"], results.cov_params().loc["dir1", "dir1"]
    ratio, *ends = results.conf_int_ratio("x1", "x2", 0.1).loc["dir1"]
    assert ends[0] < ratio == params["x1"] / params["x2"] < ends[1]
    for end in ends:
        contrast = np.array([1, -end, 0, 0])
        z = contrast @ params / np.sqrt(contrast @ covariance @ contrast)
        assert abs(z) == pytest.approx(norm.isf(0.05))
    assert list(results.conf_int_ratio("x1", "x4").loc["dir1"])[1:] == [-np.inf, np.inf]
    with pytest.raises(ValueError, match="x9"):
        results.conf_int_ratio("x9", "x1")


def test_copies_in_one_cluster_have_the_errors_of_single_rows():
    y, x = line(0)
    model, clusters = rdr.SIR(y, x), np.arange(300).repeat(3)
    copies = Sample(x[clusters], Numeric(y[clusters]), clusters=clusters)
    assert_allclose(errors(model, copies), errors(model, model.sample), rtol=0.02)


@pytest.mark.parametrize("model", [rdr.RenyiDR, rdr.WIRE])
def test_a_subsample_gives_a_long_samples_errors(model, monkeypatch):
    y, x = line(0, 12_000)
    x[:, 3] = np.arange(12_000) < 40
    whole = model(y, x).fit(1)._jackknife.standard_errors
    monkeypatch.setattr(jackknife, "MOST_ROWS", 3000)
    assert_allclose(model(y, x).fit(1)._jackknife.standard_errors, whole, rtol=0.12)


@pytest.mark.parametrize("model", [rdr.SAVE, rdr.SIR, rdr.DR, rdr.PHD, rdr.WIRE, rdr.SIME])
@pytest.mark.parametrize("p", [1, 2, 5])
def test_the_fewest_rows_give_a_summary_in_which_nothing_is_significant(model, p):
    rng = np.random.default_rng(p)
    results = model(rng.normal(size=p + 2), rng.normal(size=(p + 2, p))).fit(1)
    assert "nan" not in results.summary().as_text()
    assert results.pvalues.to_numpy().min() > 0.05


@pytest.mark.parametrize("scatter", [Robust(), StudentT(), MCD()])
def test_a_scatter_that_stops_early_says_so(scatter, monkeypatch):
    monkeypatch.setattr(rdr.scatter, "MOST_STEPS", 1)
    with pytest.warns(rdr.exceptions.ConvergenceWarning, match="scatter stopped"):
        scatter.estimate(np.random.default_rng(0).lognormal(size=(100, 3)), np.ones(100))
