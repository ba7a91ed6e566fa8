"""The Rényi estimator: the index, its two density ratios, and the search for its maximum."""
