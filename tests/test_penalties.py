"""Penalised fits, as a user meets them."""

import io
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rdr
from rdr.exceptions import DataError, LimitError
from rdr.penalties import Penalty, Ridge, Sparse
from tests.test_penalty_parts import spectra

TRUE = ["g3", "g40", "g77"]


def genes(n=120, p=150, seed=0, link=lambda u: np.exp(u / 2)):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("g")
    return frame.assign(y=link(frame[TRUE].sum(axis=1)) + 0.2 * rng.normal(size=n))


def fit(frame, ndim=None, **settings):
    return rdr.RenyiDR.from_formula("y ~ .", frame, **settings).fit(ndim)


@pytest.fixture(scope="module")
def sparse():
    return fit(genes())


@pytest.fixture(scope="module")
def dense():
    rng = np.random.default_rng(1)
    x = spectra(400, rng) + 0.3 * rng.normal(size=(400, 120))
    u = x @ np.sin(np.linspace(0, 14, 120))
    y = u / u.std() + 0.1 * rng.normal(size=400)
    return rdr.RenyiDR(y[:70], x[:70]).fit(), x[70:], y[70:]


def test_the_default_finds_a_sparse_direction(sparse):
    assert sparse.ndim == 1
    assert sparse.penalty == Sparse()
    assert set(TRUE) <= set(sparse.selected)
    assert len(sparse.selected) <= 5
    truth = sparse.params.index.isin(TRUE) * 1.0
    assert rdr.subspace_distance(sparse.params.to_numpy(), truth) < 0.12


def test_a_subset_is_the_unpenalised_fit_to_its_columns(sparse):
    plain = fit(genes()[[*sparse.selected, "y"]], 1, penalty=None)
    assert_allclose(sparse.variates, plain.variates, atol=1e-3)


def test_the_default_shrinks_a_dense_direction(dense):
    results, x, y = dense
    assert results.penalty == Ridge()
    assert len(results.selected) == 120
    assert np.std(results.predict(x) - y) < 0.3


def test_predictions_may_pass_the_range_but_quantiles_may_not(dense):
    results, x, y = dense
    seen, predicted = results.model.endog, results.predict(x)
    beyond = (y > seen.max()) | (y < seen.min())
    floor = np.abs(y - np.clip(y, seen.min(), seen.max()))[beyond].mean()
    assert np.abs(predicted - y)[beyond].mean() < floor
    assert results.predict(x, quantile=0.9).max() <= seen.max()
    positive = rdr.RenyiDR(seen - seen.min() + 0.01, results.model.exog, penalty="ridge").fit(1)
    assert positive.predict(3 * x).min() == 0


def test_bad_cells_spoil_neither_a_dense_fit_nor_its_predictions(dense):
    clean, x, y = dense
    rng = np.random.default_rng(2)

    def spoiled(values):
        return np.where(rng.random(values.shape) < 0.02, 999, values)

    results = rdr.RenyiDR(clean.model.endog, spoiled(clean.model.exog), penalty="ridge").fit(1)
    assert np.std(results.predict(spoiled(x)) - y) < 1.2 * np.std(clean.predict(x) - y)


def test_a_symmetric_link_is_found_among_bad_cells_and_responses():
    frame, rng = genes(240, 260, link=np.square), np.random.default_rng(3)
    frame = frame.mask(rng.random(frame.shape) < 0.01, 30 * rng.normal(size=frame.shape))
    results = fit(frame, 1, penalty="sparse")
    assert rdr.subspace_distance(results.params.to_numpy(), results.params.index.isin(TRUE)) < 0.12


@pytest.mark.parametrize("sign", [1, -1])
def test_a_symmetric_link_is_found_along_a_dense_direction(sign):
    rng = np.random.default_rng(10)
    x, truth = rng.normal(size=(400, 100)), rng.normal(size=100) / 10
    y = sign * (x @ truth) ** 2 + 0.3 * rng.normal(size=400)
    results = rdr.RenyiDR(y, x, penalty="ridge").fit(1)
    assert rdr.subspace_distance(results.params.to_numpy(), truth) < 0.3


