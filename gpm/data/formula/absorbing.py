"""Taking a forced factor of many levels out of the terms, so that it needs no columns."""

from collections.abc import Sequence
from dataclasses import replace

from gpm.data import limits
from gpm.data.assembly import forced_flags
from gpm.data.columns import Columns
from gpm.data.formula import factors
from gpm.data.formula.factors import Labels
from gpm.data.formula.operators import name_of
from gpm.data.formula.syntax import Formula
from gpm.data.terms import distinct_names


def absorb(
    formula: Formula, always: Sequence[str], columns: Columns, normal: bool | None
) -> tuple[Formula, Sequence[str]]:
    """The formula with its largest such factor as its group, and the other forced terms.

    A factor keeps its columns if it is in an interaction, or has stated contrasts or levels.
    """
    if not len(always) or formula.group or formula.trials or formula.event:
        return formula, always
    names = distinct_names([name_of(term) for term in formula.terms])
    forced = forced_flags(always, names)
    crossed = {variable for term in formula.terms if len(term) > 1 for variable in term}
    levels = {
        term: _count_levels(term[0].name, term[0].evaluate(columns, {}))
        for term, is_forced in zip(formula.terms, forced, strict=True)
        if is_forced and len(term) == 1 and term[0] not in crossed
    }
    if max(levels.values(), default=0) <= limits.MOST_LEVELS_AS_COLUMNS or forced.all():
        return formula, always
    if not (normal or _has_many_values(formula, columns)):
        return formula, always
    largest = max(levels, key=levels.__getitem__)
    kept = [place for place, term in enumerate(formula.terms) if term != largest]
    terms = tuple(formula.terms[place] for place in kept)
    others = [names[place] for place in kept if forced[place]]
    return replace(formula, terms=terms, group=largest[0], absorbs=True), others


def _count_levels(name: str, values: object) -> int:
    """0 for what cannot be absorbed."""
    if not isinstance(values, Labels) or values.contrasts is not None or values.levels is not None:
        return 0
    count = values.values.nunique()
    factors.refuse_identifier(name, count, len(values.values), values.declared)
    return count


def _has_many_values(formula: Formula, columns: Columns) -> bool:
    """Whether the response gets normal errors by default."""
    y = formula.response.evaluate(columns, {})
    return not isinstance(y, Labels) and bool(((y.min() < y) & (y < y.max())).any())
