"""The subsets of some terms, on arrays: list them, score them, or find the best of each size."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.messages import log, progress
from gpm.data.limits import refuse_over
from gpm.priors.space import parents_suffice

if TYPE_CHECKING:
    from gpm.by_tests.kernels.state import Search

MOST_CELLS = 50_000_000
"""The limit on terms × columns² in a search. Each takes 16 bytes."""
_BATCH_CELLS = 2**23
_WORK_A_ROUND = 10_000_000
"""In matrix entries. After each round Python can act on an interrupt."""
_ROUNDS_A_SECOND = 300
"""Nominal: a search is cut short by this count of its work, and never by a clock."""
_PATIENT_ROUNDS = 100
"""For so long, the search is for the best of every size, whatever the ceilings."""


@dataclass(frozen=True)
class Allowance:
    """How long a search may take, and what it may leave out."""

    max_seconds: float = np.inf
    progressbar: bool = False
    ceilings: Callable[[Floats, float], Floats] | None = None
    """From the least excess so far of each possible size, and the share of the time that is spent,
    to the largest excess that is still of interest."""


@dataclass(frozen=True, eq=False)
class SubsetLattice:
    """A subset is a row of flags. Its excess is S − R."""

    triangle: Floats
    """(c, c): the terms' columns, with whatever is in every subset projected out."""
    response: Floats
    widths: Ints
    parents: tuple[tuple[int, ...], ...]
    """The earlier terms that each term needs: all of them, or any one if `weak`."""
    weak: bool = False

    def sizes(self) -> list[int]:
        """The numbers of columns that terms add up to."""
        sums = {0}
        for width in self.widths.tolist():
            sums |= {total + width for total in sums}
        return sorted(sums)

    def subsets(self, most: int) -> Flags | None:
        """All that respect heredity, in lexical order, or None if there are more than `most`."""
        subsets = np.zeros((1, 0), dtype=bool)
        for parents in self.parents:
            allowed = parents_suffice(subsets[:, parents], self.weak)
            rows, kept = np.nonzero(np.column_stack([np.ones_like(allowed), allowed]))
            if len(rows) > most:
                return None
            subsets = np.column_stack([subsets[rows], kept == 1])
        return subsets

    def excess(self, subsets: Flags) -> Floats:
        batch = max(1, _BATCH_CELLS // (len(self.response) + 1) ** 2)
        starts = range(0, len(subsets), batch)
        return np.concatenate([self._excess(subsets[start : start + batch]) for start in starts])

    def _excess(self, subsets: Flags) -> Floats:
        """Settle term after term, with one triangle of the rest for each distinct beginning."""
        triangles = np.pad(np.column_stack([self.triangle, self.response]), ((0, 1), (0, 0)))[None]
        beginning = np.zeros(len(subsets), dtype=np.int64)
        for flags, width in zip(subsets.T, self.widths, strict=True):
            branches, beginning = np.unique(2 * beginning + flags, return_inverse=True)
            rest, dropped = triangles[branches // 2, :, width:], branches % 2 == 0
            triangles = rest[:, width:]
            triangles[dropped] = np.linalg.qr(rest[dropped], mode="r")
        return triangles[beginning, 0, 0] ** 2

    def best_of_each_size(self, allowance: Allowance) -> tuple[Flags, Floats, Floats]:
        """For each number of columns: the best subset found, its excess, and the least possible.

        The two differ where a long search went on only for subsets under the allowance's ceilings.
        """
        from gpm.by_tests.kernels.state import at_root

        self._refuse_oversized()
        state = at_root(self.triangle, self.response, self.widths, self.parents, self.weak)
        self._search(state, allowance)
        found = np.isfinite(state.best_excess)
        subsets = state.best_terms[found, None] >> np.arange(len(self.widths)) & 1
        return subsets == 1, state.best_excess[found], state.ceilings[found]

    def _search(self, state: "Search", allowance: Allowance) -> None:
        from gpm.by_tests.kernels.branch import search

        depth, sizes, most = 0, self.sizes(), allowance.max_seconds * _ROUNDS_A_SECOND
        for _ in range(_PATIENT_ROUNDS):
            if (depth := search(state, depth, _WORK_A_ROUND)) < 0:
                return
        log.info("Many subsets fit about equally well, so this search takes longer.")
        with progress(
            "Searching, at the longest", most, allowance.progressbar and most < np.inf
        ) as advance:
            for rounds in itertools.count(1):
                if rounds > most:
                    raise ValueError(
                        f"so many subsets of the {len(self.widths)} terms fit about equally well "
                        f"that the search did not end in max_seconds={allowance.max_seconds:g}. "
                        "Raise that, leave out or force some terms, or use gpm.Model, which weighs "
                        "them"
                    )
                if allowance.ceilings is not None:
                    best = state.best_excess[sizes]
                    lower = np.where(best < np.inf, allowance.ceilings(best, rounds / most), np.inf)
                    state.ceilings[sizes] = np.minimum(state.ceilings[sizes], lower)
                if (depth := search(state, depth, _WORK_A_ROUND)) < 0:
                    return
                advance(1)

    def _refuse_oversized(self) -> None:
        terms, columns = len(self.widths), len(self.response)
        what = f"cells of a search ({terms} terms × {columns:,} columns squared)"
        refuse_over(MOST_CELLS, terms * columns**2, what)
