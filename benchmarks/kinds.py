"""Censored times, several responses and strata: accuracy and the chosen dimension, beside peers.

The part "speed" needs Rscript with orthoDr and MAVE, one BLAS thread, and a quiet machine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.linalg import subspace_angles
from scipy.stats import gmean
from statsmodels.duration.hazard_regression import PHReg

import rdr
from benchmarks import peers
from benchmarks.common import main, publish, run
from benchmarks.designs import Draw, Generator
from rdr._typing import Array

SEEDS = range(3000, 3010)
CHOICES = 5  # Draws on which the dimension is chosen as well.
TIMED = 3  # Draws on which the fits are timed.
UNTIMED = "sixteen", "mostly noise"  # With ten responses or more, csOPG takes minutes.
P = 8


@dataclass(frozen=True)
class Design:
    """`outcome` maps three standard normal variates and a generator to a model's arguments.

    The first `ndim` variates span the true subspace.
    """

    n: int
    ndim: int
    outcome: Callable[[Array, Array, Array, Generator], dict[str, Array]]


def noise(g: Generator, like: Array, sd: float = 1.0) -> Array:
    return g.normal(0, sd, like.shape)


def spoiled(g: Generator, y: Array) -> Array:
    return np.where(g.random(y.shape) < 0.1, g.uniform(-15, 15, y.shape), y)


def log_wait(g: Generator, log_rate: Array) -> Array:
    return np.log(g.exponential(np.exp(-log_rate)))


def censored(log_time: Array, log_limit: Array | float, step: float = 0) -> dict[str, Array]:
    time, limit = np.exp(log_time), np.exp(log_limit)
    if step:
        time, limit = np.ceil(time / step), np.ceil(limit / step)
    return {"endog": np.minimum(time, limit), "status": time <= limit}


def several(g: Generator, sd: float, *means: Array) -> dict[str, Array]:
    return {"endog": np.column_stack([mean + noise(g, mean, sd) for mean in means])}


def mixed(a: Array, b: Array, c: Array, g: Generator) -> dict[str, Array]:
    columns = a + noise(g, a) > 0, g.poisson(np.exp(b / 1.5)), np.exp(a * b + noise(g, a))
    return {"endog": np.column_stack(columns)}


def correlation(a: Array, b: Array, c: Array, g: Generator, others: bool) -> dict[str, Array]:
    """Two of five responses have the correlation 0.9 tanh(a). With `others`, b moves the means."""
    e, rho = g.normal(size=(5, len(a))), 0.9 * np.tanh(a)
    e[1] = rho * e[0] + np.sqrt(1 - rho**2) * e[1]
    return {"endog": (e + others * np.array([b, b**2, np.abs(b), 0 * b, -b])).T}


def shared_error(a: Array, b: Array, c: Array, g: Generator) -> dict[str, Array]:
    e = noise(g, a, 2)
    return several(g, 0.3, e + a / 2, e + b / 2, e)


def strata(g: Generator, sd: float, *links: Array) -> dict[str, Array]:
    labels = g.integers(len(links), size=len(links[0]))
    y = np.array(links)[labels, np.arange(len(labels))]
    return {"endog": y + labels + noise(g, y, sd), "strata": labels}


def stratified_times(a: Array, b: Array, c: Array, g: Generator) -> dict[str, Array]:
    data = strata(g, 0.7, a, -a, a**2 - 2)
    return data | censored(data["endog"], 1.5 + c + noise(g, c))


def stratified_classes(a: Array, b: Array, c: Array, g: Generator) -> dict[str, Array]:
    data = strata(g, 0.6, a, -a - 1)
    return data | {"endog": data["endog"] > 0}


# The censoring depends on c, where it depends on anything.
CENSORED = {
    "Cox": Design(300, 1, lambda a, b, c, g: censored(log_wait(g, a), log_wait(g, 0 * a - 1))),
    "Cox, dependent": Design(300, 1, lambda a, b, c, g: censored(log_wait(g, a), log_wait(g, c))),
    "Cox, faint": Design(600, 1, lambda a, b, c, g: censored(log_wait(g, a / 3), 1.5 * c)),
    "Cox, 85% censored": Design(800, 1, lambda a, b, c, g: censored(log_wait(g, a), c / 2 - 2.3)),
    "Cox, tied": Design(300, 1, lambda a, b, c, g: censored(log_wait(g, a), c / 2 + 0.5, 0.5)),
    "lognormal": Design(200, 1, lambda a, b, c, g: censored(a + noise(g, a, 0.7), 0.5)),
    "bowl": Design(300, 1, lambda a, b, c, g: censored(a**2 + noise(g, a, 0.6), 1.5 + c)),
    "spread": Design(
        400, 2, lambda a, b, c, g: censored(a + np.exp(b / 1.5) * noise(g, a, 0.5), 1 + c)
    ),
    "spoiled": Design(
        300, 1, lambda a, b, c, g: censored(spoiled(g, a + noise(g, a, 0.5)), log_wait(g, c - 1))
    ),
}
SEVERAL = {
    "linear": Design(200, 2, lambda a, b, c, g: several(g, 0.7, a, b, a - b)),
    "curved": Design(250, 2, lambda a, b, c, g: several(g, 0.4, np.sin(1.5 * a), a * b)),
    "three": Design(300, 3, lambda a, b, c, g: several(g, 0.4, a, np.abs(b), c**2, a + c)),
    "mixed": Design(300, 2, mixed),
    "sixteen": Design(
        200,
        2,
        lambda a, b, c, g: several(g, 1.5, *(np.cos(k) * a + np.sin(k) * b for k in range(16))),
    ),
    "mostly noise": Design(200, 2, lambda a, b, c, g: several(g, 0.5, a, b**2, *[0 * a] * 8)),
    "correlation": Design(400, 1, partial(correlation, others=False)),
    "correlation and means": Design(500, 2, partial(correlation, others=True)),
    "shared error": Design(300, 2, shared_error),
    "spoiled": Design(
        200, 2, lambda a, b, c, g: {"endog": spoiled(g, several(g, 0.4, a, b, a * b)["endog"])}
    ),
}
STRATA = {
    "opposite": Design(200, 1, lambda a, b, c, g: strata(g, 0.5, a, -a)),
    "a direction each": Design(300, 2, lambda a, b, c, g: strata(g, 0.5, a, b**2, a * b)),
    "one silent": Design(300, 1, lambda a, b, c, g: strata(g, 0.5, np.cos(1.5 * a), 0 * a)),
    "twenty": Design(400, 1, lambda a, b, c, g: strata(g, 0.7, *[a, -a] * 10)),
    "censored": Design(400, 1, stratified_times),
    "classes": Design(400, 1, stratified_classes),
}
KINDS = {"censored": CENSORED, "several": SEVERAL, "strata": STRATA}


def draw(kind: str, name: str, seed: int) -> tuple[dict[str, Array], Array]:
    """Return a model's arguments, and a basis of the true subspace."""
    design, g = KINDS[kind][name], np.random.default_rng([crc32(name.encode()), seed])
    x, axes = g.normal(size=(design.n, P)), np.linalg.qr(g.normal(size=(P, 3)))[0]
    a, b, c = axes.T @ x.T
    return {"exog": x} | design.outcome(a, b, c, g), axes[:, : design.ndim]


