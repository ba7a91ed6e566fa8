"""Keeping a model as it was built, so that its results describe the fit that was made."""

import inspect
from abc import ABCMeta
from collections.abc import Callable
from functools import cache
from types import MappingProxyType
from typing import Any

from rdr.formula.study import ARGUMENTS


class _FixedOnceBuilt(ABCMeta):
    """Marks the end of construction, which no one `__init__` in a chain of them can know."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        model = super().__call__(*args, **kwargs)
        model.settings = MappingProxyType(model.settings)
        model._fixed = frozenset(vars(model)) | {*cls.__signature__.parameters, *ARGUMENTS}
        return model

    @property
    def __signature__(cls) -> inspect.Signature:
        """The constructor's arguments. Without this, `help` would show those of `__call__`."""
        return _without_self(cls.__init__)  # type: ignore[misc]


@cache
def _without_self(method: Callable[..., None]) -> inspect.Signature:
    signature = inspect.signature(method)
    return signature.replace(parameters=list(signature.parameters.values())[1:])


class ReadOnly(metaclass=_FixedOnceBuilt):
    """Refuses changes to what the constructor set, and to the names of its arguments."""

    _fixed: frozenset[str] = frozenset()

    def __setattr__(self, name: str, value: Any) -> None:
        self._check_free(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        self._check_free(name)
        super().__delattr__(name)

    def _check_free(self, name: str) -> None:
        if name in self._fixed:
            raise AttributeError(
                f"A model's {name} is read-only. To change it, create a new {type(self).__name__}."
            )