def test_a_sparse_symmetric_link_is_found_among_clustered_rows():
    rng = np.random.default_rng(11)
    x = rng.normal(size=(160, 200)) + 1.5 * rng.normal(size=(8, 200))[np.arange(160) % 8]
    u = x[:, :5] @ [1, -1, 1, -1, 1]
    results = rdr.RenyiDR(((u - u.mean()) / u.std()) ** 2 + 0.3 * rng.normal(size=160), x).fit()
    assert set(results.select_predictors(0.01).selected) == {"x1", "x2", "x3", "x4", "x5"}


def test_far_cells_are_kept_only_if_the_response_follows_them():
    rng = np.random.default_rng(12)
    clean = rng.normal(size=(150, 160))
    far = np.where(rng.random(clean.shape) < 0.02, 8 * np.sign(clean), clean)
    for truth, sound in (far, True), (clean, False):
        y = truth[:, :4].sum(axis=1) + 0.5 * rng.normal(size=150)
        results = rdr.RenyiDR(y, far, penalty=Sparse(0.2)).fit(1)
        linear = (far - results.solution.center) @ results.params.to_numpy()
        assert np.allclose(results.transform(far), linear) == sound


def test_a_direction_that_acts_only_on_a_correlation_is_found():
    frame, rng = genes(240, 250), np.random.default_rng(13)
    first, other = rng.normal(size=(2, 240))
    correlation = np.tanh(frame.g3 + frame.g40)
    second = correlation * first + np.sqrt(1 - correlation**2) * other
    results = rdr.RenyiDR(np.column_stack([first, second]), frame.drop(columns="y")).fit()
    assert results.ndim == 1
    assert set(results.select_predictors(0.01).selected) == {"g3", "g40"}


@pytest.mark.parametrize("argument", ["weights", "groups"])
def test_weights_and_clusters_let_in_no_chance_terms(argument):
    frame, rng = genes(240, 250, link=lambda u: u), np.random.default_rng(14)
    values = rng.lognormal(size=240) if argument == "weights" else np.arange(240) // 5
    if argument == "groups":
        frame.iloc[:, 100:250] = frame.iloc[5 * values, 100:250].to_numpy()
        frame["y"] += rng.normal(size=48)[values]
    results = fit(frame, 1, penalty="sparse", **{argument: values})
    assert set(TRUE) <= set(results.selected)
    assert len(results.selected) <= 4


def test_a_factor_is_kept_or_dropped_whole():
    frame, rng = genes(), np.random.default_rng(4)
    frame = frame.assign(f=rng.choice(list("abcd"), 120), idle=rng.choice(list("abcd"), 120))
    frame["y"] = frame.g3 + 2 * (frame.f == "b") + 0.3 * rng.normal(size=120)
    for penalty in "sparse", Sparse(0.3):
        results = fit(frame, 1, penalty=penalty)
        loadings = results.params["dir1"]
        assert loadings.filter(like="f[").all()
        assert not loadings.filter(like="idle").any()
        assert "f" in results.selected


@pytest.mark.parametrize("copies", [1, 3])
def test_noise_has_no_structure(copies):
    results = fit(pd.concat([genes(60, 90, link=lambda u: 0)] * copies, ignore_index=True))
    assert results.ndim == 0
    assert results.select_predictors().selected == []
    assert "No structure" in results.summary().as_text()


def test_plentiful_rows_and_the_published_variant_get_no_penalty(frame):
    results = fit(frame, 1)
    assert results.penalty is None
    assert not results.penalty_scores
    assert results.selected == list("abcdg")
    assert_array_equal(results.params, fit(frame, 1, penalty=None).params)
    assert fit(genes(100, 80).iloc[:, 60:], 1, variant="published").penalty is None


