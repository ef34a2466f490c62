"""The terms of a regression: the units that enter and leave a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpm.basics.arrays import Flags, Indicators, Ints

INTERCEPT = "Intercept"


@dataclass(frozen=True, eq=False)
class Terms:
    """Terms in design order, without the intercept. A candidate is a term that is not forced."""

    names: tuple[str, ...]
    columns: tuple[str, ...]
    """The names of all columns, term after term."""
    widths: Ints
    """The number of columns of each term."""
    parents: tuple[tuple[int, ...], ...]
    """For an interaction, the earlier terms that it is made of."""
    forced: Flags
    inputs: tuple[frozenset[str], ...] = ()
    """For each term of a formula, the columns of the data that it is computed from."""

    @cached_property
    def term_of_column(self) -> Ints:
        return np.repeat(np.arange(len(self.names)), self.widths)

    @cached_property
    def forced_columns(self) -> Flags:
        return self.forced[self.term_of_column]

    @cached_property
    def candidates(self) -> tuple[str, ...]:
        return tuple(self.names[term] for term in np.flatnonzero(~self.forced))

    @cached_property
    def candidate_columns(self) -> tuple[str, ...]:
        return tuple(self.columns[column] for column in np.flatnonzero(~self.forced_columns))

    def in_model(self, gamma: Indicators) -> Flags:
        """A model's columns among all, the forced ones included. `gamma` is over the candidates."""
        chosen = self.forced.copy()
        chosen[~self.forced] = gamma != 0
        return chosen[self.term_of_column]

    def columns_of(self, terms: Sequence[int]) -> Ints:
        bounds = np.searchsorted(self.term_of_column, np.add.outer(terms, [0, 1]))
        return np.concatenate([np.arange(start, stop) for start, stop in bounds])

    def made_from(self, sources: Flags) -> Flags:
        """These terms, and all that use every input of one of them, as its interactions do."""
        made = sources.copy()
        for source in np.flatnonzero(sources) if self.inputs else ():
            made |= np.array([self.inputs[source] <= inputs for inputs in self.inputs])
        return made

    def places_among_forced(self, terms: Flags) -> Ints:
        """Where some forced terms have their columns, with the intercept at 0."""
        return 1 + np.flatnonzero(terms[self.term_of_column][self.forced_columns])

    def ancestors(self, term: int) -> list[int]:
        """Its parents, their parents and so on, in design order."""
        parents = self.parents[term]
        return sorted(set(parents).union(*map(self.ancestors, parents)))

    def candidate_parents(self, heredity: str) -> tuple[tuple[int, ...], ...]:
        """The candidates that each candidate needs, numbered among the candidates."""
        number = np.cumsum(~self.forced) - 1

        def needs(parents: tuple[int, ...]) -> tuple[int, ...]:
            free = tuple(int(number[parent]) for parent in parents if not self.forced[parent])
            met = heredity == "none" or (heredity == "weak" and len(free) < len(parents))
            return () if met else free

        return tuple(needs(self.parents[term]) for term in np.flatnonzero(~self.forced))


def distinct_names(names: Sequence[str]) -> tuple[str, ...]:
    """Mark a name that comes twice, as when a column is called "a:b" beside that interaction."""
    taken, seen, distinct = set(names), set(), []
    for name in names:
        label = name
        while name in seen and label in taken:
            label += "'"
        seen.add(name)
        taken.add(label)
        distinct.append(label)
    return tuple(distinct)


def column_names(names: Sequence[str]) -> tuple[str, ...]:
    """Distinct names, none of which is the intercept's."""
    return distinct_names([INTERCEPT, *names])[1:]
