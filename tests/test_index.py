"""The index against its literal formula, and its derivatives against differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import eval_hermitenorm, factorial, softmax
from scipy.stats import norm

import rdr
from rdr import bandwidths, divergences, kernels
from rdr._moments import median, weighted_median
from rdr.estimators.renyi import pairs
from rdr.estimators.renyi.index import Index
from rdr.estimators.renyi.kernel_ratio import KernelRatio
from rdr.estimators.renyi.mixture_ratio import MixtureRatio
from rdr.estimators.renyi.transformation_model import BLUR, TransformationModel
from rdr.estimators.renyi.working_models import Margin
from rdr.optimize.ascent import ascend_coefficients
from rdr.sample.responses import Classes, Numeric
from rdr.sample.sample import Sample
from rdr.sample.whitening import whiten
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
    "continuous": Numeric,
    "tied": lambda y: Numeric(np.round(y)),
    "classes": lambda y: Classes(np.digitize(y, [0, 1]).astype(float)),
}
RATIOS = [(KernelRatio, None), (MixtureRatio, None), (MixtureRatio, 20)]


def index_at_a_point(ratio, response, divergence=divergences.Renyi()):  # noqa: B008
    x, y, rng = draw(80)
    white = whiten(Sample(x, RESPONSES[response](y)), rdr.scatter.Classical())
    basis = np.linalg.qr(rng.normal(size=(4, 2)))[0]
    index = Index(white, ratio, divergence, ratio.partition(white), basis)
    point = index.start(complete(basis))
    return index, point.moved(0.1 * rng.normal(size=point.nturns + len(point.coefficients)))


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize(("ratio", "block"), RATIOS)
@pytest.mark.parametrize(
    "divergence", [divergences.Renyi(0.3), divergences.KullbackLeibler(), divergences.Hellinger()]
)
@pytest.mark.parametrize("kernel", [kernels.Gaussian(), kernels.Epanechnikov(), kernels.Biweight()])
def test_gradient(kernel, divergence, ratio, block, response):
    index, point = index_at_a_point(ratio(kernel, block_size=block), response, divergence)
    gradient = index.evaluate(point).gradient
    differences = [
        (index.evaluate(point.moved(step)).value - index.evaluate(point.moved(-step)).value) / 2e-7
        for step in 1e-7 * np.eye(len(gradient))
    ]
    assert_allclose(gradient, differences, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize(("ratio", "block"), RATIOS)
def test_a_rows_derivative_is_that_in_its_weight(ratio, block, response):
    """The weight acts through the neighbours, the ranks or scale, and the variates' moments."""
    ratio = ratio(bandwidth=bandwidths.Fixed(0.5), block_size=block)
    index, point = index_at_a_point(ratio, response)
    point = ascend_coefficients(index, point, 1e-9, 200).point
    if point.coefficients.size and response != "classes":
        point.coefficients[-6:] = -25  # The ranks are followed through the working model alone.
    white, partition = index.white, ratio.partition(index.white)

    def value(multipliers):
        weights = multipliers * 80 / multipliers.sum()
        u = white.z @ point.basis
        u -= weights @ u / 80
        values, vectors = np.linalg.eigh((u.T * weights) @ u / 79)
        moved = white.reweighted(weights).with_predictors(u @ (vectors / values**0.5) @ vectors.T)
        again = Index(moved, ratio, index.divergence, partition, np.eye(2))
        return again.evaluate(point.within()).value

    rows = np.eye(80)[::5]
    differences = np.array([value(1 + 1e-5 * row) - value(1 - 1e-5 * row) for row in rows]) / 2e-5
    derivatives = index.row_derivatives(point)[1]
    errors = differences - (derivatives - derivatives.mean())[::5]
    if response == "classes":  # A class's proportion is taken up by its surface's constant.
        errors -= pd.Series(errors).groupby(white.response.levels[::5]).transform("mean")
    assert np.linalg.norm(errors) < 0.05 * np.linalg.norm(differences)


