import sys

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import rdr
from rdr.sklearn import RenyiTransformer


@parametrize_with_checks([RenyiTransformer(1), RenyiTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_is_the_model_with_names(frame):
    x = pd.get_dummies(frame.drop(columns="y"))
    reduced = RenyiTransformer(2).set_output(transform="pandas").fit_transform(x, frame.y)
    assert list(reduced.columns) == ["renyitransformer0", "renyitransformer1"]
    assert reduced.index.equals(frame.index)
    assert_allclose(reduced, rdr.RenyiDR(frame.y, x.drop(columns="g_w") * 1.0).fit(2).variates)


def test_a_cached_pipeline_takes_a_part_from_a_script(tmp_path, frame, monkeypatch):
    script = {"__name__": "__main__", "rdr": rdr}
    exec("class Wider(rdr.bandwidths.Silverman): pass", script)
    monkeypatch.setattr(sys.modules["__main__"], "Wider", script["Wider"], raising=False)
    x, steps = (
        frame[["a", "b", "c"]],
        (RenyiTransformer(1, bandwidth=script["Wider"]()), KNeighborsRegressor()),
    )
    expected = make_pipeline(*steps).fit(x, frame.y).predict(x)
    assert_allclose(
        make_pipeline(*steps, memory=str(tmp_path)).fit(x, frame.y).predict(x), expected
    )
    monkeypatch.setattr(rdr.RenyiDR, "fit", None)  # The second time, it must come from the cache.
    assert_allclose(
        make_pipeline(*steps, memory=str(tmp_path)).fit(x, frame.y).predict(x), expected
    )


def test_grid_search_prefers_the_true_dimension():
    x = np.random.default_rng(0).normal(size=(240, 5))
    pipeline = make_pipeline(RenyiTransformer(), KNeighborsRegressor())
    search = GridSearchCV(pipeline, {"renyitransformer__n_components": [1, 2, 4]}, cv=3)
    assert list(search.fit(x, x[:, 0] + x[:, 1] ** 2).best_params_.values()) == [2]
