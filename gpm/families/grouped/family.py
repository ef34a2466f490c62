"""The normal family for rows in groups."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
import xarray as xr

from gpm.basics.objections import Objection
from gpm.data import limits
from gpm.data.advice import written
from gpm.data.assembly import moments_of
from gpm.data.design import Design, Grouping, Rows
from gpm.data.groups import GroupMeans
from gpm.data.statistics import project
from gpm.families.base import Family
from gpm.families.doubts import Refit
from gpm.families.gaussian.family import Gaussian
from gpm.families.grouped.effects import SPREAD, GroupEffects
from gpm.priors.g import GPrior
from gpm.priors.ratio import MEDIAN_RATIO
from gpm.priors.space import ModelSpace
from gpm.problem import Draws, Figures, Problem

if TYPE_CHECKING:
    from gpm.families.grouped.problem import GroupedProblem

_SUMMARY_CELLS = 50_000_000
_FEWEST_SUMMARY_DRAWS = 200
"""With very many groups, their effects are summed up from evenly spaced draws."""
_LARGE_GROUP = 20
"""An effect for each group of m trials inflates log odds ratios by about m/(m − 1)."""


@dataclass(frozen=True)
class InGroups(Gaussian):
    """y ~ N(η + the group's effect, σ²/weight). The effects' priors are flat: they are absorbed."""

    def findings(self, design: Design, draws: Draws) -> dict[str, xr.Dataset]:
        """Each group's effect, as a mean and an sd: its draws would dwarf the rest of a result."""
        rows, grouping = design.rows, _grouping(design)
        assert rows is not None
        used = max(_SUMMARY_CELLS // len(grouping.levels), _FEWEST_SUMMARY_DRAWS)
        effects = _effects(rows, draws, slice(None, None, -(-draws.g.size // used)))
        (mean, sd), counts = effects.summary(), effects.means.counts
        table = {"mean": ("level", mean), "sd": ("level", sd), "rows": ("level", counts)}
        levels = {"level": np.array(grouping.levels, dtype=object)}
        return {"groups": xr.Dataset(table, levels, {"name": grouping.name})}

    def objections(
        self, design: Design, problem: Problem, draws: Draws, figures: Figures, refit: Refit
    ) -> list[Objection] | None:
        """Those to the rows less a fixed draw of the effects, which leaves independent errors."""
        rows, rng = design.rows, np.random.default_rng(0)
        assert rows is not None
        of_best = problem.draw_parameters(figures.top_gamma[None, :1], rng)
        drawn = _effects(rows, of_best, slice(None)).draw(rng)[rows.groups, 0]
        rows = rows.plus_offset(drawn)
        statistics = project(moments_of(rows), design.terms, overwrite=True)
        plain = replace(design, rows=rows, statistics=statistics)
        found = super().objections(
            plain, super().problem(plain, problem.prior, problem.space), draws, figures, refit
        )
        return found and [_with_caveat(each, _grouping(design).name) for each in found]


@dataclass(frozen=True)
class RandomIntercept(InGroups):
    """The groups' effects are N(0, λσ²)."""

    shape_names = ("sigma", SPREAD)

    def describe(self, design: Design) -> str:
        name, count = _grouping(design).name, len(_grouping(design).levels)
        prior = f"λ/(λ + {MEDIAN_RATIO:g}) uniform"
        return f"{self.name}, with (1|{name}) for {count:,} groups and {prior}"

    def checked(self, design: Design) -> Design:
        name, count, terms = _grouping(design).name, len(_grouping(design).levels), design.terms
        if count == 1:
            raise ValueError(f"(1|{name}) needs two groups or more, and {name!r} has one value")
        if count == design.statistics.n:
            raise ValueError(
                f"(1|{name}) cannot be told from the noise, as each group has one row. Leave it out"
            )
        if {name, f"C({name})"} & set(np.array(terms.names)[terms.forced]) and (
            terms.widths[terms.forced].max() >= count - 1
        ):
            raise ValueError(f"{name!r} is a forced factor, which leaves nothing to (1|{name})")
        return design

    def problem(self, design: Design, prior: GPrior, space: ModelSpace) -> Problem:
        from gpm.families.grouped.problem import set_up

        return set_up(design, prior, space)

    def objections(
        self, design: Design, problem: Problem, draws: Draws, figures: Figures, refit: Refit
    ) -> list[Objection] | None:
        from gpm.families.grouped.checks import confounded_groups

        found = super().objections(design, problem, draws, figures, refit)
        own = confounded_groups(cast("GroupedProblem", problem), draws, _grouping(design).name)
        return [*own, *(found or ())] if own else found


def in_groups(design: Design, family: Family) -> Family:
    """What the family of the response becomes under the design's groups."""
    if not isinstance(family, Gaussian):
        name = _grouping(design).name
        raise ValueError(
            f"the random intercept (1|{name}) needs normal errors, and the family is "
            f"{family.name!r}. {_without_normal_errors(design)}"
        )
    return InGroups() if _grouping(design).absorbed else RandomIntercept()


def _without_normal_errors(design: Design) -> str:
    rows, grouping = design.rows, _grouping(design)
    assert rows is not None
    counts, unit = np.ones(len(rows.y)), "rows"
    if rows.event is not None:
        counts, unit = rows.event == rows.event.max(), "events"
    elif rows.trials is not None:
        counts, unit = rows.trials, "trials"
    each, levels = counts.sum() / len(grouping.levels), len(grouping.levels)
    if each >= _LARGE_GROUP and levels <= limits.MOST_LEVELS:
        factor = f"C({written(grouping.name)})"
        return f"The groups are large, so make {factor} a term instead, and list it in always"
    return (
        f"With {levels:,} groups of {each:.3g} {unit} on average, a forced factor is no cure: it "
        f"needs at most {limits.MOST_LEVELS:,} groups of {_LARGE_GROUP} or more. Fit one row for "
        "each group, or use a mixed model outside gpm"
    )


def _grouping(design: Design) -> Grouping:
    assert design.grouping is not None
    return design.grouping


def _effects(rows: Rows, draws: Draws, taken: slice) -> GroupEffects:
    assert draws.intercept is not None
    slopes, intercept = draws.beta.reshape(draws.g.size, -1)[taken], draws.intercept.ravel()[taken]
    shapes = {name: values.ravel()[taken] for name, values in draws.shapes.items()}
    return GroupEffects(GroupMeans.of(rows), slice(None), slopes, intercept, shapes)


def _with_caveat(objection: Objection, name: str) -> Objection:
    if "family=" not in objection.text:
        return objection
    caveat = f"Another family needs {name!r} as a forced factor of at most 1,000 large groups."
    return replace(objection, text=f"{objection.text} {caveat}")
