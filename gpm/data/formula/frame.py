"""A design from a formula and a data frame."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpm.basics.messages import listed, log
from gpm.data import assembly, limits
from gpm.data.columns import Columns, as_frame, match_name, native
from gpm.data.design import Design
from gpm.data.files.sources import source_of
from gpm.data.formula import survey
from gpm.data.formula.absorbing import absorb
from gpm.data.formula.binding import Binding
from gpm.data.formula.clusters import clusterings
from gpm.data.formula.layout import Layout, arrange, learn, unrepeatable
from gpm.data.formula.roles import Roles
from gpm.data.formula.syntax import Formula, inputs_of, parse
from gpm.data.formula.tall import from_source
from gpm.data.text.cells import Cells
from gpm.data.text.readings import OVERRULED, read_all

_COUNTER_FROM_ROWS = 10


def from_formula(
    formula: str,
    data: Any,
    *,
    always: Sequence[str] = (),
    weights: Any = None,
    heredity: str = "strong",
    drop_missing: bool = False,
    normal: bool | None = None,
    finds_groups: bool = False,
    absorbs: bool = False,
) -> Design:
    """`data` is a pandas or Polars frame. A Dask frame or a path to Parquet is streamed.

    A `normal` response is refused if it is constant or fitted perfectly. By default every response
    is normal but one of two values, `p(…)` and `Surv(…)`. With `finds_groups`, the columns
    that might group the rows are noted. With `absorbs`, a normal response's forced factor of many
    levels gets no columns.
    """
    if (source := source_of(data)) is not None:
        return from_source(formula, source, always, weights, heredity, drop_missing, normal)
    frame = as_frame(data)
    options = {"always": always, "weights": weights, "drop_missing": drop_missing}
    with_dummies = partial(
        from_formula, formula, frame, heredity=heredity, normal=normal, **options
    )
    reserved = [match_name(weights, frame.columns)] if isinstance(weights, str) else []
    parsed = parse(formula, frame.columns.tolist(), reserved)
    limits.refuse_oversized(len(frame), len(parsed.terms))
    texts = {name: Cells.of(native(frame[name])) for name in survey.text_columns(parsed, frame)}
    readings, faults = survey.readings_of(parsed, texts, len(frame), frame.attrs.get(OVERRULED, {}))
    frame = read_all(frame, readings)
    columns = Columns.of(frame, [*inputs_of(parsed.variables), *reserved])
    if weights is not None and not reserved:
        weights = assembly.row_values("weights", weights, columns.rows)
    faults += survey.infinite_values(parsed, columns)
    kept = columns.kept(drop_missing, faults, weights=None if reserved else weights)
    columns, dropped = columns.where(kept), int((~kept).sum())
    if weights is not None:
        weights = columns.numbers(reserved)[:, 0] if reserved else weights[kept]
    assembly.refuse_few_rows(len(columns), dropped=dropped)

    if absorbs:
        parsed, always = absorb(parsed, always, columns, normal)
    parts = {variable: learn(variable, columns) for variable in parsed.predictors}
    products = arrange(parsed.terms, parts, heredity == "strong")
    layout = Layout(products, columns.times, unrepeatable(parts.values(), columns))
    limits.refuse_oversized(len(columns), int(layout.widths.sum()))
    binding = Binding(Roles.learn(parsed, columns), layout, readings, always, heredity)
    rows, sums = binding.read(columns, weights)
    _mention_counters(parsed, columns)
    design = binding.design(sums, rows, dropped, normal)
    if design.grouping and parsed.absorbs and len(design.grouping.levels) <= limits.MOST_LEVELS:
        return replace(design, with_dummies=with_dummies)
    if not finds_groups or parsed.group:
        return design
    roles = filter(None, [parsed.response, parsed.trials, parsed.event, *parsed.offsets])
    taken = [*inputs_of(roles), *reserved]
    return replace(design, clusterings=clusterings(frame, kept, taken))


def _mention_counters(formula: Formula, columns: Columns) -> None:
    """A column that goes up by one in each row is a row number, unless it is a time trend."""
    if len(columns) < _COUNTER_FROM_ROWS:
        return
    matrix, names = columns.matrix, list(columns.places)
    counters = [
        names[place]
        for place in np.flatnonzero(matrix[1] == matrix[0] + 1)
        if names[place] in formula.implied and (np.diff(matrix[:, place]) == 1).all()
    ]
    if counters:
        log.warning(
            "%s counts the rows, and is used as a predictor. If it is an identifier, exclude it.",
            listed(counters),
        )
