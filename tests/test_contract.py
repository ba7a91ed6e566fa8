"""What all models promise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from statsmodels.base.model import Model, Results
from statsmodels.iolib.summary import Summary

import rdr
from tests.conftest import MODELS, make_frame

FORMULA = "y ~ a + b + c + d + g"
NAMES = ["a", "b", "c", "d", "g[T.v]", "g[T.w]"]


def test_finds_a_plain_direction(model):
    results = model.from_formula(FORMULA, make_frame(3000)).fit(1)
    assert rdr.subspace_distance(results, [1, 1, 0, 0, 0, 0]) < 0.2
    assert results.standardized_params["dir1"][["a", "b"]].tolist() == pytest.approx(
        [0.707] * 2, abs=0.1
    )


def test_results_are_labelled(model, frame):
    results = model.from_formula(FORMULA, frame).fit(2)
    assert isinstance(results.model, Model)
    assert isinstance(results, Results)
    assert isinstance(results.summary(), Summary)
    assert (results.ndim, results.nobs, results.converged) == (2, 150, True)
    assert results.model.exog_names == NAMES
    for table in results.params, results.standardized_params, results.bse:
        assert (list(table.index), list(table.columns)) == (NAMES, ["dir1", "dir2"])
    for table in results.variates, results.fittedvalues, results.resid:
        assert table.index.equals(frame.index)
    assert list(results.test_predictors().table["df"].items()) == [
        *((t, 2) for t in "abcd"),
        ("g", 4),
    ]
    assert_allclose(results.conf_int().loc["dir2"].mean(axis=1), results.params["dir2"])


def test_variates_are_the_centred_linear_combinations(model, frame):
    x = frame[list("abcd")]
    results = model(frame.y, x).fit(2)
    assert np.ptp((x @ results.params - results.variates).to_numpy(), axis=0).max() < 1e-10
    assert_allclose(results.variates.cov(), np.eye(2), atol=0.15)
    assert_allclose(results.standardized_params, results.params.mul(x.std(), axis=0), rtol=0.1)
    assert_allclose(model(frame.y.values, x.values).fit(2).params, results.params)


@pytest.mark.parametrize("make", [*MODELS, lambda y, x: rdr.RenyiDR(y, x, variant="published")])
@settings(max_examples=6)
@given(
    st.integers(0, 999),
    st.permutations(range(5)),
    st.lists(st.integers(-12, 12), min_size=5, max_size=5),
    st.booleans(),
)
def test_order_and_units_change_nothing(make, seed, columns, powers, tied):
    frame = make_frame(90, seed)
    x = np.c_[frame[list("abcd")], frame.g == "u"]
    y = frame.y.round().to_numpy() if tied else frame.y.to_numpy()
    rows, units = np.random.default_rng(seed).permutation(90), 10.0 ** np.array(powers)
    moved = make(y[rows], ((x + 100) * units)[rows][:, columns]).fit(2)
    assert_allclose(moved.variates, make(y, x).fit(2).variates.to_numpy()[rows], atol=2e-4)


def test_exact_influence_is_dropping_the_row(model):
    frame = make_frame(100)
    results = model.from_formula("y ~ a + b + c", frame).fit(1)
    influence = results.get_influence("exact")
    start = {"start_params": results.params} if model is rdr.RenyiDR else {}
    for label in [*frame.index[:5], influence.sif.idxmin()]:
        without = model.from_formula("y ~ a + b + c", frame.drop(label)).fit(1, **start)
        expected = -99 * rdr.subspace_distance(results, without, "benasseni")
        assert influence.sif[label] == pytest.approx(expected, rel=0.03, abs=0.005)


def test_auto_influence_is_close_to_exact(model, frame):
    results = model.from_formula(FORMULA, frame).fit(1)
    auto, exact = results.get_influence(), results.get_influence("exact")
    assert auto.sif.corr(exact.sif, "spearman") > 0.9
    assert results.get_influence("approx").sif.corr(exact.sif, "spearman") > 0.8
    assert auto.sif.idxmin() == exact.sif.idxmin()
    assert_allclose(auto.sif[auto.refitted], exact.sif[auto.refitted])


def test_every_diagnostic_runs_and_plots(model):
    results = model.from_formula("y ~ a + b + c", make_frame(80)).fit(1)
    influence = results.get_influence("approx")
    assert np.isfinite(influence.summary_frame().to_numpy(float)).all()
    plots = [
        results.plot_variates,
        results.plot_loadings,
        influence.plot_index,
        influence.plot_influence,
    ]
    for method in "cv", "sif", "bootstrap":
        chosen = results.select_dimension(method, max_dim=2, resamples=8)
        assert chosen.ndim in chosen.table.index
        assert f"dimension {chosen.ndim}" in str(chosen.summary())
        plots.append(chosen.plot)
    assert results.test_dimension(1, method="permutation", permutations=199).ndim == 1
    for plot in plots:
        ax = Figure().subplots()
        assert plot(ax=ax) is ax.figure
        assert ax.get_xlabel()
        assert ax.get_ylabel()


def test_fit_chooses_a_dimension_and_says_how(model):
    results = model.from_formula("y ~ a + b + c + d", make_frame(400)).fit()
    assert results.ndim >= 1
    assert "chosen by" in str(results.summary())


def test_noise_has_no_structure(model):
    rng = np.random.default_rng(4)
    y, x = rng.normal(size=200), rng.normal(size=(200, 5))
    results = pickle.loads(pickle.dumps(model(y, x).fit()))
    assert results.params.shape == (5, 0)
    assert "No structure" in str(results.summary())
    assert_allclose(results.predict(x[:3]), np.median(y), atol=0.25)
    with pytest.raises(ValueError, match="No structure"):
        results.get_influence()


def test_the_frame_and_the_result_are_independent(model, frame):
    before, new = frame.copy(), frame.head(3).copy()
    fitted = model.from_formula("y ~ center(a) + b + g", frame)
    expected = fitted.fit(1).predict(new)
    pd.testing.assert_frame_equal(frame, before)
    frame.loc[:, ["a", "b", "y"]] = 0.0
    results = fitted.fit(1)
    params = results.params
    params.iloc[0, 0] = 99
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(results)).predict(new), expected)
    pd.testing.assert_series_equal(results.predict(new), expected)


AWKWARD = {
    "one cell of 1e300": lambda f: f.assign(c=np.r_[1e300, f.c.iloc[1:]]),
    "a response of 1e300": lambda f: f.assign(y=np.r_[1e300, f.y.iloc[1:]]),
    "a huge offset": lambda f: f.assign(a=f.a + 1e12, y=f.y + 1e12),
    "a mostly-zero column": lambda f: f.assign(c=f.c * (f.d > 1.3)),
    "a level of one row": lambda f: f.assign(g=["lone", *f.g.iloc[1:]]),
    "duplicate rows": lambda f: pd.concat([f.head(25)] * 6),
    "a rare class": lambda f: f.assign(y=np.arange(len(f)) < 2),
    "barely enough rows": lambda f: f.head(7).drop(columns="g"),
    "one predictor": lambda f: f[["y", "a"]],
    "dummies only": lambda f: f[["y", "g"]].assign(h=f.a > 0),
    "most rows on a plane": lambda f: f.assign(c=np.where(f.d > 1.5, f.c, f.a + f.b)),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_give_finite_results(model, case):
    frame = AWKWARD[case](make_frame(70))
    results = model.from_formula("y ~ .", frame).fit(1)
    tables = [results.params, results.bse, results.variates, results.resid]
    tables += [results.get_influence().summary_frame(), results.test_predictors().table["pvalue"]]
    for table in tables:
        assert np.isfinite(table.to_numpy(float)).all()
    assert "nan" not in str(results.summary())
    chosen = results.model.fit()
    assert np.isfinite(chosen.resid).all()
    if chosen.ndim:
        assert_allclose(chosen.params, results.model.fit(chosen.ndim).params)


@pytest.mark.parametrize("robust", [rdr.RenyiDR, rdr.WIRE, rdr.SIME])
@pytest.mark.parametrize("case", ["one cell of 1e300", "a response of 1e300"])
def test_one_gross_value_barely_moves_a_robust_fit(robust, case, frame):
    clean, spoiled = (
        robust.from_formula(FORMULA, f).fit(1) for f in (frame.iloc[1:], AWKWARD[case](frame))
    )
    assert rdr.subspace_distance(clean, spoiled) < 0.08
    assert spoiled.get_influence("approx").outlyingness.idxmax() == "row0"


@pytest.mark.parametrize(
    ("ndim", "error"), [(0, ValueError), (7, ValueError), (1.5, TypeError), (True, TypeError)]
)
def test_bad_ndim(model, frame, ndim, error):
    with pytest.raises(error, match="ndim"):
        model.from_formula(FORMULA, frame).fit(ndim)


def test_rounding_error_does_not_break_ties(model, frame):
    noisy = frame.assign(
        q=np.repeat([0.3, 0.1 + 0.2, 1, 2], [55, 55, 20, 20]),
        g=frame.g.astype(pd.CategoricalDtype(list("wvu"))),
    )
    expected = model.from_formula("y ~ a + b + q + g", noisy.round(12)).fit(1)
    results = model.from_formula("y ~ a + b + q + C(g, Poly)", noisy).fit(1)
    assert_allclose(results.variates, expected.variates, atol=1e-4)


def test_misspelt_keywords(model, frame):
    with pytest.raises(TypeError, match="mising"):
        model.from_formula(FORMULA, frame, mising="drop")
    with pytest.raises(TypeError, match="n_dim"):
        model.from_formula(FORMULA, frame).fit(n_dim=1)
