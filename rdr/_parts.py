"""Checks on arguments, and the one place that turns a part's name into an instance."""

from collections.abc import Callable, Collection, Mapping
from numbers import Integral
from typing import TypeVar

import numpy as np

from rdr._typing import Seed

Part = TypeVar("Part")


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the named choices."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{argument} must be one of {listed}, not {value!r}.")


def check_count(argument: str, value: object, low: int, high: int | None = None) -> int:
    """Return a whole number that lies between `low` and `high`, both included."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{argument} must be a whole number, not {value!r}.")
    if int(value) < low or (high is not None and int(value) > high):
        bounds = f"at least {low}" if high is None else f"between {low} and {high}"
        raise ValueError(f"{argument} must be {bounds}, not {value}.")
    return int(value)


def check_level(argument: str, value: float) -> None:
    """Refuse a probability that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        raise ValueError(f"{argument} must lie strictly between 0 and 1, not {value!r}.")


def seeded(rng: Seed) -> np.random.Generator:
    """Return the user's generator, or a fixed one, so that the same call gives the same answer."""
    return np.random.default_rng(0 if rng is None else rng)


def resolve(
    argument: str,
    value: Part | str,
    base: Callable[..., Part],
    names: Mapping[str, Callable[[], Part]],
) -> Part:
    """Return `value` if it is an instance of the class `base`, or the built-in that it names."""
    if isinstance(value, str):
        check_choice(argument, value.lower(), names)
        return names[value.lower()]()
    if base not in type(value).__mro__:
        raise TypeError(
            f"{argument} must be a name or an instance of {base.__module__}.{base.__name__}, "
            f"not {value!r}."
        )
    return value
