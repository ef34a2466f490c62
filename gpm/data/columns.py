"""The columns of a data frame, each as numbers or as labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags, Floats
from gpm.basics.messages import listed

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date")
_DURATIONS = ("timedelta64", "timedelta")
_WITH_SEPARATORS = re.compile(r"[+-]?\d+([.,'’\s]\d+)+")
_DAY = pd.Timedelta(days=1)


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame with text for column names. The values may be shared with `data`."""
    foreign = None if isinstance(data, pd.DataFrame) else nw.from_native(data, pass_through=True)
    if isinstance(foreign, nw.DataFrame):
        data = foreign.to_pandas()
    elif isinstance(data, Mapping):
        lengths = {len(values): name for name, values in data.items() if np.ndim(values)}
        if len(lengths) > 1:
            counts = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
            raise ValueError(f"the columns differ in length: {counts}")
        data = pd.DataFrame(data, index=None if lengths else [0])
    elif isinstance(data, pd.Series):
        data = data.to_frame().T.infer_objects()
    elif isinstance(foreign, nw.LazyFrame):
        raise ValueError("expected a data frame in memory: call .compute() or .collect() first")
    if not isinstance(data, pd.DataFrame):
        raise ValueError(f"expected a data frame or a dict of columns; got a {type(data).__name__}")
    return data.set_axis([str(name) for name in data.columns.tolist()], axis="columns")


def refuse_repeated(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"more than one column is named {listed(repeated)}")


def as_numbers(values: pd.Series, name: str) -> Floats | None:
    """Numbers as floats, dates as days since 1970 and durations as days. None for labels."""
    if values.dtype == bool:
        return None
    kind = pd.api.types.infer_dtype(values)
    if kind in _NUMBERS or values.isna().all():
        return values.astype(object if values.dtype.kind == "O" else "Float64").to_numpy(
            float, na_value=np.nan
        )
    if kind in _DATES:
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    elif kind in ("string", "boolean", "categorical") or all(map(_is_label, values.dropna())):
        return None
    elif kind not in _DURATIONS:
        raise ValueError(f"{name!r} holds {kind} values; expected numbers, dates or labels")
    return (pd.to_timedelta(values) / _DAY).to_numpy(float, na_value=np.nan)


def _is_label(value: object) -> bool:
    return isinstance(value, str | int | float)


