"""Penalised fits: reduce many columns to a few, and estimate the subspace on those.

cells        Replacing gross errors, cell by cell.
outcomes     The likelihood of the response's ranks, for any kind of response.
link         A smooth function of the variates, as a linear model.
index_model  The two together: a quick working model that can score any column.
problem      The standardized data that a penalty sees, and the reduction that it returns.
scores       Of the columns that are not in the model.
prior        On subsets of terms.
subset       The best subset.
symmetric    Starts for a symmetric link along a dense direction.
regression   Penalised least squares, with leave-one-out values.
logistic     A ridge logit, as the first direction between two classes.
shrinkage    Ridge and lasso directions.
pairs        Further outcomes, for a correlation between responses that varies.
table        The cleaned and standardized predictors, from which problems are made.
choice       Cross-validation.
plan         Choosing among subset, ridge, lasso and no penalty.
features     The few columns that a plan makes of many.
estimator    The `Estimator` that wraps another.
"""
