"""Kernels of the search for best subsets."""
