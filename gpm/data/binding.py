"""What a formula and its layout give, in memory or streamed: the terms and their aliases."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from gpm.basics.messages import listed
from gpm.data import assembly
from gpm.data.aliases import Alias, find_aliases
from gpm.data.layout import Layout
from gpm.data.statistics import Moments
from gpm.data.syntax import Formula, Term, name_of
from gpm.data.terms import Terms, column_names, distinct_names


def terms_of(formula: Formula, layout: Layout, always: Sequence[str], heredity: str) -> Terms:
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
                f"{'one of ' * (heredity == 'weak')}its parts forced too: {listed(free)}"
            )
    return Terms(names, column_names(layout.names), layout.widths, parents, forced)


def aliases_of(formula: Formula, terms: Terms, moments: Moments, heredity: str) -> list[Alias]:
    assembly.refuse_overflow(moments)
    interactions = [place for place, term in enumerate(formula.terms) if len(term) > 1]
    return find_aliases(moments, terms, interactions, heredity == "strong")


def _parents(terms: Sequence[Term]) -> tuple[tuple[int, ...], ...]:
    """For each term, the largest other terms that it contains."""
    number = {frozenset(term): place for place, term in enumerate(terms)}

    def parents(term: Term) -> tuple[int, ...]:
        subsets = (part for size in range(1, len(term)) for part in combinations(term, size))
        inside = [part for part in map(frozenset, subsets) if part in number]
        largest = (part for part in inside if not any(part < other for other in inside))
        return tuple(sorted(number[part] for part in largest))

    return tuple(parents(term) if len(term) > 1 else () for term in terms)
