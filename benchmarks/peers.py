"""Other packages' estimators. Each maps draws to their directions and the seconds they took."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from statsmodels.regression import dimred

from benchmarks.designs import Draw
from rdr._typing import Array

Method = Callable[[list[Draw]], list[tuple[Array, float]]]

# Each file holds a draw, and is overwritten with the seconds and the directions.
_SCRIPT = """
arguments <- commandArgs(TRUE)
method <- arguments[1]
d <- as.integer(arguments[2])
directions <- function(x, y) {
  if (method == "ppr") ppr(x, y, nterms = d)$alpha
  else if (method == "orthoDr") orthoDr::orthoDr_surv(x, y[, 1], y[, 2], ndr = d, ncore = 1)$B
  else MAVE::mave.compute(x, y, method = method)$dir[[d]]
}
left <- seq_len(as.integer(arguments[3]))
if (method != "ppr") invisible(loadNamespace(if (method == "orthoDr") "orthoDr" else "MAVE"))
for (path in arguments[-(1:3)]) {
  data <- as.matrix(read.table(path))
  seconds <- system.time(basis <- directions(data[, -left], data[, left]))
  write(c(seconds[["elapsed"]], basis), path, ncolumns = 1)
}
"""


def in_python(fit: Callable[[Draw], Any]) -> Method:
    """Return the method that times `fit` on each draw."""

    def timed(draw: Draw) -> tuple[Array, float]:
        start = time.perf_counter()
        params = fit(draw)
        return np.asarray(params)[:, : draw.ndim], time.perf_counter() - start

    return lambda draws: list(map(timed, draws))


def _in_r(method: str, draws: list[Draw]) -> list[tuple[Array, float]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.txt") for i in range(len(draws))]
        for path, draw in zip(paths, draws, strict=True):
            np.savetxt(path, np.c_[draw.y, draw.x])
        (script := Path(folder, "fit.R")).write_text(_SCRIPT)
        sizes = draws[0].ndim, draws[0].y[0].size
        subprocess.run(["Rscript", script, method, *map(str, sizes), *paths], check=True)
        outcomes = map(np.loadtxt, paths)
        return [(numbers[1:].reshape(draws[0].ndim, -1).T, numbers[0]) for numbers in outcomes]


def for_real_predictors() -> dict[str, Method]:
    """Return R's projection pursuit, and MAVE's meanOPG and csOPG."""
    names = {"ppr": "ppr", "meanOPG": "MEANOPG", "csOPG": "CSOPG"}
    return {name: partial(_in_r, method) for name, method in names.items()}


def for_kinds() -> dict[str, Method]:
    """Return orthoDr, whose y is the times beside their status, and csOPG for several responses."""
    return {"censored": partial(_in_r, "orthoDr"), "several": partial(_in_r, "CSOPG")}


def least_squares(draw: Draw) -> Array:
    """Return the slopes of a linear regression, as one direction."""
    return np.linalg.lstsq(draw.x - draw.x.mean(axis=0), draw.y[:, None])[0]


def installed() -> dict[str, Method]:
    """Return statsmodels' SIR and SAVE, and R's csOPG if Rscript can load MAVE."""
    methods = {
        "SIR": in_python(lambda draw: dimred.SIR(draw.y, draw.x).fit().params),
        "SAVE": in_python(lambda draw: dimred.SAVE(draw.y, draw.x).fit().params),
    }
    probe = ["Rscript", "-e", "library(MAVE)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        methods["csOPG"] = partial(_in_r, "CSOPG")
    return methods
