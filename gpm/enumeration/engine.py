"""The entry points: enumerate a problem, or say whether that is quick."""

import math
from typing import Any

import numpy as np

from gpm.basics import validate
from gpm.basics.messages import progress
from gpm.basics.parallel import count_workers, workers
from gpm.data.limits import refuse_over
from gpm.enumeration import scored
from gpm.enumeration.cost import is_too_deep, takes_under, too_many
from gpm.enumeration.job import plan
from gpm.enumeration.nested import enumerate_nested
from gpm.enumeration.passes import Dispatcher
from gpm.enumeration.pruning import prune
from gpm.enumeration.shards import Limits, load_kernel
from gpm.enumeration.tally import LISTED_CELLS, Enumeration, Tally
from gpm.priors.summary import log_model_count
from gpm.problem import Problem

QUICK_SECONDS = 10
MOST_HOURS = 5
"""For each worker. Both limits are in nominal CPU time."""
MOST_TOP = 1_000_000
QUICK_SCORED_SECONDS = 0.5
FEW_MODELS = 1100
"""Where each model takes a fit, the sampler needs about that time, and fits about so many."""
_SMALL_SPACE = 1_100_000
_LEADING_OF_SMALL_SPACE = 2**15
_LEADING_OF_LARGE_SPACE = 2**9
"""Coefficients are summed over so many best models, at about 8 µs each. In a large space even a
long list would leave much out, so there the panel does the work."""


def is_quick(problem: Problem, seconds: float = QUICK_SECONDS) -> bool:
    if problem.has_scorer:
        log_count = log_model_count(problem.space)
        allowance = min(seconds, QUICK_SCORED_SECONDS) * 1e9 / scored.typical_nanoseconds(problem)
        return problem.space.nested or log_count < math.log(max(allowance, FEW_MODELS))
    return takes_under(problem, seconds)


def enumerate_models(
    problem: Problem,
    *,
    tolerance: float,
    n_draws: int,
    top: int,
    cores: int | None,
    client: Any,
    rng: np.random.Generator,
    progressbar: bool,
) -> Enumeration:
    """Score every model, or all but some that provably hold less than `tolerance` in all."""
    refuse_over(MOST_TOP, top, "top models")
    pruned = tolerance != 0 and bool(validate.number("tolerance", tolerance, above=0, below=1))
    seconds = 3600 * MOST_HOURS * count_workers(cores, client)
    leading = _count_leading(problem)
    if problem.has_scorer:
        options = {"n_draws": n_draws, "cores": cores, "client": client, "rng": rng}
        subtrees, listed = _plan_scored(problem, tolerance, seconds), max(top, leading)
        found = scored.score_plan(problem, subtrees, top=listed, progressbar=progressbar, **options)
        return found.split(top, leading)
    if problem.space.nested:
        return enumerate_nested(problem, n_draws, max(top, leading), rng).split(top, leading)
    feasible = takes_under(problem, seconds)
    slow = f"that is more than can be scored within the limit of {MOST_HOURS} hours"
    if not feasible and len(problem.statistics.columns) >= problem.statistics.freedom:
        raise too_many(problem, slow, "drop terms: a tolerance needs more rows than columns")
    if is_too_deep(problem):
        raise too_many(problem, "walking them would take over 2 GB a core", "drop terms")
    if not feasible and not pruned:
        raise too_many(problem, slow, "give enumerate a tolerance such as 1e-4")

    def foresee(bound: float, needed: float) -> None:
        if not feasible and needed > seconds:
            reason = f"pruning, which has reached a bound of {bound:.2g}, gains too slowly"
            raise too_many(problem, reason, "raise the tolerance")

    job = plan(problem, pruned=pruned, n_draws=n_draws, top=max(top, leading), rng=rng)
    if client is None:
        load_kernel(job)
    with workers(cores, client) as pool:
        dispatcher = Dispatcher(job, problem.terms, pool, pool.shared(job))
        if pruned:
            done = prune(dispatcher, tolerance, progressbar, foresee)
        else:
            with progress("Enumerating", 1.0, progressbar) as advance:
                done = dispatcher.run(Tally.empty(len(job.order), job.max_size), Limits(), advance)
    return done.tally.finished(job.order, done.log_skipped).split(top, leading)


def _count_leading(problem: Problem) -> int:
    log_count, most = log_model_count(problem.space), _LEADING_OF_LARGE_SPACE
    if log_count < math.log(_SMALL_SPACE):
        most = min(_LEADING_OF_SMALL_SPACE, 2 ** min(problem.space.n_terms, 32))
    return min(most, LISTED_CELLS // problem.space.n_terms)


def _plan_scored(problem: Problem, tolerance: float, seconds: float) -> scored.Plan:
    each = scored.typical_nanoseconds(problem)
    subtrees, advice = scored.whole_tree(problem), "give enumerate a tolerance such as 1e-4"
    if tolerance and not problem.space.nested:
        most_bounds = int(QUICK_SECONDS * 1e9 / (8 * each + 3e5)) + 2 * problem.space.n_terms
        subtrees, advice = (
            scored.pruned_tree(problem, tolerance, most_bounds),
            "raise the tolerance",
        )
    if min(subtrees.log_count, log_model_count(problem.space)) > math.log(seconds * 1e9 / each):
        slow = f"more are left than can be fitted within the limit of {MOST_HOURS} hours"
        raise too_many(problem, slow, advice)
    return subtrees
