"""A formula bound to its data: what is the same whether the rows are in memory or streamed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed, log
from gpm.data import assembly
from gpm.data.columns import Columns, as_frame
from gpm.data.design import Centring, Design, Inputs, Rows
from gpm.data.formula.aliases import alias_of, encode_estimable, without_columns
from gpm.data.formula.centring import Margins, centring_of, margins_of
from gpm.data.formula.layout import Factor, Layout
from gpm.data.formula.operators import Term, name_of
from gpm.data.formula.roles import Roles, outcomes_of, zeros_and_ones
from gpm.data.formula.syntax import Formula, inputs_of
from gpm.data.groups import absorbed_moments
from gpm.data.statistics import Moments, project
from gpm.data.terms import Terms, column_names, distinct_names
from gpm.data.text.cells import Reading
from gpm.data.text.readings import read_all


@dataclass(frozen=True, eq=False)
class RowSums:
    """All that a design needs to know of some complete rows."""

    moments: Moments
    zeros_and_ones: Ints
    """How many of each the response has."""
    margins: Margins

    def merged(self, other: "RowSums") -> "RowSums":
        margins = {
            variable: sums + other.margins[variable] for variable, sums in self.margins.items()
        }
        counts = self.zeros_and_ones + other.zeros_and_ones
        return RowSums(self.moments.merged(other.moments), counts, margins)


class Binding:
    def __init__(
        self,
        roles: Roles,
        layout: Layout,
        readings: dict[str, Reading],
        always: Sequence[str],
        heredity: str,
    ) -> None:
        self.readings = readings
        self.roles, self.layout, self.strong = roles, layout, heredity == "strong"
        self.terms = _terms(roles.formula, layout, always, heredity)

    def read(self, columns: Columns, weights: Floats | None) -> tuple[Rows, RowSums]:
        """Encode complete rows, and sum them up."""
        if weights is not None:
            weights = assembly.checked_weights(weights, columns.rows)
        rows = self.roles.rows(columns, self.layout.matrix(columns), weights)
        margins = margins_of(self.layout, self.terms, columns)
        return rows, RowSums(assembly.moments_of(rows), zeros_and_ones(rows.y), margins)

    def design(self, sums: RowSums, rows: Rows | None, dropped: int, normal: bool | None) -> Design:
        """Drop the columns of empty cells, centre the interactions, and check the result."""
        roles, formula, terms, moments = self.roles, self.roles.formula, self.terms, sums.moments
        encode: Callable[[Any], Floats] = partial(_after_reading, self.readings, self.layout.encode)
        assembly.refuse_overflow(moments)
        interactions = (place for place, term in enumerate(formula.terms) if len(term) > 1)
        kept = np.ones(len(terms.columns), dtype=bool)
        aliases = [
            *filter(None, (alias_of(at, terms, moments, self.strong) for at in interactions))
        ]
        if aliases:
            idle = np.concatenate([alias.dropped for alias in aliases])
            log.info(
                "Dropped %s: the data has too few rows at some combinations of levels.",
                listed(terms.columns[column] for column in idle),
            )
            kept[idle] = False
            moments, terms = without_columns(moments, terms, idle)
            rows = rows and replace(rows, X=rows.X[:, kept])
            encode = partial(encode_estimable, encode, aliases)
        assembly.refuse_few_rows(moments.n, int(terms.forced_columns.sum()), dropped)
        centring = None
        if centre := centring_of(self.layout, terms, moments, sums.margins, kept, self.strong):
            centring = Centring(centre.inverse(), project(moments, terms), encode)
            moments, encode = centre.moments(moments), partial(centre.after, encode)
            rows = rows and replace(rows, X=centre.apply(rows.X))
        plain = not (formula.trials or formula.event)
        outcomes = outcomes_of(roles.labels, sums.zeros_and_ones, moments.n) if plain else None
        offset = " + ".join(offset.name for offset in formula.offsets) or None
        if normal is None:
            normal = plain and not outcomes
        response = f"{formula.name} - offset({offset})" if offset else formula.name
        if rows and formula.absorbs:
            moments = absorbed_moments(rows)
            assembly.refuse_few_rows(moments.n, moments.absorbed + int(terms.forced_columns.sum()))
        statistics = assembly.checked_statistics(response, terms, moments, normal)
        design = Design(formula.name, terms, statistics, rows, encode, dropped, outcomes, offset)
        extras = partial(_after_reading, self.readings, roles.extras)
        inputs = Inputs(partial(_after_reading, self.readings, as_frame), _levels(self.layout))
        return replace(
            design, grouping=roles.grouping, extras=extras, centring=centring, inputs=inputs
        )


def _levels(layout: Layout) -> dict[str, Sequence[str]]:
    parts = (part for term in layout.terms for product in term for part in product)
    return {
        name: part.levels if part.variable.code is None else ()
        for part in parts
        if isinstance(part, Factor)
        for name in part.variable.inputs
    }


def _after_reading(readings: dict[str, Reading], use: Callable[[Any], Any], data: Any) -> Any:
    """New rows' text is read as that of the training data was."""
    return use(read_all(as_frame(data), readings) if readings else data)


def _terms(formula: Formula, layout: Layout, always: Sequence[str], heredity: str) -> Terms:
    names = distinct_names([name_of(term) for term in formula.terms])
    forced = assembly.forced_flags(always, names)
    parents = _parents(formula.terms)
    for term in np.flatnonzero(forced):
        free = [names[parent] for parent in parents[term] if not forced[parent]]
        if free and (
            heredity == "strong" or (heredity == "weak" and len(free) == len(parents[term]))
        ):
            raise ValueError(
                f"under {heredity} heredity the forced interaction {names[term]!r} needs "
                f"{'one of ' if heredity == 'weak' else ''}its parts forced too: {listed(free)}"
            )
    inputs = tuple(frozenset(inputs_of(term)) for term in formula.terms)
    return Terms(names, column_names(layout.names), layout.widths, parents, forced, inputs)


def _parents(terms: Sequence[Term]) -> tuple[tuple[int, ...], ...]:
    """For each term, the largest other terms that it contains."""
    number = {frozenset(term): place for place, term in enumerate(terms)}

    def parents(term: Term) -> tuple[int, ...]:
        subsets = (part for size in range(1, len(term)) for part in combinations(term, size))
        inside = [part for part in map(frozenset, subsets) if part in number]
        largest = (part for part in inside if not any(part < other for other in inside))
        return tuple(sorted(number[part] for part in largest))

    return tuple(map(parents, terms))
