"""What one variable does to the response, through all the terms that it is in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from gpm.basics import validate
from gpm.basics.arrays import Floats
from gpm.basics.messages import listed
from gpm.data.columns import match_name, native
from gpm.data.design import Design, NewRows
from gpm.families.base import Family
from gpm.families.cox.kaplan_meier import evenly_among
from gpm.results.regressions import Regressions

MOST_VALUES = 200
_MOST_LEVELS_OF_A_NUMBER = 30
_GRID = 41
_STEP = 1e-5
"""Of a derivative, as a share of the variable's range."""
_MOST_CELLS = 400_000_000
"""Rows × draws × settings that take seconds. Past it the draws are thinned, to no fewer than:"""
_FEWEST_DRAWS = 400


@dataclass(frozen=True, eq=False)
class Scenario:
    """Complete rows of data in which one variable can be set."""

    design: Design
    variable: str
    frame: pd.DataFrame
    offset: Floats | None
    """For a design from arrays."""

    @classmethod
    def of(cls, design: Design, variable: str, data: Any, offset: Any) -> "Scenario":
        new = design.new_rows(data, offset=offset)
        if design.inputs is None:
            frame = pd.DataFrame(new.X, columns=list(design.terms.names))
        else:
            frame = design.inputs.read(data)
        if (variable := match_name(str(variable), frame.columns)) not in frame.columns:
            raise ValueError(f"cannot find the variable {variable!r} among {listed(frame.columns)}")
        if not (complete := np.isfinite(new.X).all(axis=1)).any():
            raise ValueError("the data has no complete row to average an effect over")
        given = None if offset is None else new.offset[complete]
        return cls(design, variable, frame[complete], given)

    @property
    def column(self) -> pd.Series:
        return native(self.frame[self.variable])

    def at(self, values: Any) -> NewRows:
        frame = self.frame.copy(deep=False)
        frame[self.variable] = values
        new = self.design.new_rows(frame, offset=self.offset)
        if np.isnan(new.X).any():
            raise ValueError(f"the model cannot be evaluated at those values of {self.variable!r}")
        return new

    def levels(self) -> list[Any] | None:
        """The values to compare, the reference first; None for a quantity."""
        design, column = self.design, self.column
        known = design.inputs.levels.get(self.variable) if design.inputs else None
        if is_bool_dtype(column):
            return [False, True]
        if known:
            return list(known)
        if design.rows is not None and self.variable in design.terms.columns:
            values = np.unique(design.rows.X[:, design.terms.columns.index(self.variable)]).tolist()
        else:
            values = column.dropna().drop_duplicates().sort_values().tolist()
        if is_numeric_dtype(column) and known is None and len(values) != 2:
            return None
        if not 2 <= len(values) <= _MOST_LEVELS_OF_A_NUMBER:
            raise ValueError(
                f"{self.variable!r} has no slope, and {len(values):,} values in this data. Give "
                "those to compare, as values=[reference, other]"
            )
        return values


def effect(
    family: Family,
    regressions: Regressions,
    scenario: Scenario,
    values: Sequence[Any] | None,
    prob: float,
) -> pd.DataFrame:
    """See `Model.effect`."""
    tail = (1 - validate.number("prob", prob, above=0, below=1)) / 2
    levels = scenario.levels() if values is None else _checked(values, least=2)
    regressions = _affordable(family, regressions, scenario, len(levels) if levels else 2)
    if levels is None:
        names, draws = ["slope"], _slope(family, regressions, scenario)[None]
    else:
        means = _means(family, regressions, scenario, levels)
        names = [f"{_label(level)} - {_label(levels[0])}" for level in levels[1:]]
        draws = means[1:] - means[0]
    table = _described(draws, tail, pd.Index(names, name=scenario.variable))
    return table.assign(positive=np.mean(draws > 0, axis=1), negative=np.mean(draws < 0, axis=1))


def partial_effect(
    family: Family,
    regressions: Regressions,
    scenario: Scenario,
    values: Sequence[Any] | None,
    prob: float,
) -> pd.DataFrame:
    """See `Model.partial_effect`."""
    tail = (1 - validate.number("prob", prob, above=0, below=1)) / 2
    levels = scenario.levels() if values is None else _checked(values, least=1)
    if levels is None:
        levels = np.unique(
            np.linspace(scenario.column.min(), scenario.column.max(), _GRID)
        ).tolist()
    regressions = _affordable(family, regressions, scenario, len(levels))
    means = _means(family, regressions, scenario, levels)
    table = _described(means, tail, pd.Index(levels, name=scenario.variable))
    table.attrs["scale"] = _scale_of(family, scenario.design)
    return table


