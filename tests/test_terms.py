"""Terms have the values that pandas and patsy give them, in the rows that they belong to."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rdr
from rdr.exceptions import DataError
from rdr.formula.design import Design, Source
from rdr.storage.migrations import upgrade

fit = rdr.SIR.from_formula


@pytest.mark.parametrize(
    "column",
    [
        "other['a']",
        "other.a",
        "other.loc[:, 'a']",
        "other.iloc[:, 0]",
        "other[['a']]",
        "other.get('a')",
        "held['a']",
        "listed[0]",
        "box.other.a",
        "np.asarray(other['a'])",
    ],
)
def test_another_frames_column_is_paired_by_label(column, frame):
    frame.loc["row3", "a"] = np.nan
    other = frame.sort_values("c")
    held, listed, box = {"a": other.a}, [other.a], SimpleNamespace(other=other)  # noqa: F841
    data, keep = frame.drop(columns="a"), frame.d > -1
    model, right = fit(f"y ~ {column} + b", data, keep), frame[keep].dropna()
    assert_array_equal(model.exog, right[["a", "b"]])
    assert_array_equal(fit(f"{column} ~ y + b", data, keep).endog, right.a)
    other.loc[:, "a"] = 0.0
    assert_array_equal(pickle.loads(pickle.dumps(model)).exog, right[["a", "b"]])
    with pytest.raises(DataError, match=r"other|held|listed"):
        model.fit(1).transform(data)


def test_other_labels_are_refused_by_name(frame):
    for other in frame.reset_index(drop=True), frame.iloc[5:], pd.concat([frame, frame]):  # noqa: B007
        with pytest.raises(DataError, match=r"other\['a'\]"):
            fit("y ~ other['a'] + b", frame)


def test_a_functions_result_is_paired_by_label(frame):
    def reordered(values):
        return values.sort_values()

    def unlabelled(values):
        return pd.Series(values.to_numpy())

    frame.loc["row3", "y"] = np.nan
    for name in "reordered", "unlabelled":
        results = fit(f"y ~ {name}(a) + b", frame).fit(1)
        assert_array_equal(results.model.exog, frame.dropna()[["a", "b"]])
        assert_allclose(results.transform(frame.dropna()[::-1]), results.variates[::-1])
    with pytest.raises(DataError, match="unlabelled"):
        fit("y ~ unlabelled(a) + b", frame.dropna().set_axis(np.arange(149)[::-1]))


def test_constants_and_lookups_from_another_frame(frame):
    table = pd.DataFrame({"size": [1.0, 4.0, 2.0]}, list("wuv"))  # noqa: F841
    sizes = frame.g.map({"w": 1, "u": 4, "v": 2})
    for term in "g.map(table['size'])", "table['size'][g]", "table.loc[g, 'size']":
        results = fit(f"y ~ I(a - frame.a.mean()) + {term}", frame).fit(1)
        assert_allclose(results.model.exog, np.c_[frame.a - frame.a.mean(), sizes])
        assert_allclose(results.transform(frame.head(3)), results.variates.head(3))


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float[pyarrow]"])
def test_short_floats_compare_as_in_pandas(dtype, frame):
    wide = frame.assign(dose=np.tile([0.1, 0.2, 0.3], 50), k=np.arange(150) % 100)
    short = wide.astype({"dose": dtype, "k": "int8"})
    formula = "y ~ I(dose > 0.2) + I(dose == 0.1) + I(k * k) + a"
    expected = np.c_[wide.dose > 0.2, wide.dose == 0.1, wide.k**2, wide.a]
    for fitted, new in (short, wide), (wide, short), (short, short):
        design = fit(formula, fitted).design
        assert_array_equal(design.sample.x, expected)
        assert_array_equal(design.predictors(new)[0], expected)


def test_a_row_taken_from_a_float32_frame(frame):
    frame["dose"] = np.tile(np.float32([0.1, 0.2, 0.3]), 50)
    results = fit("y ~ I(dose > 0.2) + a", frame).fit(1)
    for row in frame.iloc[1], frame.iloc[1].to_dict(), frame[["dose", "a"]].iloc[1]:
        assert_allclose(results.transform(row), results.variates.iloc[[1]])


def test_float32_levels_match_float64_ones(frame):
    wide = frame.assign(dose=np.tile([0.1, 0.2, 0.3], 50))
    results = fit("y ~ C(dose) + a", wide.astype({"dose": "float32"})).fit(1)
    assert_allclose(results.transform(wide), results.variates)


@pytest.mark.parametrize("gappy", ["y", "a", "b"])
@pytest.mark.parametrize(
    "term",
    [
        "b.cumsum()",
        "np.cumsum(b)",
        "b.shift(2)",
        "b.diff()",
        "b.rolling(3).mean()",
        "b.ewm(3).mean()",
        "b.rank()",
        "b.cummax()",
        "b.ffill()",
        "I(b - b.mean())",
        "b.groupby(g).transform('mean')",
        "b.clip(upper=b.quantile(0.95))",
        "np.gradient(b)",
        "center(c.cumsum())",
        "c.shift():d",
    ],
)
def test_running_terms_equal_patsys_on_the_whole_frame(term, gappy, frame):
    frame.loc[["row5", "row50", "row149"], gappy] = np.nan
    y, x = patsy.dmatrices(f"y ~ 0 + a + {term}", frame, return_type="dataframe")
    model = fit(f"y ~ a + {term}", frame)
    assert model.design.index.equals(x.index)
    assert_allclose(model.exog, x)
    assert_allclose(model.endog, y.y)
    if not (term == "b.ffill()" and gappy != "b"):
        with pytest.raises(DataError, match="other rows"):
            model.fit(1).transform(frame)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_rounding_does_not_make_a_term_running(dtype):
    x = np.random.default_rng(0).normal(size=(999, 21)).astype(dtype)
    data, weights = {"y": x[:, 0], "x": x[:, 1:]}, x[0, 1:]  # noqa: F841
    results = fit("y ~ I(x @ weights) + x[:, 0]", data).fit(1)
    assert_allclose(results.transform(data), results.variates)


def test_a_running_response(frame):
    frame.loc["row5", "a"] = np.nan
    results = fit("y.diff() ~ a + b", frame).fit(1)
    assert_array_equal(results.model.endog, frame.y.diff()[frame.a.notna()].dropna())
    assert results.predict(frame.head(3)).notna().all()


def test_a_comparison_does_not_hide_a_missing_value(frame):
    frame.loc["row5", "b"] = np.nan
    expected = (frame.b > frame.b.median()).drop("row5")
    for term in "I(b > b.median())", "np.where(b > b.median(), 1.0, 0.0)":
        assert_array_equal(fit(f"y ~ a + {term}", frame).exog[:, 1], expected)


def test_running_terms_that_are_refused(frame):
    with pytest.raises(DataError, match=r"b.cumsum.*subset="):
        fit("y ~ a + b.cumsum()", frame, frame.d > 0)
    frame.loc["row5", "b"] = np.nan
    with pytest.raises(DataError, match="incomplete"):
        fit("y ~ a + b.astype(int).cumsum()", frame)
    assert len(fit("y ~ a + b.astype(int)", frame).endog) == 149


@pytest.mark.parametrize(
    "term",
    [
        "center({})",
        "standardize({})",
        "scale(center({}))",
        "bs({}, 4)",
        "cr({}, 3, constraints='center')",
        "te(cr({}, 3), cr(c, 3), constraints='center')",
    ],
)
def test_stateful_transforms_drop_only_undefined_rows(term, frame):
    formula, defined = "y ~ a + " + term.format("np.log(b + 1.5)"), frame.b > -1.5
    results = fit(formula, frame).fit(1)
    assert_allclose(results.model.exog, fit(formula, frame[defined]).exog, atol=1e-12)
    assert_allclose(results.transform(frame), results.variates.reindex(frame.index))
    assert results.predict(frame[~defined]).isna().all()


@pytest.mark.parametrize("term", ["center(np.log(k))", "np.log(k):g"])
def test_the_log_of_zero_stays_an_error(term, frame):
    with pytest.raises(DataError, match="infinite"):
        fit(f"y ~ a + {term}", frame.assign(k=np.arange(150)))


@pytest.mark.parametrize(
    ("formula", "cure"),
    [
        ("y ~ a + b + a**2", "I(a**2)"),
        ("y ~ b + (a) ** 3", "**3)"),
        ("y ~ b * (c + np.exp(a)**2)", "I(np.exp(a)**2)"),
        ("y ~ b + a**0.5", "I(a**0.5)"),
        ("y ~ b + a*a", "I(a*a)"),
        ("y ~ b + a + a:a", "I(a*a)"),
        ("y**2 ~ a + b", "I(y**2)"),
        ("y ~ b + a^2", "I(a**2)"),
        ("y ~ b + I(a^2)", "I(a**2)"),
        ("y ~ (a + b)^2", "(a + b)**2"),
    ],
)
def test_a_power_does_not_vanish(formula, cure, frame):
    with pytest.raises(DataError) as refusal:
        fit(formula, frame)
    assert cure in str(refusal.value)


def test_powers_that_mean_something(frame):
    assert fit("y ~ (a + b)**2 + I(a**2)", frame).exog_names == ["a", "b", "a:b", "I(a ** 2)"]
    assert fit("y ~ c + I((a > 0) ^ (b > 0))", frame).exog.shape[1] == 2


def test_a_matrix_is_a_term(frame):
    x, y = frame[list("abc")].to_numpy().copy(), frame.y.to_numpy()
    x[4, 2] = np.nan
    right = rdr.SIR(y, x).fit(1)
    for data in frame[["y"]], {"y": y, "x": x}:
        results = pickle.loads(pickle.dumps(fit("y ~ x", data).fit(1)))
        assert results.model.exog_names == ["x[0]", "x[1]", "x[2]"]
        assert_allclose(results.params, right.params)
        for new in x, {"x": x}:
            assert_allclose(results.transform(new), right.transform(x))
        assert_array_equal(fit("y ~ x[:, 1] + x[:, 0]", data).exog, x[:, [1, 0]])
        assert_array_equal(fit("y ~ np.exp(x[:, :2])", data).exog, np.exp(x[:, :2]))
    assert_allclose(fit("y ~ .", {"y": y, "x": x}).exog, right.model.exog)
    table = frame[["a", "b"]].sort_values("a")  # noqa: F841
    assert_array_equal(fit("y ~ table", frame).exog, frame[["a", "b"]])


def test_reference_levels(frame):
    frame = frame.assign(h=np.tile(list("pq"), 75), k=np.arange(150) % 3 + 1)
    design = fit("y ~ a + C(g, Treatment('v')) + h + I(b > 0) + C(k, Sum)", frame).design
    assert design.reference_levels == {"C(g, Treatment('v'))": "v", "h": "p", "I(b > 0)": False}
    assert fit("y ~ b + a:g", frame).design.reference_levels == {}


def test_the_sample_is_read_only(frame):
    for model in fit("y ~ a + g", frame), rdr.SIR(frame.y, frame[["a", "b"]].assign(one=1)):
        for values in model.exog, model.design.sample.x, model.design.sample.response.values:
            with pytest.raises(ValueError, match="read-only"):
                values[0] = 1


def test_a_record_of_the_first_release_keeps_its_matrix(frame):
    frame.loc["row5", "y"] = np.nan
    twins, other = np.tile(["Yes", "yes", "no"], 50), {"c": frame.c.dropna()[::-1].iloc[1:]}
    record = {
        "text": "y ~ b.cumsum() + other['c'] + smoker",
        "response": "_column0_",
        "terms": [("_column1_.cumsum()",), ("other['c']",), ("_column2_",)],
        "names": ["y", "b", "smoker"],
        "columns": [frame.y.array, frame.b.array, twins.astype(object)],
        "index": frame.index,
        "namespace": {"other": other},
    }
    used = frame.assign(smoker=twins).dropna()
    expected = np.c_[used.b.cumsum(), other["c"], used.smoker == "no", used.smoker == "yes"]
    source = Source.restore(upgrade({"source": record}, 1)["source"])
    for opened in source, Source.restore(source.record()):
        assert_array_equal(Design(opened).sample.x, expected)
