"""Frames as people hold them give the clean frame's design, or an error that names the cause."""

from decimal import Decimal

import numpy as np
import pandas as pd
import patsy.builtins
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rdr
from rdr.exceptions import DataError, LimitError
from tests.conftest import make_frame

FORMULA = "y ~ center(a) + I(k**2) + C(level) + flag + g + I(b > 0)"


def design(formula, data, *args, **settings):
    model = rdr.SIR.from_formula(formula, data, *args, **settings)
    return pd.DataFrame(np.c_[model.endog, model.exog], columns=["y", *model.exog_names])


def mixed(n=60):
    frame, rng = make_frame(n).reset_index(drop=True), np.random.default_rng(1)
    frame["a"] = (frame.a * 64).round() / 64  # Exact in float32.
    return frame.assign(
        k=rng.integers(0, 100, n), level=rng.integers(1, 4, n), flag=rng.random(n) < 0.5
    )


DTYPES = {
    "a": ["float32", "Float64", "double[pyarrow]", object],
    "k": ["int8", "uint8", "Int64", "int64[pyarrow]", object, float],
    "level": ["Int64", "category", float, "int8[pyarrow]", object],
    "flag": ["boolean", "bool[pyarrow]", object, "category"],
    "g": [
        object,
        "string",
        "string[pyarrow]",
        pd.ArrowDtype(pa.string()),
        pd.CategoricalDtype(list("atuvw")),
        pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())),
    ],
}


@pytest.mark.parametrize(
    ("column", "dtype"), [(c, t) for c, types in DTYPES.items() for t in types]
)
def test_dtypes_with_and_without_a_missing_value(column, dtype):
    clean = mixed()
    held = clean.assign(**{column: clean[column].astype(dtype)})
    pd.testing.assert_frame_equal(design(FORMULA, held), design(FORMULA, clean))
    held[column] = held[column].drop(7)
    pd.testing.assert_frame_equal(design(FORMULA, held), design(FORMULA, clean.drop(7)))
    results = rdr.SIR.from_formula(FORMULA, clean).fit(1)
    assert_allclose(results.transform(held), results.variates.drop(7).reindex(range(60)))


CONTAINERS = {
    "polars": pl.from_pandas,
    "polars enum": lambda f: pl.from_pandas(f).with_columns(
        pl.col("g").cast(pl.Enum(list("uvwz")))
    ),
    "polars categorical": lambda f: pl.from_pandas(f).with_columns(
        pl.col("g").cast(pl.Categorical)
    ),
    "arrow": pa.Table.from_pandas,
    "dict of lists": lambda f: f.to_dict("list"),
    "dict of shuffled series": lambda f: dict(f.items()) | {"b": f.b.iloc[::-1]},
    "records": lambda f: f.to_records(),
    "decimals": lambda f: f.assign(a=f.a.map(Decimal)),
    "repeated labels": lambda f: f.set_axis(["same"] * len(f)),
    "two-level labels": lambda f: f.set_index([f.g, f.level]),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_containers(kind):
    clean = mixed()
    clean.loc[3, "a"] = np.nan
    held = CONTAINERS[kind](clean)
    pd.testing.assert_frame_equal(design(FORMULA, held), design(FORMULA, clean))
    results = rdr.SIR.from_formula(FORMULA, held).fit(1)
    assert_allclose(np.delete(results.predict(held), 3), results.fittedvalues)
    assert len(results.get_influence("approx").summary_frame()) == 59


@given(
    st.lists(
        st.tuples(st.integers(0, 59), st.sampled_from(["y", "a", "b", "c", "g", "d"])), max_size=8
    )
)
def test_a_missing_value_drops_its_own_row(cells):
    frame, formula = mixed(), "y ~ bs(a, 4) + I(b > 0) + center(c) + g"
    for row, column in cells:
        frame.loc[row, column] = None
    complete = frame.dropna(subset=["y", "a", "b", "c", "g"])
    pd.testing.assert_frame_equal(design(formula, frame), design(formula, complete))
    summary = str(rdr.SIR.from_formula(formula, frame).fit(1).summary())
    assert summary.split("Dropped (missing):")[1].split()[0] == str(60 - len(complete))


def test_an_undefined_transform_drops_its_row_and_level(frame):
    frame["g"] = np.where(frame.a < -1, "gone", frame.g)
    formula = "y ~ np.sqrt(a + 1) + center(b) + g"
    pd.testing.assert_frame_equal(design(formula, frame), design(formula, frame[frame.a >= -1]))


@pytest.mark.parametrize(
    "name", ["net worth", "x.1", "größe", "2nd", "class", "lambda", "C", "Q", "np", "I", "ﬁt"]
)
def test_awkward_names(name, frame):
    expected = design("y ~ np.exp(a) + b + C(g)", frame).to_numpy()
    renamed = frame.rename(columns={"a": name})
    for spelling in name, f"`{name}`", f"Q({name!r})":
        assert_allclose(design(f"y ~ np.exp({spelling}) + b + C(g)", renamed), expected)
    assert name in design("y ~ .", renamed)


@given(
    st.lists(
        st.text(min_size=1).filter(lambda name: name != "y"), min_size=3, max_size=3, unique=True
    )
)
def test_any_names_under_the_dot(names):
    frame = make_frame(30)[["y", "a", "b", "c"]].set_axis(["y", *names], axis=1)
    pd.testing.assert_frame_equal(
        design("y ~ .", frame), frame.reset_index(drop=True), check_column_type=False
    )


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ . - c - g", ["a", "b", "d"]),
        ("np.exp(y) ~ . - a + np.exp(a) - g - 1", ["b", "c", "d", "np.exp(a)"]),
        ("y ~ 0 + g + a", ["g[T.v]", "g[T.w]", "a"]),
        ("y ~ a * b", ["a", "b", "a:b"]),
        ("y ~ a + a:g", ["a", "a:g[T.v]", "a:g[T.w]"]),
        ("y ~ (. - g - d)**2 - a:b", ["a", "b", "c", "a:c", "b:c"]),
        ("y ~ I(a - .5) + I(g == 'u')", ["I(a - .5)", "I(g == 'u')[T.True]"]),
        ("y ~ C(g, Treatment('w'))", ["C(g, Treatment('w'))[T.u]", "C(g, Treatment('w'))[T.v]"]),
    ],
)
def test_formulas(formula, names, frame):
    assert list(design(formula, frame).columns[1:]) == names


