"""Real data. Their origins and terms are in the README beside the files."""

from pathlib import Path

import pandas as pd


def _read(name: str, index: str | None = None) -> pd.DataFrame:
    here = Path(__file__).parent
    # An installed package has the files beside this module, and a checkout has them at its top.
    folder = here / "data" if (here / "data").is_dir() else here.parents[1] / "datasets"
    return pd.read_csv(folder / name, index_col=index)


def load_hitters() -> pd.DataFrame:
    """Return 322 baseball players, by name: 1986 and career figures, and the 1987 salary.

    `Salary`, in thousands of dollars, is missing for 59. Known entry errors are left in.

    Returns
    -------
    DataFrame
        Indexed by the player's name.
    """
    return _read("hitters.csv", "Player")


def load_ais() -> pd.DataFrame:
    """Return the blood and body measurements of 202 Australian athletes.

    Returns
    -------
    DataFrame
        With `sex`, `sport` and eleven measurements.
    """
    return _read("ais.csv")
