"""Columns from other libraries keep their meaning, and disguised columns are refused by name."""

import io
import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import rdr
from rdr.exceptions import DataError, LimitError

fit = rdr.SIR.from_formula


@pytest.mark.parametrize("container", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame])
def test_time_zones_and_float32(container, frame):
    when = pd.date_range("2020-01-01", periods=150, freq="7h", tz="Asia/Tokyo")
    frame = frame.assign(when=when, dose=np.tile(np.float32([0.1, 0.2, 0.3]), 50))
    results = fit("y ~ when.dt.hour + I(dose > 0.2) + a", container(frame)).fit(1)
    assert_array_equal(results.model.exog, np.c_[when.hour, frame.dose > 0.2, frame.a])
    elsewhere = container(frame.assign(when=when.tz_convert("UTC")))
    assert_allclose(results.transform(elsewhere), results.variates)
    with pytest.raises(DataError, match="'when' had the time zone"):
        results.transform(frame.assign(when=when.tz_localize(None)))


def test_small_polars_integers_with_a_null(frame):
    k = pl.Series([None, *range(30_001, 30_150)], dtype=pl.Int16)
    exog = fit("y ~ I(k**2) + a", pl.from_pandas(frame).with_columns(k=k)).exog
    assert_array_equal(exog[:, 0], np.arange(30_001, 30_150) ** 2)


def test_arrow_dates(frame):
    days = pd.date_range("2020-01-01", periods=150)
    column = pa.array(days.date)
    table = pa.Table.from_pandas(frame).append_column("day", column)
    typed = frame.assign(day=pd.arrays.ArrowExtensionArray(column))
    forms = table, typed, pl.from_arrow(table), {"y": frame.y, "a": frame.a, "day": column}
    for data in forms:
        results = pickle.loads(pickle.dumps(fit("y ~ day.dt.month + a", data).fit(1)))
        assert_array_equal(results.model.exog[:, 0], days.month)
        for new in *forms, frame.assign(day=days.date):
            assert_allclose(results.transform(new), results.variates)


@pytest.mark.parametrize("null_is_a_value", [False, True])
def test_arrow_dictionaries_keep_nulls_and_order(null_is_a_value, frame):
    codes = [3 if null_is_a_value else None] * 6 + [0, 1, 2] * 48
    levels = ["low", "mid", "high"] + [None] * null_is_a_value
    array = pa.DictionaryArray.from_arrays(pa.array(codes), levels, ordered=True)
    chunked = pa.chunked_array([array[:70], array[70:]])
    for column in array, chunked, pd.arrays.ArrowExtensionArray(chunked):
        design = rdr.SIR(column, frame[["a", "b"]].to_numpy()).design
        assert (design.classes, design.ndropped) == (levels[:3], 6)
    table = pa.table({"y": frame.y, "a": frame.a, "g": chunked})
    enum = pl.from_pandas(frame).with_columns(
        g=pl.Series(array.to_pylist(), dtype=pl.Enum(levels[:3]))
    )
    for data in table, enum:
        assert fit("y ~ a + g", data).exog_names == ["a", "g[T.mid]", "g[T.high]"]
        assert_array_equal(fit("y ~ a + I(g > 'low')", data).exog[:, 1], [0, 1, 1] * 48)


def test_nested_columns(frame):
    data = pl.from_pandas(frame).with_columns(
        pair=pl.struct("a", "b"), items=pl.concat_list("a", "b"), fixed=pl.concat_arr("a", "b")
    )
    assert_array_equal(fit("y ~ a + b", data).exog, frame[["a", "b"]])
    for term in "pair", "items", "C(fixed)":
        with pytest.raises(DataError, match="several values in each cell"):
            fit(f"y ~ a + {term}", data)


def test_numpy_strings(frame):
    g = np.array([None, *frame.g.iloc[1:]], np.dtypes.StringDType(na_object=None))
    expected = fit("y ~ a + g", frame.iloc[1:]).exog
    assert_array_equal(fit("y ~ a + g", {"y": frame.y, "a": frame.a, "g": g}).exog, expected)
    assert rdr.SIR(g, frame[["a", "b"]]).design.classes == list("uvw")


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.dok_array])
def test_sparse_matrices(form, frame):
    x = frame[list("abc")].clip(0).to_numpy()
    results = rdr.SIR(frame.y, form(x)).fit(1)
    assert_array_equal(results.model.exog, x)
    assert_allclose(results.transform(form(x)), results.variates)
    with pytest.raises(LimitError, match="100,000 predictor columns"):
        rdr.SIR(np.arange(10**5), form((10**5, 10**5)))


def test_default_labels_after_a_fit_on_an_array(frame):
    x = frame[list("abc")].to_numpy()
    results = rdr.SIR(frame.y, x).fit(1)
    pd.testing.assert_frame_equal(results.transform(pd.DataFrame(x, frame.index)), results.variates)
    assert_allclose(results.transform(pl.DataFrame(x)), results.variates)
    with pytest.raises(DataError, match="no column"):
        results.transform(pd.DataFrame(x)[[2, 1, 0]])


