"""How resampling is run, and how much of it is allowed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rdr._parallel import process_map
from rdr.exceptions import LimitError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORK = 10**8  # Refits times rows.


@dataclass(frozen=True)
class Runner:
    """The user's choice of workers and progress bar."""

    n_jobs: int | None = None
    progress: bool | None = None

    def map(
        self, label: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Apply `function` to each item, in order."""
        return process_map(function, items, self.n_jobs, self.progress, label)


def check_work(refits: int, nobs: int, way_out: str) -> None:
    """Refuse resampling that would run for hours or days."""
    if refits * nobs > MOST_WORK:
        raise LimitError(
            f"{refits:,} refits of {nobs:,} rows are past the limit of {MOST_WORK:,} "
            f"refits times rows. {way_out}"
        )
