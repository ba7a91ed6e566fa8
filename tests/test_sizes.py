"""The chosen dimension on both sides of every number of rows at which the method changes."""

import numpy as np
import pytest

import rdr

# Blocks, pilot rows, batches, thinning, and 5, 10 and 15 blocks of 300.
SIZES = [30, 80, 600, 601, 1500, 1501, 2001, 3000, 4500, 5001]


@pytest.mark.parametrize("model", [rdr.RenyiDR, rdr.WIRE, rdr.SIME])
def test_noise_has_no_direction_at_any_size(model):
    rng = np.random.default_rng(11)
    found = [n for n in SIZES if model(rng.normal(size=n), rng.normal(size=(n, 4))).fit().ndim]
    assert len(found) <= 1


@pytest.mark.parametrize(
    ("nobs", "block_size"), [*((n, None) for n in SIZES[2:]), (500, 100), (1000, 50), (6000, 500)]
)
def test_two_directions_are_found_at_any_size(nobs, block_size):
    data = rdr.datasets.make_study2(nobs, rng=nobs).data
    assert rdr.RenyiDR.from_formula("y ~ .", data, block_size=block_size).fit().ndim == 2
