"""Laying a problem out for the walk."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from gpm.basics.arrays import Flags, Floats, Ints, aligned
from gpm.basics.floors import PERFECT
from gpm.compiled.heredity import pack_heredity
from gpm.compiled.lookup import Table
from gpm.compiled.simd import LANES
from gpm.data.singular import DEPENDENT, is_singular
from gpm.data.statistics import Statistics
from gpm.enumeration.kernels.records import Tree
from gpm.enumeration.order import generations, walk_order
from gpm.families.gaussian.table import BayesFactors
from gpm.priors.models import log_binomial
from gpm.priors.space import ModelSpace
from gpm.problem import Problem

BLOCK_TERMS = 12
"""The scores of such a block fill 32 kB, a processor's fastest cache."""
PRUNED_BLOCK_TERMS = 10
"""Smaller, as nothing within a block can be skipped."""
BLOCK_COLUMNS = 64
FEW_MODELS = 40_000
"""So many are scored one by one in milliseconds, and blocks would take seconds to compile."""
_SCORE_ERROR = 1e-8
"""The error in a log Bayes factor that a shortcut's rounding may cause."""


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs. `order` holds the problem's number for each term of the tree."""

    tree: Tree
    table: Table
    order: Ints
    bounds: tuple[Floats, Ints] | None
    """The two tables of `Pruning`, or None for a walk over every model."""
    small: bool
    """Whether the walk does without shortcuts."""
    n_draws: int
    top: int
    seeds: np.ndarray
    """Of the draws, and of the panel, whose seed is always the same."""

    @property
    def max_size(self) -> int:
        return len(self.tree.log_size_weights) - 1

    @cached_property
    def log_counts(self) -> Floats:
        """(open terms, room): the log of the number of models below a node, if all were allowed."""
        subsets = _log_subset_odds(np.zeros(len(self.order)), self.max_size)
        return np.logaddexp.accumulate(subsets, axis=1)


def plan(
    problem: Problem, *, pruned: bool, n_draws: int, top: int, rng: np.random.Generator
) -> Job:
    statistics, space = problem.statistics, problem.space
    # If the full model is not singular, neither is any other.
    singular = len(statistics.columns) >= statistics.freedom or is_singular(statistics.columns)
    order = walk_order(statistics, space, pruned)
    widths = statistics.widths[order]
    starts = np.append(0, np.cumsum(widths))
    # The walk takes the last column first, so each term's columns are reversed.
    columns = np.repeat(statistics.starts[order] + starts[1:] - 1, widths) - np.arange(starts[-1])
    factor, response = triangulate(statistics, columns)
    possible = _possible_columns(widths, space.max_size, statistics.freedom - 1)
    lowest_z = max(response[-1] ** 2 / 2, PERFECT)
    place = np.argsort(order).tolist()
    parents = [[place[parent] for parent in space.parents[term]] for term in order]
    childless = int(np.sum(generations(space) == 0))
    log_models = logsumexp(log_binomial(space.n_terms, np.arange(space.max_size + 1)))
    small = not pruned and bool(log_models < math.log(FEW_MODELS))
    largest_block = 0 if small else min(PRUNED_BLOCK_TERMS if pruned else BLOCK_TERMS, childless)
    tree = Tree(
        factor=_in_strips(factor),
        response=response,
        starts=starts,
        log_odds=space.log_odds[order],
        log_size_weights=np.array(space.log_size_weights, dtype=float),
        lacking=space.terms_lacking,
        heredity=pack_heredity(parents, space.weak),
        plain=int(np.argmax(np.append(widths, 2) > 1)),
        block_terms=_block_terms(starts, largest_block, space),
        possible=possible,
        lowest_z=float(lowest_z),
        dependent=DEPENDENT if singular else 0.0,
        # An error in z is multiplied by freedom / 2 in a score. Less than 64 would bar all blocks.
        amplification=max(2 * _SCORE_ERROR / (statistics.freedom * 2.0**-53), 64.0),
        tolerance=2e-9 + 4e-14 * statistics.n,  # The second part is the table's own rounding.
        keys=np.random.default_rng(0).integers(2**64, size=space.n_terms + 1, dtype=np.uint64),
    )
    fewest_columns = np.append(0, np.cumsum(np.sort(widths)))
    bounds = (_log_subset_odds(tree.log_odds, space.max_size), fewest_columns) if pruned else None
    table = _filled_table(problem.bayes_factors, possible, lowest_z)
    seeds = np.array([rng.integers(2**64, dtype=np.uint64), 0], dtype=np.uint64)
    return Job(tree, table, order, bounds, small, n_draws, top, seeds)


def triangulate(statistics: Statistics, columns: Ints) -> tuple[Floats, Floats]:
    """The R of some columns, and the response in its basis, followed by the length of the rest."""
    stacked = np.vstack([statistics.columns[columns], statistics.response])
    triangle = np.linalg.qr(stacked.T, mode="r")
    rows = min(len(triangle), len(columns))
    return triangle[:rows, :-1], np.append(triangle[:, -1], 0.0)[: rows + 1]


def _in_strips(factor: Floats) -> Floats:
    padded = np.pad(factor, ((0, 0), (0, -factor.shape[1] % LANES)))
    strips = aligned(padded.shape[1] // LANES, len(padded), LANES)
    strips[...] = padded.reshape(len(padded), -1, LANES).swapaxes(0, 1)
    return strips.reshape(-1)


def _possible_columns(widths: Ints, max_size: int, limit: int) -> Flags:
    """For each number of columns, whether up to `max_size` terms have that many."""
    most = min(int(np.sort(widths)[::-1][:max_size].sum()), limit)
    fewest_terms = np.append(0, np.full(most, max_size + 1))
    for width, count in zip(*np.unique(widths, return_counts=True), strict=True):
        for _ in range(min(count, most // width)):
            fewest_terms[width:] = np.minimum(fewest_terms[width:], fewest_terms[:-width] + 1)
    return fewest_terms <= max_size


def _block_terms(starts: Ints, largest: int, space: ModelSpace) -> Ints:
    """A block scores the models over the size limit too, so one in eight must be within it."""
    largest = min(largest, int(np.searchsorted(starts, BLOCK_COLUMNS, side="right")) - 1)

    def for_room(room: int) -> int:
        allowed = [sum(math.comb(r, j) for j in range(room + 1)) for r in range(largest + 1)]
        return max(r for r, count in enumerate(allowed) if 2**r <= 8 * count)

    cramped = [for_room(room) for room in range(largest // 2)]
    return np.array(cramped + [largest] * (space.max_size + 1))[: space.max_size + 1]


def _log_subset_odds(log_odds: Floats, max_size: int) -> Floats:
    """(r, j): the log of the elementary symmetric polynomial of degree j in the first r odds."""
    logs = np.full((len(log_odds) + 1, max_size + 1), -np.inf)
    logs[:, 0] = 0
    for size in range(1, max_size + 1):
        logs[1:, size] = np.logaddexp.accumulate(logs[:-1, size - 1] + log_odds)
    return logs


def _filled_table(bayes_factors: BayesFactors, possible: Flags, lowest_z: float) -> Table:
    """The table with every cell that the walk can ask for, as a kernel cannot build one."""
    gap = bayes_factors.table.gap
    t = 2.0 ** np.arange(math.floor(math.log2(lowest_z / 4)) + 0.5, -math.log2(gap))
    ks = np.flatnonzero(possible)[:, None]
    bayes_factors(ks, t * (1 + gap) / (1 + t) / bayes_factors.table.stretch[ks])
    return bayes_factors.table
