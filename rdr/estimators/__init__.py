"""The estimators, on plain arrays. `base` says what each of them owes."""
