"""What the submodels to choose from provide, whichever kind they are."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpm.basics import validate
from gpm.basics.arrays import Floats, Ints
from gpm.by_tests.full import FullModel
from gpm.by_tests.lattice import Allowance
from gpm.by_tests.submodel import Submodel
from gpm.data.design import Design, Rows
from gpm.data.formula import from_formula
from gpm.data.rank import SingularWarning

MOST_LISTED = 2**20


@dataclass(frozen=True, eq=False)
class StatedRegression:
    """The regression as the user states it."""

    formula: str
    data: Any
    always: Sequence[str]
    weights: Any
    heredity: str
    drop_missing: bool

    def __post_init__(self) -> None:
        validate.choice("heredity", self.heredity, ("strong", "weak", "none"))

    def design(self) -> Design:
        with warnings.catch_warnings():
            # Dependent columns get a finer check here, and an error.
            warnings.simplefilter("ignore", SingularWarning)
            design = from_formula(**vars(self), normal=True).uncentred()
        if (rows := design.rows) is None:
            return design
        if rows.trials is not None or rows.event is not None or design.grouping:
            part = f"(1|{design.grouping.name})" if design.grouping else design.response
            raise ValueError(f"the tests assume independent normal errors, and cannot take {part}")
        if rows.offset is None:
            return design
        return replace(design, rows=replace(rows, y=rows.y - rows.offset, offset=None))


class Candidates(NamedTuple):
    """Submodels, the full model among them. Only their space knows what a key means."""

    keys: np.ndarray
    parameters: Ints
    excess: Floats
    """S − R."""
    least: Floats | None = None
    """After a search: no submodel of that size has a smaller excess than this."""


class Space(ABC):
    """`Hypotheses` on one data set."""

    full: FullModel
    design: Design | None = None
    """If the submodels are subsets of its terms."""

    @abstractmethod
    def sizes(self) -> list[int]:
        """The numbers of parameters that submodels may have."""

    @abstractmethod
    def every(self) -> Candidates:
        """All submodels, or a refusal if there are too many."""

    def contenders(self, allowance: Allowance) -> Candidates:
        """Any submodels that include, for each number of parameters, the one of least excess."""
        return self.every()

    @abstractmethod
    def describe(self, key: Any, parameters: int) -> Submodel: ...

    @abstractmethod
    def matrix(self, key: Any) -> Floats:
        """The (k, l) matrix D of the submodel β = Dγ."""


class Hypotheses(ABC):
    """A kind of submodel, which users pass as `family`."""

    @abstractmethod
    def space(self, regression: StatedRegression) -> Space: ...


def rows_of(design: Design, family: Hypotheses) -> Rows:
    if design.rows is None:
        raise not_in_memory(family)
    return design.rows


def not_in_memory(family: Hypotheses) -> ValueError:
    return ValueError(f"{type(family).__name__} needs a data frame that is in memory")


def too_many_to_list(count: str) -> ValueError:
    return ValueError(
        f"the family has {count} submodels. A level or complexity that reads more of a submodel "
        f"than `parameters`, `dropped` and `complexity` must be tried on each, and the limit for "
        f"that is {MOST_LISTED:,}"
    )
