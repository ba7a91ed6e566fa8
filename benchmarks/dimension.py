"""How often does fit() choose the true dimension, and how often does it see structure in noise?"""

from itertools import product

import numpy as np

import rdr
from benchmarks.calibration import MODELS
from benchmarks.common import main, publish, run
from benchmarks.designs import DESIGNS, draw

KINDS = ("normal", "skewed", "counts", "repeated")


def chosen(design: str, seed: int) -> dict[str, float]:
    truth = draw(design, seed)
    ndim = rdr.RenyiDR(truth.y, truth.x).fit(progress=False).ndim
    return {
        "too low": float(ndim < truth.ndim),
        "true d chosen": float(ndim == truth.ndim),
        "too high": float(ndim > truth.ndim),
    }


def in_noise(model: str, kind: str, seed: int) -> dict[str, float]:
    """Draw 20 to 400 rows of 2 to 6 predictors, and a response that is independent of them."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    nobs = int(20 * 20 ** rng.random())
    table = rng.normal(size=(nobs, rng.integers(3, 8)))
    if kind == "skewed":
        table = np.exp(table)
    elif kind == "counts":
        table = rng.poisson(1.5, table.shape)
    elif kind == "repeated":
        table = np.repeat(table, rng.integers(1, 6, nobs), axis=0)
    return {"found": float(MODELS[model](table[:, 0], table[:, 1:]).fit().ndim > 0)}


def designs() -> None:
    found = run(chosen, ({"design": d, "seed": s} for s in range(1000, 1010) for d in DESIGNS))
    rates = found.drop(columns="seed").groupby("design", sort=False).mean()
    rates.loc["all"] = rates.mean()
    publish("dimension", rates, 2)


def noise() -> None:
    """Each model has draws of its own."""
    grid = product(enumerate(MODELS), KINDS, range(25))
    found = run(in_noise, ({"model": m, "kind": k, "seed": 100 * i + s} for (i, m), k, s in grid))
    rates = found.pivot_table(
        "found", "model", "kind", margins=True, margins_name="all", sort=False
    )
    publish("dimension-noise", rates)


if __name__ == "__main__":
    main(__doc__, {"designs": designs, "noise": noise})
