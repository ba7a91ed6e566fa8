"""Errors and warnings that `rdr` raises."""

from statsmodels.tools.sm_exceptions import ConvergenceWarning

__all__ = ["ConvergenceWarning", "DataError", "LimitError", "StorageError"]


class DataError(ValueError):
    """The data cannot be used as they are. The message names the cause and the cure."""


class LimitError(ValueError):
    """The work would not fit in memory or would run for days."""


class StorageError(ValueError):
    """A result cannot be saved, or a file cannot be read as one."""
