"""Standard errors, intervals and tests.

`jackknife` turns each row's step into the covariance of the loadings. `terms` tests a set of
columns at a null model of its own, with the help of `rows`, `ridges`, `association` and
`least_squares`. `loadings` joins the two into the errors that are reported.
"""