DISGUISES = [
    *(
        ([form.format(k) for k in range(10, 16)], "unit or a currency")
        for form in [
            "{} kg",
            "{}kg",
            "{}.5 mg/dL",
            "{} °C",
            "{} m²",
            "{} years",
            "{} widgets",
            "USD {}",
            "{} EUR",
            "R$ {},50",
            "₹{}",
            "${}k",
            "{} zł",
            "5'{}\"",
            "{}h 30m",
            "1,{}0 sq ft",
        ]
    ),
    (["500 g", "1 kg", "2 kg", "750 g", "unknown"], "unit or a currency"),
    (["Yes", "No", "yes"], "letter case"),
    (["Straße", "STRASSE", "Weg"], "letter case"),
    (["café", unicodedata.normalize("NFD", "café"), "bar"], "Unicode form"),
    (["New York", "New\u00a0York", "Ohio"], "Unicode form"),
    (["north", "\ufeffnorth", "south"], "Unicode form"),
]


@pytest.mark.parametrize(("values", "words"), DISGUISES, ids=lambda v: ascii(v[0]))
def test_disguised_text_is_refused_unless_declared(values, words, frame):
    frame["odd"] = np.resize(values, 150)
    for formula in "y ~ a + odd", "odd ~ a + b":
        with pytest.raises(DataError, match=rf"'odd'.*{words}.*C\(odd\)"):
            fit(formula, frame)
    assert fit("y ~ a + C(odd)", frame).exog.shape[1] == len(values)
    assert fit("y ~ a + odd", frame.astype({"odd": "category"})).exog.shape[1] == len(values)


@pytest.mark.parametrize(
    "values",
    [
        "1st|2nd|3rd",
        "4th|5th|6th",
        "1a|1b|2a|2b",
        "18-24|25-34|35+",
        "site 1|site 2|site 3",
        "4wd|fwd|rwd",
    ],
)
def test_ordinary_labels_are_levels(values, frame):
    frame["odd"] = np.resize(values.split("|"), 150)
    assert fit("y ~ a + odd", frame).exog.shape[1] == frame.odd.nunique()


def test_numbers_with_a_stata_label(frame):
    file, age = io.BytesIO(), np.resize([20, 30, 40, 99], 150).astype("int8")
    frame.assign(age=age).to_stata(file, write_index=False, value_labels={"age": {99: "old"}})
    data = pd.read_stata(io.BytesIO(file.getvalue()))
    for formula in "y ~ a + age", "age ~ a + b":
        with pytest.raises(DataError, match=r"'age'.*'old'.*convert_categoricals"):
            fit(formula, data)
    assert fit("y ~ a + C(age)", data).exog.shape[1] == 4


@pytest.mark.parametrize("name", ["Unnamed: 0", "", "index", "level_0", "rownames", "X", "id"])
def test_a_saved_row_index(name, frame):
    frame[name] = np.arange(150)
    for data in frame, frame.sort_values("a").head(100):
        with pytest.raises(DataError, match=f"'{name}' looks like a saved row index"):
            fit("y ~ .", data)
        with pytest.raises(DataError, match="row index"):
            rdr.SIR(data.y, data.drop(columns="y"))
    assert name not in fit(f"y ~ . - Q({name!r})", frame).exog_names
    assert name in fit(f"y ~ . + Q({name!r})", frame).exog_names


def test_measurements_are_no_row_index(frame):
    frame = frame.assign(X=frame.c**2, index=np.arange(150) % 7, time=np.arange(150))
    assert fit("y ~ .", frame).exog.shape[1] == 9


@pytest.mark.parametrize(
    ("formula", "left"),
    [("y ~ a + zone", 30), ("y ~ a + k", 30), ("zone ~ a", 30), ("y ~ a + b + c + d", 4)],
)
def test_the_column_that_emptied_the_frame_is_blamed(formula, left, frame):
    frame = frame.assign(zone=["north"] * 30 + ["south"] * 120, k=[2] * 30 + [3] * 120)
    with pytest.raises(DataError, match=f"^'pool' is missing.* {150 - left} of 150 rows"):
        fit(f"{formula} + pool", frame.assign(pool=frame.a.iloc[:left] ** 2))


def test_all_constant_columns_are_named(frame):
    with pytest.raises(DataError, match="'zero', 'word', 'flag', 'five' are constant"):
        fit("y ~ .", frame.assign(zero=0, word="same", flag=True, five=5))


def test_too_few_rows_are_counted_right():
    x = np.random.default_rng(0).normal(size=(20, 30))
    for p in 19, 20, 30:
        with pytest.raises(DataError, match=r"there are 20\."):
            rdr.SIR(np.arange(20), x[:, :p])