def test_five_hundred_columns():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 501))).add_prefix("x")
    for right in ".", " + ".join(wide.columns[1:]), "(.)":
        assert_allclose(design(f"x0 ~ {right}", wide), wide)


def test_the_callers_functions_and_variables(frame):
    def shifted(values):
        return values + shift

    shift, power, outside = 2, [3], frame.c.to_numpy().copy()
    model = rdr.SIR.from_formula("y ~ shifted(a) + I(b ** power[0]) + outside", frame, frame.d > 0)
    expected = np.c_[frame.a + 2, frame.b ** power[0], outside][frame.d > 0]
    power[0] = 1
    assert_allclose(model.exog, expected)
    results = model.fit(1)
    assert_allclose(
        results.transform(frame[frame.d > 0].assign(outside=lambda f: f.c)), results.variates
    )


def test_the_callers_own_C(frame):
    expected = design("y ~ a + C(g)", frame)
    for C in patsy.builtins.C, np.eye(2):  # noqa: B007
        assert_allclose(rdr.SIR.from_formula("y ~ a + C(g)", frame).exog, expected.iloc[:, 1:])


def test_a_predictor_named_like_an_unnamed_response(frame):
    assert rdr.SIR(np.r_[np.nan, frame.a.iloc[1:]], frame[["y", "b"]]).fit(1).nobs == 149


def test_subsets(frame):
    expected = design("y ~ a + g", frame.iloc[:40])
    mask = np.arange(150) < 40
    for subset in mask, list(mask), frame.index[:40], pd.Series(mask, frame.index).iloc[::-1]:
        pd.testing.assert_frame_equal(design("y ~ a + g", frame, subset), expected)


def test_arrays_in_any_layout(frame):
    y, x = frame.y.to_numpy(), frame[list("abc")].to_numpy().copy()
    expected = rdr.SIR(y, x).fit(1)
    frozen = np.repeat(x, 2, axis=1)[:, ::2]
    frozen.flags.writeable = False
    for exog in frozen, x.tolist(), x.astype(object), x.astype(">f8"), np.c_[x, np.full(150, 5.0)]:
        results = rdr.SIR(y[:, None].tolist(), exog).fit(1)
        pd.testing.assert_frame_equal(results.params, expected.params)
        assert_allclose(results.transform(exog), expected.variates)
        assert_allclose(results.transform(x[0]), expected.variates.head(1))
    assert rdr.SIR(y, np.ma.masked_greater(x, 2)).fit(1).nobs == (x <= 2).all(axis=1).sum()


