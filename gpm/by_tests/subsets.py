"""The family of all subsets of the terms."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from gpm.basics.arrays import Flags, Floats
from gpm.by_tests.full import FullModel
from gpm.by_tests.hypotheses import (
    MOST_LISTED,
    Candidates,
    Hypotheses,
    Space,
    StatedRegression,
    too_many_to_list,
)
from gpm.by_tests.lattice import Allowance, SubsetLattice
from gpm.by_tests.submodel import Submodel
from gpm.data.terms import Terms

MOST_TERMS = 60


@dataclass(frozen=True)
class Subsets(Hypotheses):
    """Subsets of the formula's terms. The intercept is in each, unless `select_intercept`."""

    select_intercept: bool = False

    def space(self, regression: StatedRegression) -> "SubsetSpace":
        design = regression.design()
        count = len(design.terms.candidates)
        if count > MOST_TERMS:
            raise ValueError(
                f"{count:,} terms have 2^{count} subsets, and the limit of the search is "
                f"{MOST_TERMS} terms. Leave some out, force some with `always`, or use gpm.Model"
            )
        full = FullModel.of_design(design)
        space = SubsetSpace(full, design.terms, regression.heredity, self.select_intercept)
        space.design = design
        return space


class SubsetSpace(Space):
    """A key flags the intercept, if that is selectable, and then the candidate terms."""

    def __init__(self, full: FullModel, terms: Terms, heredity: str, select_intercept: bool):
        self.full = full
        self._names, self._forced = terms.names, terms.forced
        self._first = first = int(select_intercept)
        k0 = 1 + terms.forced_columns.sum()
        self._fixed, self._free = np.arange(first, k0), np.r_[:first, k0 : full.k]
        order = np.r_[self._fixed, self._free]
        whole = np.linalg.qr(np.column_stack([full.triangle[:, order], full.response]), mode="r")
        rest = whole[len(self._fixed) :, len(self._fixed) :]
        parents = [tuple(first + p for p in each) for each in terms.candidate_parents(heredity)]
        self._lattice = SubsetLattice(
            triangle=rest[:, :-1] / np.hypot.reduce(rest[:, :-1], axis=0, initial=0.0),
            response=rest[:, -1],
            widths=np.r_[np.ones(first, dtype=np.int64), terms.widths[~terms.forced]],
            parents=((),) * first + tuple(parents),
            weak=heredity == "weak",
        )
        if not len(self._free):
            raise ValueError("there is nothing to select: the model has no term that is not forced")

    def sizes(self) -> list[int]:
        return [len(self._fixed) + size for size in self._lattice.sizes()]

    def every(self) -> Candidates:
        subsets = self._lattice.subsets(MOST_LISTED)
        if subsets is None:
            count = f"{2 ** len(self._lattice.widths):,}"
            raise too_many_to_list(f"up to {count}" if any(self._lattice.parents) else count)
        return self._candidates(subsets, self._lattice.excess(subsets))

    def contenders(self, allowance: Allowance) -> Candidates:
        return self._candidates(*self._lattice.best_of_each_size(allowance))

    def _candidates(
        self, subsets: Flags, excess: Floats, least: Floats | None = None
    ) -> Candidates:
        columns = np.einsum("ij,j->i", subsets, self._lattice.widths)
        return Candidates(subsets, len(self._fixed) + columns, excess, least)

    def describe(self, key: Flags, parameters: int) -> Submodel:
        present = self._forced.copy()
        present[~self._forced] = key[self._first :]
        terms = tuple(compress(self._names, present.tolist()))
        intercept = not self._first or bool(key[0])
        return Submodel(parameters, self.full.k - parameters, terms, intercept)

    def matrix(self, key: Flags) -> Floats:
        chosen = self._free[np.repeat(key, self._lattice.widths)]
        return np.eye(self.full.k)[:, np.sort(np.r_[self._fixed, chosen])]
