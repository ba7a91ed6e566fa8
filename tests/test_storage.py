import json
import os
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rdr
from rdr.exceptions import StorageError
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
    assert json.loads(text)["version"] == 1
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
        with pytest.raises(StorageError, match="cannot be saved"):
            pickle.dumps(results)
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
        future.setattr("rdr._archive.VERSION", 2)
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
    assert_allclose(results.predict(new), expected["predict"], rtol=1e-6)
    # Standard errors are not stored, and follow the accuracy of the search's Newton steps.
    assert_allclose(results.bse, expected["bse"], rtol=0.15 if name == "renyi" else 1e-4)
    assert (results.nobs, results.design.ndropped) == (59, 1)
