"""Frequency weights, sampling weights, clusters, strata, censoring and several responses."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import rdr
from rdr.exceptions import DataError, LimitError
from rdr.sample.partitions import bootstrap_counts, folds
from tests.conftest import make_frame

FORMULA = "y ~ a + b + c + g"


def reloaded(results):
    results.save(file := io.BytesIO())
    file.seek(0)
    return rdr.load(file)


def test_frequency_weights_equal_repeated_rows(model):
    frame = make_frame(90).assign(k=np.tile([1, 0, 3, 2, 1], 18))
    formula = "y ~ center(a) + b + c + g"
    weighted = model.from_formula(formula, frame, freq_weights="k").fit(1)
    repeated = model.from_formula(formula, frame.loc[frame.index.repeat(frame.k)]).fit(1)
    assert weighted.nobs == frame.k.sum()
    assert_allclose(weighted.params, repeated.params)
    assert_allclose(weighted.bse, repeated.bse)
    assert_allclose(weighted.predict(frame), repeated.predict(frame))


def test_the_scale_of_sampling_weights_changes_nothing(model, frame):
    w = np.random.default_rng(1).uniform(0.3, 3, len(frame))
    one, other = (model.from_formula(FORMULA, frame, weights=w * c).fit(1) for c in (1, 1e250))
    assert_allclose(one.params, other.params, atol=1e-6)
    assert_allclose(one.bse, other.bse, rtol=1e-3)
    plain = model.from_formula(FORMULA, frame).fit(1)
    equal = model.from_formula(FORMULA, frame, weights=np.full(len(frame), 7)).fit(1)
    assert_allclose(equal.params, plain.params)
    assert rdr.subspace_distance(one, plain) > 1e-3


def test_a_weight_of_zero_leaves_the_row_out(model, frame):
    frame = frame.assign(w=np.where(frame.g == "u", 0, 1 + frame.d**2))
    results = model.from_formula("y ~ .", frame, weights="w").fit(1)
    without = model.from_formula("y ~ .", frame[frame.w > 0], weights="w").fit(1)
    assert list(results.params.index) == ["a", "b", "c", "d", "g[T.w]"]
    assert_allclose(results.params, without.params)
    assert results.design.ndropped == 0


@pytest.mark.parametrize("model", [rdr.RenyiDR, rdr.SIR, rdr.WIRE, rdr.SIME, rdr.DR, rdr.OPG])
def test_weights_undo_informative_sampling(model):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 3))
    y = x[:, 0] + rng.normal(size=len(x))
    chance = 0.1 + 0.5 * expit(3 * y * x[:, 1] + 2 * y)
    drawn = rng.random(len(x)) < chance
    weighted, naive = (
        model(y[drawn], x[drawn], weights=w).fit(1).params.to_numpy()
        for w in (1 / chance[drawn], None)
    )
    assert (
        rdr.subspace_distance(weighted, [1, 0, 0]) < 0.08 < rdr.subspace_distance(naive, [1, 0, 0])
    )


def test_weighted_sir_is_its_formula(frame):
    x, w = frame[list("abcd")].to_numpy(), 0.2 + frame.d.to_numpy() ** 2
    model = rdr.SIR(frame.y, x, weights=w)
    centred = x - np.average(x, axis=0, weights=w)
    between = sum(
        np.outer(w[rows] @ centred[rows], w[rows] @ centred[rows]) / w[rows].sum()
        for rows in (model.slices.to_numpy() == h for h in range(10))
    )
    expected = np.linalg.eigvals(np.linalg.solve(centred.T * w @ centred, between))
    assert_allclose(model.fit(1).eigenvalues, np.sort(expected)[::-1])


@pytest.mark.parametrize(
    ("study", "error", "words"),
    [
        ({"weights": np.r_[-1, np.ones(149)]}, DataError, "negative"),
        ({"weights": np.r_[np.nan, np.ones(149)]}, DataError, "missing"),
        ({"weights": np.r_[np.inf, np.ones(149)]}, DataError, "infinite"),
        ({"weights": np.zeros(150)}, DataError, "all zero"),
        ({"weights": np.ones(9)}, DataError, "9 rows"),
        ({"weights": "g"}, DataError, "numbers"),
        ({"weights": "A"}, DataError, "Did you mean"),
        ({"weights": 2.0}, TypeError, "each row"),
        ({"freq_weights": np.full(150, 1.5)}, DataError, "whole numbers"),
        ({"freq_weights": np.full(150, 10**9)}, LimitError, "limit"),
        ({"groups": "g"}, DataError, "too few"),
        ({"strata": np.arange(150) // 3}, LimitError, "groups="),
        ({"strata": np.arange(150) < 3}, DataError, "3 rows"),
        ({"strata": "g"}, DataError, r"no variation in 'g\[T.v\]'"),
        ({"status": np.tile([1, 2], 75)}, DataError, "1 for an event"),
        ({"status": np.zeros(150)}, DataError, "0 events"),
    ],
)
def test_refusals(frame, study, error, words):
    with pytest.raises(error, match=words):
        rdr.SIR.from_formula(FORMULA, frame, **study)


def test_a_combination_with_no_meaning_is_refused(frame):
    status = frame.d > -1
    with pytest.raises(DataError, match="one numeric time"):
        rdr.SIR.from_formula("g ~ a + b", frame, status=status)
    with pytest.raises(DataError, match="one numeric time"):
        rdr.SIR.from_formula("y + c ~ a + b", frame, status=status)
    with pytest.raises(DataError, match="unordered"):
        rdr.SIR.from_formula("y + g ~ a + b", frame)
    with pytest.raises(DataError, match="PHD cannot take censored times"):
        rdr.PHD.from_formula("y ~ a + b", frame, status=status)


@pytest.mark.parametrize("argument", ["freq_weights", "weights", "groups", "strata", "status"])
def test_an_argument_by_name_by_label_and_by_position(frame, argument):
    values = {"groups": np.arange(150) % 30, "status": np.arange(150) % 4 > 0}
    frame = frame.assign(s=values.get(argument, 1 + np.arange(150) % 2))
    frame.loc["row4", "a"], keep = np.nan, frame.d > -1.5
    fits = [
        rdr.SIR.from_formula("y ~ .", frame, keep, **{argument: "s"}),
        rdr.SIR.from_formula("y ~ .", frame, keep, **{argument: frame.s}),
        rdr.SIR.from_formula("y ~ . - s", frame, keep, **{argument: frame.s.iloc[::-1]}),
        rdr.SIR(frame.y[keep], frame[keep].drop(columns="y"), **{argument: "s"}),
        rdr.SIR(
            frame.y[keep], frame[keep].drop(columns=["y", "s"]), **{argument: [*frame.s[keep]]}
        ),
    ]
    first, *others = (model.fit(1) for model in fits)
    for results in *others, reloaded(first):
        assert_allclose(results.params, first.params)
        assert_allclose(results.bse, first.bse)


def panel(seed, people=40):
    """A response and predictors that all have a part which is the same for a person."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), rng.integers(2, 7, people))
    values = rng.normal(size=(people, 4))[person] + 0.5 * rng.normal(size=(len(person), 4))
    return pd.DataFrame(values, columns=list("yabc")).assign(person=person)


