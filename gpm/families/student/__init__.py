"""Errors with heavy tails. `docs/outliers.md` has the model and the method."""
