"""Do the tests and intervals keep their levels, and how often is the dimension found?"""

from itertools import product
from typing import Any

import numpy as np

import rdr
from benchmarks.common import main, publish, run
from benchmarks.designs import DESIGNS, draw

SEEDS = range(1000, 1200)
MODELS: dict[str, Any] = {
    "RenyiDR": rdr.RenyiDR,
    "published": lambda y, x: rdr.RenyiDR(y, x, variant="published"),
    "WIRE": rdr.WIRE,
    "SIME": rdr.SIME,
    "SIR": rdr.SIR,
}


def inference(model: str, design: str, seed: int) -> dict[str, float]:
    truth = draw(design, seed)
    results = MODELS[model](truth.y, truth.x).fit(truth.ndim)
    rejected = results.test_predictors().table["pvalue"].to_numpy() < 0.05
    relevant = truth.basis.any(axis=1)
    outcome = {
        "irrelevant rejected": rejected[~relevant].mean(),
        "relevant rejected": rejected[relevant].mean(),
    }
    if truth.ndim == 1:  # The predictors are standard normal, so the true direction has length 1.
        target = truth.basis[:, 0] / np.linalg.norm(truth.basis)
        target *= np.sign(target @ results.params["dir1"])
        lower, upper = results.conf_int().to_numpy().T
        outcome["coverage"] = np.mean((lower <= target) & (target <= upper))
    return outcome


def null_test(predictors: str, ndim: int, seed: int) -> dict[str, float]:
    """Test the true dimension. With 19 permutations a test at 5% has exactly that level."""
    x = draw("study 3" if predictors == "skewed" else "correlated", seed).x
    a, b = ((x - x.mean(axis=0)) / x.std(axis=0))[:, :2].T
    g = np.random.default_rng(seed)
    errors = np.where(g.random(len(x)) < 0.1, g.uniform(0, 20, len(x)), g.normal(0, 0.5, len(x)))
    y = [0, a + b, a * (b + 1)][ndim] + errors
    model = rdr.RenyiDR(y, x)
    tests = model.fit(1).test_dimension(ndim + 1, permutations=19, rng=seed, progress=False)
    outcome = {
        "true d rejected": float(tests.ndim > ndim),
        "true d found": float(tests.ndim == ndim),
    }
    return outcome | {"fit() chose true d": float(model.fit(progress=False).ndim == ndim)}


def dimension(design: str, seed: int) -> dict[str, float]:
    truth = draw(design, seed)
    return {"found": float(rdr.RenyiDR(truth.y, truth.x).fit(progress=False).ndim == truth.ndim)}


def levels() -> None:
    pairs = [(model, "study 1, II") for model in MODELS]
    pairs += [("RenyiDR", "study 2"), ("published", "study 2")]
    found = run(inference, ({"model": m, "design": d, "seed": s} for m, d in pairs for s in SEEDS))
    means = found.drop(columns="seed").groupby(["design", "model"], sort=False).mean()
    publish("inference", means.astype(object).fillna(""))


def null_tests() -> None:
    grid = product(range(1000, 1300), range(3), ("skewed", "correlated"))
    found = run(null_test, ({"predictors": kind, "ndim": d, "seed": s} for s, d, kind in grid))
    publish("permutation", found.drop(columns="seed").groupby(["ndim", "predictors"]).mean())


def dimensions() -> None:
    found = run(dimension, ({"design": d, "seed": s} for s in SEEDS[:25] for d in DESIGNS))
    rates = found.groupby("design", sort=False)["found"].mean()
    rates["all"] = rates.mean()
    publish("dimension", rates.to_frame("true d chosen"), 2)


if __name__ == "__main__":
    main(__doc__, {"inference": levels, "permutation": null_tests, "dimension": dimensions})
