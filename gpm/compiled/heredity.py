"""Whether terms have the parents that they need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Ints
from gpm.compiled.jit import hot, inlined


class Relatives(NamedTuple):
    """Those of term j are items[starts[j] : starts[j + 1]]."""

    starts: Ints
    items: Ints


class Heredity(NamedTuple):
    """A term needs all its parents in the model, or any one of them if `weak`."""

    parents: Relatives
    children: Relatives
    weak: bool


def pack_heredity(parents: Sequence[Sequence[int]], weak: bool) -> Heredity:
    """From the parents of each term."""
    terms = np.arange(len(parents) + 1)
    child = np.repeat(terms[:-1], [len(each) for each in parents])
    parent = np.array([one for each in parents for one in each], dtype=np.int64)
    order = np.argsort(parent, kind="stable")
    return Heredity(
        Relatives(np.searchsorted(child, terms), parent),
        Relatives(np.searchsorted(parent[order], terms), child[order]),
        bool(weak),
    )


@inlined
def has_parents(heredity: Heredity, gamma: np.ndarray, term: int) -> bool:
    """Whether the model whose terms are nonzero in `gamma` has the parents that `term` needs."""
    starts, parents = heredity.parents
    start, end, present = starts[np.uint64(term)], starts[np.uint64(term + 1)], 0
    if start == end:
        return True
    for tie in range(start, end):
        present += gamma[parents[tie]] != 0
    return present == end - start or (heredity.weak and present > 0)


@inlined
def keeps_heredity(heredity: Heredity, gamma: np.ndarray, term: int) -> bool:
    """Whether the new value of `gamma[term]` leaves every term with the parents it needs."""
    return len(heredity.parents.items) == 0 or _keeps_heredity(heredity, gamma, term)


@hot
def _keeps_heredity(heredity: Heredity, gamma: np.ndarray, term: int) -> bool:
    if gamma[term]:
        return has_parents(heredity, gamma, term)
    starts, children = heredity.children
    for tie in range(starts[term], starts[term + 1]):
        if gamma[children[tie]] and not has_parents(heredity, gamma, children[tie]):
            return False
    return True
