"""Keeping selection from biasing a forced term's coefficient. See `docs/treatment.md`."""
