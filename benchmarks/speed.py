"""Time every public call, through both interfaces and at three sizes. Run nothing else."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor
from matplotlib.figure import Figure
from statsmodels.regression import dimred
from threadpoolctl import threadpool_limits

import rdr
from benchmarks import peers, real_designs
from benchmarks.common import main, publish
from benchmarks.designs import PAPER, Draw, draw

SMALL, MEDIUM, LARGE = 300, 3000, 100_000
QUIET: dict[str, Any] = {"progress": False}

# Each call on a fresh result, with the most rows that it is timed on.
CALLS: dict[str, tuple[int, Callable[[Any, Any], object]]] = {
    "transform": (LARGE, lambda r, new: r.transform(new)),
    "predict": (LARGE, lambda r, new: r.predict(new)),
    "predict(quantile=)": (LARGE, lambda r, new: r.predict(new, quantile=[0.1, 0.9])),
    "summary": (LARGE, lambda r, _: str(r.summary())),
    "outlier_test": (LARGE, lambda r, _: r.outlier_test()),
    "rsquared": (LARGE, lambda r, _: r.rsquared),
    "importance": (LARGE, lambda r, _: r.importance),
    "select_predictors": (MEDIUM, lambda r, _: r.select_predictors()),
    "test_predictors": (MEDIUM, lambda r, _: r.test_predictors()),
    "get_influence()": (LARGE, lambda r, _: r.get_influence(**QUIET)),
    'get_influence("approx")': (MEDIUM, lambda r, _: r.get_influence("approx")),
    'get_influence("exact")': (SMALL, lambda r, _: r.get_influence("exact", **QUIET)),
    "influence summary_frame": (MEDIUM, lambda r, _: r.get_influence("approx").summary_frame()),
    "select_dimension()": (LARGE, lambda r, _: r.select_dimension(**QUIET)),
    'select_dimension("sif")': (SMALL, lambda r, _: r.select_dimension("sif", 3, **QUIET)),
    'select_dimension("bootstrap")': (
        SMALL,
        lambda r, _: r.select_dimension("bootstrap", 3, resamples=20, **QUIET),
    ),
    "test_dimension": (SMALL, lambda r, _: r.test_dimension(permutations=19, **QUIET)),
    "select_alpha": (MEDIUM, lambda r, _: r.select_alpha(**QUIET)),
    "plot_variates": (MEDIUM, lambda r, _: r.plot_variates(blank_axes())),
    "save and load": (LARGE, lambda r, _: save_and_load(r)),
}


def blank_axes() -> Any:
    return Figure().subplots()


def save_and_load(results: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        results.save(Path(folder, "fit"))
        rdr.load(Path(folder, "fit"))


def seconds(call: Callable[..., object], fresh: Callable[[], tuple[Any, ...]] = tuple) -> float:
    """Return the best of up to five runs, as many as fit in half a second."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.5:
        arguments, start = fresh(), time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(call: Callable[..., object], fresh: Callable[[], tuple[Any, ...]] = tuple) -> float:
    arguments = fresh()
    tracemalloc.start()
    call(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(data: Draw, formula: bool) -> dict[str, str]:
    """Return each call's time as a multiple of one fit's, and from arrays its peak memory."""
    frame = data.frame

    def fit(model: Any, *ndim: int) -> Any:
        return (model.from_formula("y ~ .", frame) if formula else model(data.y, data.x)).fit(*ndim)

    results = fit(rdr.RenyiDR, 2)

    def fresh() -> tuple[Any, Any]:
        again = type(results)(results.model, results.estimator, results.solution, results.estimate)
        return again, frame if formula else data.x

    jobs: dict[str, tuple[Any, ...]] = {
        f"{model.__name__} fit(2)": (partial(fit, model, 2),)
        for model in (rdr.RenyiDR, rdr.WIRE, rdr.SIME, rdr.SIR, rdr.SAVE, rdr.PHD, rdr.DR, rdr.OPG)
    }
    jobs["RenyiDR fit()"] = (partial(fit, rdr.RenyiDR),)
    jobs |= {name: (call, fresh) for name, (most, call) in CALLS.items() if len(frame) <= most}
    times = {name: seconds(*job) for name, job in jobs.items()}
    cells = {name: f"{spent / times['RenyiDR fit(2)']:.2f}" for name, spent in times.items()}
    for name, job in jobs.items() if not formula else ():
        cells[name] += f" ({megabytes(*job):.0f} MB)"
    return {"seconds for one fit": f"{times['RenyiDR fit(2)']:.3f}"} | cells


def calls() -> None:
    columns = {
        f"{n:,}, {'formula' if formula else 'arrays'}": measure(draw("study 2", 3000, n), formula)
        for n in (SMALL, MEDIUM, LARGE)
        for formula in (True, False)
    }
    publish("speed-calls", pd.DataFrame(columns).fillna("").rename_axis("call"))


def against_peers() -> None:
    rows, rival = {}, peers.installed().get("csOPG")
    mine = peers.in_python(lambda d: rdr.RenyiDR.from_formula("y ~ .", d.frame).fit(d.ndim).params)
    for n, count in ((SMALL, 2), (MEDIUM, 1)) if rival else ():
        names = list(PAPER) if n == SMALL else ["study 2"]  # csOPG takes seconds.
        draws = [draw(name, 3000 + seed, n) for name in names for seed in range(count)]
        assert all(len(each.frame) == n for each in draws)  # Built before the clock starts.
        times = [np.mean([spent for _, spent in method(draws)]) for method in (mine, rival)]
        rows[f"RenyiDR against csOPG, n = {n:,}"] = times
    if rival:
        draws = [real_designs.draw(name, 3000) for name in real_designs.REAL]
        rows["RenyiDR against csOPG, real predictors"] = [
            np.mean([spent for _, spent in method(draws)]) for method in (mine, rival)
        ]
    data = draw("study 2", 3000, LARGE)
    for name, theirs in ("SIR", dimred.SIR), ("SAVE", dimred.SAVE), ("PHD", dimred.PHD):
        options = {"slice_n": LARGE // 10} if name == "SIR" else {}
        rows[f"{name} against statsmodels, n = {LARGE:,}"] = [
            seconds(lambda name=name: getattr(rdr, name)(data.y, data.x).fit(2)),
            seconds(lambda theirs=theirs, options=options: theirs(data.y, data.x).fit(**options)),
        ]
    table = pd.DataFrame(rows, ["rdr, seconds", "peer, seconds"]).T.rename_axis("fit")
    publish(
        "speed-peers",
        table.assign(ratio=(table.iloc[:, 1] / table.iloc[:, 0]).map("{:.1f}".format)),
    )


def on_one_and_two(call: Callable[..., object]) -> dict[str, object]:
    """Return the best of two runs on one core and on two, taken in turn."""
    times = [[seconds(partial(call, n_jobs=jobs)) for jobs in (1, 2)] for _ in range(2)]
    one, two = np.min(times, axis=0)
    return {"seconds, 1 core": one, "seconds, 2 cores": two, "ratio": one / two}


def large_fit(n: int, p: int) -> dict[str, object]:
    """Time one fit on one core and on two, in a Linux process of its own for its peak memory."""
    g = np.random.default_rng(0)
    x = g.normal(size=(n, p))
    y = x[:, 0] * (x[:, 1] + 1) + np.where(
        g.random(n) < 0.1, g.uniform(0, 20, n), g.normal(0, 0.3, n)
    )
    rdr.RenyiDR(y[:300], x[:300, :5]).fit(2)
    times = on_one_and_two(lambda n_jobs: rdr.RenyiDR(y, x, penalty=None).fit(2, n_jobs=n_jobs))
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024
    return times | {"process peak, MB": str(peak)}


def scaling() -> None:
    rows = {}
    for n, p in (10_000, 10), (100_000, 10), (1_000_000, 10), (1000, 100), (1000, 200):
        with ProcessPoolExecutor(1) as pool:
            rows[f"fit(2), {n:,} rows, {p} columns"] = pool.submit(large_fit, n, p).result()
    data = draw("study 2", 3000)
    results = rdr.RenyiDR(data.y, data.x).fit(2)
    results.get_influence("exact", n_jobs=2, **QUIET)  # Starts the workers.
    bootstrap = partial(results.select_dimension, "bootstrap", **QUIET)
    rows["bootstrap, 300 rows"] = on_one_and_two(bootstrap) | {"process peak, MB": ""}
    publish("speed-scaling", pd.DataFrame(rows).T.rename_axis("work"), 2)


def start_up() -> None:
    first_fit = (
        "import rdr; rdr.RenyiDR.from_formula('y ~ .', rdr.datasets.make_study2(rng=0).data).fit(2)"
    )
    with tempfile.TemporaryDirectory() as cache:

        def run(code: str) -> float:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            return seconds(
                partial(subprocess.run, [sys.executable, "-c", code], env=environment, check=True)
            )

        times = {"import and fit, compiling": run(first_fit)}
        for name, code in ("import and fit", first_fit), ("import statsmodels.api",) * 2:
            times[name] = min(run(code) for _ in range(3))
    publish(
        "speed-start", pd.Series(times, name="seconds").rename_axis("new process").to_frame(), 2
    )


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For R, and workers.
    rdr.RenyiDR.from_formula("y ~ .", draw("study 2", 0).frame).fit(2)
    with threadpool_limits(1):
        main(
            __doc__, {"peers": against_peers, "calls": calls, "scaling": scaling, "start": start_up}
        )
