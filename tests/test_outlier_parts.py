"""The parts of the outlier test, each against a plain statement of it."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from rdr.diagnostics.outliers import cells, residuals, subsets
from rdr.diagnostics.outliers.scales import rescale
from rdr.diagnostics.outliers.tails import Prior, tail_pvalues


@pytest.mark.parametrize("law", [stats.norm(), stats.t(3), stats.cauchy(), stats.lognorm(1)])
def test_a_clean_tail_holds_its_level_within_a_factor_of_two(law):
    draws = law.rvs((150, 1000), random_state=0)
    assert np.mean([tail_pvalues(values, 0, 1, Prior())[1].min() < 0.1 for values in draws]) < 0.2


def test_the_same_value_is_strange_in_a_short_tail_and_not_in_a_long_one():
    chances = (np.arange(500) + 0.5) / 500
    short, long = (
        tail_pvalues(np.append(law.ppf(chances), 15), 10, 14, Prior())[1].min()
        for law in (stats.norm(), stats.t(2.5))
    )
    assert short < 1e-3
    assert long > 0.1


def test_a_skewed_column_is_judged_by_its_logarithm():
    z = stats.norm.ppf((np.arange(999) + 0.5) / 999)
    column = rescale(1e6 * np.exp(z), np.arange(999), powers=True)
    np.testing.assert_allclose(column.values, z, atol=0.02)


def test_concentration_finds_the_least_determinant():
    points = np.random.default_rng(0).standard_t(2, (12, 2))
    best = subsets._concentrated(subsets._Model(np.ones((12, 1)), points, np.zeros(2)))[0]
    every = combinations(range(12), best.sum())
    least = min(every, key=lambda rows: np.linalg.det(np.cov(points[list(rows)].T)))
    assert tuple(np.flatnonzero(best)) == least


def test_wilks_lambda_for_one_target_is_the_f_test():
    found = subsets._wilks(np.log([0.4]), 1, np.array([3]), 12)
    assert found[0] == pytest.approx(stats.f.sf(0.6 / 3 / (0.4 / 12), 3, 12))


def test_deleted_predictions_are_those_of_refits():
    rng = np.random.default_rng(0)
    design, y, weights = rng.normal(size=(20, 3)), rng.normal(size=20), rng.random(20)
    fit = residuals._deleted(lambda rows: design[rows], np.ones(3), y, weights, np.arange(20))
    for row in range(20):
        weighted = design.T * weights * (np.arange(20) != row)
        slopes = np.linalg.solve(weighted @ design + np.eye(3), weighted @ y)
        assert fit.predictions[row] == pytest.approx(design[row] @ slopes)


def test_a_rows_distance_is_that_of_a_refit_without_its_strangest_cell():
    x = np.random.default_rng(0).normal(size=(30, 3))
    squares = cells._from_all(x, np.zeros(3), np.arange(30)).squares

    def distance(row, columns):
        others = np.delete(x, row, axis=0)[:, columns]
        offset = x[row, columns] - others.mean(axis=0)
        return offset @ np.linalg.solve(np.cov(others.T, bias=True), offset) * 29 / 30

    least = [min(distance(row, list(c)) for c in combinations(range(3), 2)) for row in range(30)]
    np.testing.assert_allclose(squares, least, rtol=1e-6)
