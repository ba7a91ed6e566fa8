"""Resampling gives the same answer on one core, on two, and on a cluster that loses a worker."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import rdr
from rdr import _parallel
from tests.conftest import make_frame


class Fatal(rdr.bandwidths.Silverman):
    """Kills the first worker that reaches its tenth refit after the fuse file appears."""

    calls = 0

    def __init__(self, fuse):
        object.__setattr__(self, "fuse", fuse)

    def width(self, nobs, ndim):
        Fatal.calls += 1
        if Fatal.calls > 20 and self.fuse.exists() and self.fuse.read_text() != str(os.getpid()):
            self.fuse.rename(self.fuse.with_name("burnt"))
            os._exit(1)
        return super().width(nobs, ndim)


def resample(results, n_jobs):
    return [
        results.get_influence("exact", n_jobs=n_jobs).esif,
        results.select_dimension("bootstrap", 2, resamples=12, rng=1, n_jobs=n_jobs).values,
        results.test_dimension(2, permutations=19, rng=1, n_jobs=n_jobs).table,
        results.select_dimension("cv", 2, n_jobs=n_jobs).table,
        results.select_alpha([0.4, 0.8], n_jobs=n_jobs).curves,
    ]


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        pd.testing.assert_frame_equal(a, b, rtol=1e-7, atol=1e-9)


def test_two_workers():
    results = rdr.RenyiDR.from_formula("y ~ a + b + c", make_frame(70)).fit(1)
    assert_same(resample(results, 2), resample(results, 1))


# From Python 3.12, forking a process that has threads gives a warning.
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_joblibs_other_backends(backend):
    frame = make_frame(60)
    results = rdr.WIRE(frame.y, frame[["a", "b", "c"]], weight=lambda r: 1 / (1 + r)).fit(1)

    def work():
        return [results.get_influence("exact").esif, results.select_dimension("cv", 2).table]

    serial = work()
    with joblib.parallel_config(backend, n_jobs=2):
        assert_same(work(), serial)


def test_n_jobs_counts_threads_as_joblib_does(monkeypatch):
    monkeypatch.setattr(_parallel, "cpu_count", lambda: 8)
    counts = [_parallel._local_threads(n_jobs) for n_jobs in (None, 3, 99, -1, -2, -99)]
    assert counts == [1, 3, 8, 8, 7, 1]
    with joblib.parallel_config(n_jobs=4):
        assert [_parallel._local_threads(n_jobs) for n_jobs in (None, 2)] == [4, 2]


def test_overlapping_fits_give_blas_its_threads_back():
    """The first to start is the first to end, so the second finds BLAS on one thread."""
    second_in, first_out = Event(), Event()

    def blas_threads():
        return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}

    def second():
        with _parallel.single_blas_thread():
            second_in.set()
            first_out.wait(60)

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        if not (before := blas_threads()):
            pytest.skip("This BLAS does not let its threads be limited.")
        with _parallel.single_blas_thread():
            future = pool.submit(second)
            second_in.wait(60)
            during = blas_threads()
        first_out.set()
        future.result()
        assert (during, blas_threads()) == ({1}, before)


# Dask does not close the sockets of a worker that dies.
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_dask_cluster_that_loses_a_worker(tmp_path, monkeypatch):
    fuse = tmp_path / "fuse"
    results = rdr.RenyiDR.from_formula("y ~ a + b + c", make_frame(70), bandwidth=Fatal(fuse)).fit(
        1
    )
    serial = resample(results, 1)
    fuse.write_text(str(os.getpid()))
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, local_directory=tmp_path, **loopback
        ) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        assert_same(resample(results, None), serial)
        # The cluster has two cores, and this machine is taken to have one.
        monkeypatch.setattr(_parallel, "cpu_count", lambda: 1)
        assert [_parallel._local_threads(n_jobs) for n_jobs in (None, -1, 1, 2)] == [1] * 4
    assert (tmp_path / "burnt").exists()


def test_progress_bar(capsys, frame):
    results = rdr.SIR.from_formula("y ~ a + b", frame).fit(1)
    results.get_influence("exact")
    assert capsys.readouterr().err == ""
    results.get_influence("exact", progress=True)
    assert "leave-one-out" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals.")
def test_ctrl_c_stops_long_work():
    script = (
        "import rdr, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "fit = rdr.RenyiDR.from_formula('y ~ .', rdr.datasets.make_study2(rng=0).data).fit(2)\n"
        "print(flush=True)\n"
        "fit.select_dimension('bootstrap', resamples=50_000, n_jobs=2)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        time.sleep(1)
        child.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
