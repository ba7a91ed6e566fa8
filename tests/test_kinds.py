"""The Rényi estimator on censored times, several responses and strata."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.linalg import subspace_angles
from statsmodels.duration.survfunc import SurvfuncRight

import rdr
from rdr.diagnostics.refits import refit
from rdr.estimators.components import with_combinations
from rdr.estimators.renyi.held_out import fitted_ratios
from rdr.estimators.renyi.interval_kernel import IntervalKernelEstimate
from rdr.estimators.renyi.survival_model import SurvivalModel
from rdr.estimators.renyi.working_models import Margin
from rdr.exceptions import DataError, LimitError
from rdr.kernels import Gaussian
from rdr.sample.censored import Censored

AXES = np.eye(4)


def distance(first, second):
    return np.sin(subspace_angles(np.asarray(first), np.asarray(second)).max())


def draw(kind, n=200, seed=0, signal=1.0):
    """Return the arguments of a model whose subspace is the first axis."""
    rng = np.random.default_rng(seed)
    x, e, strata = rng.normal(size=(n, 4)), rng.normal(size=(3, n)), rng.integers(3, size=n)
    u = signal * x[:, 0]
    study = {}
    if "strata" in kind:  # The links cancel in the pooled rows, and the strata differ in x.
        u = np.choose(strata, [u, -u, np.abs(u)])
        x[:, 1] += 2 * strata
        study["strata"] = strata
    y = u + 0.4 * e[0] + 3 * study.get("strata", 0)
    if "censored" in kind:  # The censoring depends on another direction.
        limit = 1.5 * x[:, 2] + 0.3 * e[1] + 3 * study.get("strata", 0)
        y, study["status"] = np.minimum(y, limit), y <= limit
    elif "several" in kind:
        y = np.column_stack([y, np.cos(u) + 0.4 * e[1], e[2] > 0])
    elif "correlation" in kind:
        y = np.column_stack([e[0], np.tanh(u) * e[0] + e[1] / np.cosh(u), e[2]])
    elif "classes" in kind or "ordered" in kind:
        y = pd.Categorical(np.digitize(u + 0.3 * e[0], [-0.3, 0.6]), ordered="ordered" in kind)
    return {"endog": y, "exog": x, **study}


MAIN = ["censored", "several", "correlation", "strata"]
CROSSED = [f"strata {each}" for each in ("censored", "several", "classes", "ordered")]


def tied_times(n=40):
    rng = np.random.default_rng(1)
    return Censored(rng.integers(12, size=n).astype(float), events=rng.random(n) < 0.6)


def test_censored_ranks_are_kaplan_meier_estimates():
    times, counts = tied_times(), np.arange(40) % 3 + 1
    curve = SurvfuncRight(np.repeat(times.values, counts), np.repeat(times.events, counts))
    steps = np.r_[0, 1 - curve.surv_prob]
    before = steps[np.searchsorted(curve.surv_times, times.values)]
    after = steps[np.searchsorted(curve.surv_times, times.values, side="right")]
    expected = np.where(times.events, [before, after], [after, np.ones(40)])
    assert_allclose(times.rank_intervals(counts.astype(float)), expected, atol=1e-7)


def test_the_gradient_of_censored_ranks_matches_differences():
    times, rng = tied_times(), np.random.default_rng(2)
    weights, grad = rng.uniform(0.5, 2, 40), rng.normal(size=(2, 40))
    moved = [
        np.sum(grad * (times.rank_intervals(weights + h) - times.rank_intervals(weights - h)))
        for h in 1e-5 * np.eye(40)
    ]
    assert_allclose(times.through_ranks(weights, grad), np.divide(moved, 2e-5), atol=1e-7)


def test_the_interval_kernel_is_the_mean_of_bernsteins():
    intervals = np.array([[0, 0.2, 0.5, 0.3, 0.9], [0.1, 1, 0.55, 1, 1]])
    estimate = IntervalKernelEstimate(
        np.zeros(5), np.ones(5), Gaussian(), 1.0, 0.7, 1.0, 2, True, intervals
    )
    count = 6  # The whole part of pi / 0.7^2.
    laws = [stats.beta(k, count + 1 - k) for k in range(1, count + 1)]
    means = np.array(
        [[integrate.quad(law.pdf, a, b)[0] / (b - a) for law in laws] for a, b in intervals.T]
    )
    expected = [(means * np.roll(means, -shift, axis=0)).mean(axis=1) for shift in (1, 2)]
    assert_allclose(estimate.similarities().T, expected, atol=1e-10)


def test_the_errors_range_from_normal_to_proportional_hazards():
    model = rdr.RenyiDR(**draw("censored"))
    margin = Margin(model.sample.response, np.ones(200), 200)
    working = SurvivalModel(margin, np.arange(200), 1)
    laws = {-40: stats.norm(), 40: stats.gumbel_l(0.3184, 0.8687)}  # Matched at the median.
    for logit, law in laws.items():
        coefficients = np.zeros(len(working.precision))
        coefficients[-working.nlogs - 1] = logit
        probabilities = working.at(np.zeros((1, 200)), coefficients).values * working.mass
        assert_allclose(probabilities, np.diff(law.cdf(working.scores), axis=0)[0], atol=1e-4)


@pytest.mark.parametrize("kind", MAIN + CROSSED)
def test_the_one_direction_is_found(kind):
    results = rdr.RenyiDR(**draw(kind, n=300)).fit(ndim=1)
    assert distance(results.params, AXES[:, :1]) < 0.17
    assert results.objective > 0


def test_one_direction_is_chosen_but_for_an_occasional_second():
    kinds = enumerate(MAIN + CROSSED)
    chosen = [rdr.RenyiDR(**draw(kind, n=250, seed=seed)).fit().ndim for seed, kind in kinds]
    assert set(chosen) <= {1, 2}
    assert chosen.count(2) <= 2


@pytest.mark.parametrize("kind", ["censored", "several", "strata", "strata censored"])
def test_noise_has_no_structure(kind):
    assert rdr.RenyiDR(**draw(kind, signal=0)).fit().ndim == 0


@pytest.mark.parametrize("kind", MAIN + CROSSED[:3])
def test_the_gradient_matches_differences(kind):
    model = rdr.RenyiDR(**draw(kind, signal=2))
    estimator = model.estimator
    white = with_combinations(estimator.whiten(model.sample))
    index = estimator.index(white, estimator.ratio, estimator.ratio.partition(white), AXES[:, :2])
    point = index.start(AXES)
    gradient = index.evaluate(point).gradient
    for step in 1e-6 * np.random.default_rng(3).normal(size=(3, len(gradient))):
        change = index.evaluate(point.moved(step)).value - index.evaluate(point.moved(-step)).value
        assert change / 2 == pytest.approx(gradient @ step, rel=1e-4)


@pytest.mark.parametrize("kind", MAIN + CROSSED[:1])
def test_a_rows_step_is_near_its_refit(kind):
    results = rdr.RenyiDR(**draw(kind)).fit(ndim=1)
    estimator, estimate = results.estimator, results.estimate
    sensitivity = estimator.sensitivity(estimate)
    rows = np.arange(0, 200, 8)
    refits = [refit(estimator, sensitivity.warm_start(), np.arange(200) != i) for i in rows]
    moves = np.array([each.basis - estimate.basis for each in refits])
    assert np.linalg.norm(moves - sensitivity.steps[rows]) < 0.3 * np.linalg.norm(moves)


@pytest.mark.parametrize("kind", MAIN)
def test_increasing_transforms_and_the_order_of_rows_change_nothing(kind):
    data = draw(kind)
    order = np.random.default_rng(4).permutation(200)
    other = {name: values[order] for name, values in data.items()}
    other["endog"] = np.exp(other["endog"])
    first, second = (rdr.RenyiDR(**each).fit(ndim=1).params for each in (data, other))
    assert distance(first, second) < 1e-4


@pytest.mark.parametrize("kind", ["several", "correlation"])
def test_the_order_of_responses_changes_nothing(kind):
    data = draw(kind)
    first = rdr.RenyiDR(**data).fit(ndim=2).params
    second = rdr.RenyiDR(data["endog"][:, ::-1], data["exog"]).fit(ndim=2).params
    assert distance(first, second) < 1e-2


def combinations(y, x):
    model = rdr.RenyiDR(y, x)
    return with_combinations(model.estimator.whiten(model.sample)).response.combinations


def test_only_the_pair_whose_correlation_varies_is_added():
    data = draw("correlation", signal=2)
    assert combinations(data["endog"][:, ::-1], data["exog"]).pairs == [(1, 2)]


def test_a_constant_correlation_seldom_adds_anything_among_rare_dummies():
    rng, added = np.random.default_rng(6), 0
    for _ in range(20):
        y = rng.normal(size=(300, 3)) + rng.normal(size=(300, 1))
        sums, pairs = combinations(y, (rng.random((300, 8)) < 0.08).astype(float))
        added += sums.shape[1] + len(pairs)
    assert added <= 2


def test_an_error_that_responses_share_is_cancelled():
    rng = np.random.default_rng(7)
    x, shared = rng.normal(size=(300, 4)), rng.normal(0, 3, (300, 1))
    y = shared + np.outer(x[:, 0], [0.3, 0]) + rng.normal(0, 0.1, (300, 2))
    assert distance(rdr.RenyiDR(y, x).fit(ndim=1).params, AXES[:, :1]) < 0.12


def test_an_error_in_one_response_leaves_the_other_in_the_fit():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(300, 4))
    y = x[:, :2] + 0.2 * rng.normal(size=(300, 2))
    y[:60, 0], y[60:120, 1] = 50 + rng.normal(size=(2, 60))
    assert distance(rdr.RenyiDR(y, x).fit(ndim=2).params, AXES[:, :2]) < 0.06


def test_a_stratum_that_is_left_out_or_constant_says_nothing():
    data = draw("strata", n=300)
    results = rdr.RenyiDR(**data).fit(ndim=1)
    estimate, kept = results.estimate, data["strata"] != 2
    without = results.estimator.fit(estimate.white.reweighted(kept), 1, estimate)
    assert_allclose(fitted_ratios(results.estimator, without)[:, ~kept], 1, atol=1e-3)
    constant = rdr.RenyiDR(**data | {"endog": data["endog"] * kept}).fit(ndim=1)
    assert distance(constant.params, without.params) < 0.02


def test_strata_in_batches_agree_with_all_pairs():
    data = draw("strata", n=900)
    data["strata"][:12] = 3
    exact, blocks = (rdr.RenyiDR(**data, block_size=size).fit(ndim=1) for size in (900, 50))
    assert distance(exact.params, blocks.params) < 0.01


@pytest.mark.parametrize("kind", MAIN)
def test_a_saved_fit_is_the_same(kind, tmp_path):
    results = rdr.RenyiDR(**draw(kind)).fit(ndim=1)
    results.save(tmp_path / "fit.rdr")
    loaded = rdr.load(tmp_path / "fit.rdr")
    assert_allclose(loaded.params, results.params)
    assert_allclose(loaded.bse, results.bse, rtol=1e-2)


@pytest.mark.parametrize("kind", ["censored", "several", "strata"])
def test_the_published_variant_refuses_with_the_reason(kind):
    with pytest.raises(DataError, match="one fully observed response"):
        rdr.RenyiDR(**draw(kind), variant="published")


def test_too_many_links_are_refused():
    rng = np.random.default_rng(8)
    with pytest.raises(LimitError, match="40 links"):
        rdr.RenyiDR(*rng.normal(size=(2, 200, 5)), strata=np.arange(200) % 10)


@pytest.mark.parametrize("kind", ["censored", "several", "strata classes", "strata several"])
def test_a_sparse_fit_finds_the_column_among_more_columns_than_rows(kind):
    data = draw(kind, n=150)
    data["exog"] = np.column_stack([data["exog"], np.random.default_rng(9).normal(size=(150, 160))])
    results = rdr.RenyiDR(**data, penalty="sparse").fit(ndim=1)
    assert distance(results.params, np.eye(164, 1)) < 0.2
