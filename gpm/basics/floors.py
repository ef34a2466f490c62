"""How small z, the share of the response's sum of squares that a model leaves, can be taken."""

PERFECT = 1e-20
"""A fit that leaves less is perfect, and is refused: its residuals have under six good digits."""
SMALLEST_Z = 2.0**-99
"""Residuals are rounded to about 2⁻⁵⁰ of the response, so a z below this is raised to it.

The table of Bayes factors ends here.
"""
SMALLEST_UPDATED_Z = 1e-15
"""The same for a z found by subtracting from 1, as the sampler's is: it is rounded to this much."""
