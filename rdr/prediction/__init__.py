"""Curves, quantiles and probabilities on the variates, calibrated on held-out rows."""

# Each registers its predictors with `base.predictor_for`.
from rdr.prediction import censored, classes, composite, numeric  # noqa: F401
