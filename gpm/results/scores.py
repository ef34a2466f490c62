"""The Bayes factors of given models, under any family."""

from gpm.basics.arrays import Floats, Indicators
from gpm.families.gaussian.conditionals import sizes_and_residuals
from gpm.problem import Problem


def log_bayes_factors(problem: Problem, models: Indicators) -> Floats:
    """Against the null model, for (model, term). No model may be singular."""
    if problem.has_scorer:
        return problem.log_bayes_factors(models)
    return problem.bayes_factors(*sizes_and_residuals(problem.statistics, models))
