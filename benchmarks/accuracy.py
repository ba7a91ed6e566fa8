"""Distance from the true subspace, beside whichever peers are installed."""

from functools import partial

import numpy as np
from scipy.stats import gmean

import rdr
from benchmarks import peers
from benchmarks.common import main, publish, run
from benchmarks.designs import DESIGNS, draw, error

SEEDS = range(2000, 2010)


def renyi(**settings: object) -> peers.Method:
    return peers.in_python(lambda d: rdr.RenyiDR(d.y, d.x, **settings).fit(d.ndim).params)


def score(
    methods: dict[str, peers.Method], design: str, seeds: range, **size: float
) -> dict[str, float]:
    draws = [draw(design, seed, **size) for seed in seeds]
    return {
        name: np.mean(
            [error(design, d, params) for d, (params, _) in zip(draws, method(draws), strict=True)]
        )
        for name, method in methods.items()
    }


def against_peers() -> None:
    methods = {"RenyiDR": renyi(), "published": renyi(variant="published")} | peers.installed()
    for name, bad in ("accuracy", 0.1), ("accuracy-clean", 0.0):
        cases = ({"design": design} for design in DESIGNS)
        table = run(partial(score, methods, seeds=SEEDS, bad=bad), cases).set_index("design")
        table.loc["geometric mean"] = gmean(table)
        publish(name, table)


def growth(design: str) -> dict[str, float]:
    distances: dict[str, float] = {}
    for n in 500, 5000, 50_000:
        exact = {"5,000, exact": renyi(block_size=n)} if n == 5000 else {}
        distances |= score({f"{n:,}": renyi()} | exact, design, SEEDS, n=n)
    return distances


def large() -> None:
    table = run(growth, ({"design": design} for design in DESIGNS)).set_index("design")
    table.loc["geometric mean"] = gmean(table)
    publish("accuracy-large", table, 4)


if __name__ == "__main__":
    main(__doc__, {"peers": against_peers, "large": large})
