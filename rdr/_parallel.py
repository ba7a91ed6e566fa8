"""Spreading work over cores and clusters. The only module that imports joblib."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_TASKS = 40
CHUNK = 20_000

_helpers: ContextVar[Sequence[Executor]] = ContextVar("helpers", default=())


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def single_blas_thread() -> AbstractContextManager[object]:
    """Keep BLAS on one thread: the matrices are small, and the cores belong to `n_jobs`."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _run(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with single_blas_thread():
        return [function(item) for item in items]


def spread(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = None,
    progress: bool | None = False,
    label: str = "",
) -> list[Result]:
    """Map `function` over `items`, in order, on joblib's active backend.

    With ``progress=None`` a bar appears in a terminal or notebook once a second has passed.
    """
    size = max(1, -(-len(items) // MOST_TASKS))
    tasks = (delayed(_run)(function, items[i : i + size]) for i in range(0, len(items), size))
    results: list[Result] = []
    hidden = None if progress is None else not progress
    bar = tqdm(total=len(items), desc=label, disable=hidden, delay=int(not progress), leave=False)
    with bar, single_blas_thread():
        for batch in Parallel(n_jobs, return_as="generator")(tasks):
            results += batch
            bar.update(len(batch))
    return results


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `share` use this many threads. None defers to joblib's own configuration."""
    count = effective_n_jobs(n_jobs)
    # joblib polls for its results, which takes longer than most of these tasks do.
    with ThreadPoolExecutor(count) as pool:
        token = _helpers.set([pool] * (count - 1))
        try:
            yield
        finally:
            _helpers.reset(token)


def share(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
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


def share_rows(function: Callable[[slice], Result], nrows: int) -> list[Result]:
    """Map `function` over slices of the rows that fit in the cache."""
    return share(function, [slice(i, i + CHUNK) for i in range(0, nrows, CHUNK)])
