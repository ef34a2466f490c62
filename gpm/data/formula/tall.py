"""A design from data that does not fit in memory, by merging the QR factors of batches of rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gpm.data import limits
from gpm.data.columns import Columns, as_frame
from gpm.data.design import Design
from gpm.data.files.sources import Source
from gpm.data.formula import factors
from gpm.data.formula.binding import Binding, RowSums
from gpm.data.formula.factors import Labels
from gpm.data.formula.layout import Layout, arrange, learn
from gpm.data.formula.roles import Roles
from gpm.data.formula.syntax import inputs_of, parse
from gpm.data.formula.variables import Variable

type Summary = tuple[RowSums | None, int]
"""The sums of the complete rows, if there are any, and the number of other rows."""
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
    """One pass over the data, after one over the factors' columns to find their levels."""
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
    sample = _first_rows(source, names, drop_missing)
    _refuse_whole_data_transforms(variables, sample)
    counts = _count_levels(source, variables, sample, names if drop_missing else None)
    roles = Roles.learn(parsed, sample, counts.get(parsed.response))
    parts = {one: learn(one, sample, counts.get(one)) for one in parsed.predictors}
    layout = Layout(arrange(parsed.terms, parts, heredity == "strong"), sample.times)
    width = int(layout.widths.sum())
    limits.refuse_over(limits.MOST_STREAMED_COLUMNS, width, "streamed columns")
    binding = Binding(roles, layout, always, heredity)

    def summarize(batch: pd.DataFrame) -> Summary:
        columns = _complete(batch, names, drop_missing)
        if not len(columns):
            return None, len(batch)
        _refuse_whole_data_transforms(variables, columns)
        _, sums = binding.read(columns, columns.numbers(reserved)[:, 0] if reserved else None)
        return sums, len(batch) - len(columns)

    sums, dropped = source.fold(names, len(names) + width, summarize, _merge_summaries)
    assert sums is not None
    return binding.design(sums, None, dropped, normal)


def _complete(batch: pd.DataFrame, names: Sequence[str], drop_missing: bool) -> Columns:
    columns = Columns.of(as_frame(batch), names)
    return columns.where(columns.kept(drop_missing))


def _first_rows(source: Source, names: Sequence[str], drop_missing: bool) -> Columns:
    for batch in source.batches(names, len(names)):
        if len(columns := _complete(batch, names, drop_missing)):
            return columns
    raise ValueError("too few rows: the data has no complete row")


def _refuse_whole_data_transforms(variables: Sequence[Variable], columns: Columns) -> None:
    for variable in variables:
        if not variable.is_rowwise(columns, {}):
            raise ValueError(
                f"{variable.name!r} needs all of the rows at once, so it cannot be streamed. Give "
                "its constants, as in scale(x, center=5, scale=2), poly(x, 3, raw=True) or "
                "bs(x, knots=[1, 2], lower_bound=0, upper_bound=3)"
            )


def _count_levels(
    source: Source, variables: Sequence[Variable], sample: Columns, needed: Sequence[str] | None
) -> Counts:
    """Count the factors' levels. Rows that miss one of the `needed` columns are left out."""
    found = []
    for variable in variables:
        if isinstance(labels := variable.evaluate(sample, {}), Labels):
            factors.refuse_numbers_as_text(variable.name, labels, sample.rows)
            found.append(variable)
    names = needed or inputs_of(found)

    def count(batch: pd.DataFrame) -> Counts:
        columns = _complete(batch, names, drop_missing=needed is not None)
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
