"""Diagnostics on plain arrays, written once for every estimator."""
