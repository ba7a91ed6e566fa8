"""Regressions with a known central subspace."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.special import expit

import rdr
from rdr._typing import Array

Generator = np.random.Generator


@dataclass(frozen=True)
class Draw:
    """Predictors, a response and a basis of the true subspace."""

    x: Array
    y: Array
    basis: Array

    @property
    def ndim(self) -> int:
        return self.basis.shape[1]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.x).add_prefix("x").assign(y=self.y)


def paper(make: Callable[..., rdr.datasets.Simulation], g: Generator, n: int, bad: float) -> Draw:
    data, basis, _ = make(n, contamination=bad, rng=g)
    return Draw(data[basis.index].to_numpy(), data["y"].to_numpy(), basis.to_numpy())


def correlated(g: Generator, n: int, bad: float) -> Draw:
    """Study 3's link on normal predictors with correlation 0.5^|i - j|, and symmetric outliers."""
    x = g.multivariate_normal(
        np.zeros(10), 0.5 ** np.abs(np.subtract.outer(*[np.arange(10)] * 2)), n
    )
    errors = np.where(g.random(n) < bad, g.uniform(-25, 25, n), g.normal(0, 0.5, n))
    return Draw(x, x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2) + errors, np.eye(10, 2))


def own(name: str, ndim: int, p: int, g: Generator, n: int, bad: float) -> Draw:
    """A link of up to three random directions, with the kind of trouble that `name` says."""
    x, noise, spoiled = g.normal(size=(n, p)), g.normal(size=n), g.random(n) < bad
    if name == "dummies":
        x[:, -3:] = g.random((n, 3)) < [0.5, 0.2, 0.04]
    elif name == "skewed":
        x = g.exponential(size=(n, p)) - 1
    elif name == "heavy tails":
        x /= np.sqrt(g.chisquare(2, (n, 1)) / 2)
    axes = np.linalg.qr(g.normal(size=(p, 3)))[0]
    a, b, c = (x @ axes).T
    error = np.where(spoiled, g.normal(0, 10, n), 0.3 * noise)
    links = {
        "counts": lambda: np.where(spoiled, g.integers(0, 40, n), g.poisson(np.exp(0.3 + 0.8 * a))),
        "binary": lambda: (g.random(n) < expit(3 * a)) ^ (spoiled & (noise > 0)),
        "two branches": lambda: g.choice([-1, 1], n) * (2 + a) + error,
        "variance only": lambda: (0.2 + a**2) * error,
        "censored": lambda: np.maximum(a + b**2 / 2 - 0.5 + error, 0),
        "dummies": lambda: 3 * np.tanh(a) + error,
        "skewed": lambda: a * (b + 1) + error,
        "heavy tails": lambda: np.tanh(a) + np.log1p(b**2) + error,
        "three directions": lambda: a + b**2 + 2 * np.sin(1.5 * c) + error,
        "few rows": lambda: a**2 + b + error,
        "many columns": lambda: 2 * np.tanh(2 * a) + b**2 / 2 + error,
        "zero for missing": lambda: np.where(spoiled, 0, a + 0.7 * np.exp(b) + 0.3 * noise),
    }
    y = links.get(name, lambda: a + 1.5 * np.sin(1.5 * b) + 0.3 * noise)()
    if name == "bad cells":
        x[spoiled, g.integers(0, p, spoiled.sum())] *= 30
    elif name == "bad cluster":
        x[spoiled], y[spoiled] = 0.3 * x[spoiled] + 3, 8 + 0.2 * y[spoiled]
    return Draw(x, np.asarray(y, float), axes[:, :ndim])


_OWN = {  # The dimension, the columns and the rows.
    "counts": (1, 8, 300),
    "binary": (1, 8, 400),
    "two branches": (1, 8, 300),
    "variance only": (1, 8, 300),
    "dummies": (1, 8, 300),
    "censored": (2, 8, 300),
    "skewed": (2, 8, 300),
    "heavy tails": (2, 8, 300),
    "zero for missing": (2, 8, 300),
    "bad cells": (2, 12, 300),
    "bad cluster": (2, 12, 300),
    "few rows": (2, 6, 100),
    "many columns": (2, 25, 500),
    "three directions": (3, 8, 500),
}
PAPER: dict[str, Callable[..., Draw]] = {
    "study 1, I": partial(paper, partial(rdr.datasets.make_study1, model="I")),
    "study 1, II": partial(paper, partial(rdr.datasets.make_study1, model="II")),
    "study 1, III": partial(paper, partial(rdr.datasets.make_study1, model="III")),
    "study 2": partial(paper, rdr.datasets.make_study2),
    "study 3": partial(paper, rdr.datasets.make_study3),
    "correlated": correlated,
}
DESIGNS = PAPER | {name: partial(own, name, ndim, p) for name, (ndim, p, _) in _OWN.items()}


def draw(name: str, seed: int, n: int | None = None, bad: float = 0.1) -> Draw:
    """Draw from a design, with a share `bad` of the rows spoiled."""
    rows = n or (_OWN[name][2] if name in _OWN else 300)
    return DESIGNS[name](np.random.default_rng([crc32(name.encode()), seed]), rows, bad)


@cache
def _root(name: str) -> Array:
    x = draw(name, 0, 100_000, 0).x
    return np.eye(x.shape[1]) if name == "heavy tails" else np.linalg.cholesky(np.cov(x.T)).T


def error(name: str, truth: Draw, params: Array | pd.DataFrame) -> float:
    """Return the sine of the largest angle to the truth, with the clean predictors whitened."""
    return rdr.subspace_distance(_root(name) @ truth.basis, _root(name) @ np.asarray(params))
