"""How the refined variant adapts to the data: far rows, flexibility, further starts and blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2, multivariate_normal

import rdr
from rdr.estimators.renyi.flexibility import log_evidence
from rdr.estimators.renyi.further_starts import periodogram_peak
from rdr.estimators.renyi.mixture_ratio import ISOLATED_ODDS, MixtureRatio
from rdr.estimators.renyi.polynomials import polynomials
from rdr.estimators.renyi.widening import along_ridges
from rdr.optimize.point import Point
from rdr.optimize.quasi_newton import InverseCurvature
from rdr.sample.inclusive import inclusive
from rdr.sample.units import robust_units
from rdr.subspace import turn


def fit(y, x, ndim=1):
    return rdr.RenyiDR(y, x, penalty=None).fit(ndim)


def error(results, x, truth):
    """The distance from the truth, with the predictors whitened by their covariance."""
    root = np.linalg.cholesky(np.cov(x.T)).T
    return rdr.subspace_distance(
        root @ np.asarray(getattr(results, "params", results)), root @ truth
    )


@pytest.mark.parametrize("kind", ["skewed", "faint"])
def test_a_line_is_fitted_nearly_as_by_least_squares(kind):
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, truth = rng.normal(size=(500, 8)), rng.normal(size=8)
        x = np.exp(x) if kind == "skewed" else x
        y = x @ truth / (x @ truth).std() + (0.5 if kind == "skewed" else 3) * rng.normal(size=500)
        slopes = np.linalg.lstsq(x - x.mean(axis=0), y)[0]
        errors.append([error(fit(y, x), x, truth), error(slopes, x, truth)])
    ours, least_squares = np.mean(errors, axis=0)
    assert ours < 1.25 * least_squares


def test_far_rows_lose_their_weight_only_if_they_are_wrong():
    rng = np.random.default_rng(0)
    x, truth = rng.normal(size=(300, 6)), np.array([1.0, 1, 0, 0, 0, 0])
    x[:30, 1:3] += 8
    y = x @ truth + 0.7 * rng.normal(size=300)
    assert not fit(y, x).estimate.core_only
    for wrong in np.full(30, -9.0), y[-30:]:  # A cluster of errors, and unrelated responses.
        spoiled = fit(np.r_[wrong, y[30:]], x)
        assert rdr.subspace_distance(spoiled, truth) < 0.15
    assert spoiled.estimate.core_only


def test_a_far_minority_that_drives_the_response_is_found():
    rng = np.random.default_rng(1)
    x, group = rng.normal(size=(400, 5)), rng.random(400) < 0.15
    x[:, 2] += 25 * group
    assert error(fit(2 * group + 0.4 * rng.normal(size=400), x), x, np.eye(5)[2]) < 0.1


@pytest.mark.parametrize(("n", "tied"), [(200, False), (200, True), (900, True)])
def test_the_sign_of_the_response_changes_nothing(n, tied):
    rng = np.random.default_rng(n)
    x = np.exp(rng.normal(size=(n, 5)) / 2)
    y = x[:, 0] * x[:, 1] + rng.normal(size=n)
    y = y.round() if tied else y
    assert rdr.subspace_distance(fit(y, x, 2), fit(-y, x, 2)) < 1e-3


@pytest.mark.parametrize("n", [600, 1000, 2000])
def test_one_more_row_moves_the_estimate_little(n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n + 1, 6))
    y = np.sin(x[:, 0]) + x[:, 1] ** 2 + 0.5 * rng.normal(size=n + 1)
    fewer, more = fit(y[:n], x[:n], 2), fit(y, x, 2)
    assert rdr.subspace_distance(fewer, more) < 0.2 * rdr.subspace_distance(more, np.eye(6)[:, :2])


def test_blocks_and_degrees_come_in_gradually():
    sizes = np.array([MixtureRatio().rows_paired(n) for n in range(10, 3000)])
    assert np.abs(np.diff(sizes)).max() == 1
    before, after = polynomials(2, 27.99), polynomials(2, 28.01)
    assert after.degrees[-1] == before.degrees[-1] + 1
    assert before.top_factor > 0.99
    assert after.top_factor < 1e-5


def test_the_evidence_is_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    terms, y, shapes = rng.normal(size=(12, 3)), rng.normal(size=12), rng.random((2, 3))
    multiples, null = np.array([0.1, 3]), multivariate_normal(cov=np.eye(12)).logpdf(y)
    expected = [
        [
            multivariate_normal(cov=np.eye(12) + t * terms * shape @ terms.T).logpdf(y)
            for t in multiples
        ]
        for shape in shapes
    ]
    assert_allclose(log_evidence(terms.T @ terms, terms.T @ y, shapes, multiples) + null, expected)


def test_flexibility_follows_the_link():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(400, 4)), 0.3 * rng.normal(size=400)
    responses = x[:, 0] + noise, np.sin(3 * x[:, 0]) + noise, np.exp(x[:, 0]) * noise
    line, wave, spread = (fit(y, x).estimate.stages[0].ratio.flexibility for y in responses)
    assert line.link.variance < 1e-3 < wave.link.variance
    assert line.scale.variance < 1e-3 < spread.scale.variance


def test_a_fast_wave_is_found():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 7))
    y = np.cos(4 * x[:, 3]) + 0.3 * rng.normal(size=400)
    assert_allclose(np.abs(periodogram_peak(x, y)[0]), 4 * np.eye(7)[3], atol=0.2)
    assert rdr.subspace_distance(fit(y, x), np.eye(7)[3]) < 0.05


def test_two_large_ties_are_not_structure():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 300, p=[0.5, 0.45, 0.05]).astype(float)
    assert fit(y, rng.normal(size=(300, 3))).objective < 0.05


@pytest.mark.parametrize("model", [rdr.WIRE, rdr.SIME])
@pytest.mark.parametrize("zeros", [95, 105, 220])
def test_a_tied_column_keeps_its_loading_and_its_robustness(model, zeros):
    clean, spoiled = [], []
    for seed in range(7):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(300, 5))
        x[-zeros:, 1] = 0
        y = x[:, 0] + x[:, 1] + 0.5 * rng.normal(size=300)
        clean.append(model(y, x).fit(1).params.to_numpy()[:2, 0])
        x[:6, 1] = 99
        spoiled.append(model(y, x).fit(1).params.to_numpy()[:2, 0])
    for loadings in np.array([clean, spoiled]):
        assert np.median(loadings[:, 1] / loadings[:, 0]) == pytest.approx(1, abs=0.3)


def test_ties_are_the_chance_that_two_cells_are_equal():
    x = np.random.default_rng(0).normal(size=(50, 3)).round(1) // [0.01, 0.5, 10]
    equal = (x[:, None] == x).sum(axis=(0, 1)) - 50
    assert_allclose(robust_units(x).ties, equal / (50 * 49))


def test_a_turn_is_the_cayley_transform():
    rng = np.random.default_rng(0)
    frame, step, half = np.linalg.qr(rng.normal(size=(5, 5)))[0], rng.normal(size=(3, 2)), np.eye(5)
    half[2:, :2], half[:2, 2:] = step / 2, -step.T / 2
    assert_allclose(turn(frame, step), frame @ np.linalg.solve(half.T, half), atol=1e-12)


def test_isolated_rows_are_taken_for_gross_only_if_most_of_them_disagree():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 6))
    x[np.arange(24), np.arange(24) % 6] = rng.choice([-30, 30], 24)
    signal = np.tanh(x.sum(axis=1) / 3)
    log_odds = []
    for y in signal, np.r_[signal[-24:], signal[24:]]:
        (stage,) = fit(y + 0.1 * rng.normal(size=400), x).estimate.stages
        log_odds.append(stage.point.coefficients[-1])
    sound, gross = ISOLATED_ODDS * np.exp(log_odds)
    assert sound < 0.2 < 0.5 < gross


def test_long_tails_do_not_squeeze_the_body_of_the_sample():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 8)) / rng.normal(size=(400, 1))
    rows = inclusive(fit(np.tanh(x[:, 0]) + 0.2 * rng.normal(size=400), x).estimate.white)
    assert np.median((rows.z**2).sum(axis=1)) > 0.7 * chi2.median(8)
    assert_allclose(rows.z, (rows.sample.x - rows.whitening.center) @ rows.whitening.root)


def test_the_wider_search_follows_the_flattest_ridge_both_ways():
    point, variances = Point(np.eye(4), 2, np.zeros(0)), np.array([1e-4, 1e-4, 1e-4, 0.04])
    starts = along_ridges(point, np.diag(variances))
    tangents = sorted(start[3, 1] / start[1, 1] for start in starts)
    assert_allclose(tangents, [-0.8, 0.8])
    assert_allclose([start[:, 0] for start in starts], [np.eye(4)[0]] * 2, atol=1e-12)


def test_the_updates_of_the_inverse_curvature_are_those_of_bfgs():
    rng = np.random.default_rng(0)
    curvature, hessian = (each @ each.T for each in rng.normal(size=(2, 5, 9)))
    learnt, dense = InverseCurvature.of(curvature), np.linalg.inv(curvature)
    for step in rng.normal(size=(3, 5)):
        change = hessian @ step
        learnt.update(step, change)
        away = np.eye(5) - np.outer(step, change) / (step @ change)
        dense = away @ dense @ away.T + np.outer(step, step) / (step @ change)
    learnt.update(step, -change)
    assert_allclose([learnt.times(axis) for axis in np.eye(5)], 2 * dense, atol=1e-8)


def test_a_cluster_that_hides_from_the_scatter_does_not_capture_the_search():
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x, truth = rng.normal(size=(300, 8)), np.eye(8)[0]
        y = x[:, 0] + 0.4 * rng.normal(size=300)
        x[:36], y[:36] = 0.2 * x[:36] + [1.5, 5.5, 0, 0, 0, 0, 0, 0], 0.3 * y[:36] - 5
        errors.append(rdr.subspace_distance(fit(y, x), truth))
    assert max(errors) < 0.4  # The plane through all rows leads to 0.9.


def test_a_large_group_keeps_its_weight_though_its_link_differs_a_little():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 6))
    x[:120] = 3 * x[:120] + [0, 0, 0, 0, 0, 20]
    slopes = np.where(np.arange(400)[:, None] < 120, [1, 0.06, 0, 0, 0, 0], [1, -0.06, 0, 0, 0, 0])
    assert not fit((x * slopes).sum(axis=1) + 0.5 * rng.normal(size=400), x).estimate.core_only
