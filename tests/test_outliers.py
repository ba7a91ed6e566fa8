"""The outlier test: its level, what it finds, and the reasons that it gives."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rdr
from rdr.diagnostics.outliers.search import cutoff, find_outliers
from rdr.sample.responses import Classes, Numeric
from tests.conftest import make_frame

ENTRY_ERRORS = {"Steve Sax", "Jeffrey Leonard", "Terry Kennedy", "Mike Schmidt", "Steve Balboni"}


def flagged(results, alpha=0.05):
    table = results.outlier_test(alpha)
    return dict(table["reason"][table["outlier"]])


def judge(x, y, variates, kind=Numeric):
    return find_outliers(x, kind(y), variates, np.argsort(y, kind="stable"))


def normal(n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    return x, x[:, 0] + x[:, 1] + 0.5 * rng.normal(size=n), rng


SHAPES = {
    "normal": lambda z, rng: z,
    "lognormal": lambda z, rng: np.exp(z),
    "t3": lambda z, rng: rng.standard_t(3, z.shape),
    "counts": lambda z, rng: rng.poisson(np.exp(z)).astype(float),
    "zero-inflated": lambda z, rng: np.exp(z) * (rng.random(z.shape) < [0.1, 0.5, 0.9]),
    "rare dummies": lambda z, rng: np.c_[z[:, :2], z[:, 2] > 2],
    "a far minority": lambda z, rng: z + 12 * (np.arange(len(z)) < 20)[:, None],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_clean_samples_are_seldom_flagged(shape):
    def any_flagged(seed):
        rng = np.random.default_rng(seed)
        x = SHAPES[shape](rng.normal(size=(150, 3)), rng)
        variate = x[:, 0] + x[:, 1]
        return judge(x, variate + rng.normal(size=150), variate[:, None]).pvalues.min() < 0.05

    assert sum(map(any_flagged, range(40))) <= 5


@pytest.mark.parametrize(
    ("shape", "n", "p"), [("zero-inflated", 30, 3), ("Cauchy", 30, 6), ("Cauchy", 200, 20)]
)
def test_few_rows_or_many_long_tails_do_not_raise_the_level(shape, n, p):
    def any_flagged(seed):
        x, _, rng = normal(n, p, seed)
        x = rng.standard_cauchy((n, p)) if shape == "Cauchy" else np.exp(x) * (x[::-1] > -0.3)
        return judge(x, rng.normal(size=n), np.empty((n, 0))).pvalues.min() < 0.05

    assert sum(map(any_flagged, range(20))) <= 2


def test_a_far_row_on_a_parabola_is_no_outlier_but_a_wild_response_beside_it_is():
    x, _, rng = normal(200, 2)
    x[:, 0] = stats.t(2.5).ppf((np.arange(200) + 0.5) / 200)
    y = x[:, 0] ** 2 + 0.5 * rng.normal(size=200)
    assert judge(x, y, x[:, :1]).pvalues.min() > 0.05
    y[-3] = -300
    assert np.flatnonzero(judge(x, y, x[:, :1]).pvalues < 0.05).tolist() == [197]


def test_a_row_that_is_doubtful_both_in_a_cell_and_in_its_response_is_flagged():
    x, y, _ = normal(200, 3)
    variates = x[:, :1] + x[:, 1:2]
    far_x, far_y = x.copy(), y.copy()
    far_x[0, 2], far_y[0] = 6, variates[0, 0] + 2.5
    assert judge(far_x, y, variates).pvalues[0] > 0.05
    assert judge(x, far_y, variates).pvalues[0] > 0.05
    assert judge(far_x, far_y, variates).pvalues[0] < 0.05


def test_every_model_gives_each_kind_of_error_its_reason(model):
    frame = make_frame(300)
    frame["e"] = frame.c + 0.05 * np.random.default_rng(1).normal(size=300)
    frame.loc["row0", "d"] = 40
    frame.loc["row1", ["c", "e"]] = 1, -1
    frame.loc["row2", "y"] = -60
    found = flagged(model.from_formula("y ~ .", frame).fit(1))
    assert found.keys() == {"row0", "row1", "row2"}
    assert found["row0"] == "d is too high for its column"
    assert found["row1"][1:].endswith("for the row's other predictors")
    assert found["row1"].startswith(("c is too high", "e is too low"))
    assert found["row2"].startswith("the response y is too low")


def test_a_response_in_range_is_judged_by_its_row():
    x, y, _ = normal(300, 4)
    row = int((x[:, 0] + x[:, 1]).argsort()[15])
    y[row] = 3
    assert "too high for the row's predictors" in flagged(rdr.SIR(y, x).fit(1))[row]


def test_a_cluster_is_found_without_any_structure():
    x, _, rng = normal(80, 3)
    x[:12] += 15
    results = rdr.RenyiDR(rng.normal(size=80), x).fit()
    assert results.ndim == 0
    assert flagged(results).keys() == set(range(12))


@pytest.mark.parametrize("seed", range(3))
def test_a_small_samples_bad_leverage_points_do_not_mask_each_other(seed):
    x, y, rng = normal(25, 3, seed)
    x[:4], y[:4] = [2.5, 2.5, 0] + 0.1 * rng.normal(size=(4, 3)), -3 + 0.1 * rng.normal(size=4)
    assert set(rdr.PHD(y, x).fit(1).outlyingness.nlargest(4).index) == {0, 1, 2, 3}


@pytest.mark.parametrize("count", [1, 30])
@pytest.mark.parametrize("code", [99, -9999])
@pytest.mark.parametrize("values", [(0, 1), (0, 0, 0, 0, 1, 2), (8, 12, 12, 12, 14, 16, 18)])
def test_a_code_in_a_tied_column_is_flagged(values, code, count):
    x, y, rng = normal(400, 3)
    x[:, 2] = rng.choice(values, 400)
    x[:count, 2] = code
    found = judge(x, y, x[:, :1] + x[:, 1:2])
    assert np.flatnonzero(found.pvalues < 0.05).tolist() == list(range(count))
    assert (found.findings[:count, 1:] == [2, np.sign(code)]).all()


def test_a_small_group_is_not_flagged_if_a_dummy_or_its_class_explains_it():
    x, y, _ = normal(300, 3)
    group = np.arange(300) < 8
    x[group, 2] += 25
    none = np.empty((300, 0))
    assert (judge(x, y, none).pvalues[group] < 0.05).all()
    assert judge(np.c_[x, group], y, none).pvalues.min() > 0.05
    assert judge(x, 1 * group, none, Classes).pvalues.min() > 0.05


def test_a_row_of_the_wrong_class_is_flagged():
    x, _, _ = normal(400, 20)
    labels = np.array(["a", "b"] * 200)
    x += 3 * (labels == "b")[:, None]
    labels[0] = "b"
    assert flagged(rdr.SIR(labels, x).fit(1)).keys() == {0}


def test_cells_are_judged_when_there_are_more_columns_than_rows():
    x, y, rng = normal(60, 200)
    x[:, 100:] = x[:, :100] + 0.02 * rng.normal(size=(60, 100))
    assert judge(x, y, x[:, :1]).pvalues.min() > 0.05
    x[0, 5], x[1, [7, 107]] = 99, (1, -1)
    found = judge(x, y, x[:, :1])
    assert np.flatnonzero(found.pvalues < 0.05).tolist() == [0, 1]
    assert found.findings[0, 1] == 5
    assert found.findings[1, 1] in (7, 107)


def test_rows_that_are_not_fitted_are_judged_too():
    x, y, _ = normal(30_000, 3)
    y[:10] += 6
    x[10:20, 2] *= 100 / np.abs(x[10:20, 2])
    found = judge(x, y, x[:, :1] + x[:, 1:2])
    assert np.flatnonzero(found.pvalues < 0.05).tolist() == list(range(20))
    assert len(np.unique(found.outlyingness)) == 30_000


def test_outlyingness_orders_the_rows_as_the_test_does(hitters):
    results = rdr.RenyiDR.from_formula("np.log(Salary) ~ .", hitters).fit(2)
    scores = results.outlyingness
    assert scores.is_unique
    assert scores.min() > 0
    assert results.outlier_test()["pvalue"][scores.sort_values().index].is_monotonic_decreasing
    for alpha in 0.001, 0.01, 0.05:
        assert flagged(results, alpha).keys() == set(scores.index[scores > cutoff(alpha, 263)])
    assert flagged(results).keys() == ENTRY_ERRORS
    assert "too low" in results.get_influence("approx").reason["Steve Sax"]


def test_units_and_the_order_of_rows_change_nothing(frame):
    frame.loc["row3", "a"] = 30
    other = frame.assign(a=frame.a * 1e9, b=5 - frame.b, y=frame.y / 1000).iloc[::-1]
    first, second = (rdr.SIR.from_formula("y ~ .", f).fit(1) for f in (frame, other))
    pd.testing.assert_series_equal(first.outlyingness, second.outlyingness[::-1], rtol=1e-3)
    assert flagged(first) == flagged(second)


def test_the_summary_counts_the_outliers_and_the_plots_name_only_them(frame):
    clean = rdr.RenyiDR.from_formula("y ~ .", frame).fit(1)
    frame.loc[["row3", "row9"], "c"] = 50, -70
    spoiled = rdr.RenyiDR.from_formula("y ~ .", frame).fit(1)
    for results, rows in (clean, set()), (spoiled, {"row3", "row9"}):
        assert f"Outliers (5%): {len(rows)}" in " ".join(str(results.summary()).split())
        ax = results.plot_outliers().axes[0]
        assert {text.get_text() for text in ax.texts} == rows | {"5%\ncutoff"}
        assert ax.lines[0].get_ydata()[0] == pytest.approx(cutoff(0.05, len(frame)))


@pytest.mark.parametrize("alpha", [0, 1, 5, np.nan])
def test_a_level_outside_the_unit_interval_is_refused(frame, alpha):
    with pytest.raises(ValueError, match="alpha"):
        rdr.SIR.from_formula("y ~ .", frame).fit(1).outlier_test(alpha)


def test_king_county_has_few_outliers_and_one_has_33_bedrooms(shared):
    houses = pd.read_csv(shared / "kc_house.csv").drop(columns=["id", "date", "sqft_basement"])
    found = flagged(rdr.SIR.from_formula("np.log(price) ~ .", houses).fit(1))
    assert len(found) < 0.02 * len(houses)
    assert found[houses.bedrooms.idxmax()].startswith("bedrooms is too high")


def test_no_class_of_the_satellite_data_is_flagged(shared):
    pixels = pd.read_csv(shared / "satellite.csv")
    classes = pixels.pop(pixels.columns[-1])
    table = rdr.SIR(classes, pixels).fit(3).outlier_test()
    assert table["outlier"].groupby(classes).mean().max() < 0.01


def test_copies_of_a_row_do_not_vouch_for_each_other(frame):
    frame.loc["row3", "y"] = -30
    frame["w"] = np.resize([1, 2, 3, 20], len(frame))
    table = rdr.SIR.from_formula("y ~ .", frame, freq_weights="w").fit(1).outlier_test()
    assert table.index[table["outlier"]].tolist() == ["row3"]


def test_a_censored_time_can_be_too_long_but_not_too_short():
    x, y, rng = normal(300, 3)
    events = rng.random(300) < 0.8
    y[:4] += [-12, -12, 12, 12]
    events[:4] = True, False, True, False
    assert flagged(rdr.SIR(np.exp(y), x, status=events).fit(1)).keys() == {0, 2, 3}


def test_each_of_several_responses_is_judged_and_named(frame):
    frame["z"] = frame.c + 0.1 * frame.d
    frame.loc["row0", "y"], frame.loc["row1", "z"] = -50, 20
    found = flagged(rdr.SIR.from_formula("y + z ~ a + b + c", frame).fit(2))
    assert {row: reason[:24] for row, reason in found.items()} == {
        "row0": "the response y is too lo",
        "row1": "the response z is too hi",
    }


def test_each_stratum_is_judged_apart():
    x, y, _ = normal(300, 3)
    strata = np.repeat(["a", "b", "c"], [150, 140, 10])
    x[:, 2] += 30 * (strata == "b")
    y += np.where(strata == "a", 0, 30) * (-1) ** (strata == "c")
    assert not flagged(rdr.SIR(y, x, strata=strata).fit(1))
    x[0, 2], y[1] = 30, 30
    assert flagged(rdr.SIR(y, x, strata=strata).fit(1)).keys() == {0, 1}


def test_an_ordered_response_has_its_predictors_judged(frame):
    frame["y"], frame.loc["row0", "d"] = pd.qcut(frame.y, 3, ["low", "middle", "high"]), 50
    found = flagged(rdr.SIR.from_formula("y ~ .", frame).fit(1))
    assert found == {"row0": "d is too high for its column"}
