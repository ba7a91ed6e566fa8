"""Stateful transforms, such as center() and the splines, on values of which some are undefined."""

from typing import Any

import numpy as np
import pandas as pd

from rdr._typing import Array


class OnDefinedRows:
    """A patsy transform that learns from the finite rows, and passes NaN and inf on in the rest.

    Left to itself, a transform would turn one NaN into NaN in every row.
    """

    def __init__(self, transform: Any) -> None:
        self.inner = transform
        self.example: dict[int, Array] = {}  # A finite row, to stand in for the undefined ones.

    def memorize_chunk(self, *args: Any, **options: Any) -> None:
        """Learn from the rows in which every argument is finite."""
        arguments, numbers = _widened(args)
        defined = _flaws(numbers) == 0
        if defined.any():
            self.example = {place: values[defined.argmax()] for place, values in numbers.items()}
        if defined.any() and not defined.all():
            for place in numbers:
                arguments[place] = arguments[place][defined]
        self.inner.memorize_chunk(*arguments, **options)

    def memorize_finish(self) -> None:
        """Finish learning."""
        self.inner.memorize_finish()

    def transform(self, *args: Any, **options: Any) -> Any:
        """Return the transformed values."""
        arguments, numbers = _widened(args)
        flaws = _flaws(numbers)
        undefined = flaws != 0
        if not (undefined.any() and self.example):
            return self.inner.transform(*arguments, **options)
        for place in numbers:
            arguments[place] = arguments[place].copy()
            arguments[place][undefined] = self.example[place]
        result = self.inner.transform(*arguments, **options)
        return (result.T + flaws).T


def _widened(args: tuple[Any, ...]) -> tuple[list[Any], dict[int, Array]]:
    """Return the arguments with floats as float64, and those that have a float for each row."""
    arguments, numbers = list(args), {}
    for place, value in enumerate(args):
        is_array = isinstance(value, np.ndarray | pd.Series | pd.DataFrame)
        per_row = is_array and np.ndim(value) and np.shape(value)[:1] == np.shape(args[0])[:1]
        if per_row and np.asarray(value).dtype.kind == "f":
            arguments[place] = value.astype(float)
            numbers[place] = np.asarray(arguments[place])
    return arguments, numbers


def _flaws(numbers: dict[int, Array]) -> Array:
    """Return 0 for a finite row, NaN for a row with a NaN, and otherwise inf."""
    if not numbers:
        return np.zeros(0)
    cells = np.column_stack(list(numbers.values()))
    return np.asarray(np.where(np.isfinite(cells), 0, np.abs(cells)).sum(axis=1))
