"""Curves, quantiles and probabilities on the variates, calibrated on held-out rows."""

from rdr.prediction import classes, numeric  # noqa: F401  (Each registers its predictor.)
