"""Timings of gpm beside its peers. Run `python -m benchmarks --help`."""
