import copy
import datetime
import io
import json
import os
import pickle
import subprocess
import sys
from collections import OrderedDict, defaultdict, namedtuple
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_allclose

import rdr
from rdr.exceptions import StorageError
from rdr.storage import migrations
from tests.conftest import MODELS, make_frame

FORMULA = "np.log(y + 2) ~ center(a) + bs(b, 3) + np.exp(c) + C(g)"
SAVED = Path(__file__).with_name("saved")

REPORT = """
def report(results, new):
    influence = results.get_influence("approx")
    tables = results.transform(new), results.predict(new), influence.summary_frame()
    return str(results.summary()) + "".join(table.round(9).to_csv() for table in tables)
"""


def test_a_fresh_process_gives_the_same_results(tmp_path, frame):
    frame.loc["row1", "a"] = np.nan
    fits = [model.from_formula(FORMULA, frame).fit(2) for model in MODELS]
    special = rdr.RenyiDR.from_formula(
        FORMULA, frame, variant="published", alpha=0.4, bandwidth="cv"
    )
    fits += [
        special.fit(2, "successive"),
        rdr.WIRE(frame.y, frame[["a", "b"]], slices=frame.g, weight=np.sqrt).fit(1),
    ]
    for i, results in enumerate(fits):
        results.save(tmp_path / f"{i}.rdr")
    (tmp_path / "all.pickle").write_bytes(pickle.dumps((fits, frame.head())))
    script = REPORT + (
        "import json, pickle, rdr\n"
        "fits, new = pickle.load(open('all.pickle', 'rb'))\n"
        "loaded = [rdr.load(f'{i}.rdr') for i in range(len(fits))]\n"
        "print(json.dumps([report(results, new) for results in fits + loaded]))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True
    )
    exec(REPORT, scope := {})
    assert json.loads(printed.stdout) == [scope["report"](fit, frame.head()) for fit in fits] * 2


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 110, 2, name="n"),
        pd.Index([("a", 1), 2.5, None, "x", True] * 10, tupleize_cols=False),
        pd.date_range("2021-03-01", periods=50, tz="Europe/Paris"),
        pd.period_range("2020-01", periods=50, freq="M"),
        pd.Index(pd.date_range("2021-03-01", periods=50).date),
        pd.timedelta_range("1h", periods=50),
        pd.interval_range(0, 50),
        pd.CategoricalIndex(["b", "a"] * 25, ordered=True),
        pd.Index([1, None] * 25, dtype="Int64"),
        pd.MultiIndex.from_product([list("vwxyz"), range(10)], names=["k", None]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_row_labels_survive(index):
    frame = (
        make_frame(50).set_axis(index).assign(band=lambda f: pd.cut(f.c, 2), flag=lambda f: f.d > 0)
    )
    results = rdr.SIR.from_formula("g ~ a + band + flag", frame).fit(1)
    again = pickle.loads(pickle.dumps(results))
    pd.testing.assert_frame_equal(again.predict_proba(), results.predict_proba(), check_freq=False)
    pd.testing.assert_frame_equal(again.transform(frame), results.transform(frame))


def test_labels_of_a_dtype_with_no_name_keep_their_values():
    index = pd.Index(map(Decimal, range(50)), dtype=pd.ArrowDtype(pa.decimal128(5, 0)))
    results = rdr.SIR.from_formula("y ~ a", make_frame(50).set_axis(index)).fit(1)
    assert list(pickle.loads(pickle.dumps(results)).variates.index) == list(index)


def test_the_file_holds_plain_values_and_only_used_columns(tmp_path, frame):
    frame = frame.assign(secret="swordfish")
    rdr.RenyiDR.from_formula("y ~ . - secret - d", frame).fit(1).save(tmp_path / "fit")
    with np.load(tmp_path / "fit", allow_pickle=False) as arrays:
        text = arrays["document"].tobytes().decode()
        assert not any(np.array_equal(array, frame.d) for array in arrays.values())
    assert json.loads(text)["version"] == migrations.current()
    assert not any(word in text for word in ("swordfish", "pandas", "patsy", "rdr._", "rdr.models"))


def test_what_cannot_be_loaded_is_refused_when_saving(tmp_path, frame):
    def local(values):
        return values

    path = tmp_path / "fit"
    path.write_text("old")
    for model in (
        rdr.SIR.from_formula("y ~ local(a) + b", frame),
        rdr.WIRE(frame.y, frame.a, weight=lambda r: r),
    ):
        results = model.fit(1)
        with pytest.raises(StorageError, match="cannot be saved"):
            results.save(path)
    assert path.read_text() == "old"


def test_a_failed_write_leaves_the_old_file(tmp_path, frame, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    (path := tmp_path / "fit").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        rdr.SIR(frame.y, frame.a).fit(1).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("fit", "old")]


def test_damaged_and_newer_files(tmp_path, frame, monkeypatch):
    results, path = rdr.SIR(frame.y, frame.a).fit(1), tmp_path / "fit"
    results.save(path)
    whole = path.read_bytes()
    for contents in b"", whole[:-30], whole[:500] + b"????" + whole[504:], pickle.dumps(1):
        path.write_bytes(contents)
        with pytest.raises(StorageError, match="truncated or damaged"):
            rdr.load(path)
    with monkeypatch.context() as future:
        future.setattr(migrations, "STEPS", [*migrations.STEPS, dict])
        results.save(path)
    with pytest.raises(StorageError, match="newer format"):
        rdr.load(path)


@pytest.mark.parametrize("name", ["renyi", "wire"])
def test_version_1_files_still_open(name):
    """These files must never be rewritten. Beside each is what it gave when it was saved."""
    results = rdr.load(SAVED / f"version1-{name}.rdr")
    expected = json.loads((SAVED / f"version1-{name}.json").read_text())
    new = pd.DataFrame(expected["new"])
    assert_allclose(results.params, expected["params"], rtol=1e-7)
    assert_allclose(results.transform(new), expected["transform"], rtol=1e-7)
    # Predictions and standard errors are not stored, and follow the current method.
    truth = np.log((new.a + new.b + 1.5) ** 2 + 2)
    if name == "renyi":
        assert (results.predict(new) - truth).abs().mean() < 0.2
    else:  # WIRE misses the link's left branch, where two of these rows lie. It has no search.
        assert_allclose(results.predict(new), results.model.fit(1).predict(new), rtol=1e-6)
    assert np.abs(np.log(results._jackknife.standard_errors / expected["bse"])).mean() < 0.5
    assert (results.nobs, results.design.ndropped) == (59, 1)


def test_version_1_pickles_still_open():
    """They were written from the results in the files of the same names."""
    results = pickle.loads((SAVED / "version1-renyi.pickle").read_bytes())
    expected = json.loads((SAVED / "version1-renyi.json").read_text())
    assert_allclose(results.params, expected["params"], rtol=1e-7)
    assert_allclose(results.transform(pd.DataFrame(expected["new"])), expected["transform"], 1e-7)

    model = pickle.loads((SAVED / "version1-wire-model.pickle").read_bytes())
    saved = rdr.load(SAVED / "version1-wire.rdr").model
    assert (type(model), model.formula, model._describe()) == (
        rdr.WIRE,
        saved.formula,
        saved._describe(),
    )
    assert_allclose(model.exog, saved.exog)
    assert_allclose(model.endog, saved.endog)


def test_an_older_record_passes_through_each_later_migration(frame, monkeypatch):
    def step(name):
        return lambda record: record | {"chosen_by": f"{record['chosen_by']} {name}"}

    results, steps = rdr.SIR(frame.y, frame.a).fit(1), migrations.STEPS
    older = pickle.dumps(results)
    monkeypatch.setattr(migrations, "STEPS", [*steps, step("first")])
    newer = pickle.dumps(results)
    monkeypatch.setattr(migrations, "STEPS", [*steps, step("first"), step("second")])
    assert pickle.loads(older).chosen_by == "None first second"
    assert pickle.loads(newer).chosen_by == "None second"


def reloaded(results):
    results.save(buffer := io.BytesIO())
    buffer.seek(0)
    return rdr.load(buffer)


def test_buffers_and_open_files(tmp_path, frame):
    results = rdr.SIR(frame.y, frame[["a", "b"]]).fit(1)
    with open(tmp_path / "fit", "wb") as file:
        results.save(file)
    for again in reloaded(results), rdr.load(tmp_path / "fit"):
        pd.testing.assert_frame_equal(again.variates, results.variates)
    results.save(buffer := io.BytesIO())
    with pytest.raises(StorageError, match=r"seek\(0\)"):
        rdr.load(buffer)


def test_local_functions_and_parts_can_be_copied_and_cloudpickled(frame):
    class Wider(rdr.bandwidths.Silverman):
        def width(self, nobs, ndim):
            return 2 * super().width(nobs, ndim)

    class Mine(rdr.WIRE):
        pass

    def cube(values):
        return values**3

    for model in (
        rdr.RenyiDR.from_formula("y ~ cube(a) + b", frame, bandwidth=Wider()),
        Mine(frame.y, frame[["a", "b"]], weight=lambda r: 1 / (1 + r)),
    ):
        results = model.fit(1)
        for clone in copy.copy, copy.deepcopy, lambda x: pickle.loads(cloudpickle.dumps(x)):
            assert_allclose(clone(model).fit(1).params, results.params, rtol=1e-9)
            assert_allclose(clone(results).predict(frame), results.predict(frame), rtol=1e-9)


@dataclass(frozen=True, slots=True)
class Slotted(rdr.bandwidths.Bandwidth):
    size: float

    def width(self, nobs, ndim):
        return self.size


def test_a_part_with_slots_keeps_its_state(frame):
    results = rdr.RenyiDR(frame.y, frame[["a", "b"]], bandwidth=Slotted(0.7)).fit(1)
    assert reloaded(results).model.bandwidth == Slotted(0.7)


def with_times(zone):
    """The hours span both changes of the clock."""
    return make_frame(50).assign(
        when=pd.date_range("2020-01-01", periods=50, freq="173h", tz="UTC").tz_convert(zone)
    )


@pytest.mark.parametrize(
    "zone",
    [
        "Asia/Tokyo",
        "dateutil/Europe/London",
        tz.gettz("America/Argentina/Salta"),
        tz.tzutc(),
        tz.tzoffset("mine", -12600),
        datetime.timezone(datetime.timedelta(hours=2), "mine"),
    ],
    ids=str,
)
def test_time_zones_survive(zone):
    frame = with_times(zone).set_index("when", drop=False)
    results = rdr.SIR.from_formula("y ~ a + when.dt.hour", frame).fit(1)
    again = reloaded(results)
    assert_allclose(again.model.exog[:, 1], frame.when.dt.hour)
    assert_allclose(again.transform(frame), results.variates)
    assert [t.isoformat() for t in again.variates.index] == [t.isoformat() for t in frame.index]


def test_a_zone_with_no_name():
    with open(tz.gettz("Europe/London")._filename, "rb") as rules:
        zone = tz.tzfile(rules, "/elsewhere/rules")
    frame = with_times(zone).set_index("when", drop=False)
    labelled = rdr.SIR.from_formula("y ~ a", frame).fit(1)
    assert list(reloaded(labelled).variates.index) == list(frame.index)
    results = rdr.SIR.from_formula("y ~ a + when.dt.hour", frame).fit(1)
    with pytest.raises(StorageError, match="tz_convert"):
        reloaded(results)
    assert_allclose(copy.deepcopy(results).model.exog[:, 1], frame.when.dt.hour)


@pytest.mark.parametrize(
    ("term", "k"),
    [
        ("I(b * k)", np.float32(0.1)),
        ("I(b * float(k))", Fraction(1, 3)),
        ("I(b * k.imag)", 1 + 2j),
        ("I(b * k[1])", range(2, 9, 3)),
        ("I(b * k[1, 0])", np.array([[1, 2], [3, 4]], object)),
        ("I(b * k.loc['x', 'v'])", pd.DataFrame({"u": ["s"], "v": [2.0]}, ["x"])),
        ("g.isin(k)", frozenset("u")),
        ("g.isin(k.tolist())", np.array(["u"], np.dtypes.StringDType())),
        ("I(b * k['x'])", OrderedDict(x=2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_formulas_constants_survive(term, k, frame):
    results = rdr.SIR.from_formula(f"y ~ a + {term}", frame).fit(1)
    assert_allclose(reloaded(results).transform(frame), results.variates)


@pytest.mark.parametrize(
    ("term", "k"),
    [
        ("I(b * k.size)", namedtuple("Settings", "size")(2)),
        ("I(b * k.size)", SimpleNamespace(size=2)),
        ("I(b * k['x'])", defaultdict(lambda: 2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_constants_are_copied_but_not_saved(term, k, frame):
    results = rdr.SIR.from_formula(f"y ~ a + {term}", frame).fit(1)
    assert_allclose(copy.deepcopy(results).transform(frame), results.variates)
    with pytest.raises(StorageError, match="cannot be saved"):
        reloaded(results)


POWER = 3


def power(values):
    return values**POWER


def test_a_formula_that_has_changed_its_meaning_is_not_saved(frame, monkeypatch):
    results = rdr.SIR.from_formula("y ~ power(a) + b", frame).fit(1)
    monkeypatch.setitem(globals(), "POWER", 2)
    with pytest.raises(StorageError, match="no longer gives"):
        reloaded(results)


def test_any_damaged_byte_is_noticed_or_harmless(frame):
    results = rdr.SIR(frame.y, frame[["a", "b"]]).fit(1)
    results.save(buffer := io.BytesIO())
    whole, rng = buffer.getvalue(), np.random.default_rng(0)
    # The zip's own directory is at the end, and no checksum covers it.
    for place in np.r_[rng.integers(len(whole), size=50), len(whole) - rng.integers(1, 600, 100)]:
        damaged = bytearray(whole)
        damaged[place] ^= int(rng.integers(1, 256))
        with suppress(StorageError):
            assert rdr.load(io.BytesIO(damaged)).variates.equals(reloaded(results).variates)


def test_a_whole_zip_with_a_damaged_record(tmp_path, frame):
    rdr.SIR(frame.y, frame[["a", "b"]]).fit(1).save(path := tmp_path / "fit.npz")
    with np.load(path) as file:
        arrays = dict(file)
    document = json.loads(arrays["document"].tobytes())
    documents = [[], document | {"version": "1"}, document | {"format": "other"}]
    documents += [document | {"record": record} for record in (None, {"dict": []}, {"what": 1})]
    damaged = [arrays | {"document": np.bytes_(json.dumps(each))} for each in documents]
    damaged += [{name: arrays[name] for name in arrays if name != lost} for lost in arrays]
    for contents in damaged:
        np.savez(path, **contents)
        with pytest.raises(StorageError, match=r"fit\.npz.*damaged"):
            rdr.load(path)


def test_errors_name_the_users_path_and_a_read_only_file_stays(tmp_path, frame):
    results, kept = rdr.SIR(frame.y, frame.a).fit(1), tmp_path / "kept"
    kept.write_text("old")
    kept.chmod(0o444)
    for path in kept, tmp_path / "no" / "fit", tmp_path, kept / "fit":
        with pytest.raises(PermissionError if path == kept else OSError) as caught:
            results.save(path)
        assert str(caught.value).endswith(repr(str(path)))
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "old")]


@pytest.mark.parametrize("name", ["study", "sparse"])
def test_version_2_files_still_open(name):
    """These files must never be rewritten. Beside each is what it gave when it was saved."""
    results = rdr.load(SAVED / f"version2-{name}.rdr")
    expected = json.loads((SAVED / f"version2-{name}.json").read_text())
    assert_allclose(results.params, expected["params"], rtol=1e-7)
    assert_allclose(results.transform(pd.DataFrame(expected["new"])), expected["transform"], 1e-7)
    assert list(results.selected) == expected["selected"]
    study = {"weights", "groups", "status"} if name == "study" else set()
    assert set(results.design.source.study) == study
