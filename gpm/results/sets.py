"""Credible sets: a few correlated terms, of which at least one is in with a stated probability."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from gpm.basics.arrays import Flags, Floats, Indicators, Ints
from gpm.data.statistics import Statistics

STORED_PROBABILITY = 0.95
LEAST_CORRELATION = 0.5
_FEWEST_DRAWS = 100
_MOST_SEEDS = 200
_LEAST_SEED = 0.002
"""So a signal is found if up to 500 terms share it evenly."""
_RARER_THAN_BY_CHANCE = 4


@dataclass(frozen=True, eq=False)
class CredibleSet:
    terms: Ints
    """Positions, the most probable term first."""
    probability: float

    def hides_a_signal(self, inclusion: Floats) -> bool:
        """Whether no member reaches one half, because they stand in for each other.

        Enough idle terms also make a set, but miss a draw as often as independent ones would.
        """
        own = inclusion[self.terms]
        by_chance = np.prod(1 - own)
        return bool(own.max() < 0.5 and (1 - self.probability) * _RARER_THAN_BY_CHANCE < by_chance)


def find_sets(
    gamma: Indicators, inclusion: Floats, statistics: Statistics, prob: float = STORED_PROBABILITY
) -> list[CredibleSet]:
    """Disjoint sets of candidate terms, from draws of shape (..., p).

    A set grows from the most probable term left, each time by the term that covers most of the
    draws still uncovered, among those that are correlated with every member.
    """
    draws = gamma.reshape(-1, gamma.shape[-1])
    order = np.argsort(-inclusion, kind="stable")
    certain = np.count_nonzero(inclusion >= prob)
    sets = [CredibleSet(np.array([term]), float(inclusion[term])) for term in order[:certain]]
    free = order[certain:]
    if len(draws) < _FEWEST_DRAWS or inclusion[free].sum() < prob:
        return sets
    # The least probable terms, which together could add next to nothing, are left out.
    free = free[np.cumsum(inclusion[free][::-1])[::-1] > (1 - prob) / 100]
    seeds = free[inclusion[free] >= _LEAST_SEED][:_MOST_SEEDS]
    near = _correlated(statistics, seeds, free)
    if not len(places := np.flatnonzero(near @ inclusion[free] >= prob)):
        return sets
    unused = np.ones(len(free), dtype=bool)
    bits = np.ascontiguousarray(np.packbits(draws != 0, axis=0).T)
    for place in places:
        pool = free[near[place] & unused]
        if unused[place] and inclusion[pool].sum() >= prob:
            found = _grow(bits, len(draws), statistics, pool, seeds[place], prob)
            if found is not None:
                members, probability = found
                terms = np.array(sorted(members, key=lambda term: -inclusion[term]))
                sets.append(CredibleSet(terms, probability))
                unused &= ~np.isin(free, terms)
    return sets


def _grow(
    bits: np.ndarray, draws: int, statistics: Statistics, pool: Ints, seed: int, prob: float
) -> tuple[list[int], float] | None:
    """The members and their probability. `bits` has a row for each term and a bit for each draw."""
    members, spare = [seed], (1 - prob) * draws
    covered, rows = bits[seed], bits[pool]
    while (uncovered := draws - np.bitwise_count(covered).sum(dtype=int)) > spare:
        if draws - np.bitwise_count(covered | np.bitwise_or.reduce(rows)).sum(dtype=int) > spare:
            return None
        best = np.bitwise_count(rows & ~covered).sum(axis=1).argmax()
        members.append(pool[best])
        near = _correlated(statistics, pool[[best]], pool)[0]
        pool, covered, rows = pool[near], covered | rows[best], rows[near]
    return members, float(1 - uncovered / draws)


def _correlated(statistics: Statistics, first: Ints, second: Ints) -> Flags:
    """For each pair of terms, whether a column of one is correlated with a column of the other."""
    columns, starts = [], []
    for terms in first, second:
        widths = statistics.widths[terms]
        starts.append(np.cumsum(widths) - widths)
        shifts = np.repeat(statistics.starts[terms] - starts[-1], widths)
        columns.append(statistics.columns[shifts + np.arange(widths.sum())])
    close = np.abs(columns[0] @ columns[1].T) >= LEAST_CORRELATION
    if close.shape == (len(first), len(second)):
        return close
    return np.logical_or.reduceat(np.logical_or.reduceat(close, starts[0]), starts[1], axis=1)


def as_variables(sets: list[CredibleSet], forced: Flags) -> dict[str, tuple[str, np.ndarray]]:
    """For each of all terms, its set's number from 1 and that set's probability, or else zeros."""
    candidates = np.flatnonzero(~forced)
    numbers, probabilities = np.zeros(len(forced), dtype=np.int64), np.zeros(len(forced))
    for number, found in enumerate(sets, start=1):
        numbers[candidates[found.terms]] = number
        probabilities[candidates[found.terms]] = found.probability
    return {"credible_set": ("term", numbers), "set_probability": ("term", probabilities)}


def stored_sets(figures: xr.Dataset) -> list[CredibleSet]:
    """The 95% sets in `figures_of(idata)`, as positions among all terms. Format 1 has none."""
    if "credible_set" not in figures:
        return []
    inclusion, numbers, probabilities = (
        figures.variables[name].values for name in ("inclusion", "credible_set", "set_probability")
    )
    order = np.argsort(-inclusion, kind="stable")
    groups = (order[numbers[order] == number] for number in range(1, numbers.max() + 1))
    return [CredibleSet(terms, float(probabilities[terms[0]])) for terms in groups]


def shared_signals(figures: xr.Dataset) -> list[tuple[list[str], float]]:
    """The names and the probability of each set that the terms' own probabilities would hide."""
    inclusion = figures.variables["inclusion"].values
    return [
        (figures["term"].values[found.terms].tolist(), found.probability)
        for found in stored_sets(figures)
        if found.hides_a_signal(inclusion)
    ]