def test_folds_and_resamples_keep_clusters_whole():
    frame = panel(0)
    white = rdr.SIR.from_formula("y ~ .", frame, groups="person").fit(1).estimate.white
    for values in *folds(white, 5), bootstrap_counts(white, 0):
        assert pd.Series(values).groupby(frame.person).nunique().max() == 1


def test_permutations_keep_their_level_in_a_panel():
    def rejects(seed, groups):
        results = rdr.SIR.from_formula("y ~ a + b + c", panel(seed), groups=groups).fit(1)
        return results.test_dimension(1, method="permutation", permutations=19).ndim

    assert np.mean([rejects(seed, "person") for seed in range(60)]) <= 0.1
    assert np.mean([rejects(seed, None) for seed in range(30)]) > 0.2


def test_permutations_keep_their_level_under_informative_sampling():
    def rejects(seed):
        rng = np.random.default_rng(seed)
        y, x = rng.normal(size=800), rng.normal(size=(800, 3))
        chance = 0.15 + 0.5 * expit(3 * y * x[:, 0])
        drawn = rng.random(800) < chance
        results = rdr.SIR(y[drawn], x[drawn], weights=1 / chance[drawn]).fit(1)
        return results.test_dimension(1, permutations=19).ndim

    assert np.mean([rejects(seed) for seed in range(100)]) <= 0.1


