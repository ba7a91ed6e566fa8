"""Spreading work over cores and clusters. The only module that imports joblib."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_TASKS = 40  # Each carries a copy of the data. This many still balance the workers' loads.
CHUNK = 20_000  # Rows. At ten columns they take 1.6 MB, which a core's cache can hold.

_helpers: ContextVar[Sequence[Executor]] = ContextVar("helpers", default=())
_blas_lock = Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Keep BLAS on one thread: the matrices are small, and the cores belong to `n_jobs`."""
    with ExitStack() as stack:
        # A library that is on one thread already is left alone. Another fit may have put it there,
        # and to restore that limit after the other fit has ended would make it permanent.
        with _blas_lock:
            if threaded := [
                lib.filepath for lib in _blas().lib_controllers if lib.num_threads != 1
            ]:
                stack.enter_context(_blas().select(filepath=threaded).limit(limits=1))
        yield


def process_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = None,
    progress: bool | None = False,
    label: str = "",
) -> list[Result]:
    """Map `function` over `items`, in order, on joblib's active backend.

    With ``progress=None`` a bar appears in a terminal or notebook once a second has passed.
    """
    return_as = "generator"
    if not get_active_backend()[0].supports_return_generator:
        # The multiprocessing backend returns all results at once, and cannot pickle a closure.
        return_as, function = "list", wrap_non_picklable_objects(function, keep_wrapper=False)
    size = max(1, -(-len(items) // MOST_TASKS))
    tasks = (delayed(_run)(function, items[i : i + size]) for i in range(0, len(items), size))
    results: list[Result] = []
    shown = _is_watched() if progress is None else progress
    bar = tqdm(
        total=len(items), desc=label, disable=not shown, delay=int(not progress), leave=False
    )
    with bar, single_blas_thread():
        for batch in Parallel(n_jobs, return_as=return_as)(tasks):
            results += batch
            bar.update(len(batch))
    return results


def _run(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    token = _helpers.set(())  # A forked worker inherits its parent's pool, but not the threads.
    try:
        with single_blas_thread():
            return [function(item) for item in items]
    finally:
        _helpers.reset(token)


def _is_watched() -> bool:
    """Return whether standard error goes to a terminal or a notebook, and not to a log."""
    in_notebook = hasattr(sys.stderr, "parent_header")  # Jupyter's streams have this.
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `thread_map` use this many threads. None defers to joblib's own configuration."""
    count = _local_threads(n_jobs)
    # joblib polls for its results, which takes longer than most of these tasks do.
    with ThreadPoolExecutor(count) as pool:
        token = _helpers.set([pool] * (count - 1))
        try:
            yield
        finally:
            _helpers.reset(token)


def _local_threads(n_jobs: int | None) -> int:
    """Return what `n_jobs` means on this machine. A cluster's backend would count all its cores."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or 1
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0. Use 1 for one core, or -1 for all.")
    if n_jobs == 1:
        return 1  # Counting the cores takes longer than a small task does.
    cores = cpu_count()
    return max(cores + 1 + n_jobs, 1) if n_jobs < 0 else min(n_jobs, cores)


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map `function` over `items` on threads, for work on arrays too large to send."""
    if len(items) == 1:
        return [function(items[0])]
    waiting = enumerate(items)

    def work() -> dict[int, Result]:
        return {place: function(item) for place, item in waiting}

    # The caller works too. If it woke for each result instead, it would interrupt the others.
    futures = [helper.submit(work) for helper in _helpers.get()]
    try:
        results = work()
    finally:
        list(waiting)  # After Ctrl-C, the helpers find nothing more to do.
    for future in futures:
        results |= future.result()
    return [results[place] for place in range(len(items))]


def map_row_chunks(function: Callable[[slice], Result], nrows: int) -> list[Result]:
    """Map `function`, on threads, over slices of the rows that fit in the cache."""
    return thread_map(function, [slice(i, i + CHUNK) for i in range(0, nrows, CHUNK)])
