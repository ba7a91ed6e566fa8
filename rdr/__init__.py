"""Robust sufficient dimension reduction, in the style of statsmodels."""

from importlib import import_module
from types import ModuleType

from rdr import bandwidths, datasets, divergences, exceptions, kernels, penalties, scatter
from rdr.comparison import compare, subspace_distance
from rdr.exceptions import ConvergenceWarning
from rdr.models.inverse import DR, PHD, SAVE, SIME, SIR, WIRE, InverseResults
from rdr.models.opg import OPG
from rdr.models.penalized import PenalizedResults
from rdr.models.renyi import RenyiDR
from rdr.models.renyi_results import RenyiResults
from rdr.models.results import DimensionReductionResults
from rdr.storage import load

__version__ = "0.2.0"

__all__ = [
    "DR",
    "OPG",
    "PHD",
    "SAVE",
    "SIME",
    "SIR",
    "WIRE",
    "ConvergenceWarning",
    "DimensionReductionResults",
    "InverseResults",
    "PenalizedResults",
    "RenyiDR",
    "RenyiResults",
    "bandwidths",
    "compare",
    "datasets",
    "divergences",
    "exceptions",
    "kernels",
    "load",
    "penalties",
    "scatter",
    "subspace_distance",
]


def __getattr__(name: str) -> ModuleType:
    # scikit-learn is optional, so its adapter is imported only when it is asked for.
    if name == "sklearn":
        return import_module("rdr.sklearn")
    raise AttributeError(f"module 'rdr' has no attribute {name!r}")
