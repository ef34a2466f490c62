"""Laplace's method, written once for every likelihood of a linear predictor.

`docs/families.md` has the model and the method.
"""
