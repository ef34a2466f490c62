"""Numba hot loops. Checks, allocation and reporting stay with their callers."""
