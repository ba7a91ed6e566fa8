"""Distance from the true subspace. The peers are slow, so only the part "peers" runs them again."""

import sys
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd
from scipy.stats import gmean

import rdr
from benchmarks import designs, peers, real_designs
from benchmarks.common import DOCS, main, publish, run
from benchmarks.designs import DESIGNS

SEEDS = range(2000, 2010)
REAL_SEEDS = range(2000, 2006)
MEAN = "geometric mean"


def renyi(**settings: object) -> peers.Method:
    return peers.in_python(lambda d: rdr.RenyiDR(d.y, d.x, **settings).fit(d.ndim).params)


def score(
    methods: dict[str, peers.Method],
    design: str,
    seeds: range,
    suite: ModuleType = designs,
    **size: float,
) -> dict[str, float]:
    draws = [suite.draw(design, seed, **size) for seed in seeds]
    if draws[0].ndim > 1:
        methods = {name: method for name, method in methods.items() if name != "linear"}
    return {
        name: np.mean(
            [suite.error(design, d, fit[0]) for d, fit in zip(draws, method(draws), strict=True)]
        )
        for name, method in methods.items()
    }


def update(name: str, names: list[str], scorer: "partial[dict[str, float]]") -> None:
    """Score some methods, and publish them beside the others' stored columns."""
    fresh = run(scorer, ({"design": design} for design in names)).set_index("design")
    fresh.loc[MEAN] = gmean(fresh)
    path = DOCS / "results" / f"{name}.csv"
    table = pd.read_csv(path, index_col="design") if path.exists() else fresh
    publish(name, table.assign(**fresh).astype(object).fillna(""))


def simulated(methods: dict[str, peers.Method]) -> None:
    for name, bad in ("accuracy", 0.1), ("accuracy-clean", 0.0):
        update(name, list(DESIGNS), partial(score, methods, seeds=SEEDS, bad=bad))


def real(methods: dict[str, peers.Method]) -> None:
    for name, names in ("accuracy-real", real_designs.REAL), ("accuracy-hard", real_designs.HARD):
        update(name, names, partial(score, methods, seeds=REAL_SEEDS, suite=real_designs))


def ours() -> None:
    real({"RenyiDR": renyi()})
    simulated({"RenyiDR": renyi(), "published": renyi(variant="published")})


def theirs() -> None:
    real({"linear": peers.in_python(peers.least_squares)} | peers.for_real_predictors())
    simulated(peers.installed())


def growth(design: str) -> dict[str, float]:
    distances: dict[str, float] = {}
    for n in 500, 5000, 50_000:
        exact = {"5,000, exact": renyi(block_size=n)} if n == 5000 else {}
        distances |= score({f"{n:,}": renyi()} | exact, design, SEEDS[:3], n=n)
    return distances


def large() -> None:
    table = run(growth, ({"design": design} for design in DESIGNS)).set_index("design")
    table.loc["geometric mean"] = gmean(table)
    publish("accuracy-large", table, 4)


if __name__ == "__main__":
    slow = {"peers": theirs} if sys.argv[1:] else {}
    main(__doc__, {"rdr": ours, "large": large} | slow)