def test_censored_sir_ignores_what_only_the_censoring_depends_on():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 3))
    time, limit = np.exp(x[:, :2] + 0.5 * rng.normal(size=(8000, 2))).T
    observed = np.minimum(time, limit)
    results = rdr.SIR(observed, x, status=time < limit).fit(1)
    assert rdr.subspace_distance(results, [1, 0, 0]) < 0.06
    assert rdr.subspace_distance(rdr.SIR(observed, x).fit(1), [1, 0, 0]) > 0.5
    assert_allclose(rdr.SIR(np.log(observed), x, status=time < limit).fit(1).params, results.params)


def test_with_no_time_censored_nothing_changes(frame):
    plain, marked = (rdr.SIR(frame.y, frame[["a", "b"]], status=s) for s in (None, [1] * 150))
    assert_allclose(marked.fit(1).params, plain.fit(1).params)


@pytest.mark.parametrize("model", [rdr.SIR, rdr.WIRE, rdr.SIME, rdr.SAVE, rdr.DR])
def test_a_direction_that_acts_only_on_a_correlation(model):
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=(2000, 4)), rng.normal(size=(2000, 3))
    rho = np.tanh(x[:, 0])
    e[:, 2] = rho * e[:, 0] + np.sqrt(1 - rho**2) * e[:, 2]
    results = model(e, x).fit(1)
    assert rdr.subspace_distance(results, [1, 0, 0, 0]) < (0.3 if model is rdr.SAVE else 0.15)
    frame = pd.DataFrame(np.c_[e, x], columns=list("uvwabcd"))
    assert_allclose(
        model.from_formula("np.exp(w) + u + v ~ .", frame).fit(1).params, results.params
    )


def test_an_ordered_categorical_keeps_its_order(frame):
    grade = pd.cut(frame.y, frame.y.quantile([0, 0.2, 0.5, 0.8, 1]), labels=list("dbca"))
    x, known = frame[list("abcd")], grade.notna()
    by_codes = rdr.RenyiDR(grade.cat.codes[known], x[known]).fit(1)
    assert_allclose(rdr.RenyiDR(grade, x).fit(1).params, by_codes.params)
    unordered = rdr.RenyiDR.from_formula("C(grade) ~ a + b + c + d", x.assign(grade=grade)).fit(1)
    assert rdr.subspace_distance(unordered, by_codes) > 1e-3


def test_with_frequency_weights_each_row_of_the_table_appears_once():
    frame = make_frame(60).assign(k=np.tile([1, 0, 3], 20))
    results = rdr.SIR.from_formula(FORMULA, frame, freq_weights="k").fit(1)
    repeated = rdr.SIR.from_formula(FORMULA, frame.loc[frame.index.repeat(frame.k)]).fit(1)
    for read in (
        lambda r: r.variates,
        lambda r: r.resid,
        lambda r: r.model.slices,
        lambda r: r.outlier_test()["pvalue"],
        lambda r: r.get_influence("approx").summary_frame()["sif"],
        lambda r: r.get_influence("approx").esif,
    ):
        table, expected = read(results), read(repeated)
        assert table.index.equals(frame.index[frame.k > 0])
        assert_allclose(table, expected[~expected.index.duplicated()])


@pytest.mark.parametrize("model", [rdr.SIR, rdr.RenyiDR])
def test_the_influence_function_in_a_stratum_is_the_effect_of_a_light_row(model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    sign = np.tile([1, -1], 200)
    noisy = sign * (frame.a + frame.b) + 0.5 * rng.normal(size=400)
    frame = frame.assign(y=noisy.round().clip(-2, 2), c=frame.c + 5 * sign, s=sign, w=1.0)
    results = model.from_formula("y ~ a + b + c", frame, strata="s").fit(1)
    influence, point = results.get_influence("approx"), {"a": 1.0, "b": 0.5, "c": 6.5}
    found = influence.influence_function(1, point, strata=1)
    assert_allclose(influence.influence_function(1, point | {"s": 1}), found)

    longer = pd.concat([frame, pd.DataFrame([point | {"y": 1, "s": 1}])], ignore_index=True)
    light, heavier = (
        model.from_formula("y ~ a + b + c", longer.fillna(w), strata="s", weights="w").fit(1)
        for w in (0.1, 0.6)
    )
    change = (heavier.params - light.params) * 400 / 0.5
    assert found.loc["c", "dir1"] == pytest.approx(change.loc["c", "dir1"], rel=0.15)
    with pytest.raises(DataError, match="strata="):
        influence.influence_function(1, point)
