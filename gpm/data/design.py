"""A validated regression, as every method receives it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.data.statistics import Statistics
from gpm.data.terms import Terms

if TYPE_CHECKING:
    import pandas as pd

    from gpm.data.formula.centring import ColumnMap
    from gpm.data.summary.build import Origin


@dataclass(frozen=True, eq=False)
class Rows:
    """The observations in the data's units."""

    X: Floats
    """(n, all columns) in design order, the forced ones included, without the intercept."""
    y: Floats
    weights: Floats | None
    """Relative precisions: row i has the variance σ²/w_i."""
    offset: Floats | None = None
    """A known part of the linear predictor. It has not been taken off `y`."""
    trials: Floats | None = None
    """From `p(successes, trials)`, and then `y` holds the successes."""
    event: Floats | None = None
    """From `Surv(time, event)`, and then `y` holds the times."""
    groups: Ints | None = None
    """From `(1|name)`: each row's place among the levels of `Design.grouping`."""
    labels: "pd.Index | None" = None
    """What the user calls each row."""

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def less_offset(self, at: Ints | slice = slice(None)) -> Floats:
        """The response of these rows, with the offset taken off."""
        return self.y[at] if self.offset is None else self.y[at] - self.offset[at]

    def plus_offset(self, offset: Floats) -> "Rows":
        return replace(self, offset=offset if self.offset is None else self.offset + offset)

    def taken(self, at: Ints) -> "Rows":
        present = {name: values for name, values in vars(self).items() if values is not None}
        return replace(self, **{name: values[at] for name, values in present.items()})


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows to predict. An incomplete one has NaN in `X`, `offset` and `trials`."""

    X: Floats
    offset: Floats
    """Zeros if the model has none."""
    trials: Floats | None
    """None if the model or the new data has none."""
    groups: Ints
    """−1 where the group is unseen or not given."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """The factor of a random intercept, with the levels that occur."""

    name: str
    levels: tuple[str, ...]
    absorbed: bool = False
    """Whether it is a forced factor instead, which has been taken out of `Design.statistics`."""


@dataclass(frozen=True, eq=False)
class Clustering:
    """A column of the data whose values recur, so that it might be a grouping."""

    name: str
    codes: np.ndarray
    is_number: bool
    """If so, the codes are in the order of the values."""


@dataclass(frozen=True, eq=False)
class Centring:
    """What a design with centred interactions was while they were plain products."""

    undo: "ColumnMap"
    statistics: Statistics
    encode: Callable[[Any], Floats]


@dataclass(frozen=True, eq=False)
class Inputs:
    """How a formula takes the columns of a data frame."""

    read: Callable[[Any], "pd.DataFrame"]
    """New data, with text such as "51 kg" read as it was in the training data."""
    levels: Mapping[str, Sequence[str]]
    """For each column that goes into a factor: its levels, or none if an expression makes them."""


@dataclass(frozen=True)
class Treatment:
    terms: tuple[str, ...]
    confounders: tuple[str, ...]
    """The terms that are in every model so that selection cannot bias the treatment's effect."""
    candidates: tuple[str, ...]
    """Those that there were before the confounders were taken out."""


type Extras = dict[str, Any]
"""Those of "offset", "trials" and "groups" that new data has. A missing value is NaN."""


@dataclass(frozen=True, eq=False)
class Design:
    response: str
    terms: Terms
    statistics: Statistics
    """Of y − offset. Unless the response is normal, only its columns have a meaning."""
    rows: Rows | None
    """None when the data was streamed, or came as summary statistics."""
    encode: Callable[[Any], Floats]
    """From new data to a matrix like `rows.X`. A row with a missing value comes back as NaN."""
    dropped_rows: int = 0
    outcomes: tuple[str, str] | None = None
    """For a response of two values, the labels that 0 and 1 stand for."""
    offset_name: str | None = None
    """The offset as it was written, if there is one."""
    grouping: Grouping | None = None
    extras: Callable[[Any], Extras] | None = None
    """Reads what a formula takes from new data beside X."""
    centring: Centring | None = None
    treatment: Treatment | None = None
    inputs: Inputs | None = None
    """None for a design from arrays."""
    clusterings: Sequence[Clustering] = ()
    summary: "Origin | None" = None
    with_dummies: "Callable[[], Design] | None" = None
    """Builds the design with columns for its absorbed factor, as in results of format 1."""

    @property
    def without_rows(self) -> str:
        """For a refusal: why `rows` is None."""
        return "came as summary statistics" if self.summary else "was streamed and not kept"

    def uncentred(self) -> "Design":
        """The same design with plain products, as in results of format 1 and selection by tests."""
        if (plain := self.centring) is None:
            return self
        rows = self.rows and replace(self.rows, X=plain.undo.apply(self.rows.X.copy()))
        return replace(
            self, statistics=plain.statistics, rows=rows, encode=plain.encode, centring=None
        )

    def new_rows(self, data: Any, *, offset: Any = None, trials: Any = None) -> NewRows:
        """Encode new data. For a design from arrays, give the new rows' `offset` and `trials`."""
        X = self.encode(data)
        extras = self.extras(data) if self.extras else {}
        for name, given in {"offset": offset, "trials": trials}.items():
            if given is not None:
                extras[name] = _for_each_row(name, given, len(X))
        if self.offset_name and "offset" not in extras:
            raise ValueError("the model was fitted with an offset, so new rows need offset= too")
        incomplete = np.logical_or.reduce([np.isnan(X[:, 0]), *map(np.isnan, extras.values())])
        X[incomplete] = np.nan
        return NewRows(
            X,
            np.where(incomplete, np.nan, extras.get("offset", 0.0)),
            np.where(incomplete, np.nan, extras["trials"]) if "trials" in extras else None,
            np.where(incomplete, -1, extras.get("groups", -1)).astype(np.int64),
        )


def _for_each_row(name: str, given: Any, rows: int) -> Floats:
    values = np.asarray(given, dtype=float)
    if values.shape not in ((), (rows,)) or np.isinf(values).any():
        raise ValueError(f"{name} must be a finite number, or one for each of {rows:,} new rows")
    return np.broadcast_to(values, rows)
