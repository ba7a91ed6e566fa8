"""Standard errors, intervals and tests.

- `jackknife` turns each row's step into the covariance of the loadings.
- `terms` tests a set of columns. It takes the sample as `rows` and `scores` prepare it, fits a
  `null_model` of `ridges` without those columns, and judges the residuals' `association`.
- `loadings` joins the two into the errors that are reported.
"""
