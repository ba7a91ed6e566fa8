"""The five simulation models of the Rényi paper's Table 1. Each has ten predictors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rdr._parts import check_choice, check_count
from rdr._typing import Array, Seed

NAMES = [f"x{j}" for j in range(1, 11)]


class Simulation(NamedTuple):
    """One draw from a model.

    Attributes
    ----------
    data : DataFrame
        The response `y`, and the predictors `x1` to `x10`.
    basis : DataFrame
        A basis of the true central subspace.
    spoiled : Series
        Whether each row's error is an outlier.
    """

    data: pd.DataFrame
    basis: pd.DataFrame
    spoiled: pd.Series


def make_study1(
    nobs: int = 300, *, model: str = "I", contamination: float = 0.1, rng: Seed = None
) -> Simulation:
    """Draw a single-index model with standard normal predictors.

    Parameters
    ----------
    nobs : int
        The number of rows.
    model : {"I", "II", "III"}
        The mean is x1 + 2 x2, or x1 + x2 + x3 + x4, or (x1 + 2 x2 + 3 x3)².
    contamination : float
        The chance that an error is uniform on (0, 50), instead of normal with SD 0.5.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    Simulation
        The data, the true basis, and which rows are spoiled.
    """
    loadings = {"I": [1, 2], "II": [1, 1, 1, 1], "III": [1, 2, 3]}
    check_choice("model", model, loadings)
    generator, basis = np.random.default_rng(rng), np.zeros((10, 1))
    basis[: len(loadings[model]), 0] = loadings[model]
    x = generator.normal(size=(check_count("nobs", nobs, 1), 10))
    mean = (x @ basis[:, 0]) ** (2 if model == "III" else 1)
    return _observe(x, mean, basis, 0.5, 50, contamination, generator)


def make_study2(nobs: int = 300, *, contamination: float = 0.1, rng: Seed = None) -> Simulation:
    """Draw y = x1 (x2 + 1) + error, with some skewed and heavy-tailed predictors.

    An error is normal with SD 0.3 or, with chance `contamination`, uniform on (0, 20).

    Parameters
    ----------
    nobs : int
        The number of rows.
    contamination : float
        The chance that an error is an outlier.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    Simulation
        The data, the true basis, and which rows are spoiled.
    """
    g = np.random.default_rng(rng)
    x = g.normal(size=(check_count("nobs", nobs, 1), 10))
    x[:, :3] = g.standard_t([25, 5, 5], (nobs, 3))
    x[:, [5, 7, 8]] = g.gamma([4, 1.5, 3], [1, 2, 2], (nobs, 3))  # The second is chi-squared on 3.
    return _observe(x, x[:, 0] * (x[:, 1] + 1), np.eye(10, 2), 0.3, 20, contamination, g)


def make_study3(nobs: int = 300, *, contamination: float = 0.1, rng: Seed = None) -> Simulation:
    """Draw y = x1 / (0.5 + (x2 + 1.5)²) + error, with mostly skewed and heavy-tailed predictors.

    An error is normal with SD 0.3 or, with chance `contamination`, uniform on (0, 20).

    Parameters
    ----------
    nobs : int
        The number of rows.
    contamination : float
        The chance that an error is an outlier.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    Simulation
        The data, the true basis, and which rows are spoiled.
    """
    g = np.random.default_rng(rng)
    x = g.normal(size=(check_count("nobs", nobs, 1), 10))
    x[:, [1, 4, 5]] = g.standard_t([15, 20, 25], (nobs, 3))
    # The second and the fourth are chi-squared on 3 and on 6.
    x[:, [0, 3, 7, 8]] = g.gamma([4, 1.5, 10, 3], [3, 2, 2, 2], (nobs, 4))
    mean = x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2)
    return _observe(x, mean, np.eye(10, 2), 0.3, 20, contamination, g)


def _observe(
    x: Array,
    mean: Array,
    basis: Array,
    sd: float,
    highest: float,
    contamination: float,
    generator: np.random.Generator,
) -> Simulation:
    if not 0 <= contamination <= 1:
        raise ValueError(f"contamination must be between 0 and 1, not {contamination!r}.")
    errors, spoiled = generator.normal(0, sd, len(x)), generator.random(len(x)) < contamination
    errors[spoiled] = generator.uniform(0, highest, spoiled.sum())
    data = pd.DataFrame(np.column_stack([mean + errors, x]), columns=["y", *NAMES])
    directions = [f"dir{i + 1}" for i in range(basis.shape[1])]
    return Simulation(
        data, pd.DataFrame(basis, NAMES, directions), pd.Series(spoiled, name="spoiled")
    )