def test_no_penalty_is_kept_unless_one_is_clearly_better():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(70, 8))
    results = rdr.RenyiDR(x.sum(axis=1) + 0.5 * rng.normal(size=70), x).fit(1)
    assert results.penalty is None
    assert set(results.penalty_scores) == {"no penalty", "best subset", "ridge", "lasso"}
    assert np.isfinite(results.bse).all(axis=None)


def test_units_and_order_do_not_matter(sparse):
    frame = genes().sample(frac=1, random_state=0).iloc[:, ::-1]
    frame = frame.assign(g3=1e9 * frame.g3 + 1e10, g40=-1e-9 * frame.g40)
    results = fit(frame)
    assert set(results.selected) == set(sparse.selected)
    assert_allclose(results.variates.sort_index(), sparse.variates, atol=1e-3)


def test_constant_and_duplicate_columns_are_set_aside_and_counted(sparse):
    frame = genes()
    results = fit(frame.assign(zero=0, five=5.0, twin=3 - 2 * frame.g3))
    assert_allclose(results.params, sparse.params.reindex(results.params.index).fillna(0))
    assert "2 constant and 1 duplicate" in " ".join(results.summary().as_text().split())
    assert len(results.get_influence("approx").summary_frame()) == 120


def test_mistakes_in_a_narrow_table_are_still_refused(frame):
    with pytest.raises(DataError, match=r"collinear.*ridge"):
        fit(frame.assign(twin=frame.a))
    with pytest.raises(DataError, match="too few rows"):
        fit(frame.assign(name=pd.Categorical(frame.index)))
    assert fit(frame.assign(twin=frame.a), 1, penalty="ridge").params.loc["twin"].item() == 0


def test_other_fits_point_to_the_penalties():
    frame = genes()
    with pytest.raises(DataError, match=r"too few rows.*RenyiDR with penalty"):
        rdr.SIR.from_formula("y ~ .", frame)
    for settings in {"penalty": None}, {"variant": "published"}:
        with pytest.raises(DataError, match="too few rows"):
            fit(frame, **settings)
    with pytest.raises(ValueError, match="'auto', 'ridge', 'sparse'"):
        fit(frame, penalty="lasso")
    with pytest.raises(ValueError, match="start_params"):
        rdr.RenyiDR.from_formula("y ~ .", frame).fit(start_params=np.ones(150))


def test_too_many_columns_are_refused():
    from scipy.sparse import csr_array

    with pytest.raises(LimitError, match="50,000 columns"):
        rdr.RenyiDR(np.arange(20), csr_array((20, 50_001)))


def test_no_naive_inference_is_offered(sparse):
    text = sparse.summary().as_text()
    assert "best subset" in text
    assert "P>|z|" not in text
    assert "g100" not in text
    with pytest.warns(UserWarning, match="no standard errors"):
        assert sparse.pvalues.isna().all(axis=None)
    for call in sparse.cov_params, sparse.test_dimension, lambda: sparse.wald_test("g3 = 0"):
        with pytest.raises(ValueError, match=r"select_"):
            call()


def test_selection_finds_the_true_terms(sparse, frame):
    selection = sparse.select_predictors(fdr=0.05)
    assert set(selection.selected) == set(TRUE)
    assert len(selection.table) == 150
    assert "3 of 150" in selection.summary().as_text()
    assert selection.plot().axes[0].get_xscale() == "log"
    assert set(rdr.SIR.from_formula("y ~ .", frame).fit(1).select_predictors(0.01).selected) == {
        "a",
        "b",
    }


def test_terms_named_beforehand_are_tested_at_their_level(sparse):
    pvalues = sparse.test_predictors([f"g{j}" for j in range(80, 150)]).table["pvalue"]
    assert np.mean(pvalues < 0.05) < 0.1
    assert 0.4 < pvalues.mean() < 0.7


def test_a_stand_in_is_not_selected():
    frame = genes(seed=6)
    frame["echo"] = frame.g3 + frame.g40 + 0.3 * np.random.default_rng(6).normal(size=120)
    assert "echo" not in fit(frame, 1, penalty="sparse").select_predictors().selected


