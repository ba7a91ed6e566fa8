"""Tests of terms and of constraints hold their level, and keep their power."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import rdr
from rdr.datasets import make_study1, make_study2
from rdr.diagnostics.inference import association, details, scores, terms
from rdr.diagnostics.inference.least_squares import Span
from rdr.diagnostics.inference.ridges import Pursuit, spline, spline_slopes
from rdr.diagnostics.inference.rows import Rows
from rdr.sample.responses import Numeric
from rdr.sample.sample import Sample
from rdr.sample.whitening import whiten
from rdr.scatter import Classical


def generators(count):
    return (np.random.default_rng([41, seed]) for seed in range(count))


def rows_of(y, x, **design):
    sample = Sample(x, Numeric(y), **design)
    return Rows.of(sample, whiten(sample, Classical()))


def pvalue(y, x, columns=(0,), **design):
    tests = terms.TermTests(rows_of(y, x, **design), np.zeros((x.shape[1], 0)))
    return tests.test(np.array(columns)).pvalue


def assert_level(pvalues):
    """Refuse more rejections than a valid test makes but once in some hundreds of runs."""
    count = np.size(pvalues)
    assert np.sum(np.array(pvalues) < 0.05) <= 0.05 * count + 3 * np.sqrt(0.05 * count)
    assert np.min(pvalues) > 0.002 / count


def test_the_pooled_test_is_the_f_test():
    rng = np.random.default_rng(0)
    x, y, ones = rng.normal(size=(40, 5)), rng.normal(size=(40, 1)), np.ones((40, 1))
    null = Span.of(np.c_[ones, x[:, 2:]])
    found = association._pooled(*map(null.residual_basis, (x[:, :2], y)), null.df_resid, ones, None)
    assert_allclose(found, sm.OLS(y, np.c_[x, ones]).fit().f_test(np.eye(2, 6)).pvalue)


def test_the_sandwichs_law_is_that_of_flipped_signs():
    rng = np.random.default_rng(0)
    term, y = rng.normal(size=(25, 3)), rng.normal(size=(25, 1))
    leverage = np.zeros(25)
    flips = rng.choice([-1, 1], (2000, 25, 1))
    pvalues = np.array([association._sandwich(term, y * f, leverage, None).pvalue for f in flips])
    assert_allclose([np.mean(pvalues < level) for level in (0.05, 0.5)], [0.05, 0.5], atol=0.02)


def test_a_null_model_is_least_squares_without_the_term():
    rng = np.random.default_rng(0)
    rows = rows_of(rng.normal(size=50), rng.normal(size=(50, 4)) + rng.normal(size=(50, 1)))
    span = rows.without(np.array([1, 3]))
    fit = sm.OLS(rows.scores[:, 0], sm.add_constant(rows.x[:, [0, 2]])).fit()
    assert_allclose(span.residuals(rows.scores)[:, 0], fit.resid, atol=1e-12)
    assert_allclose(span.leverage, fit.get_influence().hat_matrix_diag)
    assert_allclose(span.residuals(rows.scores, rows.linear.fitted)[:, 0], fit.resid, atol=1e-12)
    slopes = rows.fit_without(np.array([1, 3]), rows.linear.of_scores)[1]
    assert_allclose(slopes[:, 0], [fit.params[1], 0, fit.params[2], 0])


def test_residuals_products_and_bases_are_those_of_each_regression():
    rng = np.random.default_rng(0)
    rows, curves = rows_of(rng.normal(size=50), rng.normal(size=(50, 4))), rng.normal(size=(50, 2))
    span, blocks = rows.without(np.array([1])).extended(curves), rng.normal(size=(2, 50, 3))
    design = np.c_[np.ones(50), rows.x[:, [0, 2, 3]], curves]
    residuals = blocks - design @ np.linalg.pinv(design) @ blocks
    assert_allclose(span.residual_products(blocks.mT), residuals.mT @ residuals)
    for basis, expected in zip(span.residual_bases(list(blocks)), residuals, strict=True):
        assert_allclose(basis @ basis.T, expected @ np.linalg.pinv(expected), atol=1e-12)


def test_a_splines_slopes_are_its_derivatives():
    index, knots = np.linspace(-2, 2, 9), np.array([-0.7, 0.3])
    differences = (spline(index + 1e-6, knots) - spline(index - 1e-6, knots)) / 2e-6
    assert_allclose(spline_slopes(index, knots), differences, atol=1e-6)


@pytest.mark.parametrize(("model", "ndim"), [(rdr.RenyiDR, 3), (rdr.PHD, 2), (rdr.SAVE, 4)])
def test_noise_is_not_significant_when_the_dimension_is_too_high(model, ndim):
    of_terms, of_loadings = [], []
    for rng in generators(10):
        x = np.c_[rng.normal(size=(150, 3)), rng.lognormal(size=150), rng.random(150) < 0.1]
        results = model(x[:, 0] + rng.normal(size=150), x).fit(ndim)
        of_terms.append(results.test_predictors().table["pvalue"].iloc[1:])
        of_loadings.append(results.pvalues.iloc[1:].min(axis=1))
    assert_level(of_terms)
    assert_level(of_loadings)


@pytest.mark.parametrize("shared", [lambda a, b: a**2, np.multiply, lambda a, b: np.abs(a + b)])
def test_a_curved_proxy_of_the_signal_is_not_significant(shared):
    pvalues = []
    for rng in generators(12):
        x = rng.normal(size=(300, 4))
        signal = shared(x[:, 1], x[:, 2])
        x[:, 0] = signal + 0.5 * x[:, 0]
        results = rdr.SIR(signal + 0.5 * rng.normal(size=300), x).fit(1)
        assert results.standardized_params.abs().idxmax().item() == "x1"  # SIR is misled.
        pvalues.append(results.pvalues.iloc[0, 0])
    assert_level(pvalues)


@pytest.mark.parametrize("shared", [lambda a: 1.0 * (a > 0.3), lambda a: np.sin(4 * a)])
def test_a_proxy_with_a_step_or_a_fast_wave_is_not_significant(shared):
    pvalues = []
    for rng in generators(12):
        x = rng.normal(size=(1500, 3))
        x[:, 0] = shared(x[:, 1]) + 0.3 * x[:, 0]
        pvalues.append(pvalue(shared(x[:, 1]) + 0.3 * rng.normal(size=1500), x))
    assert_level(pvalues)


def test_the_best_step_is_that_of_a_regression_at_each_threshold():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2)).round(1)
    rows = rows_of(x[:, 0] + rng.normal(size=60), x, weights=rng.uniform(1, 3, 60))
    pursuit, column = Pursuit(rows, np.eye(2), 50), rows.x[:, [1]]
    residuals = pursuit.span.residual_basis(rows.scores)
    thresholds = np.unique(column)[:-1]
    steps = [pursuit.span.residual_basis((column > t) * rows.root_weights) for t in thresholds]
    gains = [(step.T @ residuals).item() ** 2 for step in steps]
    gain, step = details._best_step(pursuit, rows, residuals, 1)
    assert gain == pytest.approx(max(gains))
    assert_allclose(step.features(rows.x), column > thresholds[np.argmax(gains)])


def test_a_gross_cell_leaves_the_tests_as_they_were():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    y = x[:, 1] ** 2 + 0.3 * x[:, 2] + 0.5 * rng.normal(size=300)
    x[:, 0] = x[:, 1] ** 2 + 0.5 * x[:, 0]
    x[0, 1], x[1, 2] = 1e12, -1e12
    assert pvalue(y, x) > 0.01
    assert pvalue(y, x, [2]) < 1e-10


def test_a_rare_level_is_not_significant_for_a_rare_event():
    pvalues = []
    for rng in generators(100):
        x = np.c_[np.arange(300) < 12, rng.normal(size=300)]
        pvalues.append(pvalue(1.0 * (rng.random(300) < 0.04), x))
    assert_level(pvalues)


def test_a_factor_of_many_levels_is_found_when_it_matters_and_only_then():
    dummies, null, real = np.eye(30)[np.arange(300) % 30][:, 1:], [], []
    for rng in generators(20):
        x = np.c_[dummies, rng.normal(size=300)]
        y = x[:, -1] + rng.standard_t(3, 300)
        null.append(pvalue(y, x, range(29)))
        real.append(pvalue(y + dummies @ rng.normal(size=29), x, range(29)))
    assert_level(null)
    assert np.median(real) < 1e-5


@pytest.mark.parametrize("count", [10, 60])
def test_noise_that_is_constant_in_clusters_is_not_significant(count):
    clusters, null, real = np.repeat(np.arange(count), 6), [], []
    for rng in generators(30):
        x = np.c_[rng.normal(size=count)[clusters], rng.normal(size=6 * count)]
        y = x[:, 1] + rng.normal(size=count)[clusters] + 0.3 * rng.normal(size=6 * count)
        null.append(pvalue(y, x, clusters=clusters))
        real.append(pvalue(y, x, [1], clusters=clusters))
    assert_level(null)
    assert np.median(real) < 0.01


def test_weights_correct_a_sample_that_was_drawn_by_the_response():
    weighted, unweighted = [], []
    for rng in generators(15):
        x, y = rng.normal(size=(1000, 2)), rng.normal(size=1000)
        chances = np.where(x[:, 0] * y > 0, 0.6, 0.2)
        kept = rng.random(1000) < chances
        weights = 1 / chances[kept]
        weighted.append(pvalue(y[kept], x[kept], weights=weights / weights.mean()))
        unweighted.append(pvalue(y[kept], x[kept]))
    assert_level(weighted)
    assert np.median(unweighted) < 1e-4


def test_copies_of_rows_add_no_evidence_but_equal_rows_of_a_table_do():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 3))
    y = 0.3 * x[:, 0] + rng.normal(size=80)
    assert pvalue(y.repeat(4), x.repeat(4, axis=0)) == pytest.approx(pvalue(y, x), rel=0.1)

    x = rng.integers(2, size=(2000, 2)) * 1.0
    assert pvalue(1.0 * (rng.random(2000) < 0.3 + 0.2 * x[:, 0]), x) < 1e-10


def test_a_strong_effect_is_clear_in_a_small_sample():
    pvalues = []
    for rng in generators(10):
        x = rng.normal(size=(25, 3))
        pvalues.append(pvalue(x[:, 0] + 0.4 * rng.normal(size=25), x))
    assert np.median(pvalues) < 2e-4


def test_unequal_variances_are_not_a_trend():
    pvalues = []
    for rng in generators(60):
        x, errors = rng.normal(size=(60, 2)), rng.normal(size=60)
        x[:, 0] *= np.exp(x[:, 1])
        pvalues.append(pvalue(errors * np.exp(x[:, 1]), x))
    assert_level(pvalues)


def test_the_only_term_is_tested_against_no_dependence():
    pvalues = []
    for rng in generators(20):
        frame = pd.DataFrame({"y": rng.normal(size=100), "x": rng.normal(size=100)})
        frame["g"] = rng.choice(list("uvwx"), 100)
        pvalues.append(rdr.SIR.from_formula("y ~ g", frame).fit(1).test_predictors().table.pvalue)
        pvalues.append(rdr.RenyiDR.from_formula("y ~ x", frame).fit(1).pvalues["dir1"])
    assert_level(pvalues)
    curved = rdr.RenyiDR.from_formula("I(x**2 + y) ~ x", frame).fit(1)
    assert curved.pvalues.iloc[0, 0] < 1e-3


def test_the_studies_predictors_are_found_by_any_model():
    for draw, count in (make_study1(model="III", rng=0), 3), (make_study2(rng=0), 2):
        table = rdr.SIR.from_formula("y ~ .", draw.data).fit(1).test_predictors().table
        assert table["pvalue"].iloc[:count].max() < 1e-4


def test_two_dummies_that_act_only_jointly_are_found():
    rng = np.random.default_rng(0)
    x = rng.choice([-1.0, 1.0], (200, 6))
    y = x[:, 0] * x[:, 1] + rng.normal(size=200)
    assert max(pvalue(y, x, [0]), pvalue(y, x, [1])) < 1e-4


def test_a_direction_that_only_the_fit_can_find_is_significant():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 8))
    direction = np.array([[1, 1, 1, 0, 0, 0, 0, 0.0]]).T
    y = np.sin(2 * x @ direction)[:, 0] + 0.2 * rng.normal(size=400)
    rows = rows_of(y, x)
    tests = terms.TermTests(rows, np.c_[direction * rows.scale[:, None], rng.normal(size=8)])
    assert list(tests.strong) == [True, False]
    assert tests.test(np.array([0])).pvalue < 1e-3


def test_a_square_or_product_of_other_terms_can_be_significant():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abce"))
    frame["y"] = frame.eval("a + c + 0.5 * a**2 + 0.5 * b * c + 0.7 * e")
    results = rdr.SIR.from_formula("y ~ a + I(a**2) + b * c + I(b**2)", frame).fit(1)
    pvalues = results.test_predictors().table["pvalue"]
    assert pvalues[["a", "I(a ** 2)", "b:c"]].max() < 1e-6
    assert pvalues[["b", "I(b ** 2)"]].min() > 0.01


def test_so_can_one_that_was_computed_before_the_fit():
    rng = np.random.default_rng(0)
    a, b, c, d = rng.uniform(0.2, 4, 400), *rng.normal(size=(2, 400)), rng.random(400) < 0.5
    x = np.c_[a, np.log(a), b, (b**2).round(3), c, d, c * d, rng.normal(size=400)]
    y = x @ [-1, 3, 1, 0.5, 1, 1, 1, 0] + 0.7 * rng.normal(size=400)
    results = rdr.SIR(y, x).fit(1)
    assert results.test_predictors().table["pvalue"].iloc[:-1].max() < 1e-6
    found = {tuple(family) for family in results._term_tests._families}
    assert found == {(0, 1), (2, 3), (4, 5, 6)}


def test_a_level_of_one_row_is_not_a_function_of_another_column():
    rng = np.random.default_rng(0)
    a = rng.normal(size=200)
    assert pvalue(a**2 + 0.5 * rng.normal(size=200), np.c_[a, a == a.max()]) < 1e-6


def test_a_terms_test_ignores_its_coding(frame):
    tables = [
        rdr.SIR.from_formula(f"y ~ a + b + c + {term}", frame).fit(2).test_predictors(term).table
        for term in ("g", "C(g, Sum)")
    ]
    assert_allclose(*tables)
    with pytest.raises(ValueError, match="Did you mean 'a'"):
        rdr.SIR.from_formula("y ~ a + b", frame).fit(1).test_predictors("A")


def test_tests_ignore_units_order_and_the_responses_sign():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4))
    y = x[:, 1] * x[:, 2] + 0.1 * x[:, 0] + 0.5 * rng.normal(size=200)
    other = pvalue(-np.exp(y)[::-1], (x[::-1] * [-1e100, 2, -1e-100, 1])[:, [0, 3, 2, 1]])
    assert other == pytest.approx(pvalue(y, x), rel=1e-5)


def test_a_long_samples_tests_use_every_row(monkeypatch):
    monkeypatch.setattr(terms, "CURVED_ROWS", 2000)
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(40_000, 2)), np.arange(40_000) < 30]
    y = 0.04 * x[:, 0] + 2 * x[:, 2] + rng.normal(size=40_000)
    assert pvalue(y, x, [0]) < 1e-8
    assert pvalue(y, x, [1]) > 0.01
    assert pvalue(y, x, [2]) < 1e-4


def test_constraints_hold_their_level_and_have_power():
    null, real = [], []
    for rng in generators(25):
        x = rng.normal(size=(200, 4)) * [1, 1, 1, 50]
        y = (2 * x[:, 0] + x[:, 1]) ** 2 + rng.normal(size=200)
        results = rdr.PHD(y, x).fit(2)
        null.append(results.wald_test("x1 = 2 * x2, x4 = 0").pvalue)
        real.append(results.wald_test("x1 = x2").pvalue)
    assert_level(null)
    assert np.median(real) < 1e-4


def test_constraints_may_be_text_labels_or_a_matrix(frame):
    results = rdr.SIR.from_formula("y ~ a + b + c + g", frame).fit(2)
    single = results.wald_test("g = 0")
    assert_allclose(single.table, results.test_predictors("g").table)
    assert (single.statistic, single.df, single.pvalue) == tuple(single.table.iloc[0])

    names, identity = list(results.params.index), np.eye(len(results.params))
    matrix = identity[[name == "c" or name.startswith("g") for name in names]]
    expected = results.wald_test(matrix).table
    for same in ["c", "g"], "g, 3 * c = 0", np.r_[matrix, matrix.sum(axis=0, keepdims=True)]:
        assert_allclose(results.wald_test(same).table, expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a = 1", "scale is arbitrary"),
        ("a = z", "Labels: 'a'"),
        ("g = a", "whole term"),
        ([[1, 0]], "a column for each"),
        ([], "a column for each"),
        (np.zeros(4), "no constraint"),
    ],
)
def test_constraints_without_meaning_are_refused(frame, given, message):
    with pytest.raises(ValueError, match=message):
        rdr.SIR.from_formula("y ~ a + b + g", frame).fit(1).wald_test(given)


def test_martingale_residuals_are_those_of_coxs_model(monkeypatch):
    monkeypatch.setattr(scores, "SHRINKAGE", 0)
    monkeypatch.setattr(scores, "MOST_LOG_HAZARD", 1e4)
    rng = np.random.default_rng(0)
    x, strata, events = rng.normal(size=(80, 2)), np.arange(80) % 2, rng.random(80) < 0.7
    times = np.argsort(np.argsort(rng.exponential(np.exp(x[:, 0])))) // 2
    risks = np.exp(x @ sm.PHReg(times, x, events, strata=strata).fit().params)
    later = (times >= times[:, None]) & (strata == strata[:, None])
    expected = events - risks * ((events / (later @ risks)) @ later)
    found = scores.martingale_residuals(Span.of(x), np.ones((80, 1)), np.c_[strata, times, events])
    assert_allclose(found[:, 0], expected, atol=1e-5)


def censored_by_the_first_column(rng, x):
    times, ends = np.exp(x[:, 1] + x[:, 2]) * rng.exponential(size=len(x)), np.exp(1 + x[:, 0])
    return np.minimum(times, ends), {"status": times <= ends}


def opposite_in_two_strata(rng, x):
    signs = (-1) ** np.arange(len(x))
    x[:, 0] += signs * x[:, 2]
    return signs * (x[:, 1] + x[:, 2]) + 0.5 * rng.normal(size=len(x)), {"strata": signs}


def correlated_by_the_second_column(rng, x):
    (a, b), correlation = rng.normal(size=(2, len(x))), np.tanh(2 * x[:, 1])
    return np.c_[a + x[:, 2], correlation * a + np.sqrt(1 - correlation**2) * b], {}


@pytest.mark.parametrize(
    "draw", [censored_by_the_first_column, opposite_in_two_strata, correlated_by_the_second_column]
)
def test_each_kind_of_response_has_valid_tests(draw):
    pvalues = []
    for rng in generators(12):
        x = rng.normal(size=(250, 3))
        y, study = draw(rng, x)
        pvalues.append(rdr.SIR(y, x, **study).fit(1).test_predictors(["x1", "x2"]).table["pvalue"])
    null, real = np.transpose(pvalues)
    assert_level(null)
    assert np.median(real) < 1e-5
