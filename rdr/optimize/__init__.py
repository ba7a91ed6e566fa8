"""Maximising any `Objective` over subspaces, and how the maximum depends on each row."""
