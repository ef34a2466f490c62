"""Factors: their levels and contrasts, and the text that must not be taken for one."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed
from gpm.data import limits
from gpm.data.columns import stray_text

_NUMBER = re.compile(r"[\s<>=≤≥~$€£¥(+\-−]*[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?[-%$€£¥)*\s]*")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([T ].*)?")


@dataclass(frozen=True, eq=False)
class Labels:
    """The values of a factor. In a formula, `C(values, contrasts, levels=...)` makes this."""

    values: Any
    contrasts: Any = None
    levels: Sequence[Any] | None = None
    declared: bool = True
    """Whether the user has said that the values are a factor's."""

    def __post_init__(self) -> None:
        if np.ndim(self.values) != 1 or (self.levels is not None and np.ndim(self.levels) != 1):
            raise ValueError("a factor takes one column of values, and a list of levels")

    @cached_property
    def counts(self) -> Counter[Any]:
        """How often each level occurs. A categorical column's levels are in its own order."""
        return Counter(dict(self.values.value_counts(sort=False).items()))


def refuse_numbers_as_text(name: str, labels: Labels, rows: pd.Index) -> None:
    if labels.declared or labels.values.dtype.kind == "b":
        return
    counts = dict(labels.counts.most_common(limits.MOST_LEVELS))

    def mostly(pattern: re.Pattern[str]) -> bool:
        alike = [count for level, count in counts.items() if pattern.fullmatch(str(level))]
        return 2 * len(alike) >= len(counts) or 2 * sum(alike) >= sum(counts.values())

    escape = f"If it is a factor, write C({name}) in the formula"
    if mostly(_DATE):
        raise ValueError(
            f"{name!r} has dates as text, such as {str(next(iter(counts)))!r}. "
            f"Convert them to dates or, in a file, write them as 2024-12-31. {escape}"
        )
    if mostly(_NUMBER):
        raise ValueError(f"{name!r} looks numeric, but {stray_text(labels.values, rows)}. {escape}")


def refuse_many_levels(name: str, counts: Counter[Any]) -> None:
    advice = ". If it identifies rows, exclude it"
    limits.refuse_over(limits.MOST_LEVELS, len(+counts), f"levels of {name!r}", advice)


def levels_of(name: str, labels: Labels, counts: Counter[Any]) -> list[Any]:
    """The levels that occur, the reference level first."""
    levels, rows = list(+counts), counts.total()
    if len(levels) > 2 and (
        len(levels) == rows or (len(levels) > rows / 2 and not labels.declared)
    ):
        escape = f", or write C({name}) if it is a factor" if len(levels) < rows else ""
        raise ValueError(
            f"{name!r} has {len(levels):,} different values in {rows:,} rows, like an identifier. "
            f"Exclude it ('y ~ . - {name}', or --exclude){escape}"
        )
    refuse_many_levels(name, counts)
    return in_order(labels, counts)


def in_order(labels: Labels, counts: Counter[Any]) -> list[Any]:
    """The levels that occur: in the order given, or that of the categories, or sorted."""
    levels = list(+counts)
    if labels.levels is not None:
        return [level for level in labels.levels if counts[level]]
    if isinstance(labels.values.dtype, pd.CategoricalDtype):
        return levels
    return sorted(levels, key=lambda level: (isinstance(level, str), level))


def level_name(level: object) -> str:
    """A level as text, which is the same for 2 and 2.0."""
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def quoted(name: str) -> str:
    """A column's name as it is written in a formula, whatever characters it has."""
    return "`" + re.sub(r"([\\`])", r"\\\1", name) + "`"


def written(name: str) -> str:
    """A column's name for a formula in a message: in backticks only if it needs them."""
    return name if name.isidentifier() and not iskeyword(name) else quoted(name)


def literal(level: object) -> str:
    """A level for a formula in a message."""
    return json.dumps(level, ensure_ascii=False) if isinstance(level, str) else level_name(level)


def contrasts_of(name: str, contrasts: Any, levels: list[Any]) -> tuple[Floats, list[str]]:
    """The value of each column at each level, and the columns' names."""
    if len(levels) == 1:
        return np.zeros((1, 1)), [name]
    if contrasts is None:  # formulaic would give the same, through a data frame for each factor
        names = [f"{name}[T.{level_name(level)}]" for level in levels[1:]]
        return np.eye(len(levels))[:, 1:], names
    try:
        contrasts = contrasts() if inspect.isclass(contrasts) else contrasts
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        coding = np.asarray(contrasts.get_coding_matrix(levels), dtype=float)
        fields = contrasts.get_coding_column_names(levels)
    except (ValueError, TypeError, IndexError) as error:
        raise ValueError(f"cannot apply the contrasts of {name!r}: {error}") from None
    pattern = contrasts.get_factor_format(levels)
    return coding, [pattern.format(name=name, field=level_name(field)) for field in fields]


def places_of(values: pd.Series, levels: Sequence[str]) -> Ints:
    """The number of each value's level, or −1 if it has none."""
    places = {level: place for place, level in enumerate(levels)}
    seen, distinct = pd.factorize(values, use_na_sentinel=False)
    found = [places.get(level_name(value), -1) for value in distinct.tolist()]
    return np.array(found, dtype=np.int64)[seen]


def codes_of(name: str, values: pd.Series, levels: Sequence[str], rows: pd.Index) -> Ints:
    """The number of each value's level, which it must have."""
    codes = places_of(values, levels)
    if (codes < 0).any():
        row = int(codes.argmin())
        raise ValueError(
            f"{name!r} has the unseen level {level_name(values.iloc[row])!r} in row {rows[row]}. "
            f"Its levels are {listed(levels)}"
        )
    return codes
