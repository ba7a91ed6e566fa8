"""The index against its literal formula, and its derivatives against differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import eval_hermitenorm, factorial
from scipy.stats import norm

import rdr
from rdr import bandwidths, divergences, kernels
from rdr._moments import median, weighted_median
from rdr.estimation.guides import OrderedGuide
from rdr.estimation.index import Index
from rdr.estimation.parts import Parts
from rdr.estimation.sample import Sample
from rdr.estimation.whitening import whiten
from rdr.subspace import complete


def literal_index(y, variates, alpha, discrete=False, rule=bandwidths.Silverman()):  # noqa: B008
    n, k = variates.shape
    widths = variates.std(axis=0, ddof=1) * rule.width(n, k)
    ratios = []
    for i in range(n):
        near = norm.pdf(variates, variates[i], widths).prod(axis=1)
        alike = y == y[i] if discrete else norm.pdf(y, y[i], y.std(ddof=1) * rule.width(n, 1))
        ratios.append(np.mean(near * alike) / (near.mean() * alike.mean()))
    if alpha == 1:
        return np.log(ratios).mean()
    return np.log(np.mean(np.power(ratios, alpha - 1))) / (alpha - 1)


def draw(n=61, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4)) @ rng.normal(size=(4, 4)) * [1, 10, 0.1, 1] + 5
    return x, np.sin(x[:, 0]) + 0.1 * x[:, 1] + 0.3 * rng.standard_t(3, n), rng


def test_bandwidth_rules():
    assert bandwidths.Silverman().width(300, 1) == pytest.approx((4 / 3) ** 0.2 * 300**-0.2)
    assert bandwidths.Silverman().width(300, 3) == pytest.approx(0.8 ** (1 / 7) * 300 ** (-1 / 7))
    assert bandwidths.Scott().width(64, 2) == pytest.approx(0.5)


@pytest.mark.parametrize("n", [60, 61])
@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.9, 1])
def test_published_objective_is_equation_4(n, k, alpha):
    x, y, rng = draw(n)
    params = rng.normal(size=(4, k))
    model = rdr.RenyiDR(y, x, variant="published", alpha=alpha)
    assert model.objective(params) == pytest.approx(literal_index(y, x @ params, alpha), abs=1e-11)


@pytest.mark.parametrize("method", ["direct", "successive"])
def test_published_fit_meets_equation_5(method):
    x, y, _ = draw()
    results = rdr.RenyiDR(y, x, variant="published", alpha=0.5).fit(2, method)
    assert_allclose(np.cov(results.variates.T), np.eye(2), atol=1e-10)
    assert results.objective == pytest.approx(literal_index(y, x @ results.params.values, 0.5))


@pytest.mark.parametrize("rule", [bandwidths.Scott(), bandwidths.Fixed(0.7)])
def test_discrete_kernel_and_other_bandwidths(rule):
    x, y, rng = draw()
    labels, params = np.array(["lo", "mid", "hi"])[np.digitize(y, [0, 1])], rng.normal(size=(4, 2))
    for response, discrete in (y, False), (labels, True):
        model = rdr.RenyiDR(response, x, variant="published", alpha=0.5, bandwidth=rule)
        expected = literal_index(response, x @ params, 0.5, discrete, rule)
        assert model.objective(params) == pytest.approx(expected, abs=1e-10)


def test_index_keeps_its_digits_near_the_kl_limit():
    x, y, rng = draw()
    params = rng.normal(size=(4, 2))
    near, limit, further = (
        rdr.RenyiDR(y, x, variant="published", alpha=alpha).objective(params)
        for alpha in (1 - 1e-9, 1, 1 - 1e-5)
    )
    assert (limit - near) / 1e-9 == pytest.approx((limit - further) / 1e-5, rel=1e-3)


def test_hellinger_is_a_function_of_renyi_at_one_half():
    x, y, rng = draw()
    params = rng.normal(size=4)
    renyi = literal_index(y, x @ params[:, None], 0.5)
    model = rdr.RenyiDR(y, x, variant="published", divergence="hellinger")
    assert model.objective(params) == pytest.approx(2 * (1 - np.exp(-renyi / 2)))


RESPONSES = {
    "continuous": lambda y: (y, False),
    "tied": lambda y: (np.round(y), False),
    "classes": lambda y: (np.digitize(y, [0, 1]).astype(float), True),
}


def index_at_a_point(parts, response, counts=None):
    x, y, rng = draw(80)
    white = whiten(Sample(x, *RESPONSES[response](y)), rdr.scatter.Classical(), counts)
    basis = np.linalg.qr(rng.normal(size=(4, 2)))[0]
    index = Index(white, parts, parts.rings(white), basis)
    point = index.start(complete(basis))
    return index, point.moved(0.1 * rng.normal(size=point.nturns + len(point.coefficients)))


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize(("refined", "block"), [(False, None), (True, None), (True, 20)])
@pytest.mark.parametrize(
    "divergence", [divergences.Renyi(0.3), divergences.KullbackLeibler(), divergences.Hellinger()]
)
@pytest.mark.parametrize("kernel", [kernels.Gaussian(), kernels.Epanechnikov(), kernels.Biweight()])
def test_gradient(kernel, divergence, refined, block, response):
    index, point = index_at_a_point(
        Parts(kernel, bandwidths.Silverman(), divergence, refined, block), response
    )
    gradient = index.evaluate(point).gradient
    differences = [
        (index.evaluate(point.moved(step)).value - index.evaluate(point.moved(-step)).value) / 2e-7
        for step in 1e-7 * np.eye(len(gradient))
    ]
    assert_allclose(gradient, differences, rtol=1e-4, atol=1e-4)


def test_a_block_pairs_each_row_with_its_neighbours_on_the_ring():
    index, point = index_at_a_point(Parts(block_size=20), "continuous")
    ring = index.rings[0]
    u, t, w = point.basis.T @ ring.z, ring.neighbours.response, ring.weights
    expected = []
    for i in range(80):
        others = (i + np.r_[-10:0, 1:11]) % 80
        near = w[others] * np.exp(
            -((u[:, others].T - u[:, i]) ** 2).sum(1) / (2 * ring.neighbours.width**2)
        )
        alike = np.exp(-(((t[others] - t[i]) / ring.neighbours.response_width) ** 2) / 2)
        frequency = (w[others] @ alike + w[i]) / 21
        expected.append((near @ alike / frequency + 1) / (near.sum() + 1))
    assert_allclose(index.evaluate(point).kernel_ratio, expected, rtol=1e-9)


def test_rings_summed_in_waves_give_the_same_index(monkeypatch):
    monkeypatch.setattr("rdr.estimation.parts.RING_ROWS", 10)
    index, point = index_at_a_point(Parts(block_size=6), "continuous")
    together = index.evaluate(point, curvature=True, shares=True)
    monkeypatch.setattr("rdr.estimation.index.KEPT", 1)
    assert len(index.rings) > 4
    for name, value in vars(index.evaluate(point, curvature=True, shares=True)).items():
        assert_allclose(value, getattr(together, name), rtol=1e-12)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_the_guide_is_its_literal_formula(k):
    rng = np.random.default_rng(k)
    edges, u = np.linspace(0, 1, 41), rng.normal(size=(k, 40))
    guide = OrderedGuide(np.array([edges[:-1], edges[1:]]), k, 35, 40)
    coefficients = 0.1 * rng.normal(size=len(guide.precision))
    location, scale, shape = np.split(coefficients, np.cumsum(guide.sizes))
    inside = 3 * u / np.sqrt(4 + (u**2).sum(axis=0))
    powers = guide.polynomials.powers.T[:, :, None]
    terms = (eval_hermitenorm(powers, inside) / np.sqrt(factorial(powers))).prod(axis=1)
    bounds = np.r_[-30, np.linspace(-2.4, 2.4, 9), 30]
    heights = np.r_[0, np.cumsum(np.diff(bounds) * np.exp(shape))]
    t = np.interp(norm.ppf(edges), bounds, heights - heights[5])
    law = norm(location @ terms, np.exp(scale @ terms[: len(scale)]))
    expected = 40 * (law.cdf(t[1:]) - law.cdf(t[:-1]))
    assert_allclose(guide.guess(u, coefficients).ratio, expected, atol=1e-12)


@pytest.mark.parametrize("n", [1, 2, 7, 100, 101])
def test_medians(n):
    rng = np.random.default_rng(n)
    values, counts = rng.normal(size=n).round(1), np.r_[1.0, rng.integers(0, 2, n - 1)]
    assert median(values) == pytest.approx(np.median(values))
    assert weighted_median(values, counts) == pytest.approx(np.median(values[counts > 0]))


def test_a_subclass_of_the_gaussian_uses_its_own_methods():
    class Changed(kernels.Gaussian):
        value, slope = kernels.Biweight.value, kernels.Biweight.slope

    x, y, _ = draw()
    fits = [rdr.RenyiDR(y, x, kernel=kernel).fit(1) for kernel in (Changed(), kernels.Biweight())]
    assert_allclose(fits[0].params, fits[1].params)


def test_compiled_gaussian():
    squares = np.r_[np.linspace(0, 100, 2001), 1e30]
    assert_allclose(kernels.Gaussian().value(squares), np.exp(-squares / 2), rtol=0, atol=1e-13)
    assert squares[1] == 0.05  # The caller's array is left as it was.
