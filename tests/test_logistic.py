"""The ridge logit that starts a fit to two classes."""

import numpy as np

from rdr.estimators.penalized import logistic


def test_leave_one_out_variates_are_nearly_those_of_refits(monkeypatch):
    monkeypatch.setattr(logistic, "STRENGTHS", [2.0])
    monkeypatch.setattr(logistic, "STEPS", 10)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 8))
    labels, none = x[:, 0] + rng.normal(size=60) > 0, np.arange(0)
    fit = logistic.ridge_logit(x, labels, np.ones(60), none)
    refits = [logistic.ridge_logit(x, labels, 1.0 * (np.arange(60) != i), none) for i in range(60)]
    exact = np.array([row @ refit.loadings for row, refit in zip(x, refits, strict=True)])
    assert np.abs(fit.held_out - exact).max() < 0.1 * np.abs(x @ fit.loadings - exact).max()