def test_no_wavelength_of_a_smooth_spectrum_is_singled_out():
    rng = np.random.default_rng(7)
    x = spectra(100, rng)
    x[:8] *= 4  # Far rows lose weight, so the columns' plain means are not 0.
    results = rdr.RenyiDR(x[:, 30] + rng.normal(size=100), x, penalty="ridge").fit(1)
    assert (results.test_predictors(["x20", "x31", "x70"]).table["pvalue"] == 1).all()


def test_a_class_of_one_row_survives_the_folds():
    x = np.random.default_rng(8).normal(size=(30, 40))
    probabilities = rdr.RenyiDR(np.arange(30) == 3, x).fit(1).predict_proba()
    assert_allclose(probabilities.sum(axis=1), 1)


def test_a_cold_refit_ignores_the_rows_without_weight(sparse):
    estimator, white = sparse.estimator, sparse.estimate.white
    kept = np.arange(120) % 4 > 0
    response = white.response.take(np.where(kept, np.arange(120), 1))
    other = estimator.whiten(white.sample.with_response(response).reweighted(kept))
    first, second = estimator.fit(white.reweighted(kept), 1), estimator.fit(other, 1)
    assert_allclose(np.abs(first.params), np.abs(second.params), atol=0.02)


def test_outliers_and_influence_work():
    frame = genes(link=lambda u: u)
    frame.loc[7, "y"] += 15
    results = fit(frame, 1, penalty="sparse")
    assert results.outlier_test()["outlier"][7]
    exact, approx = (results.get_influence(method).sif for method in ("exact", "approx"))
    assert np.corrcoef(exact, approx)[0, 1] > 0.8


def test_classes_get_probabilities():
    frame = genes(300)
    frame["y"] = frame[TRUE].idxmax(axis=1)
    results = fit(frame[:120])
    assert results.ndim == 2
    assert np.mean(results.predict_proba(frame[120:]).idxmax(axis=1) == frame.y[120:]) > 0.85


def test_saved_results_are_the_same(sparse, dense):
    for results, new in (sparse, genes(seed=9)), dense[:2]:
        file = io.BytesIO()
        results.save(file)
        file.seek(0)
        for copy in rdr.load(file), pickle.loads(pickle.dumps(results)):
            assert (copy.penalty, copy.selected) == (results.penalty, results.selected)
            assert_array_equal(copy.transform(new), results.transform(new))
        assert_allclose(copy.predict(new), results.predict(new), atol=1e-8)
        assert results.plot_loadings().axes


def test_a_model_from_before_penalties_has_none(frame):
    record = rdr.RenyiDR.from_formula("y ~ .", frame)._record()
    del record["settings"]["penalty"]
    assert rdr.RenyiDR._restore(record).penalty is None


def test_a_penalty_of_ones_own(dense):
    class Truncation(Penalty):
        def path(self, x, y, terms):
            left, sizes, right = np.linalg.svd(x, full_matrices=False)
            steps = right[:20].T * (y @ left[:, :20] / sizes[:20])
            return np.cumsum(steps, axis=1), np.cumsum(left[:, :20] ** 2, axis=1)

    ridge, x, y = dense
    results = rdr.RenyiDR(ridge.model.endog, ridge.model.exog, penalty=Truncation()).fit(1)
    assert np.std(results.predict(x) - y) < 0.35
    assert "Truncation" in results.summary().as_text()


def test_memory_is_linear_in_the_columns():
    frame = genes(40, 2000, link=lambda u: u)
    model = rdr.RenyiDR(frame.pop("y"), frame, penalty=Sparse(0.5))
    tracemalloc.start()
    model.fit(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000**2 * 8 / 2


def test_gasoline_is_predicted_as_well_as_by_partial_least_squares(shared):
    x = pd.read_csv(Path(shared) / "gasoline.csv")
    y, new = x.pop("octane"), np.arange(60) % 4 == 0
    results = rdr.RenyiDR(y[~new], x[~new]).fit()
    assert np.sqrt(np.mean((results.predict(x[new]) - y[new]) ** 2)) < 0.3
