"""The data as every estimator sees them: rows, responses, whitening and partitions."""