@dataclass(frozen=True, eq=False)
class Columns:
    rows: pd.Index
    """What to call each row in a message."""
    matrix: Floats
    """The numeric columns. It may share memory with the user's data."""
    places: dict[str, int]
    labels: dict[str, pd.Series]
    """The text, boolean and categorical columns."""
    times: frozenset[str]
    """The columns of `matrix` that came as dates or durations."""

    @classmethod
    def of(cls, frame: pd.DataFrame, names: Sequence[str]) -> "Columns":
        """Take `names` from a frame that `as_frame` gave."""
        asked = set(names)
        wanted = np.array([name in asked for name in frame.columns.tolist()], dtype=bool)
        refuse_repeated(frame.columns[wanted].tolist())
        if wanted.sum() < len(asked):
            absent = [name for name in names if name not in frame.columns]
            raise ValueError(f"the data has no column {listed(absent)}")
        plain = wanted & np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=bool)
        matrix = frame.loc[:, plain].to_numpy(float, na_value=np.nan)
        converted, labels, times = {}, {}, set()
        for name, values in frame.loc[:, wanted & ~plain].reset_index(drop=True).items():
            if (numbers := as_numbers(values, name)) is None:
                labels[name] = (
                    values if values.dtype.kind == "b" else values.mask(values.isin([""]))
                )
            else:
                converted[name] = numbers
                if pd.api.types.infer_dtype(values) in (*_DATES, *_DURATIONS):
                    times.add(name)
        if converted:
            matrix = np.column_stack([matrix, *converted.values()])
        places = {
            name: place for place, name in enumerate([*frame.columns[plain].tolist(), *converted])
        }
        return cls(frame.index, matrix, places, labels, frozenset(times))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Any) -> "Columns":
        labels = {
            name: values.iloc[rows].reset_index(drop=True) for name, values in self.labels.items()
        }
        return Columns(self.rows[rows], self.matrix[rows], self.places, labels, self.times)

    def series(self, name: str) -> pd.Series:
        if name in self.labels:
            return self.labels[name].infer_objects()
        return pd.Series(self.matrix[:, self.places[name]])

    def numbers(self, names: Sequence[str]) -> Floats:
        """A new matrix of columns that must be numeric. Booleans count as 0 and 1."""
        if not any(name in self.labels for name in names):
            return self.matrix[:, [self.places[name] for name in names]]
        return np.column_stack([numeric(self.series(name), name, self.rows) for name in names])

    def incomplete(self) -> Flags:
        flags = np.isnan(self.matrix).any(axis=1)
        for values in self.labels.values():
            flags |= values.isna().to_numpy()
        return flags

    def refuse_empty(self) -> None:
        """Dropping incomplete rows is no cure for a column without any value."""
        if len(self) and np.isnan(self.matrix[0]).any():
            blank = np.isnan(self.matrix).all(axis=0)
            if empty := [name for name, place in self.places.items() if blank[place]]:
                raise ValueError(f"every value of {listed(empty)} is missing. Leave that out")

    def kept(self, drop_missing: bool, **beside: Floats | None) -> Flags:
        """The rows that miss no value, here or in the arrays `beside`. Others must be droppable."""
        gaps = {name: np.isnan(values) for name, values in beside.items() if values is not None}
        incomplete = np.logical_or.reduce([self.incomplete(), *gaps.values()])
        if incomplete.any() and not drop_missing:
            row = int(incomplete.argmax())
            names = [name for name, at in self.places.items() if np.isnan(self.matrix[row, at])]
            names += [name for name, values in self.labels.items() if pd.isna(values.iloc[row])]
            names += [name for name, flags in gaps.items() if flags[row]]
            raise ValueError(
                f"row {self.rows[row]} has a missing value in {listed(names)} "
                f"({incomplete.sum():,} of {len(self):,} rows read are incomplete). "
                "Fill the gaps, or drop such rows with drop_missing=True or --drop-missing"
            )
        return ~incomplete

    def where(self, kept: Flags) -> "Columns":
        return self if kept.all() else self.take(kept)


def numeric(values: pd.Series, name: str, rows: pd.Index) -> Floats:
    """Values that must be numbers, dates or booleans."""
    if pd.api.types.infer_dtype(values) == "boolean":
        return values.to_numpy(float, na_value=np.nan)
    if (numbers := as_numbers(values, name)) is None:
        raise ValueError(f"{name!r} must be numeric, but {stray_text(values, rows)}")
    return numbers


def stray_text(values: pd.Series, rows: pd.Index) -> str:
    """Say which value keeps a column from being numeric, and what may be done."""
    stray = pd.to_numeric(values.astype(object), errors="coerce").isna() & values.notna()
    if not stray.any():
        return "its numbers are stored as labels. Convert it, or check a file's decimal option"
    row = int(stray.to_numpy().argmax())
    text = str(values.iloc[row])
    if _WITH_SEPARATORS.fullmatch(text):
        advice = "To read such a file, set the decimal or thousands option, as in --decimal ','"
    else:
        advice = "Correct it or, if it marks a missing value in a file, set the missing option"
    return f"row {rows[row]} has {text!r}. {advice}"


def refuse_infinite(matrix: Floats, names: Sequence[str], rows: pd.Index) -> None:
    """Refuse a matrix of complete rows with a value that is not finite."""
    finite = np.isfinite(matrix)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), finite.shape[1])
        problem = "undefined" if np.isnan(matrix[row, column]) else "infinite"
        raise ValueError(f"{names[column]!r} is {problem} in row {rows[row]}")
