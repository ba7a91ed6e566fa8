"""The Rényi paper's simulation studies, figures and claims."""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np

import rdr
from benchmarks.common import publish, run, save, with_error
from benchmarks.designs import PAPER, draw, error
from rdr.report.canvas import COLOURS

ALPHAS = np.arange(1, 11) / 10
VARIANTS = ("published", "refined")
SEARCHES = ("direct", "successive")
SEEDS = range(4000, 4010)


def fit(
    design: str, seed: int, bad: float, search: str = "direct", **settings: object
) -> rdr.RenyiResults:
    data = draw(design, seed, bad=bad)
    return rdr.RenyiDR(data.y, data.x, **settings).fit(data.ndim, search)


def distance(design: str, seed: int, bad: float, **settings: object) -> dict[str, float]:
    return {
        "distance": error(
            design, draw(design, seed, bad=bad), fit(design, seed, bad, **settings).params
        )
    }


def studies() -> None:
    """Every model, contamination, alpha, search and variant. At d = 1 the searches agree."""
    grid = product(SEEDS, PAPER, (0.0, 0.05, 0.1), VARIANTS, SEARCHES, ALPHAS)
    names = "seed", "design", "bad", "variant", "search", "alpha"
    cases = (dict(zip(names, case, strict=True)) for case in grid)
    found = run(
        distance, (c for c in cases if c["search"] == "direct" or "study 1" not in c["design"])
    )
    cells = found.groupby(list(names[1:]), sort=False)["distance"]
    publish("studies", cells.agg(with_error).unstack(sort=False))
    usual = found[found["alpha"].eq(0.8) & found["bad"].eq(0.1)].groupby(
        ["design", "variant", "search"], sort=False
    )
    table = usual["distance"].agg(with_error).unstack(["variant", "search"], sort=False).fillna("")
    publish("searches", table.set_axis([", ".join(pair) for pair in table.columns], axis=1))

    figure, grid = plt.subplots(
        6, 3, figsize=(9, 12), sharex=True, sharey="row", layout="constrained"
    )
    curves = cells.agg(["mean", "sem"])
    for (design, bad, variant, search), curve in curves.groupby(level=[0, 1, 2, 3], sort=False):
        ax = grid[list(PAPER).index(design), round(bad * 20)]
        style = {
            "color": COLOURS[variant == "published"],
            "linestyle": "-" if search == "direct" else "--",
        }
        ax.errorbar(ALPHAS, curve["mean"], curve["sem"], label=f"{variant}, {search}", **style)
        ax.set_title(f"{design}: {bad:.0%} outliers", fontsize=10)
    for row in grid:
        row[0].set_ylim(bottom=0)
    figure.supxlabel("α")
    figure.supylabel("Mean distance from the true subspace, ± one Monte Carlo error")
    figure.legend(
        *grid[-1, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    save(figure, "studies")


def figures() -> None:
    figure, pair = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for ax, alpha in zip(pair, (0.4, 0.8), strict=True):
        results = fit("study 3", SEEDS[0], 0.1, "successive", variant="published", alpha=alpha)
        results.get_influence("exact").plot_index(ax, names=0)
        ax.set_title(f"α = {alpha}")
    save(figure, "figure1")

    results = fit("study 2", SEEDS[0], 0.1, variant="published")
    figure, three = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    chosen = results.select_alpha([0.2, 0.4, 0.6, 0.8], influence="exact")
    chosen.plot("curve", three[0])
    chosen.plot("abs", three[1])
    results.select_dimension("sif").plot("curve", three[2])
    save(figure, "figure2")


def claims_on_one_draw(variant: str, seed: int) -> dict[str, float]:
    study2 = fit("study 2", seed, 0.1, variant=variant)
    best = study2.select_alpha(rule="least", progress=False).alpha
    areas = (
        fit("study 3", seed, 0.1, "successive", variant=variant)
        .select_alpha([0.4, 0.8], influence="auto", progress=False)
        .auc
    )
    outcome = {
        "Study 2: alpha = 0.8 has the least area": best == 0.8,
        "Study 2: the alpha with the least area, on average": best,
        "Study 3: alpha = 0.4 has less area than 0.8": areas[0.4] < areas[0.8],
    }
    for results in fit("study 1, I", seed, 0.1, variant=variant), study2:
        for method in "sif", "bootstrap", "cv":
            chosen = results.select_dimension(method, 3, resamples=20, progress=False)
            outcome[f"Study {results.ndim}: {method} finds d = {results.ndim}"] = (
                chosen.ndim == results.ndim
            )
    return {claim: float(value) for claim, value in outcome.items()}


def claims() -> None:
    found = run(claims_on_one_draw, ({"variant": v, "seed": s} for s in SEEDS for v in VARIANTS))
    table = (
        found.drop(columns="seed")
        .groupby("variant")
        .agg(lambda v: f"{v.mean():.2f} ({v.sem():.2f})")
    )
    publish("claims", table.T.rename_axis("claim"))
