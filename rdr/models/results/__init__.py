"""The results of a fit, with the user's labels. Each file adds one group of methods."""

from rdr.models.results.base import DimensionReductionResults

__all__ = ["DimensionReductionResults"]
