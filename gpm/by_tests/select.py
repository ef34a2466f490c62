"""The two public calls: from a formula and data to a choice, or to the best subsets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics import validate
from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed, log, progress
from gpm.by_tests.calibration import CALIBRATIONS
from gpm.by_tests.choice import Choice
from gpm.by_tests.full import FullModel
from gpm.by_tests.hypotheses import Candidates, Hypotheses, Space, StatedRegression
from gpm.by_tests.lattice import Allowance
from gpm.by_tests.rule import Rule
from gpm.by_tests.submodel import Complexity, Grading, Level, Submodel
from gpm.by_tests.subsets import Subsets

MAX_SECONDS = 30
_PATIENCE = {"bic": 0.2, "hqic": 0.3, "aic": 0.4}
"""The share of a search's time after which it leaves a criterion with the best found so far.

A dearer parameter means smaller subsets, which are the harder to tell apart by the full model.
"""
_MARGIN = 1 + 1e-6
"""On a ceiling, for rounding."""
_GRADED_AT_ONCE = 2**15
"""About a tenth of a second's calls of the user's functions."""


def select_by_tests(
    formula: str,
    data: Any,
    *,
    family: Hypotheses | None = None,
    level: Level = 0.05,
    complexity: Complexity = "parameters",
    calibration: str = "exact",
    always: Sequence[str] = (),
    weights: Any = None,
    heredity: str = "strong",
    drop_missing: bool = False,
    max_seconds: float = MAX_SECONDS,
    progressbar: bool = True,
) -> Choice:
    """The least complex submodel that is not rejected, and of several the one of largest p-value.

    `family` is `Subsets()` by default. `level` is a number or a function of a `Submodel`.
    `complexity` is "parameters", "degree", "degree-then-parameters", such a function, or a table.
    `calibration` is "exact", for normal errors, or the large-sample "chi2". A search for subsets
    gives up after about `max_seconds`. The other arguments are those of `gpm.Model`.
    """
    family = Subsets() if family is None else family
    if not isinstance(family, Hypotheses):
        raise ValueError(f"family must be a family, such as gpm.Polynomials(3); got {family!r}")
    validate.choice("calibration", calibration, CALIBRATIONS)
    grading, allowance = Grading(complexity, level), _allowance(max_seconds, progressbar)
    space = family.space(StatedRegression(formula, data, always, weights, heredity, drop_missing))
    space.full.refuse_perfect_fit()
    return _choice(space, *_search(space, grading, calibration, allowance))


def best_subsets(
    formula: str,
    data: Any,
    *,
    select_intercept: bool = False,
    always: Sequence[str] = (),
    weights: Any = None,
    heredity: str = "strong",
    drop_missing: bool = False,
    max_seconds: float = MAX_SECONDS,
    progressbar: bool = True,
) -> pd.DataFrame:
    """For each number of parameters, the subset of terms with the least residual sum of squares.

    The columns are `terms`, `intercept`, `rss`, `r2`, `bic`, `hqic` and `aic`.
    """
    regression = StatedRegression(formula, data, always, weights, heredity, drop_missing)
    space = Subsets(select_intercept).space(regression)
    keys, parameters, excess, _ = space.contenders(_allowance(max_seconds, progressbar))
    full, subsets = space.full, list(map(space.describe, keys, parameters.tolist()))
    columns = {
        "terms": [list(subset.terms) for subset in subsets],
        "intercept": [subset.intercept for subset in subsets],
        "rss": (full.rss + excess) * full.scale * full.scale,
        "r2": 1 - (full.rss + excess) / full.null_rss,
    }
    index = pd.Index(parameters, name="parameters")
    return pd.DataFrame(columns | full.criteria(parameters, excess), index=index)


def _allowance(max_seconds: float, progressbar: bool) -> Allowance:
    if max_seconds != np.inf:
        validate.number("max_seconds", max_seconds, above=0)
    return Allowance(max_seconds, progressbar)


def _search(
    space: Space, grading: Grading, calibration: str, allowance: Allowance
) -> tuple[Candidates, Rule]:
    """The submodels that might win, and their tests.

    Among submodels of one size, complexity and level, the best fit is the first to be admissible
    and has the largest p-value. So if grades go by size alone, only the best of each size count.
    """
    full, sizes = space.full, space.sizes()

    def rule(parameters: Ints, grades: Iterable[tuple[int, float]]) -> Rule:
        table = np.fromiter(grades, [("complexity", np.int64), ("level", np.float64)])
        return Rule(full.n, full.k, parameters, table["complexity"], table["level"], calibration)

    if (by_size := grading.by_size(sizes, full.k)) is None:
        found = space.every()
        return found, rule(
            found.parameters, _grade_each(space, found, grading, allowance.progressbar)
        )
    ceilings = partial(_ceilings, full, rule(np.array(sizes), by_size.values()))
    found = space.contenders(replace(allowance, ceilings=ceilings))
    return found, rule(found.parameters, map(by_size.__getitem__, found.parameters))


def _grade_each(
    space: Space, found: Candidates, grading: Grading, progressbar: bool
) -> Iterator[tuple[int, float]]:
    submodels, count = map(space.describe, found.keys, found.parameters.tolist()), len(found.keys)
    with progress("Grading submodels", count, progressbar and count > _GRADED_AT_ONCE) as advance:
        for _ in range(0, count, _GRADED_AT_ONCE):
            yield from map(grading, islice(submodels, _GRADED_AT_ONCE))
            advance(_GRADED_AT_ONCE)


def _ceilings(full: FullModel, rule: Rule, excess: Floats, spent: float) -> Floats:
    """For each size, the excess above which neither the rule nor a criterion could choose it."""
    simplest = rule.complexities[excess / full.rss <= rule.largest_ratios()].min()
    ratios = np.where(rule.complexities <= simplest, rule.largest_ratios(), 0)
    ideal = full.criteria(rule.parameters, np.zeros(len(excess)))
    for name, values in full.criteria(rule.parameters, excess).items():
        if spent < _PATIENCE[name]:
            ratios = np.maximum(ratios, np.expm1((values.min() - ideal[name]) / full.n))
    return full.rss * ratios * _MARGIN


def _choice(space: Space, candidates: Candidates, rule: Rule) -> Choice:
    full, (keys, parameters, excess, least) = space.full, candidates
    least = excess if least is None else least

    def submodel(index: int) -> Submodel:
        described = space.describe(keys[index], int(parameters[index]))
        return replace(described, complexity=int(rule.complexities[index]))

    ratio = excess / full.rss
    chosen, shown = int(rule.choose(ratio)), rule.best_of_each_complexity(ratio)
    # A complexity may hold several sizes, and is proven only if all of them are.
    proven = ~np.isin(rule.complexities, rule.complexities[least < excess])
    proven[chosen] = True
    criteria, log_p = full.criteria(parameters, excess), rule.log_p_values(ratio)
    bounds = full.criteria(parameters, least)
    unproven = tuple(name for name in criteria if bounds[name].min() < criteria[name].min())
    if unproven:
        log.warning(
            "The choice is exact, but for %s only the best found is given.", listed(unproven)
        )
    columns = {
        "parameters": parameters,
        "statistic": rule.statistics(ratio),
        "threshold": rule.thresholds,
        "level": rule.levels,
        "p_value": np.exp(log_p),
        "log_p_value": log_p,
        "admissible": rule.admissible(ratio),
        "proven_best": proven,
    } | criteria
    table = pd.DataFrame(
        {"model": [submodel(index) for index in shown]}
        | {name: values[shown] for name, values in columns.items()},
        index=pd.Index(rule.complexities[shown], name="complexity"),
    )
    return Choice(
        model=submodel(chosen),
        fit=full.fit(space.matrix(keys[chosen]), excess[chosen]),
        table=table,
        criteria={name: submodel(int(values.argmin())) for name, values in criteria.items()},
        unproven_criteria=unproven,
        calibration=rule.calibration,
        full=full,
        design=space.design,
    )
