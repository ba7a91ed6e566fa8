"""The parts of a penalised fit, each against a formula, a refit or a finite difference."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import rdr
from rdr.estimators.penalized import link
from rdr.estimators.penalized.contrasts import Contrasts
from rdr.estimators.penalized.index_model import IndexModel
from rdr.estimators.penalized.outcomes import Outcomes
from rdr.estimators.penalized.regression import Regressor
from rdr.estimators.penalized.scores import efficient_scores
from rdr.estimators.penalized.symmetric import folded_normal
from rdr.estimators.penalized.table import Table
from rdr.penalties import Ridge, Sparse
from rdr.sample.responses import Classes, Numeric
from rdr.sample.sample import Sample

STEP = 1e-5


def regression(n=60, p=90, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    y = x[:, :4].sum(axis=1) + rng.normal(size=n)
    return x - x.mean(axis=0), y - y.mean()


def table_of(x, y):
    sample = Sample(x, Numeric(y))
    return Table(sample, np.arange(x.shape[1])), sample


def test_ridge_is_its_formula():
    x, y = regression()
    coefficients, leverages = Ridge(0.3).path(x, y, np.arange(90))
    solver = np.linalg.solve(x.T @ x + 0.3 * 60 * np.eye(90), x.T)
    assert_allclose(coefficients[:, 0], solver @ y, atol=1e-10)
    assert_allclose(leverages[:, 0], np.diag(x @ solver), atol=1e-10)


@pytest.mark.parametrize("width", [1, 3])
def test_the_lasso_meets_the_conditions_for_a_minimum(width):
    x, y = regression()
    b = Sparse(0.1).path(x, y, np.arange(90) // width)[0].reshape(-1, width)
    strength = 0.1 * np.linalg.norm((y @ x).reshape(-1, width), axis=1).max()
    gradient = ((y - x @ b.ravel()) @ x).reshape(-1, width) / strength
    kept = b.any(axis=1)
    assert 0 < kept.sum() < len(kept)
    assert b[kept].all()
    assert np.linalg.norm(gradient[~kept], axis=1).max() < 1.05
    signs = b[kept] / np.linalg.norm(b[kept], axis=1, keepdims=True)
    assert_allclose(gradient[kept], signs, atol=0.05)


def test_held_out_variates_are_those_of_refits():
    x, y = regression()
    table, sample = table_of(x, y)
    problem = table.problem(sample)[0]
    problem = replace(problem, components=problem.components - problem.components.mean(axis=0))
    problem = replace(problem, outcomes=replace(problem.outcomes, weights=np.ones(60)))
    regress, target = Regressor(Ridge(0.5), problem), problem.outcomes.targets[0]
    fit = regress(target)
    design = np.column_stack([np.ones(60), problem.components])
    penalty = np.full(design.shape[1], 0.5 * 60)
    penalty[: 1 + len(regress.free)] = 0
    for row in (0, 17, 59):
        rest, others = np.delete(design, row, axis=0), np.delete(target, row)
        b = np.linalg.solve(rest.T @ rest + np.diag(penalty), rest.T @ others)
        assert fit.held_out[row] == pytest.approx(design[row, 1:] @ b[1:], abs=1e-8)


@pytest.mark.parametrize("kind", ["numbers", "ties", "classes"])
def test_scores_are_derivatives_of_the_likelihood(kind):
    rng = np.random.default_rng(1)
    values = rng.normal(size=40) if kind == "numbers" else rng.integers(3, size=40) * 1.0
    response = Classes(values) if kind == "classes" else Numeric(values)
    outcomes = Outcomes.of(response, rng.uniform(0.5, 2, 40))
    predictors = rng.normal(0, 0.4, (outcomes.npredictors, 40))
    scores = outcomes.evaluate(predictors, 0.1).scores
    for k, unit in enumerate(np.eye(len(predictors))[:, :, None]):
        up, down = (outcomes.evaluate(predictors + s * unit, 0.1) for s in (STEP, -STEP))
        assert_allclose(scores[k], (up.log_ratios - down.log_ratios) / (2 * STEP), atol=1e-6)
    assert_allclose(outcomes.evaluate(0 * predictors, 0.1).log_ratios, 0, atol=1e-9)


def test_a_binary_response_is_a_probit():
    y = np.array([0.0, 0, 0, 1])
    location = np.array([[0.3, -1, 0.5, 0.8]])
    found = Outcomes.of(Classes(y), np.ones(4)).evaluate(location, 0).log_ratios
    chance = norm.cdf(location[0] - norm.ppf(0.75))
    assert_allclose(found, np.log(np.where(y, chance / 0.25, (1 - chance) / 0.75)), atol=1e-9)


@pytest.mark.parametrize("ndim", [1, 2, 3, 4])
def test_slopes_are_derivatives_of_the_link(ndim):
    rng = np.random.default_rng(ndim)
    u, coefficients = rng.normal(size=(9, ndim)), rng.normal(size=(2, link.nfunctions(ndim)))
    slopes = link.slopes(u, link.basis_functions(u), coefficients)
    for j, step in enumerate(STEP * np.eye(ndim)):
        change = link.basis_functions(u + step) - link.basis_functions(u - step)
        assert_allclose(slopes[:, :, j], coefficients @ change.T / (2 * STEP), atol=1e-6)


def test_scores_of_noise_columns_have_their_information_for_variance():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(400, 802))
    y = (x[:, 0] + x[:, 1]) ** 2 + 0.5 * rng.normal(size=400)
    model = IndexModel(x[:, :2], Outcomes.of(Numeric(y), np.ones(400)), np.array([[1], [0.6]]))
    model = model.fitted(3, hold_loadings=True).fitted(10)
    assert_allclose(np.abs(model.loadings), 0.5**0.5, atol=0.06)
    scores = efficient_scores(model, x[:, 2:])
    assert np.mean(scores.total**2 / scores.information.diagonal()) == pytest.approx(1, abs=0.25)


def test_the_folded_normal_and_its_derivatives():
    sizes, means, variances = np.random.default_rng(5).uniform([0, -2, 0.2], 2, (20, 3)).T
    value, score, information = folded_normal(sizes, means, variances)
    density = norm.pdf([sizes, -sizes], means, np.sqrt(variances)).sum(axis=0)
    assert np.ptp(value - np.log(density)) < 1e-9
    up, down = (np.array(folded_normal(sizes, means + s, variances)) for s in (STEP, -STEP))
    assert_allclose([score, -information], (up - down)[:2] / (2 * STEP), atol=1e-6)


def test_a_lumpy_response_keeps_its_own_scale_and_a_skewed_one_does_not():
    rng = np.random.default_rng(6)
    u = rng.normal(size=80) + 4 * (np.arange(80) % 2)
    lumpy, skewed = (Outcomes.of(Numeric(y), np.ones(80)) for y in (u, np.exp(2 * u)))
    assert skewed.on_straighter_scale(u) is skewed
    own = lumpy.on_straighter_scale(u)
    assert np.all(own.low < own.high)
    assert np.corrcoef(own.normal_scores[0], u)[0, 1] > 0.99


def spectra(n, rng):
    peaks = np.exp(-(((np.linspace(0, 1, 120) - np.linspace(0.1, 0.9, 5)[:, None]) / 0.15) ** 2))
    return rng.normal(size=(n, 5)) * [9, 3, 2, 1, 1] @ peaks + 0.002 * rng.normal(size=(n, 120))


def test_errors_that_are_ordinary_for_their_column_are_repaired():
    rng = np.random.default_rng(3)
    clean = spectra(150, rng)
    bad = rng.random(clean.shape) < 0.01
    x = clean + bad * rng.choice([-1, 1], clean.shape) * clean.std(axis=0)
    table = table_of(x[:100], rng.normal(size=100))[0]
    errors = np.abs(table.repaired(x) - clean) / clean.std(axis=0)
    assert np.quantile(errors[bad], 0.95) < 0.03
    assert np.mean(errors[~bad] > 0) < 0.01


def test_skewed_columns_and_rare_levels_are_left_alone():
    rng = np.random.default_rng(4)
    x = np.hstack([rng.lognormal(size=(200, 60)), rng.random((200, 60)) < 0.03])
    changed = table_of(x, rng.normal(size=200))[0].repaired(x) != x
    assert changed[:, :60].mean() < 0.003
    assert not changed[:, 60:].any()


def test_sums_and_contrasts_are_generalised_least_squares():
    clusters, rng = np.array([0, 2, 0, 1, 2, 2, 0, 2]), np.random.default_rng(0)
    rows = Contrasts(np.ones(8), clusters)
    turn, covariance = rows.of(np.eye(8)), np.eye(8) + (clusters[:, None] == clusters)
    whitened = turn @ covariance @ turn.T
    assert_allclose(whitened, whitened[0, 0] * np.eye(8), atol=1e-12)
    weighted, columns = Contrasts(rng.uniform(0.5, 2, 8), clusters), rng.normal(size=(8, 3))
    assert_allclose(weighted.back(weighted.of(columns)), columns)


def test_ridge_does_not_fit_the_errors_that_clusters_share():
    errors = []
    for seed in range(3):
        rng, groups = np.random.default_rng(seed), np.arange(200) // 5
        x, factors = rng.normal(size=(200, 200)), rng.normal(size=(200, 2))
        x[:, 60:] = x[5 * groups, 60:]
        factors[:, 1], loadings = factors[5 * groups, 1], rng.normal(size=(2, 200))
        x += factors @ loadings / 2
        signal = x @ rng.normal(size=200) * 0.01 + x @ (loadings[0] + loadings[1]) * 0.006
        y = signal + 0.3 * rng.normal(size=200) + rng.normal(size=40)[groups]
        fits = [rdr.RenyiDR(y, x, penalty="ridge", groups=each).fit(1) for each in (groups, None)]
        errors.append([1 - np.corrcoef(fit.variates["dir1"], signal)[0, 1] ** 2 for fit in fits])
    with_groups, without = np.mean(errors, axis=0)
    assert with_groups < 0.7 * without
