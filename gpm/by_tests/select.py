"""The two public calls: from a formula and data to a choice, or to the best subsets."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics import validate
from gpm.basics.arrays import Flags, Floats, Ints
from gpm.by_tests.calibration import CALIBRATIONS
from gpm.by_tests.choice import Choice
from gpm.by_tests.family import Candidates, Family, Source, Space
from gpm.by_tests.full import FullModel
from gpm.by_tests.rule import Rule
from gpm.by_tests.submodel import Complexity, Grading, Level, Submodel
from gpm.by_tests.subsets import Subsets


def select_by_tests(
    formula: str,
    data: Any,
    *,
    family: Family | None = None,
    level: Level = 0.05,
    complexity: Complexity = "parameters",
    calibration: str = "exact",
    always: Sequence[str] = (),
    weights: Any = None,
    heredity: str = "strong",
    drop_missing: bool = False,
) -> Choice:
    """The least complex submodel that is not rejected, and of several the one of largest p-value.

    `family` is `Subsets()` by default. `level` is a number or a function of a `Submodel`.
    `complexity` is "parameters", "degree", "degree-then-parameters", such a function, or a table.
    `calibration` is "exact", for normal errors, or the large-sample "chi2". The other arguments
    are those of `gpm.Model`.
    """
    family = Subsets() if family is None else family
    if not isinstance(family, Family):
        raise ValueError(f"family must be a family, such as gpm.Polynomials(3); got {family!r}")
    validate.choice("calibration", calibration, CALIBRATIONS)
    grading = Grading(complexity, level)
    space = family.space(Source(formula, data, always, weights, heredity, drop_missing))
    space.full.refuse_perfect_fit()
    return _choice(space, *_search(space, grading, calibration))


def best_subsets(
    formula: str,
    data: Any,
    *,
    select_intercept: bool = False,
    always: Sequence[str] = (),
    weights: Any = None,
    heredity: str = "strong",
    drop_missing: bool = False,
) -> pd.DataFrame:
    """For each number of parameters, the subset of terms with the least residual sum of squares.

    The columns are `terms`, `intercept`, `rss`, `r2`, `bic`, `hqic` and `aic`.
    """
    source = Source(formula, data, always, weights, heredity, drop_missing)
    space = Subsets(select_intercept).space(source)
    keys, parameters, excess, _ = space.contenders()
    full, subsets = space.full, list(map(space.describe, keys, parameters.tolist()))
    columns = {
        "terms": [list(subset.terms) for subset in subsets],
        "intercept": [subset.intercept for subset in subsets],
        "rss": (full.rss + excess) * full.scale * full.scale,
        "r2": 1 - (full.rss + excess) / full.null_rss,
    }
    index = pd.Index(parameters, name="parameters")
    return pd.DataFrame(columns | full.criteria(parameters, excess), index=index)


def _search(space: Space, grading: Grading, calibration: str) -> tuple[Candidates, Rule]:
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
        submodels = map(space.describe, found.keys, found.parameters.tolist())
        return found, rule(found.parameters, map(grading, submodels))
    found = space.contenders(partial(_ceilings, full, rule(np.array(sizes), by_size.values())))
    return found, rule(found.parameters, map(by_size.__getitem__, found.parameters))


def _ceilings(full: FullModel, rule: Rule, excess: Floats) -> Floats:
    """For each size, the excess above which neither the rule nor a criterion could choose it."""
    simplest = rule.complexities[excess / full.rss <= rule.largest_ratios()].min()
    ratios = np.where(rule.complexities <= simplest, rule.largest_ratios(), 0)
    ideal = full.criteria(rule.parameters, np.zeros(len(excess)))
    for name, values in full.criteria(rule.parameters, excess).items():
        ratios = np.maximum(ratios, np.expm1((values.min() - ideal[name]) / full.n))
    return full.rss * ratios * (1 + 1e-6)


def _proven(proven: Flags | bool, rule: Rule) -> Flags:
    """Whether a submodel's whole complexity was searched in full, as it may hold several sizes."""
    return ~np.isin(rule.complexities, rule.complexities[np.flatnonzero(np.logical_not(proven))])


def _choice(space: Space, candidates: Candidates, rule: Rule) -> Choice:
    full, (keys, parameters, excess, proven) = space.full, candidates

    def submodel(index: int) -> Submodel:
        described = space.describe(keys[index], int(parameters[index]))
        return replace(described, complexity=int(rule.complexities[index]))

    ratio = excess / full.rss
    chosen, shown = int(rule.choose(ratio)), rule.best_of_each_complexity(ratio)
    proven = _proven(proven, rule) | (np.arange(len(ratio)) == chosen)
    criteria, log_p = full.criteria(parameters, excess), rule.log_p_values(ratio)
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
        calibration=rule.calibration,
        full=full,
        design=space.design,
    )
