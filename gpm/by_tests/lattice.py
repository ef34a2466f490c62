"""The subsets of some terms, on arrays: list them, score them, or find the best of each size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.messages import log
from gpm.data.limits import refuse_over

MOST_CELLS = 50_000_000
"""The limit on terms × columns² in a search. Each takes 16 bytes."""
_BATCH_CELLS = 2**23
_WORK_A_ROUND = 10_000_000
"""Hundredths of a second, after which Python can act on an interrupt."""
_PATIENT_ROUNDS = 100

type Ceilings = Callable[[Floats], Floats]
"""From the least excess so far of each possible size, to the largest that is still of interest."""


@dataclass(frozen=True, eq=False)
class Lattice:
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
            present = subsets[:, parents]
            allowed = present.any(axis=1) if self.weak and parents else present.all(axis=1)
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

    def best_of_each_size(self, ceilings: Ceilings | None = None) -> tuple[Flags, Floats, Flags]:
        """For each number of columns: the best subset, its excess, and whether that is proven.

        A search that turns out long goes on for subsets under the `ceilings` only. Where there is
        none, the best that it came across stays unproven.
        """
        from gpm.by_tests.kernels.branch import search
        from gpm.by_tests.kernels.tree import plant

        self._refuse_oversized()
        tree = plant(self.triangle, self.response, self.widths, self.parents, self.weak)
        depth, rounds, sizes = 0, 0, self.sizes()
        while (depth := search(tree, depth, _WORK_A_ROUND)) >= 0:
            rounds += 1
            if ceilings is not None and rounds >= _PATIENT_ROUNDS:
                best = tree.best_excess[sizes]
                lowered = np.where(np.isfinite(best), ceilings(best), np.inf)
                tree.ceilings[sizes] = np.minimum(tree.ceilings[sizes], lowered)
            if rounds == 4 * _PATIENT_ROUNDS:
                log.info("Many subsets fit about equally well, so this search may take long.")
        found = np.isfinite(tree.best_excess)
        subsets = tree.best_terms[found, None] >> np.arange(len(self.widths)) & 1
        return subsets == 1, tree.best_excess[found], (tree.best_excess <= tree.ceilings)[found]

    def _refuse_oversized(self) -> None:
        terms, columns = len(self.widths), len(self.response)
        what = f"cells of a search ({terms} terms × {columns:,} columns squared)"
        refuse_over(MOST_CELLS, terms * columns**2, what)
