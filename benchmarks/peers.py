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

_MAVE = """
arguments <- commandArgs(TRUE)
for (path in arguments[-1]) {
  data <- as.matrix(read.table(path))
  seconds <- system.time(fit <- MAVE::mave.compute(data[, -1], data[, 1], method = arguments[1]))
  write(c(seconds[["elapsed"]], unlist(fit$dir[1:3])), path, ncolumns = 1)
}
"""


def in_python(fit: Callable[[Draw], Any]) -> Method:
    """Return the method that times `fit` on each draw."""

    def timed(draw: Draw) -> tuple[Array, float]:
        start = time.perf_counter()
        params = fit(draw)
        return np.asarray(params)[:, : draw.ndim], time.perf_counter() - start

    return lambda draws: list(map(timed, draws))


def _mave(method: str, draws: list[Draw]) -> list[tuple[Array, float]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.txt") for i in range(len(draws))]
        for path, draw in zip(paths, draws, strict=True):
            np.savetxt(path, np.c_[draw.y, draw.x])
        (script := Path(folder, "fit.R")).write_text(_MAVE)
        subprocess.run(["Rscript", script, method, *paths], check=True)
        outcomes = []
        for path, draw in zip(paths, draws, strict=True):
            numbers, (p, k) = np.loadtxt(path), draw.basis.shape
            first = 1 + p * k * (k - 1) // 2  # After the time come the bases of dimension 1, 2, 3.
            outcomes.append((numbers[first : first + p * k].reshape(k, p).T, numbers[0]))
    return outcomes


def installed() -> dict[str, Method]:
    """Return statsmodels' SIR and SAVE, and R's csOPG if Rscript can load MAVE."""
    methods = {
        "SIR": in_python(lambda draw: dimred.SIR(draw.y, draw.x).fit().params),
        "SAVE": in_python(lambda draw: dimred.SAVE(draw.y, draw.x).fit().params),
    }
    probe = ["Rscript", "-e", "library(MAVE)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        methods["csOPG"] = partial(_mave, "CSOPG")
    return methods
