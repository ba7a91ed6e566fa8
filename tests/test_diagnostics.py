"""Influence, inference, dimension and alpha."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import orthogonal_procrustes, subspace_angles

import rdr
from rdr.datasets import make_study1, make_study2
from rdr.diagnostics.permutation import null_shuffles
from tests.conftest import make_frame


def fit(draw, ndim=None, **settings):
    return rdr.RenyiDR.from_formula("y ~ .", draw.data, **settings).fit(ndim)


@pytest.fixture(scope="module")
def study2():
    return fit(make_study2(rng=1), 2)


@pytest.mark.parametrize("method", ["direct", "successive"])
def test_equations_8_to_10_by_brute_force(method):
    frame = make_frame(80).drop(columns="g").assign(y=lambda f: f.a + f.b**2 + f.y / 9)
    results = rdr.RenyiDR.from_formula("y ~ .", frame, variant="published").fit(2, method)
    influence, root = (
        results.get_influence("exact"),
        np.linalg.cholesky(frame[list("abcd")].cov()).T,
    )
    full = root @ results.params.to_numpy()
    for label in frame.index[:6]:
        model = rdr.RenyiDR.from_formula("y ~ .", frame.drop(label), variant="published")
        basis = np.linalg.qr(root @ model.fit(2, method, results.params).params.to_numpy())[0]
        coefficient = 1 - np.linalg.norm(full - basis @ basis.T @ full, axis=0).mean()
        assert influence.sif[label] == pytest.approx(79 * (coefficient - 1), rel=0.03)
        esif = 79 * np.linalg.solve(root, full - basis @ orthogonal_procrustes(basis, full)[0])
        assert_allclose(influence.esif.loc[label], esif.T.ravel(), atol=0.04 * np.abs(esif).max())


def test_exact_influence_is_a_refit_from_the_estimate():
    errors, moves = [], []
    for seed in range(6):
        data = make_study2(rng=seed).data
        results = rdr.RenyiDR.from_formula("y ~ .", data).fit(2)
        moves.append(rdr.subspace_distance(results, results.model.fit(start_params=results.params)))
        sif, full = results.get_influence("exact").sif, results.estimate.basis
        for label in data.index[:10]:
            refit = rdr.RenyiDR.from_formula("y ~ .", data.drop(label)).fit(
                2, "direct", results.params
            )
            basis = np.linalg.qr(
                results.estimate.white.whitening.to_whitened(refit.params.to_numpy())
            )[0]
            moved = np.linalg.norm(full - basis @ basis.T @ full, axis=0).mean()
            errors.append(abs(sif[label] / (-299 * moved) - 1))
    # A few refits choose a neighbouring prior, or find a neighbouring local maximum.
    assert np.median(moves) < 1e-4
    assert max(moves) < 0.01
    assert np.median(errors) < 0.01
    assert np.quantile(errors, 0.75) < 0.05


@pytest.mark.parametrize("variant", ["refined", "published"])
def test_newton_steps_track_refits(variant):
    results = fit(make_study1(200, rng=0), 1, variant=variant)
    approx, exact = results.get_influence("approx"), results.get_influence("exact")
    assert (approx.method, exact.method) == ("approx", "exact")
    assert approx.sif.corr(exact.sif, "spearman") > 0.98
    assert np.median(np.abs(approx.sif / exact.sif - 1)) < 0.1


def test_auto_stays_right_above_the_true_dimension():
    results = fit(make_study1(150, rng=3), 3)
    auto = results.get_influence()
    assert auto.sif.corr(results.get_influence("exact").sif) > 0.97
    assert f"{auto.refitted.sum()} refitted" in repr(auto)


def test_influence_function_matches_a_real_row_among_many():
    frame = make_frame(900).drop(columns="g")
    point = pd.Series({"a": 0.5, "b": -0.2, "c": 1.5, "d": -1.0, "y": 3.6}, name="new")
    for make in rdr.RenyiDR, rdr.PHD:
        results = make.from_formula("y ~ .", frame).fit(1)
        added = make.from_formula("y ~ .", pd.concat([frame, point.to_frame().T])).fit(1)
        function = results.get_influence("approx").influence_function(point.y, point)
        change = 901 * (added.params - results.params)
        assert_allclose(function.loc[["c", "d"]], change.loc[["c", "d"]], rtol=0.15)


def test_a_gross_response_has_almost_no_influence():
    results = fit(make_study1(rng=0), 1)
    influence, x = results.get_influence("approx"), pd.Series(1.0, results.params.index)
    x["x2"] = -1.0
    gross, mild = (np.linalg.norm(influence.influence_function(y, x)) for y in (1000, 0))
    assert gross < mild / 5


def test_spoiled_rows_are_the_strange_ones():
    draw = make_study1(rng=4)
    strangest = fit(draw, 1).get_influence("approx").outlyingness.nlargest(draw.spoiled.sum())
    assert draw.spoiled[strangest.index].mean() > 0.88


def test_baseball_entry_errors_are_found(hitters):
    results = rdr.RenyiDR.from_formula("np.log(Salary) ~ .", hitters).fit(1)
    strangest = set(results.get_influence("approx").outlyingness.nlargest(10).index)
    assert {"Steve Sax", "Jeffrey Leonard", "Terry Kennedy", "Mike Schmidt"} <= strangest


@pytest.mark.parametrize("method", ["cv", "sif", "bootstrap"])
def test_each_method_finds_two_dimensions(study2, method):
    assert study2.select_dimension(method, 3, resamples=20).ndim == 2


def test_fit_finds_the_dimension():
    assert [fit(make(rng=seed)).ndim for make in (make_study1, make_study2) for seed in (0, 1)] == [
        1,
        1,
        2,
        2,
    ]


def test_duplicated_noise_is_still_noise():
    rng = np.random.default_rng(0)
    rows = np.tile(np.arange(80), 4)
    assert rdr.RenyiDR(rng.normal(size=80)[rows], rng.normal(size=(80, 4))[rows]).fit().ndim == 0


def test_permutation_tests_stop_at_the_truth():
    tests = fit(make_study2(rng=0), 2).test_dimension(permutations=19)
    assert tests.ndim == 2
    assert tests.table["pvalue"].tolist()[:2] == [0.05, 0.05]


def test_permutation_tests_keep_their_level_on_skewed_noise():
    rng = np.random.default_rng(0)
    fits = (rdr.WIRE(rng.normal(size=80), rng.exponential(size=(80, 3))).fit(1) for _ in range(150))
    assert np.mean([results.test_dimension(1, permutations=19).ndim for results in fits]) < 0.1


def test_permutations_keep_a_curved_relation_among_the_predictors():
    def rejects(seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-2, 2, (300, 3))
        x[:, 1] += 0.3 * x[:, 0] ** 2  # Its slice means now vary, though y depends on x1 alone.
        results = rdr.SIR(x[:, 0] + 0.5 * rng.normal(size=300), x).fit(1)
        return results.test_dimension(2, method="permutation", permutations=19).ndim > 1

    assert np.mean([rejects(seed) for seed in range(100)]) <= 0.1


def test_the_null_sample_fits_no_better_than_the_true_variates():
    gains = []
    for seed in range(8):
        draw = make_study2(rng=seed)
        results = fit(draw, 2)
        estimator, white = results.estimator, results.estimate.white
        null = null_shuffles(estimator, white, 2).white
        truth = estimator.objective(white, white.whitening.to_whitened(draw.basis.to_numpy()))
        gains.append([results.objective - truth, estimator.objective(null, np.eye(10, 2)) - truth])
    fitted, left_out = np.mean(gains, axis=0)
    assert left_out < 0 < fitted


def test_select_alpha_returns_the_fit_with_the_least_area():
    draw = make_study1(120, rng=0)
    chosen = fit(draw, 1).select_alpha([0.9, 0.3], rule="least")
    refit = fit(draw, 1, alpha=chosen.alpha)
    sizes = np.sort(np.abs(refit.get_influence("approx").sif))
    assert chosen.auc.min() == pytest.approx(np.sum(sizes[1:] + sizes[:-1]) / 2)
    assert_allclose(chosen.results.params, refit.params)
    assert chosen.results.model.alpha == chosen.alpha


def test_distances_are_functions_of_the_principal_angles():
    a, b = np.random.default_rng(0).normal(size=(2, 6, 2))
    angles = subspace_angles(a, b)
    assert rdr.subspace_distance(a, b) == pytest.approx(np.sin(angles.max()))
    assert rdr.subspace_distance(a, b, "hotelling") == pytest.approx(1 - np.cos(angles).prod())
    assert rdr.subspace_distance([1, 0], [1, 1e-12]) == pytest.approx(1e-12, rel=1e-3, abs=0)
    assert rdr.subspace_distance(np.eye(3)[:, :2], np.eye(3)[:, 1:], "benasseni") == pytest.approx(
        0.5
    )
    assert rdr.subspace_distance(a, a[:, 0]) < 1e-14


def test_compare_matches_predictors_by_name(frame):
    fits = [rdr.SIR.from_formula(f, frame).fit(1) for f in ("y ~ a + b + c", "y ~ c + b + a")]
    fits.append(rdr.PHD.from_formula("y ~ a + b + c", frame).fit(2))
    comparison = rdr.compare(fits)
    assert comparison.distances.loc["SIR (1)", "SIR (2)"] < 1e-10
    assert comparison.distances.loc["SIR (1)", "PHD"] == pytest.approx(
        rdr.subspace_distance(fits[0], fits[2])
    )
    assert_allclose(comparison.params["SIR (2)"], fits[0].standardized_params)
    with pytest.raises(ValueError, match="different predictors: c"):
        rdr.subspace_distance(fits[0], rdr.SIR.from_formula("y ~ a + b", frame).fit(1))


def test_a_slow_permutation_test_stops_once_its_verdict_is_settled():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1100, 3))
    tests = rdr.RenyiDR(x[:, 0] + 0.5 * rng.normal(size=1100), x).fit(1).test_dimension()
    assert tests.ndim == 1
    first, second = tests.table["permutations"]
    assert first == 39 > second


def test_influence_is_the_same_block_by_block(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(101, 4))
    results = rdr.DR(x[:, 0] + x[:, 1] ** 2 + rng.normal(size=101), x).fit(2)
    whole = results.get_influence("approx")
    expected = whole.sif, whole.esif
    monkeypatch.setattr("rdr.diagnostics.influence.BLOCK_SIZE", 60)
    blocked = results.get_influence("approx")
    assert_allclose(blocked.sif, expected[0])
    assert_allclose(blocked.esif, expected[1], atol=1e-12)
