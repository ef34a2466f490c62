"""The family of submodels β = Dγ, for matrices D that the user gives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics.arrays import Floats
from gpm.basics.messages import listed
from gpm.by_tests.full import ROUNDING, FullModel, dependent, excess_of
from gpm.by_tests.hypotheses import Candidates, Hypotheses, Space, StatedRegression
from gpm.by_tests.submodel import Submodel
from gpm.data.terms import Terms

FULL = "full"


class Matrices(Hypotheses):
    """Matrices by name, or in a list. The full model is added, as "full", if it is not there.

    A matrix has a row for the intercept and then one for each column of the design, and a column
    for each parameter. The rows of a pandas data frame are matched by name instead.
    """

    def __init__(self, matrices: Mapping[str, Any] | Sequence[Any]) -> None:
        if not isinstance(matrices, Mapping):
            matrices = {f"D{number}": matrix for number, matrix in enumerate(matrices, 1)}
        self.matrices = {str(name): matrix for name, matrix in matrices.items()}
        if not self.matrices:
            raise ValueError("Matrices needs at least one matrix")

    def __repr__(self) -> str:
        return f"Matrices({listed(self.matrices)})"

    def space(self, regression: StatedRegression) -> "MatrixSpace":
        if len(regression.always):
            raise ValueError("`always` does not go with Matrices: each matrix says what it keeps")
        design = regression.design()
        full = FullModel.of_design(design)
        matrices = {name: _checked(name, given, full) for name, given in self.matrices.items()}
        if all(matrix.shape[1] < full.k for matrix in matrices.values()):
            if FULL in matrices:
                raise ValueError(f"the matrix named {FULL!r} must have {full.k} columns")
            matrices[FULL] = np.eye(full.k)
        return MatrixSpace(full, design.terms, matrices)


class MatrixSpace(Space):
    """A key is a matrix's place."""

    def __init__(self, full: FullModel, terms: Terms, matrices: dict[str, Floats]) -> None:
        self.full, self._terms = full, terms
        self._names, self._matrices = list(matrices), list(matrices.values())
        self._parameters = np.array([matrix.shape[1] for matrix in self._matrices])

    def sizes(self) -> list[int]:
        return np.unique(self._parameters).tolist()

    def every(self) -> Candidates:
        triangle, response = self.full.triangle, self.full.response
        excess = np.array([excess_of(triangle @ matrix, response) for matrix in self._matrices])
        return Candidates(np.arange(len(excess)), self._parameters, excess)

    def describe(self, key: int, parameters: int) -> Submodel:
        used = self._matrices[key].any(axis=1)
        places = np.unique(self._terms.term_of_column[used[1:]])
        terms = tuple(self._terms.names[place] for place in places)
        dropped = self.full.k - parameters
        return Submodel(parameters, dropped, terms, bool(used[0]), name=self._names[key])

    def matrix(self, key: int) -> Floats:
        return self._matrices[key]


def _checked(name: str, given: Any, full: FullModel) -> Floats:
    rows = f"a row for each of {listed(full.columns)}"
    if isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex):
        if sorted(map(str, given.index)) != sorted(full.columns):
            raise ValueError(f"the matrix {name!r} must have {rows}; got {listed(given.index)}")
        given = given.rename(index=str).loc[list(full.columns)]
    try:
        matrix = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the matrix {name!r} is not an array of numbers: {error}") from None
    if matrix.ndim != 2 or len(matrix) != full.k:
        raise ValueError(
            f"the matrix {name!r} must have the shape ({full.k}, parameters), with {rows}; "
            f"got {matrix.shape}"
        )
    if not np.isfinite(matrix).all():
        raise ValueError(f"the matrix {name!r} has a missing or infinite entry")
    if matrix.shape[1] > full.k or dependent(full.triangle @ matrix, ROUNDING).any():
        raise ValueError(f"the matrix {name!r} does not have full column rank")
    return matrix
