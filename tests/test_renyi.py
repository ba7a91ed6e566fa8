"""What is particular to RenyiDR: accuracy, robustness, searches and pluggable parts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rdr
from rdr.datasets import make_study1, make_study2, make_study3
from tests.conftest import make_frame


def fit(draw, ndim=None, method="direct", **settings):
    model = rdr.RenyiDR.from_formula("y ~ .", draw.data, **settings)
    return model.fit(ndim or draw.basis.shape[1], method)


@pytest.mark.parametrize(
    ("make", "settings", "bound"),
    [
        (make_study1, {"model": "I"}, 0.07),
        (make_study1, {"model": "II"}, 0.08),
        (make_study1, {"model": "III"}, 0.02),
        (make_study2, {}, 0.09),
        (make_study3, {}, 0.2),
    ],
)
def test_finds_the_papers_subspaces(make, settings, bound):
    draws = [make(rng=seed, **settings) for seed in range(5)]
    assert np.median([rdr.subspace_distance(fit(draw), draw.basis) for draw in draws]) < bound


@pytest.mark.parametrize("variant", ["refined", "published"])
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "biweight"])
@pytest.mark.parametrize("bandwidth", ["silverman", "scott", "cv", 0.5])
def test_every_part_finds_the_truth(variant, kernel, bandwidth):
    draw = make_study1(150, contamination=0, rng=1)
    results = fit(draw, variant=variant, kernel=kernel, bandwidth=bandwidth)
    assert rdr.subspace_distance(results, draw.basis) < 0.15


@pytest.mark.parametrize("variant", ["refined", "published"])
def test_fit_is_a_maximum_of_the_objective(variant):
    results = fit(make_study1(rng=2), variant=variant)
    model, rng = results.model, np.random.default_rng(0)
    assert model.objective(results.params.iloc[::-1] * -3) == pytest.approx(results.objective)
    for _ in range(5):
        assert (
            model.objective(results.params + 0.005 * rng.normal(size=(10, 1))) < results.objective
        )


@pytest.mark.parametrize("variant", ["refined", "published"])
def test_successive_search_extends_the_first_direction(variant):
    draw = make_study2(rng=0)
    one, two = fit(draw, 1, variant=variant), fit(draw, 2, "successive", variant=variant)
    assert_allclose(two.params["dir1"], one.params["dir1"], atol=1e-8)
    assert rdr.subspace_distance(two, draw.basis) < 0.5


@given(st.integers(0, 99), st.sampled_from([np.exp, np.cbrt, lambda y: 1e9 + 3 * y]))
def test_increasing_transform_of_the_response_changes_nothing(seed, transform):
    frame = make_frame(80, seed)
    x = frame[list("abcd")]
    expected = rdr.RenyiDR(frame.y, x).fit(2).params
    assert_allclose(rdr.RenyiDR(transform(frame.y), x).fit(2).params, expected, atol=1e-9)


RESPONSES = {
    "text": lambda u, rng: np.array(["a", "b", "c"])[
        np.digitize(u + 0.3 * rng.normal(size=len(u)), [-0.5, 0.5])
    ],
    "boolean": lambda u, rng: u**2 + 0.3 * rng.normal(size=len(u)) > 0.6,
    "counts": lambda u, rng: rng.poisson(np.exp(u)),
    "mostly zero": lambda u, rng: np.maximum(u - 0.7 + 0.3 * rng.normal(size=len(u)), 0),
    "two branches": lambda u, rng: (
        rng.choice([-1, 1], len(u)) * (3 + u) + 0.3 * rng.normal(size=len(u))
    ),
    "variance only": lambda u, rng: np.exp(u) * rng.normal(size=len(u)),
}


@pytest.mark.parametrize("kind", RESPONSES)
def test_kinds_of_response(kind):
    rng = np.random.default_rng(3)
    x, truth = rng.normal(size=(400, 5)), np.array([0.6, 0.8, 0, 0, 0])
    assert (
        rdr.subspace_distance(rdr.RenyiDR(RESPONSES[kind](x @ truth, rng), x).fit(1), truth) < 0.2
    )


def test_a_rare_dummy_keeps_its_effect():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {"a": rng.normal(size=300), "b": rng.normal(size=300), "rare": np.arange(300) < 6}
    )
    params = rdr.RenyiDR(x.a + 1.5 * x.rare + 0.2 * rng.normal(size=300), x).fit(1).params["dir1"]
    assert params["rare[T.True]"] / params["a"] == pytest.approx(1.5, abs=0.3)


@pytest.mark.parametrize("kind", ["shifted", "cluster", "cells"])
def test_bad_predictors_do_little_harm(kind):
    draw = make_study1(model="II", contamination=0, rng=5)
    x, y = draw.data.drop(columns="y").to_numpy().copy(), draw.data.y.to_numpy().copy()
    if kind == "shifted":
        x[:30] += 5
    elif kind == "cluster":
        x[:30], y[:30] = 0.2 * x[:30] + 4, -9 + 0.1 * y[:30]
    else:
        x[np.arange(30), np.arange(30) % 10] = 1e6
    assert rdr.subspace_distance(rdr.RenyiDR(y, x).fit(1).params.values, draw.basis.values) < 0.1


def test_users_parts_run_through_the_same_code():
    class Bell(rdr.kernels.Kernel):
        def value(self, squares):
            return 7 * np.exp(-squares / 2)

        def slope(self, squares):
            return -3.5 * np.exp(-squares / 2)

    class Half(rdr.bandwidths.Bandwidth):
        def width(self, nobs, ndim):
            return 0.5

    class Log(rdr.divergences.Divergence):
        def value(self, log_ratio):
            return log_ratio

        def slope(self, log_ratio):
            return np.ones_like(log_ratio)

    class Moments(rdr.scatter.Scatter):
        robust = False

        def estimate(self, x, weights):
            return np.average(x, 0, weights), np.cov(x.T, aweights=weights)

    draw = make_study2(120, rng=0)
    for variant in "refined", "published":
        own = fit(
            draw,
            variant=variant,
            kernel=Bell(),
            bandwidth=Half(),
            divergence=Log(),
            scatter=Moments(),
        )
        built_in = fit(draw, variant=variant, bandwidth=0.5, alpha=1, scatter="classical")
        assert_allclose(own.params, built_in.params, atol=1e-6)


def test_cross_validated_bandwidth_narrows_for_a_sharp_link():
    x = np.random.default_rng(0).normal(size=(300, 2))
    index = {
        rule: rdr.RenyiDR(np.sin(6 * x[:, 0]), x, variant="published", bandwidth=rule).objective(
            [1, 0]
        )
        for rule in ("cv", 0.35 * rdr.bandwidths.Silverman().width(300, 1))
    }
    assert np.ptp(list(index.values())) < 1e-12


@pytest.mark.parametrize("variant", ["refined", "published"])
@pytest.mark.parametrize("method", ["direct", "successive"])
def test_the_whole_space_needs_no_search(frame, variant, method):
    results = rdr.RenyiDR.from_formula("y ~ a + b", frame, variant=variant).fit(2, method)
    assert rdr.subspace_distance(results, np.eye(2)) < 1e-12
    assert results.get_influence().sif.abs().max() < 1e-9


def test_stopping_short_warns():
    model = rdr.RenyiDR.from_formula("y ~ .", make_study2(rng=0).data)
    with pytest.warns(rdr.ConvergenceWarning):
        results = model.fit(2, maxiter=1)
    assert not results.converged
    assert model.fit(start_params=results.params).converged


@pytest.mark.parametrize("ndim", [1, 2])
def test_baseball_subspace_does_not_depend_on_the_seed(hitters, ndim):
    model = rdr.RenyiDR.from_formula("np.log(Salary) ~ .", hitters)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    wider = [model.fit(ndim, rng=seed, random_starts=2) for seed in (1, 2)]
    assert rdr.subspace_distance(*wider) < 1e-3
    twice = [model.fit(ndim, rng=1, random_starts=2).params for _ in range(2)]
    assert twice[0].equals(twice[1])
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_large_samples_switch_to_blocks_and_stay_accurate():
    draw = make_study2(2500, rng=0)
    blocked, exact = fit(draw), fit(draw, block_size=2500)
    assert "block" in str(blocked.summary())
    assert rdr.subspace_distance(blocked, exact) < 0.3 * rdr.subspace_distance(exact, draw.basis)
    shuffled = draw._replace(data=draw.data.sample(frac=1, random_state=0))
    assert rdr.subspace_distance(blocked, fit(shuffled)) < 1e-7


def test_a_rare_class_in_a_large_sample_is_seen():
    x = np.random.default_rng(0).normal(size=(40_000, 5))
    results = rdr.RenyiDR(x[:, 0] + x[:, 1] + x[:, 4] > 5.3, x[:, :4]).fit()
    assert results.ndim == 1
    assert rdr.subspace_distance(results, [1, 1, 0, 0]) < 0.2


def test_threads_give_the_same_large_fit():
    draw = make_study1(25_000, rng=0)
    model = rdr.RenyiDR.from_formula("y ~ .", draw.data)
    results = model.fit(1, n_jobs=2)
    assert results.params.equals(model.fit(1).params)
    assert rdr.subspace_distance(results, draw.basis) < 0.01


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"alpha": 0}, ValueError, "alpha"),
        ({"alpha": 1.1}, ValueError, "alpha"),
        ({"alpha": np.nan}, ValueError, "alpha"),
        ({"alpha": "0.5"}, TypeError, "alpha"),
        ({"alpha": 0.5, "divergence": "kl"}, ValueError, "not both"),
        ({"kernel": "gausian"}, ValueError, "gaussian"),
        ({"kernel": rdr.kernels.Gaussian}, TypeError, "instance"),
        ({"bandwidth": -1}, ValueError, "positive"),
        ({"variant": "paper"}, ValueError, "published"),
    ],
)
def test_bad_settings(frame, settings, error, words):
    with pytest.raises(error, match=words):
        rdr.RenyiDR.from_formula("y ~ a + b", frame, **settings)


@pytest.mark.parametrize("start", [np.ones((2, 2)), np.ones(3), [np.nan, 1], np.zeros(2)])
def test_bad_starts(frame, start):
    with pytest.raises(ValueError, match="start_params"):
        rdr.RenyiDR.from_formula("y ~ a + b", frame).fit(start_params=start)