def test_pandas_rows_pair_by_label(frame):
    x = frame[["a", "b", "g"]].assign(const=1.0)
    results = rdr.SIR(frame.y.iloc[::-1], x).fit(1)
    pd.testing.assert_frame_equal(
        results.params, rdr.SIR.from_formula("y ~ a + b + g", frame).fit(1).params
    )
    assert_allclose(results.transform(frame), results.variates)
    with pytest.raises(DataError, match="index"):
        rdr.SIR(frame.y.reset_index(drop=True), x)


DATES = pd.date_range("2020-01-01", periods=150)
BAD_COLUMNS = {
    "numbers as text": (lambda f: f.a.round(2).astype(str), "stored as text"),
    "codes as text": (
        lambda f: (f.a > 0).astype(int).add((f.b > 0) * 2).astype(str),
        "stored as text",
    ),
    "decimal commas": (lambda f: f.a.map("{:.2f}".format).str.replace(".", ","), "stored as text"),
    "money": (lambda f: f.y.abs().map("${:,.0f}".format), "stored as text"),
    "one stray word": (lambda f: ["n/a", *f.a.iloc[1:]], "'n/a'"),
    "dates": (lambda f: DATES, "dates"),
    "zoned dates": (lambda f: DATES.tz_localize("UTC"), "dates"),
    "Arrow dates": (lambda f: DATES.astype("timestamp[ns][pyarrow]"), "dates"),
    "constant but for rounding": (lambda f: [0.3, 0.1 + 0.2] * 75, "constant"),
    "date objects": (lambda f: DATES.date, "dates"),
    "periods": (lambda f: DATES.to_period("M"), "dates"),
    "dates as text": (lambda f: DATES.to_period("M").to_timestamp().strftime("%d/%m/%Y"), "dates"),
    "stray spaces": (lambda f: f.g.where(f.a < 1, f.g + " "), "spaces"),
    "identifiers": (lambda f: f.index, "identifier"),
    "infinity": (lambda f: f.a.where(f.a < 2, np.inf), "infinite"),
    "constant": (lambda f: 3.0, "constant"),
    "one level": (lambda f: "same", "constant"),
    "all missing": (lambda f: np.nan, "missing"),
    "collinear": (lambda f: 2 * f.a - f.c + 7, "linear function of 'a', 'c'"),
    "complex": (lambda f: f.a * 1j, "complex"),
}


@pytest.mark.parametrize("kind", BAD_COLUMNS)
def test_bad_columns_are_named(kind, frame):
    make, words = BAD_COLUMNS[kind]
    with pytest.raises(DataError, match=f"'odd'.*{words}"):
        design("y ~ .", frame.assign(odd=make(frame)))


def test_a_declared_factor_or_a_computed_number_is_accepted(frame):
    frame = frame.assign(code=(frame.a // 1).astype(int).astype(str), day=DATES)
    for day in DATES, DATES.to_period("D"), DATES.astype("timestamp[ns][pyarrow]"):
        found = design("y ~ C(code) + day.dt.month", frame.assign(day=day))
        assert found.shape[1] == frame.code.nunique() + 1
        assert_allclose(found["day.dt.month"], DATES.month)
    assert rdr.SIR.from_formula("C(np.sign(a)) ~ b + c", frame).design.classes == [-1, 1]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ a + heigth", "Did you mean 'height'"),
        ("y ~ np.log(Height)", "Did you mean 'height'"),
        ("y ~ . - heigth", "Did you mean 'height'"),
        ("y ~ a + `hei ght`", "Did you mean 'height'"),
        ("y ~ a + id", "no column named 'id'"),
        ("y ~ y + a", "among the predictors"),
        ("a + b", "needs a response"),
        ("y:a ~ b", "one response"),
        ("y ~ 1", "no predictors"),
        ("y ~ a +", "cannot be read"),
        ("y ~ np.log(a", "cannot be read"),
        ("y ~ np.log(g)", "'g' holds text"),
        ("I(0 * y) ~ a", "constant"),
        ("y ~ np.log(a * (a > 0))", "infinite"),
    ],
)
def test_bad_formulas(formula, words, frame):
    with pytest.raises(DataError, match=words):
        design(formula, frame.rename(columns={"d": "height"}))


@pytest.mark.parametrize("term", ["center(a)", "bs(a, 4)"])
def test_an_infinity_under_a_stateful_transform(term, frame):
    with pytest.raises(DataError, match="'a' is infinite"):
        design(f"y ~ {term} + b", frame.assign(a=frame.a.where(frame.a < 2, np.inf)))


