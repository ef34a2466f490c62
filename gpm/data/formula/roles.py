"""What a formula takes from the data beside its terms: the response, offsets and groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed
from gpm.data import advice, limits
from gpm.data.columns import Columns, as_frame, refuse_infinite, stray_text
from gpm.data.design import Extras, Grouping, Rows
from gpm.data.formula import factors
from gpm.data.formula.factors import Labels
from gpm.data.formula.layout import Layout, Measure, unrepeatable
from gpm.data.formula.syntax import Formula
from gpm.data.formula.variables import State, Variable
from gpm.data.text.cells import NUMERAL

type Outcomes = tuple[str, str]
ZERO_AND_ONE = ("0", "1")
_EXACT_INTEGERS = 2.0**53


@dataclass(frozen=True, eq=False)
class Roles:
    formula: Formula
    labels: Outcomes | None
    """Those of a response that comes as labels."""
    offsets: Layout | None
    trials: Layout | None
    grouping: Grouping | None

    @classmethod
    def learn(
        cls, formula: Formula, sample: Columns, counts: Counter[Any] | None = None
    ) -> "Roles":
        """`counts` are those of the response's labels in all of the data."""
        response, labels = formula.response.evaluate(sample, {}), None
        if isinstance(response, Labels) and not (formula.trials or formula.event):
            labels = two_labels(formula.name, response, counts or response.counts, sample.rows)
        _refuse_no_exposure(formula.offsets, sample)
        return cls(
            formula,
            labels,
            _summands(formula.offsets, sample) if formula.offsets else None,
            _summands([formula.trials], sample) if formula.trials else None,
            _grouping(formula.group, sample, formula.absorbs) if formula.group else None,
        )

    def rows(self, columns: Columns, X: Floats, weights: Floats | None) -> Rows:
        """Encode complete rows."""
        formula = self.formula
        if self.labels:
            values = formula.response.labels(columns, {})
            y = factors.codes_of(formula.name, values, self.labels, columns.rows).astype(float)
        else:
            y = _numbers(formula.response, columns, {})
        return Rows(
            X,
            y,
            weights,
            offset=self.offsets.matrix(columns).sum(axis=1) if self.offsets else None,
            trials=self.trials.matrix(columns).sum(axis=1) if self.trials else None,
            event=_event(formula, columns),
            groups=_groups(formula.group, self.grouping, columns),
            labels=columns.rows,
        )

    def extras(self, data: Any) -> Extras:
        """New data must have the offsets' columns, and may lack those of trials and groups."""
        frame, extras = as_frame(data), {}
        trials, group = self.formula.trials, self.formula.group
        if self.offsets:
            extras["offset"] = self.offsets.encode(frame).sum(axis=1)
        if self.trials and trials and set(trials.inputs) <= set(frame.columns):
            extras["trials"] = self.trials.encode(frame).sum(axis=1)
        if group and (self.formula.absorbs or set(group.inputs) <= set(frame.columns)):
            columns = Columns.of(frame, group.inputs)
            extras["groups"] = np.full(len(columns), np.nan)
            if (complete := ~columns.incomplete()).any():
                extras["groups"][complete] = _groups(group, self.grouping, columns.where(complete))
        return extras


def two_labels(name: str, labels: Labels, counts: Counter[Any], rows: pd.Index) -> Outcomes:
    """The labels of 0 and of 1, in the order of a factor's levels."""
    levels = [*map(factors.level_name, factors.in_order(labels, counts))]
    if len(levels) == 1:
        raise ValueError(f"the response {name!r} is constant: every row has {levels[0]!r}")
    if len(levels) != 2:
        if 2 * sum(bool(NUMERAL.match(level)) for level in levels) > len(levels):
            raise ValueError(f"{name!r} must be numeric, but {stray_text(labels.values, rows)}")
        raise ValueError(
            f"the response {name!r} must be numeric or have two values, but it has "
            f"{listed(levels)}. To explain one of them, write "
            f"I({advice.written(name)} == {advice.literal(levels[-1])})"
        )
    return levels[0], levels[1]


def zeros_and_ones(y: Floats) -> Ints:
    return np.array([np.count_nonzero(y == 0), np.count_nonzero(y == 1)])


def outcomes_of(labels: Outcomes | None, zeros_and_ones: Ints, n: int) -> Outcomes | None:
    return labels or (ZERO_AND_ONE if zeros_and_ones.all() and zeros_and_ones.sum() == n else None)


def _numbers(variable: Variable, columns: Columns, state: State) -> Floats:
    """A new vector of finite numbers. Booleans count as 0 and 1."""
    values = variable.numbers(columns, state)
    if values.shape[1] != 1:
        raise ValueError(f"{variable.name!r} must be one column; it has {values.shape[1]}")
    refuse_infinite(values, [variable.name], columns.rows)
    return values[:, 0].copy()


def _refuse_no_exposure(offsets: Sequence[Variable], columns: Columns) -> None:
    for offset in offsets:
        if len(offset.inputs) != 1 or not offset.name.startswith(("log(", "np.log(")):
            continue
        if (empty := np.isneginf(offset.numbers(columns, {})).any(axis=1)).any():
            (name,) = offset.inputs
            if not columns.numbers([name])[empty].any():
                raise ValueError(
                    f"{offset.name!r} is infinite in row {columns.rows[empty.argmax()]}, where "
                    f"{name!r} is 0. A row with no exposure says nothing of a rate, so leave it "
                    f"out: pass data[data[{advice.literal(name)}] != 0]. In a file, empty those "
                    "cells and pass --drop-missing. If such a row has events, correct its exposure"
                )


def _summands(variables: Sequence[Variable], sample: Columns) -> Layout:
    """A column for each variable, which new data can be given too."""
    measures = [Measure(variable, {}, [variable.name]) for variable in variables]
    for measure in measures:
        _numbers(measure.variable, sample, measure.state)
    return Layout([[(one,)] for one in measures], sample.times, unrepeatable(measures, sample))


def _event(formula: Formula, columns: Columns) -> Floats | None:
    if (event := formula.event) is None:
        return None
    values = event.evaluate(columns, {})
    if isinstance(values, Labels) and pd.api.types.infer_dtype(values.values) != "boolean":
        levels = factors.in_order(values, values.counts)
        time, status = advice.written(formula.response.name), advice.written(event.name)
        raise ValueError(
            f"the event {event.name!r} has the labels {listed(levels)}. Say which of them is the "
            f"event, as in Surv({time}, {status} == {advice.literal(levels[-1])})"
        )
    return _numbers(event, columns, {})


def _groups(group: Variable | None, grouping: Grouping | None, columns: Columns) -> Ints | None:
    if group is None or grouping is None:
        return None
    labels = group.labels(columns, {})
    if grouping.absorbed:
        return factors.codes_of(group.name, labels, grouping.levels, columns.rows)
    return factors.places_of(labels, grouping.levels)


def _grouping(variable: Variable, sample: Columns, absorbed: bool) -> Grouping:
    _, distinct = pd.factorize(variable.labels(sample, {}), sort=True)
    limits.refuse_over(limits.MOST_GROUPS, len(distinct), f"groups of {variable.name!r}")
    if distinct.dtype.kind == "f" and not np.abs(distinct).max() < _EXACT_INTEGERS:
        raise ValueError(f"the numbers in {variable.name!r} are too long to tell apart. Use text")
    levels = dict.fromkeys(map(factors.level_name, distinct.tolist()))
    return Grouping(variable.name, tuple(levels), absorbed)
