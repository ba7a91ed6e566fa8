"""Curves, quantiles and probabilities of the response, given the variates."""
