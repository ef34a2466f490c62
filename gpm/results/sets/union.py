"""The probability that at least one of some terms is in.

The draws give a first estimate. The expected number of those terms is known far better, as the sum
of their probabilities, so it serves as a control variate. For terms that are never in together,
the estimate is that sum.
"""

import numpy as np

from gpm.basics.arrays import Floats


def probability_of_any(counts: np.ndarray, inclusion: Floats) -> float:
    """`counts` says how many of the terms each draw holds, and `inclusion` is of those terms."""
    surplus = counts.mean() - inclusion.sum()
    estimate = np.count_nonzero(counts) / counts.size - slope_on_count(counts) * surplus
    return float(np.clip(estimate, inclusion.max(), min(inclusion.sum(), 1.0)))


def slope_on_count(counts: np.ndarray) -> float:
    """Of the regression of "at least one" on the count."""
    missed, variance = 1 - np.count_nonzero(counts) / counts.size, counts.var()
    return float(missed * counts.mean() / variance) if variance else 1.0
