"""Dummies, mostly-zero columns and their gross cells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rdr
from rdr.diagnostics.refits import refit
from rdr.sample.units import robust_units

RESISTANT = [rdr.WIRE, rdr.SIME]


def mostly_zero(seed, zeros, gross=0.0, size=0.0):
    """The first two columns have equal loadings. `gross` is a share of the nonzero cells."""
    rng = np.random.default_rng([3, seed])
    x, nonzero = rng.normal(size=(300, 5)), round(300 * (1 - zeros))
    x[nonzero:, 0] = 0
    y = x[:, 0] + x[:, 1] + 0.5 * rng.normal(size=300)
    x[: round(gross * nonzero), 0] += size
    return y, x


def median_ratio(model, samples):
    loadings = np.array([model(y, x).fit(1).params["dir1"] for y, x in samples])
    return np.median(loadings[:, 0] / loadings[:, 1])


@pytest.mark.parametrize("model", [*RESISTANT, rdr.RenyiDR])
@pytest.mark.parametrize(
    ("zeros", "gross", "size"),
    [(0.3, 0.1, 15), (0.35, 0.1, 15), (0.8, 0, 0), (0.8, 0.33, 15), (0.9, 0.5, 99)],
)
def test_a_mostly_zero_column_keeps_its_loading(model, zeros, gross, size):
    samples = [mostly_zero(seed, zeros, gross, size) for seed in range(9)]
    assert median_ratio(model, samples) == pytest.approx(1, abs=0.22)


@pytest.mark.parametrize("model", RESISTANT)
@pytest.mark.parametrize(("share", "p"), [(0.04, 2), (0.04, 6), (0.3, 2), (0.3, 6)])
def test_a_dummy_keeps_its_loading(model, share, p):
    def sample(rng):
        x = np.c_[np.arange(600) < 600 * share, rng.normal(size=(600, p - 1))]
        return x[:, 0] + x[:, 1] + 0.5 * rng.normal(size=600), x

    samples = [sample(np.random.default_rng(seed)) for seed in range(9)]
    assert median_ratio(model, samples) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("size", [15, 1e4, 1e200])
@pytest.mark.parametrize("gross", [0.1, 0.33, 0.6])
def test_only_the_gross_cells_lose_weight(gross, size):
    x = mostly_zero(0, 0.85, gross, size)[1]
    weights, count = robust_units(x).soundness(np.ones(5, bool)), round(45 * gross)
    assert weights[:count].max() < 0.01
    assert weights[count:].min() > 0.5


def test_equal_cells_of_a_large_group_are_all_sound():
    x = np.r_[np.arange(148) % 8, np.full(52, 24.0)][:, None]
    assert robust_units(x).soundness(np.ones(1, bool)).min() == 1


@pytest.mark.parametrize("model", RESISTANT)
@pytest.mark.parametrize("continuous", [0, 2, 4])
def test_a_rows_score_is_the_derivative_in_its_weight_among_dummies(model, continuous):
    rng = np.random.default_rng(1)
    x = np.c_[rng.normal(size=(2000, continuous)), rng.random((2000, 3)) < [0.4, 0.1, 0.2]]
    y = np.digitize(x[:, 0] + x[:, -1] + 0.5 * rng.normal(size=2000), [-0.5, 0.5, 1.5])
    results = model(y, x).fit(1)
    estimator, estimate = results.estimator, results.estimate
    slopes = -estimator.sensitivity(estimate).steps * (1 - estimate.white.leverage)[:, None, None]
    changes = 0.1 * rng.normal(size=(6, 2000))
    actual = [refit(estimator, estimate, 1 + change).basis - estimate.basis for change in changes]
    expected = np.tensordot(changes, slopes, 1)
    assert np.linalg.norm(actual - expected) < 0.15 * np.linalg.norm(expected)


@pytest.mark.parametrize("model", RESISTANT)
def test_on_dummies_alone_the_direction_is_sirs(model):
    rng = np.random.default_rng(0)
    x = (rng.random((300, 4)) < [0.5, 0.3, 0.1, 0.05]).astype(float)
    y = x @ [1, -1, 2, 0] + rng.normal(size=300)
    ours, sir = (each(y, x, slices=6).fit(1) for each in (model, rdr.SIR))
    assert_allclose(rdr.subspace_distance(ours, sir), 0, atol=1e-8)
