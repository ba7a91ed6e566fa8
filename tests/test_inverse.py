"""The inverse-regression family against R's dr and against literal formulas."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from statsmodels.regression import dimred

import rdr
from rdr.diagnostics.refits import refit
from rdr.estimators.inverse.sime import spatial_median
from rdr.sample.responses import Numeric


def test_matches_r(shared):
    for name, fit in json.loads((shared / "dr_reference.json").read_text()).items():
        mussels = name.startswith("mussels")
        data = pd.read_csv(shared / ("mussels.csv" if mussels else "ais.csv"))
        formula = ("M ~ " if mussels else "LBM ~ ") + " + ".join(fit["predictors"]).replace(
            "log", "np.log"
        )
        if "phd" in name:
            model = rdr.PHD.from_formula(formula, data, residuals="res" in name)
        else:
            model = (rdr.SAVE if "save" in name else rdr.SIR).from_formula(
                formula, data, slices=fit["slice_indicator"]
            )
        results = model.fit(4)
        assert_allclose(results.eigenvalues, fit["eigenvalues"], atol=1e-9)
        assert_allclose(results.test_dimension().table["statistic"][:4], fit["stat"], rtol=1e-9)
        for mine, theirs in zip(results.params.to_numpy().T, fit["directions"], strict=False):
            assert rdr.subspace_distance(mine, theirs) < 1e-9


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4))
    return x[:, 0] + x[:, 1] ** 2 + rng.normal(size=200), x


@pytest.mark.filterwarnings("ignore:.*:UserWarning")
def test_matches_statsmodels(data):
    assert (
        rdr.subspace_distance(
            rdr.SIR(*data).fit(2).params, dimred.SIR(*data).fit(slice_n=20).params[:, :2]
        )
        < 1e-9
    )
    assert (
        rdr.subspace_distance(rdr.PHD(*data).fit(2).params, dimred.PHD(*data).fit().params[:, :2])
        < 1e-9
    )


def whitened_slices(model, x, ddof=0):
    z = (x - x.mean(axis=0)) @ np.linalg.inv(np.linalg.cholesky(np.cov(x.T, ddof=ddof))).T
    return [z[model.slices == h] for h in range(model.slices.max() + 1)]


def test_directional_regression_is_its_definition_over_pairs(data):
    model = rdr.DR(*data)
    slices, matrix = whitened_slices(model, data[1]), np.zeros((4, 4))
    for first in slices:
        for second in slices:
            differences = (first[:, None] - second).reshape(-1, 4)
            gap = 2 * np.eye(4) - differences.T @ differences / len(differences)
            matrix += len(differences) / 200**2 * gap @ gap
    assert_allclose(model.fit(1).eigenvalues, np.linalg.eigvalsh(matrix)[::-1])


@pytest.mark.parametrize(
    ("weight", "kappa"),
    [
        ("balanced", lambda r: r / (1 + r * r)),
        ("contour", np.reciprocal),
        ("canonical", lambda r: 1 / (1 + r * r)),
        (np.sqrt, np.sqrt),
    ],
)
def test_wire_is_equation_3(data, weight, kappa):
    model = rdr.WIRE(*data, weight=weight, scatter="classical")
    means = [
        np.mean([kappa(np.linalg.norm(z)) * z for z in part], axis=0)
        for part in whitened_slices(model, data[1], 1)
    ]
    matrix = sum(np.outer(mean, mean) for mean in means) / 10
    assert_allclose(model.fit(1).eigenvalues, np.linalg.eigvalsh(matrix)[::-1])


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 12), st.booleans())
def test_spatial_median_minimises_the_distances(seed, p, n, lattice):
    points = np.random.default_rng(seed).normal(size=(n, p))
    points = points.round() if lattice else points

    def total(center):
        return np.linalg.norm(points - center, axis=1).sum()

    best = min(
        minimize(total, points.mean(axis=0), method="Nelder-Mead", tol=1e-10).fun,
        *map(total, points),
    )
    assert total(spatial_median(points, np.ones(n))) <= best + 1e-7


def test_spatial_median_on_a_data_point():
    points = np.array([[1.0, 1], [5, 1.2], [-3, 1.5], [1, 9], [1.1, -20]])
    assert_allclose(spatial_median(points, np.ones(5)), [1, 1], atol=1e-12)


@given(
    st.lists(st.integers(0, 30), min_size=5, max_size=80).filter(lambda y: len(set(y)) > 1),
    st.integers(2, 12),
)
def test_slices_keep_ties_order_and_rows(values, count):
    y = np.array(values, float)
    labels = Numeric(y).slices(np.ones(len(y)), count)
    assert pd.Series(labels).groupby(y).nunique().max() == 1
    assert (np.diff(labels[np.argsort(y)]) >= 0).all()
    assert 2 <= len(set(labels)) == labels.max() + 1 <= count


def test_a_large_tie_leaves_the_rest_finely_sliced(data):
    y = np.where(data[0] > np.quantile(data[0], 0.82), data[0], 0)
    assert rdr.SIR(y, data[1]).slices.value_counts().tolist() == [164] + [4] * 9


def test_classes_and_labels_are_their_own_slices(frame):
    by_class = rdr.SIR.from_formula("g ~ a + b + c", frame)
    assert pd.crosstab(by_class.slices, frame.g).gt(0).sum().tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="between 1 and 2"):
        by_class.fit(3)
    frame.loc["row3", "a"], keep = np.nan, frame.d > -1
    by_label = rdr.SIR.from_formula("y ~ a + b + c", frame, keep, slices=frame.g.iloc[::-1])
    expected = rdr.SIR.from_formula("g ~ a + b + c", frame[keep]).fit(1).eigenvalues
    assert_allclose(by_label.fit(1).eigenvalues, expected, atol=1e-12)


@pytest.mark.parametrize("scatter", ["t", "robust", "mcd"])
@pytest.mark.parametrize("robust", [rdr.WIRE, rdr.SIME])
def test_cauchy_predictors_halve_sirs_distance(robust, scatter):
    distances = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(400, 6)) / np.abs(rng.normal(size=(400, 1)))
        y = x[:, 0] + x[:, 1] + 0.5 * rng.normal(size=400)
        fits = robust(y, x, scatter=scatter).fit(1), rdr.SIR(y, x).fit(1)
        distances.append([rdr.subspace_distance(fit.params, [1, 1, 0, 0, 0, 0]) for fit in fits])
    mine, sir = np.mean(distances, axis=0)
    assert mine < sir / 2


@pytest.mark.parametrize("classical", [rdr.SIR, rdr.SAVE, rdr.PHD, rdr.DR])
def test_large_sample_tests_keep_their_level(classical):
    rng = np.random.default_rng(0)
    draws = [classical(rng.normal(size=500), rng.normal(size=(500, 3))).fit(1) for _ in range(200)]
    assert 0.015 <= np.mean([results.test_dimension().ndim > 0 for results in draws]) <= 0.09


@pytest.mark.parametrize(
    "make", [rdr.SIR, rdr.SAVE, rdr.DR, rdr.PHD, lambda y, x: rdr.PHD(y, x, residuals=True)]
)
def test_first_order_influence_is_the_derivative_in_a_rows_count(make):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2000, 4))
    y = np.digitize(x[:, 0] + x[:, 1] ** 2 + 0.3 * rng.normal(size=2000), [0, 1, 2])
    results = make(y, x).fit(2)
    estimator, estimate = results.estimator, results.estimate
    slopes = -estimator.sensitivity(estimate).steps * (1 - estimate.white.leverage)[:, None, None]
    for row in range(5):
        change = (
            refit(estimator, estimate, 1 + 0.01 * (np.arange(2000) == row)).basis - estimate.basis
        )
        assert np.linalg.norm(change / 0.01 - slopes[row]) < 0.01 * np.linalg.norm(slopes[row])


@pytest.mark.parametrize("scatter", [rdr.scatter.Robust(), rdr.scatter.MCD()])
def test_robust_scatter_is_consistent_and_ignores_a_cluster(scatter):
    x = np.random.default_rng(0).normal(size=(20_000, 3))
    assert_allclose(scatter.estimate(x, np.ones(len(x)))[1], np.eye(3), atol=0.04)
    x[:3000] = 0.1 * x[:3000] + 5
    location, matrix = scatter.estimate(x, np.ones(len(x)))
    assert_allclose(location, 0, atol=0.04)
    assert_allclose(matrix, np.eye(3), atol=0.12)


def test_student_t_scatter_finds_the_shape_of_cauchy_data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3)) * [1, 2, 3] / np.abs(rng.normal(size=(20_000, 1)))
    matrix = rdr.scatter.StudentT().estimate(x, np.ones(len(x)))[1]
    assert_allclose(matrix / matrix[0, 0], np.diag([1, 4, 9]), rtol=0.05, atol=0.1)


def test_phds_permutations_see_curvature_under_a_trend():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4))
    y = 5 * x[:, 0] + 0.4 * x[:, 1] ** 2 + 0.3 * rng.normal(size=200)
    results = rdr.PHD(y, x, residuals=True).fit(1)
    assert results.test_dimension(1, method="permutation").table["pvalue"].item() == 1 / 200


@pytest.mark.parametrize("slices", [3, 100])
def test_save_is_its_formula_with_few_or_many_slices(data, slices):
    model = rdr.SAVE(*data, slices=slices)
    gaps = [(len(z), np.eye(4) - np.cov(z.T, ddof=0)) for z in whitened_slices(model, data[1])]
    matrix = sum(size / 200 * gap @ gap for size, gap in gaps)
    assert_allclose(model.fit(1).eigenvalues, np.linalg.eigvalsh(matrix)[::-1])
