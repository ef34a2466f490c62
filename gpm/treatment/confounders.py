"""Forcing a treatment, and the terms whose loss would bias its coefficient.

The terms that predict the treatment are kept first, which is known as double selection. Many weak
confounders escape that, so two more steps look at the full model. Nothing here is random or depends
on the user's priors, so a model that is built again fits its saved results.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpm.basics.arrays import Flags, Ints
from gpm.basics.messages import listed, log
from gpm.data.assembly import forced_flags
from gpm.data.design import Design, Treatment
from gpm.data.forcing import with_forced_terms
from gpm.families.base import Family
from gpm.families.gaussian.nearby import search
from gpm.families.names import family_for, has_normal_errors
from gpm.specification import Specification
from gpm.treatment.assignment import predictors_of
from gpm.treatment.comparison import compare, independent

_MOST_VARIANCE = 0.1
"""The share of the full model's variance that the candidates may account for. A bias can escape the
test up to about twice its root, in standard errors."""
_LEVEL = 0.1
"""Generous, as a false alarm costs only what the full model would."""
_LEAST_SHIFT = 0.2
"""In standard errors. A bias of this size takes a 95% interval's coverage to 94.5%."""
_SHIFT_LEFT = 0.1
_VARIANCE_LEFT = 0.01
"""Once the models differ, terms are kept until the others account for no more than these."""


def protected(
    design: Design,
    family: Family | None,
    treatment: str | Sequence[str] | None,
    max_size: int | None,
    heredity: str,
) -> Design:
    """The design with the treatment and its confounders forced, and with a record of both."""
    if treatment is None:
        return design
    treated = forced_flags(treatment, design.terms.names, "treatment")
    if not treated.any():
        return design
    keeper = _Keeper(design, family_for(design, family), treated, heredity)
    given = keeper.kept.copy()
    keeper.keep(predictors_of(keeper.model.design, keeper.model.family, treated))
    if not keeper.kept.all():
        keeper.keep(_close_terms(keeper.model, treated))
    if not keeper.kept.all():
        keeper.keep(_weak_confounders(keeper.model, treated, max_size))
    names = np.array(design.terms.names, dtype=object)
    record = Treatment(
        terms=tuple(names[treated]),
        confounders=tuple(names[keeper.kept & ~given]),
        candidates=tuple(names[~given]),
    )
    return replace(keeper.model.design, treatment=record)


class _Keeper:
    """A model under the default priors, whose forced terms grow."""

    def __init__(self, design: Design, family: Family, treated: Flags, heredity: str) -> None:
        self.family, self.heredity, self.terms = family, heredity, design.terms
        self.kept = design.terms.forced.copy()
        self.kept[self._with_parts(np.flatnonzero(treated))] = True
        if self.kept.all():
            raise ValueError("there is nothing to select: every term is the treatment or is forced")
        self._force(design, self.kept.copy())

    def keep(self, wanted: Ints) -> None:
        """Force these terms, but for any that would leave the posterior improper.

        The engines need a candidate. So if all terms are kept, the last of them is left under the
        prior on g, and `Specification` puts it into every model.
        """
        if not len(wanted):
            return
        design, terms = self.model.design, self.model.design.terms
        candidates, number = np.flatnonzero(~terms.forced), np.cumsum(~terms.forced) - 1
        new = self._with_parts(wanted)
        new = candidates[independent(design.statistics, number[new[~terms.forced[new]]])[0]]
        while columns := self.model.problem.separating(number[new]):
            owners = terms.term_of_column[np.isin(terms.columns, columns)]
            log.warning(
                "%s cannot be kept for the treatment, as a forced term must not separate the "
                "response. Merge or drop rare levels, if that is the cause.",
                listed(dict.fromkeys(terms.names[owner] for owner in owners)),
            )
            new = new[~np.isin(new, owners)]
        for term in new:
            self.kept[term] = self.kept[self._parts(term)].all()
        forced = self.kept.copy()
        if forced.all():
            forced[new[-1]] = False
        self._force(design, forced)

    def _force(self, design: Design, forced: Flags) -> None:
        if not np.array_equal(forced, design.terms.forced):
            design = with_forced_terms(design, forced, bool(has_normal_errors(self.family)))
        self.model = Specification(design, self.family, None, None, None, self.heredity)

    def _parts(self, term: int) -> list[int]:
        return [] if self.heredity == "none" else self.terms.ancestors(term)

    def _with_parts(self, terms: Ints) -> Ints:
        """In the same order, with the parts of an interaction before it."""
        return np.array(
            [*dict.fromkeys(one for term in terms for one in (*self._parts(term), term))]
        )


def _close_terms(model: Specification, treated: Flags) -> Ints:
    """The closest to the treatment, until the others could hide only a small bias."""
    candidates = np.flatnonzero(~model.design.terms.forced)
    nothing = np.zeros(len(candidates), dtype=bool)
    if (comparison := compare(model, model.problem.statistics, treated, nothing)) is None:
        return candidates[:0]
    count = np.count_nonzero(comparison.variance_shares() > _MOST_VARIANCE)
    return candidates[comparison.added[:count]]


def _weak_confounders(model: Specification, treated: Flags, max_size: int | None) -> Ints:
    """If the best model's estimate is not the full one's, the terms that close the gap.

    They are taken by their closeness to the treatment. To pick those that happen to move the
    estimate would give it the full model's error with a small model's interval.
    """
    terms, problem, space = model.design.terms, model.problem, model.space
    if isinstance(max_size, int | np.integer) and max_size > 0:
        limited = replace(space, log_size_weights=space.log_size_weights[: max_size + 1])
        problem = replace(problem, space=limited)
    selected = search(problem, problem.statistics, np.zeros(space.n_terms, np.int8)).best != 0
    candidates = np.flatnonzero(~terms.forced)
    if (comparison := compare(model, problem.statistics, treated, selected)) is None:
        return candidates[:0]
    shifts = comparison.shifts()
    if shifts[0] < _LEAST_SHIFT or comparison.p_value() > _LEVEL:
        return candidates[:0]
    apart = (shifts > _SHIFT_LEFT) | (comparison.variance_shares() > _VARIANCE_LEFT)
    eligible = ~terms.made_from(treated)[candidates]
    closeness, needed = comparison.closeness, comparison.added[: np.flatnonzero(apart)[-1] + 1]
    as_close = np.flatnonzero(selected & eligible & (closeness >= closeness[needed[-1]]))
    wanted = np.append(as_close, needed)
    return candidates[wanted[np.argsort(-closeness[wanted], kind="stable")]]
