"""What an enumeration would cost, judged from the problem alone and never from a clock."""

import math

import numpy as np
from scipy.special import softmax

from gpm.enumeration.job import Job, plan
from gpm.enumeration.shards import Limits, Shard, run_shard
from gpm.priors.models import log_binomial
from gpm.priors.summary import log_model_count
from gpm.problem import Problem

_MOST_BYTES = 2**31
_PROBES = 16
_PROBE_BUDGET = 3e5
"""In nominal nanoseconds, so that all the probes take five milliseconds."""


def takes_under(problem: Problem, seconds: float) -> bool:
    """Whether scoring every model takes fewer nominal CPU seconds than this."""
    statistics, space = problem.statistics, problem.space
    if space.nested:
        return True
    log_allowance = math.log(seconds * 1e9) - log_model_count(space)
    if log_allowance < 0 or is_too_deep(problem):
        return False
    nodes_a_model = 1 + np.sum(space.log_size_weights == -np.inf)
    slowest_node = 300 + statistics.widths.max() * statistics.columns.size
    if log_allowance > math.log(nodes_a_model * slowest_node):
        return True
    rng = np.random.default_rng(0)
    job = plan(problem, pruned=False, n_draws=0, top=0, rng=rng)
    return log_allowance > math.log(np.mean([_probe(job, rng) for _ in range(_PROBES)]))


def is_too_deep(problem: Problem) -> bool:
    """Whether the walk, which holds a factor for each size, would need too much memory."""
    columns, rows = problem.statistics.columns.shape
    depth = problem.space.max_size
    return depth > 3 and 8 * depth * columns * min(rows, columns) > _MOST_BYTES


def _probe(job: Job, rng: np.random.Generator) -> float:
    """The work for each model, in a short walk that starts at a random one."""
    p, sizes = len(job.order), np.flatnonzero(job.tree.log_size_weights > -np.inf)
    size = rng.choice(sizes, p=softmax(log_binomial(p, sizes)))
    *terms, last = sorted(rng.choice(p, size, replace=False).tolist(), reverse=True) or [p - 1]
    outcome = run_shard(job, Shard((*terms, last + 1), budget=_PROBE_BUDGET), Limits())
    return max(outcome.work / max(outcome.tally.models, 1), 1.0)


def too_many(problem: Problem, reason: str, advice: str) -> ValueError:
    """The refusal, with the number of models and the alternatives."""
    exponent, fraction = divmod(log_model_count(problem.space) / math.log(10), 1)
    return ValueError(
        f"there are about {10**fraction:.1f}e{exponent:.0f} models, and {reason}. "
        f"Use sample() or fit() instead, set max_size, or {advice}"
    )
