"""The columns of a data frame, each as numbers or as labels."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from gpm.basics.arrays import Flags, Floats
from gpm.basics.messages import listed
from gpm.data import advice

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date", "period")
_DURATIONS = ("timedelta64", "timedelta", "time")
_WITH_SEPARATORS = re.compile(r"[+-]?\d+([.,'’\s]\d+)+")
_MOST_MATCHED = 200
_DAY = pd.Timedelta(days=1)


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame with text for column names. The values may be shared with `data`."""
    foreign = None if isinstance(data, pd.DataFrame) else nw.from_native(data, pass_through=True)
    if isinstance(foreign, nw.DataFrame):
        wide = nw.selectors.by_dtype(nw.Int128, nw.UInt128)  # which Arrow lacks
        data = foreign.with_columns(wide.cast(nw.Float64)).to_pandas()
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


def native(values: pd.Series) -> pd.Series:
    """A column without the Arrow types that pandas can hold but not work with."""
    if not isinstance(values.dtype, pd.ArrowDtype):
        return values
    return pa.array(values).to_pandas().set_axis(values.index)


def match_name(name: str, available: Collection[str]) -> str:
    """The name, or else the only available one that differs from it in case alone."""
    if name in available:
        return name
    alike = [other for other in available if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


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
    if kind == "time":
        values = values.dropna().map(str).reindex(values.index)
    elif kind in _DATES:
        values = values.dt.to_timestamp() if isinstance(values.dtype, pd.PeriodDtype) else values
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
        if absent := asked.difference(frame.columns.tolist()):
            others = frame.columns.difference(list(asked))
            frame = frame.rename(
                columns={match_name(name, others): name for name in list(absent)[:_MOST_MATCHED]}
            )
        wanted = np.array([name in asked for name in frame.columns.tolist()], dtype=bool)
        refuse_repeated(frame.columns[wanted].tolist())
        if wanted.sum() < len(asked):
            lacking = [name for name in names if name not in frame.columns]
            raise ValueError(f"the data has no column {listed(lacking)}")
        plain = wanted & np.array([dtype.kind in "iuf" for dtype in frame.dtypes], dtype=bool)
        matrix = frame.loc[:, plain].to_numpy(float, na_value=np.nan)
        converted, labels, times = {}, {}, set()
        for name, column in frame.loc[:, wanted & ~plain].reset_index(drop=True).items():
            values = native(column)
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

    def kept(
        self, drop_missing: bool, faults: Sequence[str] = (), **beside: Floats | None
    ) -> Flags:
        """The rows that miss no value, here or in the arrays `beside`. Others must be droppable.

        A refusal also lists the `faults` that were found before.
        """
        gaps = {name: np.isnan(values) for name, values in beside.items() if values is not None}
        incomplete = np.logical_or.reduce([self.incomplete(), *gaps.values()])
        if incomplete.any() and (not drop_missing or incomplete.all()):
            missing = np.isnan(self.matrix)
            spoiled = missing.any(axis=0)
            gaps |= {name: missing[:, at] for name, at in self.places.items() if spoiled[at]}
            gaps |= {name: values.isna().to_numpy() for name, values in self.labels.items()}
            faults = [*faults, *self._gap_faults(gaps, drop_missing)]
        if faults:
            raise ValueError(advice.one_message(faults))
        return ~incomplete

    def _gap_faults(self, gaps: dict[str, Flags], drop_missing: bool) -> list[str]:
        """The columns with most gaps come first, and those that are mostly gaps should go."""
        n, counts = len(self), +Counter({name: int(flags.sum()) for name, flags in gaps.items()})
        faults = []
        if empty := [name for name, count in counts.items() if count == n > 1]:
            faults.append(
                f"every value of {listed(empty)} is missing. "
                f"Leave that out: {advice.excluded(empty)}"
            )
        if not (ranked := [name for name, _ in counts.most_common() if name not in empty]):
            return faults
        incomplete = np.logical_or.reduce([gaps[name] for name in ranked])
        if drop_missing and not incomplete.all():
            return faults
        row = int(incomplete.argmax())
        message = (
            f"row {self.rows[row]} has a missing value in "
            f"{listed(name for name in ranked if gaps[name][row])} "
            f"({incomplete.sum():,} of {n:,} rows read are incomplete). Most gaps are in "
            + ", ".join(f"{name!r} ({counts[name]:,})" for name in ranked[:5])
        )
        if texts := [name for name in ranked if name in self.labels][: advice.MOST_NAMES]:
            message += (
                f". If NA is a level of {listed(texts)} in a file, keep it with "
                f"--as-text {shlex.join(texts)} (as_text in read_table)"
            )
        if sparse := [name for name in ranked if 2 * counts[name] > n]:
            rest = np.logical_or.reduce(
                [np.zeros(n, bool), *(gaps[name] for name in ranked[len(sparse) :])]
            )
            message += (
                f". Leaving out {listed(sparse)} keeps {n - rest.sum():,} complete rows: "
                + advice.excluded(sparse)
            )
            incomplete = rest
        if incomplete.any() and not incomplete.all():
            then = "Then fill" if sparse else "Fill"
            message += (
                f". {then} the gaps, or drop such rows with drop_missing=True or --drop-missing"
            )
        return [*faults, message]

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