def test_missing_can_be_an_error(frame):
    with pytest.raises(DataError, match="'b' is missing"):
        design("y ~ a + b", frame.assign(b=frame.b.iloc[1:]), missing="raise")


def test_limits_are_refused():
    rng = np.random.default_rng(0)
    big = pd.DataFrame(
        {
            "y": rng.normal(size=200_000),
            "x": rng.normal(size=200_000),
            "id": np.arange(200_000) % 50_000,
        }
    )
    with pytest.raises(LimitError, match="50,000 levels"):
        design("y ~ x + C(id)", big)
    with pytest.raises(LimitError, match="refined"):
        rdr.RenyiDR(big.y, big.x, variant="published")
    with pytest.raises(LimitError, match="approx"):
        rdr.SIR(big.y, big.x).fit(1).get_influence("exact")
    with pytest.raises(DataError, match="too few rows"):
        rdr.SIR(np.arange(5.0), rng.normal(size=(5, 5)))


def test_house_prices_collinearity_is_named(shared):
    with pytest.raises(DataError, match=r"'sqft_basement'.* 'sqft_living', 'sqft_above'"):
        design("price ~ . - id - date", pd.read_csv(shared / "kc_house.csv"))


class TestNewData:
    @pytest.fixture
    def results(self, frame):
        return rdr.SIR.from_formula(
            "y ~ center(a) + cr(b, 3, constraints='center') + c + g", frame
        ).fit(1)

    def test_rows_and_columns_in_any_order(self, results, frame):
        new = frame.iloc[[9, 2, 2], ::-1].drop(columns="y")
        assert_allclose(results.transform(new), results.variates.iloc[[9, 2, 2]])

    def test_one_row_in_any_form(self, results, frame):
        for row in frame.iloc[[4]], frame.iloc[4], frame.iloc[4].to_dict():
            assert results.predict(row).item() == pytest.approx(results.fittedvalues.iloc[4])

    def test_incomplete_and_empty(self, results, frame):
        new = frame.head(3).assign(g=["u", None, "v"])
        assert results.predict(new).isna().tolist() == [False, True, False]
        assert results.predict(new.iloc[[1]], quantile=0.9).isna().all()
        assert results.predict(new.head(0)).empty

    @pytest.mark.parametrize(
        ("change", "words"),
        [
            (lambda f: f.assign(g="z"), "'g' has the level 'z'"),
            (lambda f: f.rename(columns={"c": "C"}), "Did you mean 'C'"),
            (lambda f: f.assign(c="1.5"), "'c' held numbers"),
            (lambda f: f.assign(c=np.inf), "'c' is infinite"),
        ],
    )
    def test_errors(self, results, frame, change, words):
        with pytest.raises(DataError, match=words):
            results.transform(change(frame))

    @pytest.mark.parametrize(
        "term", ["I(a - a.mean())", "I(k > k.median())", "pd.cut(k, 3, labels=False)", "a.rank()"]
    )
    def test_a_term_that_depends_on_other_rows_is_refused(self, frame, term):
        frame["k"] = np.arange(1, 151) % 3
        results = rdr.SIR.from_formula(f"y ~ {term} + b", frame).fit(1)
        with pytest.raises(DataError, match="other rows"):
            results.transform(frame.head())

    def test_columns_inside_expressions_are_read_as_in_the_fit(self, frame):
        fitted = frame.assign(
            g=pd.Categorical(frame.g, list("wuv"), ordered=True), k=np.arange(150) % 3
        )
        results = rdr.SIR.from_formula("y ~ I(g >= 'u') + I(k == 1) + b", fitted).fit(1)
        assert_allclose(
            results.transform(fitted.astype({"g": str, "k": "category"})), results.variates
        )
        with pytest.raises(DataError, match="'k' held numbers"):
            results.transform(fitted.astype({"k": str}))


def test_long_codes_never_merge(frame):
    coded = frame.assign(code=2**60 + frame.g.astype("category").cat.codes.astype("int64"))
    with pytest.raises(ValueError, match="too long to tell apart"):
        rdr.SIR.from_formula("y ~ a + C(code)", coded)
    fits = [
        rdr.SIR.from_formula(f"y ~ a + {term}", coded.astype({"code": "category"})).fit(1)
        for term in ("code", "g")
    ]
    assert_allclose(fits[0].variates, fits[1].variates)
