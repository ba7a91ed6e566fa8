import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import rdr
from rdr.sklearn import RenyiClassifier, RenyiRegressor, RenyiTransformer


@parametrize_with_checks([RenyiTransformer(1), RenyiRegressor(), RenyiClassifier()])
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


@pytest.mark.parametrize("model", ["SAVE", rdr.WIRE])
def test_the_transformer_takes_any_model(frame, model):
    x, named = frame[["a", "b", "c"]], getattr(rdr, model) if isinstance(model, str) else model
    reducer = RenyiTransformer(2, model=model, model_params={"slices": 4}, n_jobs=1)
    assert_allclose(reducer.fit_transform(x, frame.y), named(frame.y, x, slices=4).fit(2).variates)
    with pytest.raises(TypeError, match="alpha"):
        reducer.set_params(alpha=0.5).fit(x, frame.y)
    with pytest.raises(ValueError, match="OPG"):
        reducer.set_params(model="PCA").fit(x, frame.y)


def test_the_regressor_predicts_as_the_results_do(frame):
    x = frame[["a", "b", "c"]]
    regressor, results = RenyiRegressor(1).fit(x, frame.y), rdr.RenyiDR(frame.y, x).fit(1)
    for options in {}, {"which": "mean"}, {"quantile": [0.1, 0.9]}:
        assert_allclose(regressor.predict(x, **options), results.predict(x, **options), atol=1e-9)


def test_integers_are_classes_to_the_classifier(frame):
    x, y = frame[["a", "b", "c"]], np.array([30, -5, 7])[np.digitize(frame.a, [-0.5, 0.5])]
    classifier = RenyiClassifier(1).fit(x, y)
    expected = rdr.RenyiDR(pd.Categorical(y), x).fit(1).predict_proba(x)
    assert_allclose(classifier.predict_proba(x), expected[[-5, 7, 30]], atol=1e-9)
    assert classifier.score(x, y) > 0.95


def test_sample_weights_are_the_models_own(frame):
    x, weights = frame[["a", "b", "c"]], np.arange(len(frame)) % 4
    for given, argument in (weights, "freq_weights"), (weights / 3, "weights"):
        expected = rdr.RenyiDR(frame.y, x, **{argument: given}).fit(1).params
        assert_allclose(RenyiRegressor(1).fit(x, frame.y, given).components_, expected.T, atol=1e-9)
