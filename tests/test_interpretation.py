"""Correlations, importance and rotation."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.multivariate.factor_rotation import rotate_factors

import rdr
from rdr.diagnostics import interpretation
from tests.conftest import make_frame


def two_indices(n=300, seed=0):
    frame = make_frame(n, seed)
    noise = np.random.default_rng(seed).normal(size=n)
    return frame.assign(y=np.exp(frame.a / 2 + frame.b / 2) * (frame.a - frame.b + 0.2 * noise))


@pytest.fixture(scope="module")
def results():
    return rdr.RenyiDR.from_formula("y ~ .", two_indices()).fit(2)


def test_classical_correlations_are_pearsons(frame):
    fit = rdr.SIR.from_formula("y ~ .", frame).fit(2)
    assert_allclose(fit.correlations, np.corrcoef(fit.model.exog.T, fit.variates.T)[:-2, -2:])
    assert fit.correlations.index.equals(fit.params.index)


def test_a_gross_cell_has_no_say():
    clean, spoiled = make_frame(), make_frame()
    spoiled.iloc[3, 0] = 1e6
    fits = [rdr.RenyiDR.from_formula("y ~ .", data).fit(1) for data in (clean, spoiled)]
    pearson = np.corrcoef(fits[0].model.exog.T, fits[0].variates.T)[:-1, -1:]
    assert_allclose(fits[1].correlations, pearson, atol=0.06)
    assert_allclose(fits[1].importance, fits[0].importance, atol=0.03)


def test_case_weights_count_as_repeated_rows(results):
    white, params = results.estimate.white, results.solution.params
    counts = np.random.default_rng(0).integers(0, 4, white.nobs)
    weighted, repeated = white.reweighted(counts), white.take(np.repeat(range(white.nobs), counts))
    terms = [(columns, np.zeros(0, int)) for columns in results.design.terms.values()]
    for measure, more in (interpretation.correlations, ()), (interpretation.importance, (terms,)):
        assert_allclose(*(measure(each, params, True, *more) for each in (weighted, repeated)))


def test_importance_is_a_share_of_the_variance():
    frame = make_frame(4000)
    frame["y"] = 2 * frame.a + frame.b + 3 * (frame.g == "v") + 0.1 * frame.y
    shares = rdr.SIR.from_formula("y ~ .", frame).fit(1).importance
    variances = pd.Series({"a": 2.3**2, "b": 1.3**2, "c": 0, "d": 0, "g": 2})
    assert_allclose(shares[variances.index], variances / variances.sum(), atol=0.02)


def test_importance_does_not_depend_on_coding_or_units(frame):
    other = frame.assign(a=1e9 * frame.a + 5e9, b=-1e-12 * frame.b)
    expected = rdr.SIR.from_formula("y ~ a * g + b", frame).fit(2).importance
    for factor in "C(g, Sum)", "C(g, Treatment('w'))", "C(g, Helmert)":
        found = rdr.SIR.from_formula(f"y ~ a * {factor} + b", other).fit(2).importance
        assert_allclose(found, expected, atol=1e-9)


def test_near_copies_divide_their_importance_and_gain_none(frame):
    noise = 1e-3 * np.random.default_rng(1).normal(size=(len(frame), 2))
    frame[["a2", "c2"]] = frame[["a", "c"]] + noise
    shares = rdr.SIR.from_formula("y ~ .", frame).fit(1).importance
    assert shares["a"] == pytest.approx(shares["a2"], abs=0.01)
    assert shares["a"] > 0.1
    assert shares[["c", "c2"]].sum() < 0.01


def test_no_structure(frame):
    frame["y"] = np.random.default_rng(3).normal(size=len(frame))
    fit = rdr.SIR.from_formula("y ~ .", frame).fit()
    assert fit.correlations.shape == fit.rotate().params.shape == (6, 0)
    assert fit.importance.to_dict() == dict.fromkeys("abcdg", 0)


@pytest.mark.parametrize("ndim", [2, 3, 5])
def test_varimax_is_as_good_as_statsmodels(ndim):
    loadings = np.random.default_rng(ndim).normal(size=(12, ndim)) ** 3 / 5
    rotation = interpretation.varimax(loadings)
    assert_allclose(rotation.T @ rotation, np.eye(ndim), atol=1e-12)
    ours, theirs = loadings @ rotation, rotate_factors(loadings, "varimax")[0]
    assert (ours**2).var(axis=0).sum() == pytest.approx((theirs**2).var(axis=0).sum())


def test_varimax_leaves_the_worst_basis():
    loadings = np.array([[1.0, 1], [1, -1], [0, 0]])
    turned = np.abs(loadings @ interpretation.varimax(loadings))
    assert_allclose(np.sort(turned[:2]), [[0, 2**0.5]] * 2, atol=1e-12)


def test_rotation_changes_only_the_basis(results):
    rotated = results.rotate("varimax")
    assert_allclose(
        np.sort(rotated.standardized_params.loc[["a", "b"]].abs()), [[0, 1]] * 2, 0, 0.1
    )
    assert rdr.subspace_distance(rotated, results) < 1e-12
    assert_array_equal(rotated.predict(), results.predict())
    assert_allclose(rotated.importance, results.importance)
    assert_allclose(rotated.rotate().params, rotated.params, atol=1e-10)
    assert "varimax" in str(rotated.summary())
    assert "varimax" not in str(results.summary())
    with pytest.raises(ValueError, match="'varimax'"):
        results.rotate("promax")


def test_plots_follow_a_rotation(results):
    rotated = results.rotate()
    drawn = [points.get_offsets() for points in rotated.plot_variates(dims=2).axes[0].collections]
    (points,) = (each for each in drawn if len(each) == results.nobs)
    assert_allclose(np.sort(points[:, 0]), np.sort(rotated.variates["dir2"]), atol=1e-9)


def test_a_rotation_is_saved(results):
    rotated, buffer = results.rotate(), io.BytesIO()
    rotated.save(buffer)
    loaded = rdr.load(io.BytesIO(buffer.getvalue()))
    assert_array_equal(loaded.params, rotated.params)
    assert_allclose(loaded.predict(), results.predict(), atol=1e-6)
    assert str(loaded.summary()) == str(rotated.summary())


def test_errors_and_influence_follow_a_rotation(results):
    rotated = results.rotate()
    rotation = np.linalg.lstsq(results.params, rotated.params, rcond=None)[0]
    assert abs(rotation[0, 1]) > 0.1
    assert_allclose(rotated.correlations, results.correlations.to_numpy() @ rotation, atol=0.02)
    assert_allclose(rotated.test_predictors().table, results.test_predictors().table, rtol=1e-6)

    mixing = np.kron(rotation, np.eye(len(results.params)))
    before, after = (fit.get_influence("approx") for fit in (results, rotated))
    assert_allclose(after.esif, before.esif.to_numpy() @ mixing, atol=1e-8)
    point = 1.0, make_frame().iloc[0]
    expected = before.influence_function(*point).to_numpy() @ rotation
    assert_allclose(after.influence_function(*point), expected, atol=1e-8)
    # Outside the subspace, an error is close to the spread of the rows' influence.
    spreads = (after.esif.std() / np.sqrt(results.nobs)).unstack(0)
    assert_allclose(rotated.bse.loc[["c", "d"]], spreads.loc[["c", "d"]], rtol=0.25)


@pytest.mark.parametrize("penalty", ["ridge", "sparse"])
def test_more_columns_than_rows(penalty):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 120))
    x[:, :6] += 2 * rng.normal(size=(80, 1))
    y = x[:, 0] + x[:, 1] + 0.3 * rng.normal(size=80)
    clean = x.copy()
    x[5, 4], x[:, -1] = 1e7, 3
    fit = rdr.RenyiDR(y, x, penalty=penalty).fit(1)
    expected = np.corrcoef(clean[:, :-1].T, fit.transform(clean).T)[:-1, -1:]
    assert_allclose(fit.correlations[:-1], expected, atol=0.1)
    assert fit.correlations.iloc[-1].isna().all()
    assert fit.importance.to_numpy().argmax() < 6
    assert set(fit.importance.index[fit.importance > 0]) == set(fit.selected)

    table = fit.table()
    assert len(table.layout.body) == min(len(fit.selected), 30)
    assert "p-value" not in str(table)
    angle = np.arccos(np.corrcoef(clean[:, 7], fit.transform(clean).iloc[:, 0])[0, 1])
    assert rdr.subspace_distance(fit, np.eye(120)[7]) == pytest.approx(np.sin(angle), abs=0.02)
