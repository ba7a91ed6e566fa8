"""Compiling inner loops. The only module that imports numba."""

from collections.abc import Callable
from contextlib import suppress
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., object])

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CACHE_ERRORS = (OSError, EOFError, UnpicklingError)  # A full disk, or a file that was cut short.

# Freeing one large block makes glibc keep smaller ones for reuse. Otherwise it returns the arrays
# of pairs to the system after every evaluation, and faulting them in again triples the time.
np.empty(31 << 20, np.uint8)


class _OptionalCache(FunctionCache):
    """numba's cache on disk, whose failures cost a compilation and not the fit."""

    def load_overload(self, *args: Any) -> Any:
        with suppress(*_CACHE_ERRORS):
            return super().load_overload(*args)
        return None

    def save_overload(self, *args: Any) -> None:
        with suppress(*_CACHE_ERRORS):
            super().save_overload(*args)


def compiled(function: Function) -> Function:
    """Compile a serial loop that releases the GIL. Parallel work belongs to `rdr._parallel`.

    It may use only functions and constants of its own file, since the cache watches no other.
    """
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # With no writable folder, each process compiles for itself.
        dispatcher._cache = _OptionalCache(function)  # What enable_caching does.
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Let `compiled` loops call a function that Python never does. That is quicker to compile."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
