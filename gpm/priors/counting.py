"""The summed weight of the models that heredity allows, size by size, without listing them.

Unrelated terms multiply. A component with few parents is tabulated over their states. A larger one
is split by how many of its exchangeable hubs are present. In general the sum is as hard as an Ising
model's, so the work is limited.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.priors.heredity import NONE, Graph
from gpm.priors.polynomials import binomial, factor_worth, multiply, product
from gpm.priors.space import parents_suffice

_TABLE_CELLS = 2_000_000
_MOST_WORK = 100_000_000
"""In array cells: about a second."""
_STEP_WORK = 30_000
"""What a step costs in Python, whatever its size."""
_MOST_DEPTH = 60


class TooHard(Exception):
    """The models cannot be counted within the limit on work."""


class Count(NamedTuple):
    logs: Floats
    """The polynomial of some terms' models."""
    inclusion: Callable[[Floats], Floats]
    """From the polynomial's worth, the probability of its models that hold each of the terms."""


@dataclass
class _Budget:
    left: float

    def spend(self, work: float) -> None:
        self.left -= work + _STEP_WORK
        if self.left < 0:
            raise TooHard


def count_models(graph: Graph, max_size: int) -> Count:
    """Sum over the allowed models of up to `max_size` terms, or raise TooHard."""
    return _any_graph(graph, max_size, _Budget(_MOST_WORK + _STEP_WORK * len(graph)), 0)


def _any_graph(graph: Graph, degree: int, budget: _Budget, depth: int) -> Count:
    degree = min(degree, len(graph))
    if degree == 0:
        return Count(np.zeros(1), lambda worth: np.zeros(len(graph)))
    budget.spend(4 * graph.parents.size)
    free = np.flatnonzero(~graph.waiting & (graph.children == 0))
    parts = [(free, _unrelated(graph.log_odds[free], degree))] if len(free) else []
    known: dict[bytes, Count] = {}
    by_size = defaultdict(list)
    for terms in graph.components():
        piece = graph.select(terms)
        key = piece.parents.tobytes() + piece.log_odds.tobytes()
        if key not in known:
            known[key] = _component(piece, min(degree, len(piece)), budget, depth)
        by_size[len(terms)].append((terms, known[key]))
    for alike in by_size.values():
        places, counts = zip(*alike, strict=True)
        parts.append((np.concatenate(places), _side_by_side(counts, degree)))
    return joined(parts, len(graph), degree)


def _unrelated(log_odds: Floats, degree: int) -> Count:
    count = len(log_odds)
    if np.ptp(log_odds) == 0:
        logs = binomial(count, log_odds[0], min(degree, count))
        shares = np.arange(len(logs)) / count
        return Count(logs, lambda worth: np.full(count, np.exp(logs + worth) @ shares))
    logs, to_factors = product(binomial(1, log_odds, 1), degree)
    return Count(logs, lambda worth: np.exp(to_factors(worth)[:, 1] + log_odds))


def _side_by_side(counts: tuple[Count, ...], degree: int) -> Count:
    """Independent components of equally many terms. Copies of one have the same inclusion."""
    logs, to_factors = product(np.array([each.logs for each in counts]), degree)

    def inclusion(worth: Floats) -> Floats:
        worths = dict(zip((each.inclusion for each in counts), to_factors(worth), strict=True))
        found = {function: function(own) for function, own in worths.items()}
        return np.concatenate([found[each.inclusion] for each in counts])

    return Count(logs, inclusion)


def joined(parts: list[tuple[Ints, Count]], count: int, degree: int) -> Count:
    """Independent parts, each with the positions of its terms."""
    running = [np.zeros(1)]
    for _, part in parts:
        running.append(multiply(running[-1], part.logs, degree))

    def inclusion(worth: Floats) -> Floats:
        found = np.zeros(count)
        for (terms, part), before in zip(parts[::-1], running[-2::-1], strict=True):
            found[terms] = part.inclusion(factor_worth(worth, before, len(part.logs)))
            worth = factor_worth(worth, part.logs, len(before))
        return found

    return Count(running[-1], inclusion)


def _component(graph: Graph, degree: int, budget: _Budget, depth: int) -> Count:
    parents = np.count_nonzero(graph.children)
    states = sum(math.comb(parents, size) for size in range(min(degree, 24) + 1))
    if states * len(graph) <= _TABLE_CELLS:
        return _tabulated(graph, degree, budget)
    if depth > _MOST_DEPTH:
        raise TooHard
    return _split(graph, degree, budget, depth + 1)