def error(basis: Array, params: Any) -> float:
    return float(np.sin(subspace_angles(basis, np.reshape(params, basis.shape)).max()))


def score(kind: str, design: str) -> dict[str, Any]:
    draws = [draw(kind, design, seed) for seed in SEEDS]
    ndim = KINDS[kind][design].ndim
    found = {
        model.__name__: [model(**data).fit(ndim).params.to_numpy() for data, _ in draws]
        for model in (rdr.RenyiDR, rdr.SIR)
    }
    if kind == "censored" and ndim == 1:
        found["Cox"] = [PHReg(**data, ties="efron").fit().params for data, _ in draws]
    errors = {
        name: np.mean([error(basis, each) for (_, basis), each in zip(draws, params, strict=True)])
        for name, params in found.items()
    }
    right = sum(rdr.RenyiDR(**data).fit().ndim == ndim for data, _ in draws[:CHOICES])
    return errors | {"right dimension": f"{right} of {CHOICES}"}


def table(kind: str) -> None:
    scores = run(partial(score, kind), ({"design": name} for name in KINDS[kind]))
    scores = scores.set_index("design")
    scores.loc["geometric mean"] = scores.select_dtypes(float).apply(gmean)
    scores["right dimension"] = scores.pop("right dimension")
    publish(f"kinds-{kind}", scores.astype(object).where(scores.notna(), ""))


def timings(kind: str, design: str) -> dict[str, Any]:
    """Time the default fit of the true dimension, from the arrays, beside the peer's."""
    draws = []
    for data, basis in (draw(kind, design, seed) for seed in SEEDS[:TIMED]):
        y = np.c_[data["endog"], data["status"]] if kind == "censored" else data["endog"]
        draws.append(Draw(data["exog"], y, basis))

    def fit(each: Draw) -> Any:
        y, status = each.y.T if kind == "censored" else (each.y, None)
        return rdr.RenyiDR(y, each.x, status=status).fit(each.ndim).params

    fit(draws[0])  # The first call loads the compiled code.
    ours, theirs = (
        np.mean([seconds for _, seconds in method(draws)])
        for method in (peers.in_python(fit), peers.for_kinds()[kind])
    )
    return {"RenyiDR, ms": 1000 * ours, "peer, ms": 1000 * theirs, "times as fast": theirs / ours}


def speed() -> None:
    rows = {}
    for kind in peers.for_kinds():
        names = (name for name in KINDS[kind] if name not in UNTIMED)
        found = pd.DataFrame({name: timings(kind, name) for name in names}).T
        found.loc["geometric mean"] = gmean(found)
        rows[kind] = found
    publish("kinds-speed", pd.concat(rows, names=["kind", "design"]), digits=1)


if __name__ == "__main__":
    main(__doc__, {kind: partial(table, kind) for kind in KINDS} | {"speed": speed})
