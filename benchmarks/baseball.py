"""The figures of the baseball example, and what mending the data's entry errors changes."""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import rdr
from benchmarks.common import publish, save

MODELS = {"RenyiDR": rdr.RenyiDR, "published": partial(rdr.RenyiDR, variant="published")} | {
    model.__name__: model for model in (rdr.WIRE, rdr.SIME, rdr.SIR, rdr.SAVE, rdr.PHD, rdr.DR)
}


def players() -> pd.DataFrame:
    return rdr.datasets.load_hitters().select_dtypes("number").dropna()


def figures() -> None:
    model = rdr.RenyiDR.from_formula("np.log(Salary) ~ .", players())
    one, chosen = model.fit(1), model.fit()
    influence = one.get_influence()
    panels = {
        "baseball": (chosen.plot_variates, chosen.plot_outliers),
        "baseball-fit": (one.plot_variates, one.plot_loadings),
        "baseball-influence": (influence.plot_index, influence.plot_influence),
        "baseball-dimension": (one.select_dimension().plot, one.select_dimension("sif").plot),
    }
    alphas = chosen.select_alpha()
    panels["baseball-alpha"] = (partial(alphas.plot, "curve"), partial(alphas.plot, "auc"))
    for name, plots in panels.items():
        figure, pair = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
        for plot, ax in zip(plots, pair, strict=True):
            plot(ax=ax)
        save(figure, name)
        plt.close(figure)


def mended(path: Path) -> None:
    """Compare each method's subspace on the data as they are and as `path` corrects them."""
    original = players()
    frames = original, pd.read_csv(path)[original.columns]
    rows = {}
    for name, model in MODELS.items():
        fits = [model(np.log(frame["Salary"]), frame.drop(columns="Salary")) for frame in frames]
        rows[name] = {
            f"d = {d}": rdr.subspace_distance(*(fit.fit(d) for fit in fits)) for d in (1, 2)
        }
    publish("mended", pd.DataFrame(rows).T.rename_axis("method"))