def _split(graph: Graph, degree: int, budget: _Budget, depth: int) -> Count:
    """Let the first few hubs stand for any so many, and average over exchanges at the end."""
    budget.spend(200 * graph.parents.size)
    hubs, labels = graph.hubs()
    ways = binomial(len(hubs), graph.log_odds[hubs[0]], min(degree, len(hubs)))
    logs, branches = np.full(degree + 1, -np.inf), []
    for count, log_ways in enumerate(ways):
        terms, rest = graph.given(hubs[:count], hubs[count:])
        branch = _any_graph(rest, degree - count, budget, depth)
        span = slice(count, count + len(branch.logs))
        logs[span] = np.logaddexp(logs[span], log_ways + branch.logs[: degree + 1 - count])
        branches.append((terms, span, branch))

    def inclusion(worth: Floats) -> Floats:
        found, worth = np.zeros(len(graph)), np.append(worth, np.full(degree, -np.inf))
        for count, (terms, span, branch) in enumerate(branches):
            own = worth[span] + ways[count]
            found[hubs[:count]] += np.exp(own + branch.logs).sum()
            found[terms] += branch.inclusion(own)
        return (np.bincount(labels, found) / np.bincount(labels))[labels]

    return Count(logs, inclusion)


def _tabulated(graph: Graph, degree: int, budget: _Budget) -> Count:
    """Given the parents' states, childless terms are free or ruled out.

    States of one kind have equally many parents present, and childless terms free at each odds.
    """
    states = _parent_states(graph, degree)
    leaves = np.flatnonzero(graph.children == 0)
    odds, group = np.unique(graph.log_odds[leaves], return_inverse=True)
    budget.spend(states.size)
    free = _allowed(graph, states, graph.parents[leaves])
    groups = [states[:-1], *(free[group == each] for each in range(len(odds)))]
    kinds, kind = _distinct_columns(np.array([flags.sum(axis=0) for flags in groups]))
    budget.spend(2 * kinds.shape[1] * len(odds) * min(len(leaves), degree))
    state_logs = graph.log_odds @ states[:-1]
    kind_logs = np.full(kinds.shape[1], -np.inf)
    np.logaddexp.at(kind_logs, kind, state_logs)
    factors = binomial(kinds[1:], odds[:, None], min(degree, int(kinds[1:].max())))
    leaf_logs, to_factors = product(factors, degree)
    sizes = np.minimum(kinds[0][:, None] + np.arange(leaf_logs.shape[1]), degree + 1)
    logs = np.full(degree + 2, -np.inf)
    np.logaddexp.at(logs, sizes, kind_logs[:, None] + leaf_logs)

    def inclusion(worth: Floats) -> Floats:
        own = np.append(worth, -np.inf)[sizes] + kind_logs[:, None]
        share = np.exp(state_logs - kind_logs[kind])
        found = states[:-1] @ (share * np.exp(own + leaf_logs).sum(axis=1)[kind])
        chosen = np.exp(to_factors(own) + factors) @ np.arange(factors.shape[-1])
        found[leaves] = (free * (chosen / np.maximum(kinds[1:], 1))[:, kind][group]) @ share
        return found

    return Count(logs[:-1], inclusion)


def _parent_states(graph: Graph, degree: int) -> Flags:
    """(terms + 1, states): every allowed model that holds no childless term."""
    states = np.zeros((len(graph) + 1, 1), dtype=bool)
    states[NONE] = not graph.weak
    sizes = np.zeros(1, dtype=int)
    for term in np.flatnonzero(graph.children):
        room = sizes < degree
        if graph.waiting[term]:
            room &= _allowed(graph, states, graph.parents[term])
        grown = states[:, room]
        grown[term] = True
        states, sizes = np.hstack([states, grown]), np.append(sizes, sizes[room] + 1)
    return states


def _allowed(graph: Graph, states: Flags, parents: Ints) -> Flags:
    return parents_suffice(states[parents], graph.weak, axis=-2)


def _distinct_columns(table: Ints) -> tuple[Ints, Ints]:
    """What np.unique(axis=1, return_inverse=True) gives, by a much faster sort."""
    order = np.lexsort(table)
    first = np.append(True, np.diff(table[:, order]).any(axis=0))
    inverse = np.empty_like(order)
    inverse[order] = np.cumsum(first) - 1
    return table[:, order[first]], inverse
