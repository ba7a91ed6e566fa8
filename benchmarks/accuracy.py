"""Distance from the true subspace, beside whichever peers are installed."""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import gmean

import rdr
from benchmarks import peers
from benchmarks.common import publish, run
from benchmarks.designs import DESIGNS, draw, error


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(2000, 2000 + parser.parse_args().seeds)
    methods = {"RenyiDR": renyi(), "published": renyi(variant="published")} | peers.installed()
    for name, bad in ("accuracy", 0.1), ("accuracy-clean", 0.0):
        cases = ({"design": design} for design in DESIGNS)
        table = run(
            lambda design, bad=bad: score(methods, design, seeds, bad=bad), cases
        ).set_index("design")
        table.loc["geometric mean"] = gmean(table)
        publish(name, table)

    def growth(design: str) -> dict[str, float]:
        both = {"5,000": renyi(), "5,000, exact": renyi(block_size=5000)}
        sizes = {f"{n:,}": score({"": renyi()}, design, seeds[:5], n=n)[""] for n in (500, 50_000)}
        return (
            {"500": sizes["500"]}
            | score(both, design, seeds[:5], n=5000)
            | {"50,000": sizes["50,000"]}
        )

    large = ("study 1, II", "study 2", "study 3", "two branches")
    publish(
        "accuracy-large",
        pd.DataFrame(run(growth, ({"design": d} for d in large))).set_index("design"),
        4,
    )


if __name__ == "__main__":
    main()
