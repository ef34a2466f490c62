"""Enumeration under a family whose scorer fits each model.

A fit costs a thousand times a step of the least-squares walk, so here the tree is cut up in Python
and its models are listed by NumPy. The results merge as the walk's do.
"""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logsumexp

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.basics.messages import progress
from gpm.basics.parallel import workers
from gpm.enumeration.order import generations
from gpm.enumeration.tally import Enumeration, Ranking, Tally
from gpm.priors.models import log_binomial
from gpm.priors.space import ModelSpace
from gpm.problem import Problem

_TASK_NANOSECONDS = 1e8
"""Nominal. It is how long Ctrl-C may have to wait."""
_TASK_CELLS = 2**22
_SMALLEST_BOUNDED = 256
"""In models. A bound costs a fit of the fullest of them, and a task costs about fifty fits."""
_BUDGET_SHARE = 1 / 32
"""One subtree may use up this much of what is left of the tolerance."""
_REFITTED, _REFITTED_SHARE = 64, 1 / 64
"""A task's best models are fitted again from the common start, whatever came before them."""


@dataclass(frozen=True, eq=False)
class Subtree:
    """The models that add some of the `open` terms to `gamma`. Parents come before children."""

    gamma: Indicators
    open: Ints

    def log_count(self, space: ModelSpace) -> float:
        """As if heredity allowed them all."""
        return float(logsumexp(log_binomial(len(self.open), self._added(space))))

    def log_weight(self, space: ModelSpace) -> float:
        """At least the summed prior weight."""
        added, odds = self._added(space), space.log_odds[self.open].max(initial=-np.inf)
        logs = log_binomial(len(self.open), added) + added * np.nan_to_num(odds, neginf=0)
        by_size = space.log_size_weights[self.gamma.sum() + added]
        return float(np.logaddexp.reduce(logs + by_size) + space.log_odds @ self.gamma)

    def _added(self, space: ModelSpace) -> Ints:
        return np.arange(min(len(self.open), space.max_size - int(self.gamma.sum())) + 1)

    def halves(self, space: ModelSpace) -> list["Subtree"]:
        """Without the first open term and, if that is allowed, with it."""
        rest, larger = self.open[1:], self.gamma.copy()
        larger[self.open[0]] = 1
        models = [self.gamma, larger] if space.respects_heredity(larger) else [self.gamma]
        return [Subtree(gamma, _still_possible(space, gamma, rest)) for gamma in models]

    def models(self, space: ModelSpace) -> Indicators:
        """Size after size: each model is grown by every open term that comes after its last."""
        levels, next_open = [self.gamma[None]], np.zeros(1, np.int64)
        for _ in self._added(space)[1:]:
            counts = len(self.open) - next_open
            grown = np.repeat(levels[-1], counts, axis=0)
            added = np.arange(len(grown)) + np.repeat(len(self.open) - np.cumsum(counts), counts)
            grown[np.arange(len(grown)), self.open[added]] = 1
            allowed = space.respects_heredity(grown)
            levels.append(grown[allowed])
            next_open = added[allowed] + 1
        # In Gray's order one term changes at a time, and the strong ones seldom.
        models = np.concatenate(levels)
        parities = models.T[self.open]
        for earlier, later in pairwise(parities):
            later ^= earlier
        return models[np.lexsort(np.packbits(parities, axis=0)[::-1])] if len(self.open) else models


def _still_possible(space: ModelSpace, gamma: Indicators, terms: Ints) -> Ints:
    """Those of the open terms whose parents are in the model or still open."""
    present = gamma != 0
    present[terms] = True
    for term in terms[np.isin(terms, space.dependents)].tolist():
        present[term] = present[list(space.parents[term])].sum() >= space.parents_needed[term]
    return terms[present[terms]]


@dataclass(frozen=True, eq=False)
class Plan:
    subtrees: list[Subtree]
    log_skipped: float
    log_count: float
    """Of the models in the subtrees, as if heredity allowed them all."""


def whole_tree(problem: Problem) -> Plan:
    """Parents are decided first, and then the terms that the guide finds strongest."""
    space, strength = problem.space, problem.statistics.strengths()
    root = Subtree(np.zeros(space.n_terms, np.int8), np.lexsort((-strength, -generations(space))))
    return Plan([root], -np.inf, root.log_count(space))


def pruned_tree(problem: Problem, tolerance: float, most_bounds: int) -> Plan:
    """Leave out subtrees whose bounds add up to less than `tolerance` of one good model's mass."""
    space, stack = problem.space, whole_tree(problem).subtrees
    good = _good_model(problem, stack[0].open)
    budget, spent, kept = good + math.log(tolerance), 0.0, []
    while stack and most_bounds:
        subtree, most_bounds = stack.pop(), most_bounds - 1
        share = math.exp(min(_log_bound(problem, subtree) - budget, 0))
        if share < (1 - spent) * _BUDGET_SHARE:
            spent += max(share, 1e-290)
        elif subtree.log_count(space) > math.log(_SMALLEST_BOUNDED):
            stack += subtree.halves(space)
        else:
            kept.append(subtree)
    kept += stack
    log_count = float(logsumexp([subtree.log_count(space) for subtree in kept]))
    return Plan(kept, budget + math.log(spent) if spent else -np.inf, log_count)


