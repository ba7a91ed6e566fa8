from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import rdr

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")

MODELS = [rdr.RenyiDR, rdr.WIRE, rdr.SIME, rdr.SIR, rdr.SAVE, rdr.PHD, rdr.DR, rdr.OPG]


def make_frame(n=150, seed=0):
    """Four numbers and a factor. The link is monotone and curved, so every method can see it."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    frame["g"] = rng.choice(["u", "v", "w"], n)
    frame["y"] = (frame.a + frame.b + 1.5) ** 2 + 0.3 * rng.normal(size=n)
    return frame.set_axis([f"row{i}" for i in range(n)])


@pytest.fixture
def frame():
    return make_frame()


@pytest.fixture(params=MODELS, ids=lambda model: model.__name__)
def model(request):
    return request.param


@pytest.fixture(scope="session")
def hitters():
    return rdr.datasets.load_hitters().select_dtypes("number")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The reference data in ../shared/data are not part of the repository.")
    return folder


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