def _scale_of(family: Family, design: Design) -> str:
    if not family.has_intercept:
        return "log hazard ratio"
    return f"{'probability' if family.link == 'logit' else 'mean'} of {design.response}"


def _is_linear(family: Family) -> bool:
    """Cox's model has no mean response, so its effects stay on the scale of the log hazard."""
    return family.link == "identity" or not family.has_intercept


def _affordable(
    family: Family, regressions: Regressions, scenario: Scenario, settings: int
) -> Regressions:
    most = max(_MOST_CELLS // (settings * len(scenario.frame)), _FEWEST_DRAWS)
    if _is_linear(family) or most >= len(regressions.intercept):
        return regressions
    return regressions.taken(evenly_among(np.arange(len(regressions.intercept)), most))


def _means(
    family: Family, regressions: Regressions, scenario: Scenario, levels: Sequence[Any]
) -> Floats:
    """(level, draw): the mean response over the rows, with the variable set to each level."""
    shares = np.full(len(scenario.frame), 1 / len(scenario.frame))
    means, first, changes = [], scenario.at(levels[0]), len(levels) == 1
    for level in levels:
        new = scenario.at(level)
        changes = changes or not _are_equal(first, new)
        means.append(_summed(family, regressions, new, shares))
    if not changes:
        raise ValueError(f"no term of the model changes with {scenario.variable!r} at these values")
    return np.array(means)


def _slope(family: Family, regressions: Regressions, scenario: Scenario) -> Floats:
    """Draws of the average derivative. At the ends of the data, it looks inward only."""
    x = scenario.column.to_numpy(dtype=float)
    least, most = (x.min(), x.max()) if np.ptp(x) > 0 else (-np.inf, np.inf)
    step = _STEP * (np.ptp(x) or abs(x[0]) or 1)
    # A small value, as under log(x), gets a step that is small beside it.
    step = np.minimum(step, 1e-3 * np.where(x == 0, np.inf, np.abs(x)).clip(min=step))

    def around(reach: Floats) -> tuple[NewRows, NewRows, Floats]:
        below, above = np.maximum(x - reach, least), np.minimum(x + reach, most)
        return scenario.at(below), scenario.at(above), 1 / (len(x) * (above - below))

    (below, above, shares), wider = around(step), around(2 * step)
    near, far = (each @ np.abs(up.X - down.X) for down, up, each in [(below, above, shares), wider])
    if _are_equal(below, above) or not np.allclose(near, far, rtol=0.05, atol=0):
        raise ValueError(
            f"the model has no slope in {scenario.variable!r}: no term uses it, or one jumps with "
            "it. To compare two of its values, give values=[reference, other]"
        )
    return _summed(family, regressions, above, shares) - _summed(family, regressions, below, shares)


def _summed(family: Family, regressions: Regressions, new: NewRows, weights: Floats) -> Floats:
    """For each draw, the weighted sum of the rows' mean responses."""
    if _is_linear(family):
        total = weights.sum()
        average = (weights @ new.X)[None] / total, (weights @ new.offset)[None] / total
        return total * regressions.predictors(*average)[0]
    sums = np.zeros(len(regressions.intercept))
    for block in regressions.blocks(new.X):
        sums += weights[block] @ family.mean(
            regressions.predictors(new.X[block], new.offset[block])
        )
    return sums


def _are_equal(first: NewRows, second: NewRows) -> bool:
    return np.array_equal(first.X, second.X) and np.array_equal(first.offset, second.offset)


def _checked(values: Any, least: int) -> list[Any]:
    if np.ndim(values) != 1 or not least <= len(values) <= MOST_VALUES:
        raise ValueError(
            f"values must be a list of {least} to {MOST_VALUES} values; got {values!r}"
        )
    return list(values)


def _label(level: Any) -> str:
    return f"{level:.10g}" if isinstance(level, float) else str(level)


def _described(draws: Floats, tail: float, index: pd.Index) -> pd.DataFrame:
    lower, upper = np.quantile(draws, [tail, 1 - tail], axis=1)
    columns = {"mean": draws.mean(axis=1), "sd": draws.std(axis=1), "lower": lower, "upper": upper}
    return pd.DataFrame(columns, index)