@pytest.mark.parametrize("n", [10, 11])
def test_the_sums_over_pairs_are_matrix_products(n):
    rng = np.random.default_rng(n)
    points, (a, b, w) = rng.normal(size=(2, n)), rng.random((3, n))
    gaps = points[:, :, None] - points[:, None]
    squares = pairs.pair_squares(points, 2.0, n // 2)
    packed = np.exp(-squares), 1 / (1 + squares)
    whole = (gaps**2).sum(axis=0) / 4
    near, alike = np.exp(-whole) - np.eye(n), 1 / (1 + whole)
    assert_allclose(pairs.pair_sums(*packed, a, b), [near * alike @ a, near @ b])
    edges = near * (a[:, None] * alike + b[:, None]) * w
    expected = ((edges + edges.T) * gaps).sum(axis=2)
    assert_allclose(pairs.pair_laplacian(*packed, a, b, w, points), expected)


def test_the_mixture_and_its_prior_are_their_formulas():
    index, point = index_at_a_point(MixtureRatio(), "continuous")
    mixture, u = index.batches[0].ratio, point.basis.T @ index.batches[0].z
    beta, log_odds = np.split(point.coefficients, [len(mixture.model.precision)])
    mixture = replace(mixture, isolation=np.arange(u.shape[1]) % 3 * 20.0)
    ratios, pi = mixture.at(u, point.coefficients), softmax(np.r_[0, log_odds])
    parts = np.vstack([ratios.model.values, ratios.kernel.values, mixture.model.contamination])
    parts = np.vstack([parts, np.ones(u.shape[1])])
    by_row = np.outer(pi, np.ones(u.shape[1]))
    by_row[-1] *= mixture.isolation
    by_row /= by_row.sum(axis=0)
    assert_allclose(ratios.values, (by_row * parts).sum(axis=0))
    assert_allclose(ratios.posterior, by_row * parts / ratios.values)
    counts = mixture.pseudo_counts
    prior = counts @ np.log(counts.sum() * pi / counts) - beta @ mixture.model.precision @ beta / 2
    assert mixture.log_prior(point.coefficients, False).value == pytest.approx(prior)


def test_the_rows_gradients_are_their_matrix_products():
    model, u, coefficients = transformation_model(2)
    rest = np.random.default_rng(0).normal(size=(3, 40))
    for root in model.at(u, coefficients).curvature_roots(np.ones(40)):
        at = root.surfaces
        variates = np.einsum("skn,sn->kn", at.slopes, root.heights)
        own = [
            at.terms[:size] * height for size, height in zip(at.sizes, root.heights, strict=True)
        ]
        jacobian = np.vstack([(rest[:, None] * variates).reshape(6, 40), *own, root.other])
        assert_allclose(root.jacobian(rest), jacobian)
        assert_allclose(root.summed()[1], jacobian[6:].sum(axis=1), atol=1e-10)
        root.add_outer_products(total := np.zeros((len(jacobian),) * 2), rest)
        assert_allclose(total, jacobian @ jacobian.T, atol=1e-10)


def test_a_block_pairs_each_row_with_its_neighbours_in_the_batch():
    index, point = index_at_a_point(MixtureRatio(block_size=20), "continuous")
    batch = index.batches[0]
    estimate = batch.ratio.kernel_part
    u, t, w = point.basis.T @ batch.z, estimate.response, batch.weights
    expected = []
    for i in range(80):
        others = (i + np.r_[-10:0, 1:11]) % 80
        near = w[others] * np.exp(
            -((u[:, others].T - u[:, i]) ** 2).sum(1) / (2 * estimate.width**2)
        )
        alike = np.exp(-(((t[others] - t[i]) / estimate.response_width) ** 2) / 2)
        frequency = (w[others] @ alike + w[i]) / 21
        expected.append((near @ alike / frequency + 1) / (near.sum() + 1))
    assert_allclose(batch.kernel_ratios(point.basis), expected, rtol=1e-9)


def test_batches_summed_a_few_at_a_time_give_the_same_index(monkeypatch):
    monkeypatch.setattr("rdr.estimators.renyi.blocks.BATCH_ROWS", 10)
    index, point = index_at_a_point(MixtureRatio(block_size=6), "continuous")
    together = index.evaluate(point, curvature=True)
    monkeypatch.setattr("rdr.estimators.renyi.index.MOST_HELD", 1)
    assert len(index.batches) > 4
    for name, value in vars(index.evaluate(point, curvature=True)).items():
        assert_allclose(value, getattr(together, name), rtol=1e-12)


def transformation_model(k):
    margin = Margin(Numeric(np.arange(40.0)), np.ones(40), 100)
    model, rng = TransformationModel(margin, np.arange(40), k), np.random.default_rng(k)
    return model, rng.normal(size=(k, 40)), 0.1 * rng.normal(size=len(model.precision))


def test_the_curvature_roots_give_the_hessian_in_the_location():
    model, u, coefficients = transformation_model(1)
    weights, m = np.ones(40), model.sizes[0]
    roots = [root.jacobian(u[:0]) for root in model.at(u, coefficients).curvature_roots(weights)]
    gradients = [
        model.at(u, coefficients + sign * step).gradients(weights).summed()[1][:m]
        for sign in (-1, 1)
        for step in 1e-6 * np.eye(len(coefficients))[:m]
    ]
    hessian = np.subtract(gradients[:m], gradients[m:]) / 2e-6
    assert_allclose(sum(root @ root.T for root in roots)[:m, :m], hessian, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_the_transformation_model_is_its_literal_formula(k):
    model, u, coefficients = transformation_model(k)
    edges = np.clip(np.arange(40) + np.array([[-BLUR], [1 + BLUR]]), 0, 40) / 40
    location, scale, shape = np.split(coefficients, np.cumsum(model.sizes))
    inside = 3 * u / np.sqrt(4 + (u**2).sum(axis=0))
    powers = model.polynomials.powers.T[:, :, None]
    terms = (eval_hermitenorm(powers, inside) / np.sqrt(factorial(powers))).prod(axis=1)
    bounds = np.r_[-30, np.linspace(-2.4, 2.4, 9), 30]
    heights = np.r_[0, np.cumsum(np.diff(bounds) * np.exp(shape))]
    t = np.interp(norm.ppf(edges), bounds, heights - heights[5])
    law = norm(location @ np.vstack([terms, u]), np.exp(scale @ terms[: len(scale)]))
    expected = (law.cdf(t[1]) - law.cdf(t[0])) / (edges[1] - edges[0])
    assert_allclose(model.at(u, coefficients).values, expected, atol=1e-12)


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
