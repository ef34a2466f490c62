"""A design from data that does not fit in memory, by merging the QR factors of batches of rows."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from gpm.data import advice, limits
from gpm.data.columns import Columns, as_frame, native
from gpm.data.design import Design
from gpm.data.files.sources import Source
from gpm.data.formula import factors, survey
from gpm.data.formula.binding import Binding, RowSums
from gpm.data.formula.factors import Labels
from gpm.data.formula.layout import Layout, arrange, learn
from gpm.data.formula.roles import Roles
from gpm.data.formula.syntax import Formula, inputs_of, parse
from gpm.data.formula.variables import Variable
from gpm.data.text.cells import Cells, Reading
from gpm.data.text.readings import read_all

type Summary = tuple[RowSums | None, int]
"""The sums of the complete rows, if there are any, and the number of other rows."""
type Readings = dict[str, Reading]
type Counts = dict[Variable, Counter[Any]]


def from_source(
    formula: str,
    source: Source,
    always: Sequence[str],
    weights: Any,
    heredity: str,
    drop_missing: bool,
    normal: bool | None,
) -> Design:
    """One pass over the data, after two over its text: to see what it holds, and for levels."""
    if not (weights is None or isinstance(weights, str)):
        raise ValueError("for streamed data, weights must be the name of a column")
    reserved = [] if weights is None else [weights]
    parsed = parse(formula, source.columns, reserved)
    limits.refuse_over(limits.MOST_STREAMED_COLUMNS, len(parsed.terms), "streamed columns")
    if parsed.trials or parsed.event or parsed.group:
        part = f"(1|{parsed.group.name})" if parsed.group else parsed.name
        raise ValueError(f"{part} needs the rows in memory, so the data cannot be streamed")
    variables = parsed.variables
    names = [*inputs_of(variables), *reserved]
    readings = _readings(source, parsed, names)
    complete = partial(_complete, readings, names, drop_missing)
    sample = next(filter(len, map(complete, source.batches(names, len(names)))), None)
    if sample is None:
        raise ValueError("too few rows: the data has no complete row")
    _refuse_whole_data_transforms(variables, sample)
    counts = _count_levels(source, variables, sample, readings, names if drop_missing else None)
    roles = Roles.learn(parsed, sample, counts.get(parsed.response))
    parts = {one: learn(one, sample, counts.get(one)) for one in parsed.predictors}
    layout = Layout(arrange(parsed.terms, parts, heredity == "strong"), sample.times)
    width = int(layout.widths.sum())
    limits.refuse_over(limits.MOST_STREAMED_COLUMNS, width, "streamed columns")
    binding = Binding(roles, layout, readings, always, heredity)

    def summarize(batch: pd.DataFrame) -> Summary:
        columns = complete(batch)
        if not len(columns):
            return None, len(batch)
        _refuse_whole_data_transforms(variables, columns)
        _, sums = binding.read(columns, columns.numbers(reserved)[:, 0] if reserved else None)
        return sums, len(batch) - len(columns)

    sums, dropped = source.fold(names, len(names) + width, summarize, _merge_summaries)
    assert sums is not None
    return binding.design(sums, None, dropped, normal)


def _readings(source: Source, formula: Formula, names: Sequence[str]) -> Readings:
    first = next(filter(len, source.batches(names, len(names))), pd.DataFrame())
    if not (texts := survey.text_columns(formula, as_frame(first))):
        return {}

    def look(batch: pd.DataFrame) -> dict[str, Cells]:
        return {name: Cells.of(native(as_frame(batch)[name])) for name in texts}

    def merge(one: dict[str, Cells], other: dict[str, Cells]) -> dict[str, Cells]:
        return {name: one[name].merged(other[name], limits.MOST_DISTINCT_TEXTS) for name in texts}

    cells = source.fold(texts, len(texts), look, merge)
    rows = max(int(one.counts.sum()) for one in cells.values())
    readings, faults = survey.readings_of(formula, cells, rows, {})
    if faults:
        raise ValueError(advice.one_message(faults))
    return readings


def _complete(
    readings: Readings, names: Sequence[str], drop_missing: bool, batch: pd.DataFrame
) -> Columns:
    columns = Columns.of(read_all(as_frame(batch), readings), names)
    return columns.where(~columns.incomplete() if drop_missing else columns.kept(drop_missing))


def _refuse_whole_data_transforms(variables: Sequence[Variable], columns: Columns) -> None:
    for variable in variables:
        if not variable.is_rowwise(columns, {}):
            raise ValueError(
                f"{variable.name!r} needs all of the rows at once, so it cannot be streamed. Give "
                "its constants, as in scale(x, center=5, scale=2), poly(x, 3, raw=True) or "
                "bs(x, knots=[1, 2], lower_bound=0, upper_bound=3)"
            )


def _count_levels(
    source: Source,
    variables: Sequence[Variable],
    sample: Columns,
    readings: Readings,
    needed: Sequence[str] | None,
) -> Counts:
    """Count the factors' levels. Rows that miss one of the `needed` columns are left out."""
    found = [one for one in variables if isinstance(one.evaluate(sample, {}), Labels)]
    names = needed or inputs_of(found)

    def count(batch: pd.DataFrame) -> Counts:
        columns = _complete(readings, names, needed is not None, batch)
        return {one: _counts(one, columns) if len(columns) else Counter() for one in found}

    return source.fold(names, len(names), count, _merge_counts) if found else {}


def _counts(variable: Variable, columns: Columns) -> Counter[Any]:
    labels = variable.evaluate(columns, {})
    if not isinstance(labels, Labels):
        raise ValueError(
            f"{variable.name!r} has labels in one part of the data, numbers in another"
        )
    return labels.counts


def _merge_counts(first: Counts, second: Counts) -> Counts:
    merged = {variable: counts.copy() for variable, counts in first.items()}
    for variable, counts in merged.items():
        counts.update(second[variable])
        factors.refuse_many_levels(variable.name, counts)
    return merged


def _merge_summaries(first: Summary, second: Summary) -> Summary:
    (one, dropped), (other, more) = first, second
    return one.merged(other) if one and other else one or other, dropped + more
