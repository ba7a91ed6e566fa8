"""The package in a notebook, on a full disk and without its compiler, and run.py's environment."""

import json
import os
import runpy
import subprocess
import sys
import venv
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from numpy.testing import assert_allclose

import rdr


def python(code, folder, **variables):
    """Run a script in a new process that imports this same rdr, and return what it prints."""
    (script := folder / "script.py").write_text(code)
    path = {"PYTHONPATH": str(Path(rdr.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, script], env=os.environ | path | variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_fit_without_the_compiler(tmp_path):
    data = "rdr.datasets.make_study1(50, rng=0).data"
    fit = f"rdr.RenyiDR.from_formula('y ~ x1 + x2 + x3', {data}).fit(1)"
    code = f"import rdr\nprint({fit}.params.to_numpy().tolist())"
    plain = json.loads(python(code, tmp_path, NUMBA_DISABLE_JIT="1"))
    assert_allclose(plain, eval(fit).params, atol=1e-3)


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX limits.")
def test_loops_run_whatever_becomes_of_their_cache(tmp_path):
    code = """
import os, pathlib, resource, signal
from rdr._compiled import compiled

def double(x):
    return 2 * x

def files():
    return list(pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*double*.nb[ic]"))

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
print(compiled(double)(1), len(files()))  # The disk is full.
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
compiled(double)(2)
print((again := compiled(double))(2), len(again.stats.cache_hits))  # The cache works.
for file in files():
    os.truncate(file, 40)
print(compiled(double)(3))  # Its files were cut short.
"""
    assert python(code, tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) == "2 0\n4 1\n6\n"


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_in_a_notebook(monkeypatch):
    """Each cell is given with the number of pictures that it should show."""
    setup = (
        "import sys; sys.modules['ipywidgets'] = None\n"
        "import copy, time, rdr\n"
        "def cube(x): return x**3\n"
        "data = rdr.datasets.load_ais()\n"
        "fit = copy.deepcopy(rdr.SIR.from_formula('lbm ~ cube(ht) + wt', data).fit(1))"
    )
    pictures = {
        setup: 0,
        "fit.plot_loadings()": 1,
        "fit.plot_loadings();": 1,
        "figure = fit.plot_loadings()": 1,
        "figure": 1,
        "fit.plot_loadings()\nfit.plot_loadings()": 2,
        "display(fit.plot_loadings())": 1,
        "import matplotlib.pyplot as plt\nfit.plot_loadings()\nplt.show()": 1,
        "_, (a, b) = plt.subplots(2)\nfit.plot_loadings(a)\nfit.plot_loadings(b)": 1,
        "rdr._parallel.process_map(time.sleep, [0.6, 0.6], progress=None, label='waiting');": 0,
    }
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(Path(rdr.__file__).parents[1]))
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, pictures)))
    outputs = [cell.outputs for cell in NotebookClient(notebook).execute().cells]
    shown = [sum("image/png" in each.get("data", ()) for each in cell) for cell in outputs]
    assert shown == list(pictures.values())
    assert outputs[0] == []
    assert "waiting" in "".join(each.text for each in outputs[-1])


@pytest.mark.skipif(sys.platform == "win32", reason="Needs symbolic links.")
def test_run_py_knows_a_broken_environment(tmp_path):
    (script := tmp_path / "run.py").write_text(
        Path(__file__).parents[1].joinpath("run.py").read_text()
    )
    run, folder = runpy.run_path(str(script)), tmp_path / ".venv"
    (folder / "bin").mkdir(parents=True)
    assert not run["is_usable"]()
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "pip.py").touch()  # Installing it is slow.
    assert run["is_usable"]()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(run["is_usable"].__globals__, "OLDEST", (99, 0))
        assert not run["is_usable"]()
    (folder / "pyvenv.cfg").unlink()
    assert not run["is_usable"]()
