"""Two real data sets, and the simulation models of the Rényi paper."""

from rdr.datasets.real import load_ais, load_hitters
from rdr.datasets.simulated import Simulation, make_study1, make_study2, make_study3

__all__ = ["Simulation", "load_ais", "load_hitters", "make_study1", "make_study2", "make_study3"]
