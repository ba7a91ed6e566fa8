"""Which rows are outliers, and why."""
