"""Weighted and partial SIR on the athletes, against the output of R's dr 3.0.11."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh

import rdr

COLUMNS = ["ht", "wt", "rcc", "wcc"]


@pytest.fixture
def athletes():
    """The response s has five values, so that dr's slices are ours."""
    frame = rdr.datasets.load_ais()
    return frame.assign(s=np.digitize(frame.lbm, [54, 60, 68, 77]), k=1 + np.arange(202) % 3)


def test_weights_give_what_dr_gives_for_repeated_rows(athletes):
    results = rdr.SIR(athletes.s, athletes[COLUMNS], weights=athletes.k).fit(1)
    values = [8.18789782760e-01, 1.21647180479e-01, 1.56541651916e-02, 3.07094462101e-05]
    direction = [-0.0283642633013, -0.1032462586055, -0.9937105590128, 0.0327872468780]
    assert_allclose(results.eigenvalues, values, atol=1e-10)
    assert rdr.subspace_distance(results.params, direction) < 1e-9


def test_case_control_weights_give_drs_weighted_direction_on_centred_columns(athletes):
    """The rows' factors then move both classes' means along the line that joins them."""
    cases = athletes.lbm > 60
    results = rdr.SIR(cases, athletes[COLUMNS], weights=1 + 4 * cases).fit(1)
    direction = [-0.0403087863572, -0.0438547648925, -0.9967944324190, 0.0534118042867]
    assert rdr.subspace_distance(results.params, direction) < 1e-9


@pytest.mark.parametrize(
    ("origin", "values"),
    [
        (0, [0.8194312947705, 0.1759930098978, 0.1063995714014, 0.0102670029758]),
        (180, [0.7740683067947, 0.1446725280242, 0.0693131923011, 0.0164912669123]),
    ],
)
def test_drs_weights_differ_from_ours_only_in_how_it_whitens(athletes, origin, values):
    """It multiplies each row by the root of its weight, and then whitens without weights."""
    x, w = athletes[COLUMNS].to_numpy() - [origin, 0, 0, 0], athletes.k.to_numpy()

    def eigenvalues(x, whitening_weights):
        x = x - np.average(x, axis=0, weights=whitening_weights)
        sums = np.array([(w * (athletes.s == h)).to_numpy() @ x for h in range(5)])
        between = sums.T / np.bincount(athletes.s, w) @ sums / w.sum()
        return eigh(between, np.cov(x.T, aweights=whitening_weights, ddof=0))[0][::-1]

    assert_allclose(eigenvalues(x * np.sqrt(w)[:, None], np.ones(202)), values, rtol=1e-9)
    ours = rdr.SIR(athletes.s.to_numpy(), x, weights=w).fit(1).eigenvalues
    assert_allclose(eigenvalues(x, w), ours, atol=1e-10)


def test_partial_sir_matches_r(athletes):
    """With group=~sex and nslices=5. dr does not weigh the sexes by size."""
    athletes = athletes.sort_values(["sex", "lbm"])
    slices = np.repeat(np.tile(range(5), 2), [20, 20, 20, 20, 20, 24, 20, 25, 20, 13])
    model = rdr.SIR.from_formula("lbm ~ ht + wt + rcc + wcc", athletes, strata="sex", slices=slices)
    results = model.fit(1)
    pooled = [-0.172144, -0.825770, 0.527033, 0.103468]
    apart = [-0.194670, -0.869682, 0.435154, 0.128054]  # With dr's default, pool=FALSE.
    assert_allclose(2 * results.eigenvalues, [1.607778, 0.236489, 0.132356, 0.029440], rtol=0.01)
    assert rdr.subspace_distance(results, pooled) < 0.001
    assert rdr.subspace_distance(results, apart) < 0.02