def _log_bound(problem: Problem, subtree: Subtree) -> float:
    if (prior := subtree.log_weight(problem.space)) == -np.inf:
        return prior
    return prior + problem.highest_log_bayes_factor(subtree.gamma, subtree.open)


def _good_model(problem: Problem, order: Ints) -> float:
    """The log posterior that two greedy passes over the terms reach."""
    gamma = np.zeros((1, len(order)), np.int8)
    best = float(problem.log_posteriors(gamma)[0])
    for term in np.tile(order, 2):
        gamma[0, term] ^= 1
        if (score := float(problem.log_posteriors(gamma)[0])) >= best:
            best = score
        else:
            gamma[0, term] ^= 1
    return max(best, -1e300)


def score_plan(
    problem: Problem,
    plan: Plan,
    *,
    n_draws: int,
    top: int,
    cores: int | None,
    client: Any,
    rng: np.random.Generator,
    progressbar: bool,
) -> Enumeration:
    """Tasks are cut, seeded and merged in one order, whatever the number of workers."""
    space = problem.space
    tally, running = Tally.empty(space.n_terms, space.max_size), deque[tuple[float, Future]]()
    problem.log_posteriors(np.zeros((1, space.n_terms), np.int8))  # Ctrl-C can stop a compile here.
    with workers(cores, client) as pool, progress("Enumerating", 1.0, progressbar) as advance:
        shared, tasks = pool.shared(problem), _tasks(problem, plan.subtrees)
        while (task := next(tasks, None)) is not None or running:
            if task is not None:
                options = n_draws, top, int(rng.integers(2**62))
                share = math.exp(task.log_count(space) - plan.log_count)
                running.append((share, pool.executor.submit(_tally, shared, task, *options)))
            if task is None or len(running) >= 4 * pool.count:
                share, future = running.popleft()
                tally = tally.merged(future.result(), top, n_draws)
                advance(share)
    return tally.finished(np.arange(space.n_terms), plan.log_skipped)


def _tasks(problem: Problem, subtrees: list[Subtree]) -> Iterator[Subtree]:
    space, stack = problem.space, subtrees[::-1]
    most = min(_TASK_NANOSECONDS / typical_nanoseconds(problem), _TASK_CELLS / space.n_terms)
    while stack:
        subtree = stack.pop()
        last_level = subtree.gamma.sum() + 1 >= space.max_size and most > 100
        if last_level or subtree.log_count(space) <= math.log(max(most, 1)):
            yield subtree
        else:
            stack += subtree.halves(space)


def typical_nanoseconds(problem: Problem) -> float:
    """Nominal, for a fit of a model of the commonest size."""
    size = min(problem.space.max_size, problem.space.n_terms / 2)
    return problem.nanoseconds(size * problem.statistics.widths.mean())


def _neighbours_scores(problem: Problem, models: Indicators) -> Floats:
    if len(models) <= 2 * _REFITTED:
        return problem.log_posteriors(models)
    scores = problem.log_posteriors(models, neighbours=True)
    best = np.argsort(-scores, kind="stable")[: _REFITTED + int(_REFITTED_SHARE * len(models))]
    scores[best] = problem.log_posteriors(models[best])
    return scores


def _tally(problem: Problem, subtree: Subtree, n_draws: int, top: int, seed: int) -> Tally:
    space, rng = problem.space, np.random.default_rng(seed)
    models = subtree.models(space)
    scores = _neighbours_scores(problem, models)
    models, scores = models[scores > -np.inf], scores[scores > -np.inf]
    if not len(models):
        return Tally.empty(space.n_terms, space.max_size)
    masses, best = np.exp(scores - scores.max()), np.argsort(-scores, kind="stable")[:top]
    # The arrivals of a Poisson process whose rate is the mass; see `kernels/shortlist.py`.
    times = np.log(np.cumsum(rng.exponential(size=n_draws)) / masses.sum()) - scores.max()
    drawn = rng.choice(len(models), n_draws, p=masses / masses.sum())
    return Tally(
        float(scores.max()),
        np.einsum("i,ij->j", masses, models),
        np.einsum("i,ij->j", masses, 1 - models),
        np.bincount(models.sum(axis=1), masses, minlength=space.max_size + 1),
        Ranking(-scores[best], _lists(models[best], space)),
        Ranking(times, _lists(models[drawn], space)),
        len(models),
    )


def _lists(models: Indicators, space: ModelSpace) -> np.ndarray:
    """Each model's terms, padded with −1."""
    lists = np.full((len(models), space.max_size), -1, np.int32)
    terms = np.flatnonzero(models != 0) % space.n_terms
    lists[np.arange(space.max_size) < models.sum(axis=1)[:, None]] = terms
    return lists
