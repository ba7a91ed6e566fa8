"""What a user of statsmodels will try with a model and its results."""

import inspect

import pandas as pd
import pytest

import rdr


def test_settings_are_read_only(model, frame):
    built = model.from_formula("y ~ a + b", frame)
    for name in [*inspect.signature(model).parameters, "formula", "estimator", "settings"]:
        with pytest.raises(AttributeError, match=f"{name} is read-only"):
            setattr(built, name, "other")
        with pytest.raises(AttributeError, match="read-only"):
            delattr(built, name)
    with pytest.raises(TypeError):
        built.settings["scatter"] = "classical"
    built.nickname = "mine"
    assert built.nickname == "mine"


def test_data_are_read_only(model, frame):
    built = model.from_formula("y ~ a + b", frame)
    for values in built.exog, built.endog, built.data.exog, built.data.endog:
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0


def test_editing_a_table_does_not_change_the_results(frame):
    results = rdr.SIR.from_formula("y ~ a + b", frame).fit(1)
    before = str(results.summary())
    for table in results.params, results.bse, results.variates, results.eigenvalues:
        table.iloc[0] = 0
    assert str(results.summary()) == before


@pytest.mark.parametrize("method", ["predict", "predict_proba", "transform"])
def test_new_rows_may_be_called_exog_or_data(method, frame):
    call = getattr(rdr.SIR.from_formula("g ~ a + b", frame).fit(1), method)
    new = frame.tail(3)
    expected = pd.DataFrame(call()).tail(3)
    for given in call(new), call(data=new), call(exog=new):
        pd.testing.assert_frame_equal(pd.DataFrame(given), expected)
    with pytest.raises(TypeError, match="not both"):
        call(new, exog=new)


def test_the_models_predict_says_what_to_call(frame):
    model = rdr.SIR.from_formula("y ~ a + b", frame)
    with pytest.raises(NotImplementedError, match=r"fit\(\)\.predict"):
        model.predict([1, 0], frame)
