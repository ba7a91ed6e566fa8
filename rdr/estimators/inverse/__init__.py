"""Inverse regression: estimators whose directions are the eigenvectors of a matrix."""
