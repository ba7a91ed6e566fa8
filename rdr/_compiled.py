"""Compiling inner loops. The only module that imports numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., object])

# Freeing one large block makes glibc keep smaller ones for reuse. Otherwise it returns the arrays
# of pairs to the system after every evaluation, and faulting them in again triples the time.
np.empty(31 << 20, np.uint8)


def compiled(function: Function) -> Function:
    """Compile a serial loop that releases the GIL. Parallel work belongs to `rdr._parallel`.

    It may use only functions and constants of its own file, since the cache watches no other.
    """
    dispatcher = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # With no writable folder, each process compiles for itself.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)
