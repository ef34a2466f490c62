"""Counting only the models that the data leaves possible.

A model is impossible if its columns are dependent, or too many for the rows. The terms that can
make it so are counted apart, as a rule by listing their subsets, and the others as usual.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy.special import logsumexp

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.priors.counting import Count, TooHard, count_models, joined
from gpm.priors.heredity import Graph, connected
from gpm.priors.space import ModelSpace

_MOST_WORK = 2e9
"""For listing, in arithmetic operations: about half a second."""
_STEP_WORK = 2e5
"""What trying one subset costs in Python, whatever its size."""


class Obstacles(Protocol):
    """What the data rules out, in candidate terms. `Statistics` has all of it."""

    @property
    def dependent(self) -> Sequence[Ints]: ...
    @property
    def widths(self) -> Ints: ...
    @property
    def freedom(self) -> int: ...
    def is_singular(self, terms: Sequence[int]) -> bool: ...


def most_terms(widths: Ints, freedom: int) -> int:
    """How many of these terms, from the first on, leave a residual degree of freedom."""
    return int(np.searchsorted(np.cumsum(widths), freedom))


def possible_sequence(space: ModelSpace, obstacles: Obstacles) -> ModelSpace:
    """A nested space, cut off before its first impossible model."""
    most = min(most_terms(obstacles.widths, obstacles.freedom), space.max_size)
    if obstacles.dependent:
        most = bisect_left(
            range(most), True, key=lambda last: obstacles.is_singular(range(last + 1))
        )
    return replace(space, log_size_weights=space.log_size_weights[: most + 1])


def count_possible(space: ModelSpace, obstacles: Obstacles, crowded: bool) -> Count:
    """Sum over the possible models, or raise TooHard. If `crowded`, their widths matter too."""
    lister, graph = _Lister(space, obstacles), Graph.of(space)
    wide = np.flatnonzero(obstacles.widths > 1)
    sets = [*obstacles.dependent, wide] if crowded else list(obstacles.dependent)
    labels = _tied(space, sets)
    troubled = np.isin(labels, labels[np.concatenate(sets)])
    others = np.flatnonzero(~troubled)
    rest = count_models(graph.select(others), space.max_size)
    if crowded:
        return _sharing_columns(lister, np.flatnonzero(troubled), others, rest)
    parts = [(others, rest)]
    for label in np.unique(labels[troubled]):
        terms = np.flatnonzero(labels == label)
        own = [each for each in sets if labels[each[0]] == label]
        if (most := _plain_limit(terms, own, obstacles)) is None:
            parts.append((terms, lister.count(terms)))
        else:
            parts.append((terms, count_models(graph.select(terms), min(most, space.max_size))))
    return joined(parts, space.n_terms, space.max_size)


def _tied(space: ModelSpace, sets: Sequence[Ints]) -> Ints:
    """A label for each term, shared by the terms that heredity or one of the sets ties together."""
    edges = [(each[0], term) for each in sets for term in each]
    edges += [(term, parent) for term in space.dependents for parent in space.parents[term]]
    return connected(space.n_terms, *np.array(edges).T)


def _plain_limit(terms: Ints, sets: Sequence[Ints], obstacles: Obstacles) -> int | None:
    """How many of these tied terms a model may hold, if it does not matter which.

    That is one among copies of a column, and all but one among columns with a single relation.
    """
    if obstacles.widths[terms].max() > 1 or min(map(len, sets)) == 1:
        return None
    if all(obstacles.is_singular([terms[0], other]) for other in terms[1:]):
        return 1
    return len(terms) - 1 if [len(each) for each in sets] == [len(terms)] else None


class _Lister:
    """Lists the possible models of a few terms, within one limit on the work for all calls."""

    def __init__(self, space: ModelSpace, obstacles: Obstacles) -> None:
        self.space, self.obstacles, self.work = space, obstacles, 0.0
        self.suspects = {int(term) for each in obstacles.dependent for term in each}

    def models(self, terms: Ints) -> tuple[Flags, Floats]:
        """Indicators over these ascending terms, and each model's summed log odds."""
        models: list[tuple[int, ...]] = [()]
        for term in terms.tolist():
            models += [(*model, term) for model in models if self._admits(model, term)]
        gamma = np.array([np.isin(terms, model) for model in models])
        return gamma, gamma @ self.space.log_odds[terms]

    def count(self, terms: Ints) -> Count:
        gamma, log_weights = self.models(terms)
        sizes = gamma.sum(axis=1)
        logs = np.full(sizes.max() + 1, -np.inf)
        np.logaddexp.at(logs, sizes, log_weights)
        return Count(logs, lambda worth: np.exp(log_weights + worth[sizes]) @ gamma)

    def _admits(self, model: tuple[int, ...], term: int) -> bool:
        space, obstacles, grown = self.space, self.obstacles, [*model, term]
        columns, suspect = int(obstacles.widths[grown].sum()), term in self.suspects
        self.work += _STEP_WORK + (columns**3 if suspect else 0)
        if self.work > _MOST_WORK:
            raise TooHard
        return (
            len(grown) <= space.max_size
            and columns < obstacles.freedom
            and len(set(space.parents[term]).intersection(model)) >= space.parents_needed[term]
            and not (suspect and obstacles.is_singular(grown))
        )


def _sharing_columns(lister: _Lister, terms: Ints, others: Ints, rest: Count) -> Count:
    """Each model of `terms` leaves room for only so many of the `others`, which are one column."""
    space, obstacles = lister.space, lister.obstacles
    gamma, log_weights = lister.models(terms)
    shapes = np.column_stack([gamma.sum(axis=1), gamma @ obstacles.widths[terms]])
    kinds, kind = np.unique(shapes, axis=0, return_inverse=True)
    kind_logs = np.full(len(kinds), -np.inf)
    np.logaddexp.at(kind_logs, kind, log_weights)
    # A row for each kind of model, and a column for each number of other terms beside it.
    sizes, columns = kinds.T[..., None] + np.arange(len(rest.logs))
    fits = (sizes <= space.max_size) & (columns < obstacles.freedom)
    logs = np.full(space.max_size + 1, -np.inf)
    np.logaddexp.at(logs, sizes[fits], (kind_logs[:, None] + rest.logs)[fits])

    def inclusion(worth: Floats) -> Floats:
        worths = np.where(fits, worth[sizes.clip(max=space.max_size)], -np.inf)
        found = np.zeros(space.n_terms)
        found[terms] = np.exp(log_weights + logsumexp(worths + rest.logs, axis=1)[kind]) @ gamma
        found[others] = rest.inclusion(logsumexp(worths + kind_logs[:, None], axis=0))
        return found

    return Count(logs, inclusion)
