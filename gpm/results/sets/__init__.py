"""Credible sets: a few correlated terms, of which at least one is in with a stated probability."""

from gpm.results.sets.neighbours import Neighbours
from gpm.results.sets.search import CredibleSet, find_sets
from gpm.results.sets.stored import as_variables, sets_of, shared_signals
from gpm.results.sets.tables import SharedSet, credible_sets, shared_sets

__all__ = [
    "CredibleSet",
    "Neighbours",
    "SharedSet",
    "as_variables",
    "credible_sets",
    "find_sets",
    "sets_of",
    "shared_sets",
    "shared_signals",
]
