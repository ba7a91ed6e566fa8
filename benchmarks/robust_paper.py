"""WIRE and SIME against SIR and contour projection, by simulation and on the mussel data."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import rdr
from benchmarks.common import publish, run, with_error

MODELS = {
    "SIR": rdr.SIR,
    "contour projection": partial(rdr.WIRE, weight="contour"),
    "WIRE": rdr.WIRE,
    "SIME": rdr.SIME,
    "RenyiDR": rdr.RenyiDR,
}
KINDS = ("normal", "t, 3 df", "Cauchy", "outliers", "inliers", "outliers and inliers")


def single_index(predictors: str, seed: int) -> dict[str, float]:
    """A tenth of the rows are replaced, after the response is drawn, by wide or narrow noise."""
    g, truth = np.random.default_rng(seed), np.r_[np.ones(4), np.zeros(6)]
    x = g.normal(size=(300, 10))
    if df := {"t, 3 df": 3, "Cauchy": 1}.get(predictors):
        x /= np.sqrt(g.chisquare(df, (300, 1)) / df)
    y = x @ truth + g.normal(0, 0.5, 300)
    if "outliers" in predictors:
        x[:30] = g.normal(0, 10, (30, 10))
    if "inliers" in predictors:
        x[-30:] = g.normal(0, 0.05, (30, 10))
    return {
        name: rdr.subspace_distance(model(y, x).fit(1).params, truth)
        for name, model in MODELS.items()
    }


def simulation() -> None:
    found = run(
        single_index, ({"predictors": kind, "seed": seed} for kind in KINDS for seed in range(100))
    )
    publish("robust", found.drop(columns="seed").groupby("predictors", sort=False).agg(with_error))


def mussels(path: Path) -> None:
    """Fit muscle mass on the logs of the shell's measurements, and drop rows 8 and 48."""
    data = pd.read_csv(path)
    y, x, rows = data["M"], np.log(data[["H", "L", "S", "W"]]).add_prefix("log "), {}
    for name, model in MODELS.items():
        whole, without = model(y, x).fit(1), model(y.drop([7, 47]), x.drop([7, 47])).fit(1)
        strangest = whole.get_influence().outlyingness.nlargest(2).index + 1
        rows[name] = dict(whole.standardized_params["dir1"]) | {
            "moved": rdr.subspace_distance(whole, without),
            "strangest rows": ", ".join(map(str, strangest)),
        }
    publish("mussels", pd.DataFrame(rows).T.rename_axis("method"))
