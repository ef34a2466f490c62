"""Selection by tests: the simplest submodel that a test against the full model does not reject.

The rule is that of E. Liebscher (2012), "A universal selection method in linear regression models",
Open Journal of Statistics 2, 153-162.
"""

from gpm.by_tests.choice import Choice
from gpm.by_tests.matrices import Matrices
from gpm.by_tests.partitions import Partitions
from gpm.by_tests.polynomials import Polynomials
from gpm.by_tests.select import best_subsets, select_by_tests
from gpm.by_tests.submodel import Submodel
from gpm.by_tests.subsets import Subsets

__all__ = [
    "Choice",
    "Matrices",
    "Partitions",
    "Polynomials",
    "Submodel",
    "Subsets",
    "best_subsets",
    "select_by_tests",
]
