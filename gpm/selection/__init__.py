"""Selection by tests: the simplest submodel that a test against the full model does not reject.

The rule is that of E. Liebscher (2012), "A universal selection method in linear regression models",
Open Journal of Statistics 2, 153-162.
"""

from gpm.selection.choice import Choice
from gpm.selection.matrices import Matrices
from gpm.selection.partitions import Partitions
from gpm.selection.polynomials import Polynomials
from gpm.selection.select import best_subsets, select_by_tests
from gpm.selection.submodel import Submodel
from gpm.selection.subsets import Subsets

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
