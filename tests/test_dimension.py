"""The dimension that `fit` chooses, and the evidence that it shows."""

import pickle
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from statsmodels.api import OLS, add_constant

import rdr
from rdr.diagnostics.held_out import HeldOut
from rdr.diagnostics.trend import f_test, has_trend
from rdr.diagnostics.validation import CrossValidation
from rdr.diagnostics.work import Runner
from rdr.estimators.inverse.sir import SIREstimator
from rdr.estimators.renyi.held_out import fitted_ratios
from rdr.sample.partitions import independent_units

MODELS = [rdr.RenyiDR, rdr.WIRE, rdr.SIME, rdr.SIR, rdr.SAVE, rdr.PHD, rdr.DR, rdr.OPG]


def whitened(y, x, **study):
    model = rdr.SIR(y, x, **study)
    return model.estimator.whiten(model.sample)


def line(nobs, columns, seed, noise=0.7):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(nobs, columns))
    return x[:, 0] + x[:, 1] + noise * rng.normal(size=nobs), x


def table(seed, effect):
    """Return 600 rows in 24 cells."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(
        {name: rng.integers(k, size=600) for name, k in {"a": 3, "b": 2, "c": 2}.items()}
    )
    return 1.0 * (rng.random(600) < 0.3 + effect * x["b"]), x


@pytest.mark.parametrize("model", MODELS)
def test_copies_of_rows_add_no_evidence(model):
    found = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        y, x = rng.lognormal(size=80), rng.lognormal(size=(80, 4))
        rows = np.repeat(np.arange(80), rng.integers(1, 4, 80))
        once, repeated = model(y, x).fit(), model(y[rows], x[rows]).fit()
        assert_allclose(repeated.solution.gains, once.solution.gains, atol=1e-3)
        found.append(repeated.ndim)
    assert sum(found) <= 1


@pytest.mark.parametrize("model", MODELS)
def test_what_an_f_test_clearly_finds_is_structure(model):
    for nobs, columns, noise in (24, 8, 0.3), (600, 4, 4.5):
        y, x = line(nobs, columns, 1, noise)
        assert OLS(y, add_constant(x)).fit().f_pvalue < 1e-6
        assert model(y, x).fit().ndim >= 1


def test_a_trend_that_thinning_hides_is_found_in_all_rows():
    y, x = line(60_000, 4, 0, noise=50)
    assert OLS(y, add_constant(x)).fit().f_pvalue < 1e-6
    results = rdr.SIR(y, x).fit()
    assert results.ndim == 1
    assert "linear trend" in results.chosen_by


def test_the_f_test_is_that_of_least_squares():
    y, x = line(30, 5, 0, noise=3)
    fitted = OLS(y, add_constant(x)).fit()
    assert f_test(fitted.rsquared, 30, 5, 1) == pytest.approx(fitted.f_pvalue)


@pytest.mark.parametrize("trouble", ["tails", "weights", "clusters"])
def test_the_trend_test_holds_its_level_where_the_f_test_does_not(trouble):
    def rejects(seed):
        rng, groups = np.random.default_rng(seed), np.arange(120) // 8
        table, study = rng.normal(size=(120, 5)), {}
        if trouble == "tails":
            table = rng.standard_cauchy((120, 5))
        elif trouble == "weights":
            study["weights"] = rng.lognormal(0, 1.5, 120)
        else:
            table, study["groups"] = table + 2 * rng.normal(size=(15, 5))[groups], groups
        return has_trend(whitened(table[:, 0], table[:, 1:], **study))

    assert sum(map(rejects, range(150))) <= 5


@pytest.mark.parametrize(
    "study", [{"weights": 1 + np.arange(200) % 5}, {"groups": np.arange(200) // 4}]
)
def test_the_trend_test_has_power_under_a_design(study):
    assert has_trend(whitened(*line(200, 4, 0, noise=2), **study))


def test_equal_rows_of_a_contingency_table_are_independent():
    y, x = table(0, 0.25)
    assert len(np.unique(independent_units(whitened(y, x)))) == 600
    assert rdr.RenyiDR(y, x).fit().ndim == 1
    assert rdr.RenyiDR(x["b"].to_numpy(), x).fit().ndim == 1
    assert not any(rdr.RenyiDR(*table(seed, 0)).fit().ndim for seed in range(3))


def test_a_repeated_contingency_table_has_the_units_of_one():
    y, x = table(0, 0)
    assert len(np.unique(independent_units(whitened(np.tile(y, 3), np.tile(x, (3, 1)))))) == 600


@pytest.mark.parametrize("discrete", ["response", "predictors"])
def test_equal_rows_are_copies_if_either_side_is_continuous(discrete):
    (y, x), rng = table(0, 0), np.random.default_rng(0)
    y, x = (y, rng.normal(size=(600, 2))) if discrete == "response" else (rng.normal(size=600), x)
    rows = rng.integers(600, size=900)
    units = independent_units(whitened(np.asarray(y)[rows], np.asarray(x)[rows]))
    assert_array_equal(pd.factorize(units)[0], pd.factorize(rows)[0])


def test_the_fit_that_judges_a_row_never_saw_it():
    @dataclass(frozen=True)
    class Recording(SIREstimator):
        seen: list = field(default_factory=list)

        def fit(self, white, ndim, start=None):
            self.seen.append((white.weights > 0, start))
            return super().fit(white, ndim)

    groups, estimator = np.arange(200) // 5, Recording(5)
    validation = CrossValidation(estimator, whitened(*line(200, 3, 0), groups=groups), Runner())
    validation.choose(1, thorough=True)
    trained, starts = zip(*estimator.seen, strict=True)
    assert starts == (None,) * 5
    assert_array_equal(trained, ~np.array(validation.held_out.masks))
    assert all(not set(groups[rows]) & set(groups[~rows]) for rows in trained)


def test_a_row_that_is_held_out_twice_has_the_mean_of_its_ratios():
    estimator = SIREstimator(5)
    held_out = HeldOut(estimator, whitened(*line(60, 3, 0)), Runner())
    masks = np.array(held_out.all_masks)
    assert_array_equal(masks.sum(axis=0), 2)
    fits = [estimator.fit(held_out.white.reweighted(~mask), 1) for mask in masks]
    ratios = np.array([fitted_ratios(estimator, fit) for fit in fits])
    assert_allclose(held_out.ratios(1, 1, len(masks)), (ratios * masks[:, None]).sum(axis=0) / 2)


def test_a_faint_second_direction_is_found_in_few_rows():
    def ndim(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(300, 10)) @ np.linalg.cholesky(toeplitz(0.5 ** np.arange(10))).T
        y = x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2) + 0.5 * rng.normal(size=300)
        y[::10] = rng.uniform(-25, 25, 30)
        return rdr.RenyiDR(y, x).fit().ndim

    assert sum(ndim(seed) == 2 for seed in range(6)) >= 4


@pytest.mark.parametrize(("model", "ndim", "nobs"), [(rdr.SIR, 7, 600), (rdr.RenyiDR, 4, 250)])
def test_many_directions_are_found(model, ndim, nobs):
    rng = np.random.default_rng(0)
    labels = rng.integers(ndim + 1, size=nobs)
    x = rng.normal(size=(nobs, ndim + 3)) + 3 * np.eye(ndim + 1, ndim + 3)[labels]
    assert model(pd.Categorical(labels), x).fit().ndim == ndim


def test_a_faint_second_direction_is_found_in_many_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 4))
    assert (
        rdr.RenyiDR(x[:, 0] + 0.12 * x[:, 1] ** 2 + 0.5 * rng.normal(size=3000), x).fit().ndim == 2
    )


def test_strength_and_gain_estimate_the_mutual_information():
    results = rdr.RenyiDR(*line(2000, 3, 0, noise=1)).fit()
    information = np.log(3) / 2  # R² is 2 / 3.
    assert results.strength.item() == pytest.approx(information, abs=0.05)
    mean, error, _ = results.solution.gains[0]
    assert mean == pytest.approx(information, abs=3 * error)


def test_the_summary_shows_the_evidence_also_when_loaded():
    model = rdr.RenyiDR(*line(150, 3, 0))
    results = model.fit()
    text = str(results.summary())
    assert f"{results.solution.gains[0, 0]:.4f}" in text
    assert "not kept" in text
    assert str(pickle.loads(pickle.dumps(results)).summary()) == text
    given = str(model.fit(1).summary())
    assert f"{results.strength.item():.4f}" in given
    assert "held-out gain" not in given


@pytest.mark.parametrize("model", [rdr.SIR, rdr.WIRE, rdr.SIME, rdr.DR])
def test_a_direction_that_only_mends_the_others_is_not_kept(model):
    draws = [rdr.datasets.make_study2(contamination=0, rng=seed).data for seed in (2, 5)]
    assert [model.from_formula("y ~ .", data).fit().ndim for data in draws] == [2, 2]
