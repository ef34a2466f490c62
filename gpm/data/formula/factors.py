"""Factors: their levels and contrasts, and the text that must not be taken for one."""

import inspect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed
from gpm.data import advice, limits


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


def refuse_identifier(name: str, levels: int, rows: int, declared: bool) -> None:
    if levels > 2 and (levels == rows or (levels > rows / 2 and not declared)):
        escape = f". {advice.as_factor(name)}" if levels < rows else ""
        raise ValueError(
            f"{name!r} has {levels:,} different values in {rows:,} rows, like an identifier. "
            f"Leave it out: {advice.excluded([name])}{escape}"
        )


def refuse_many_levels(name: str, counts: Counter[Any]) -> None:
    cure = (
        f". If it identifies rows, exclude it. If it groups them, write (1|{name}) in its place, "
        "or list it in always. Either needs normal errors and the rows in memory, and works for "
        "one such factor, outside any interaction"
    )
    limits.refuse_over(limits.MOST_LEVELS, len(+counts), f"levels of {name!r}", cure)


def levels_of(name: str, labels: Labels, counts: Counter[Any]) -> list[Any]:
    """The levels that occur, the reference level first."""
    refuse_identifier(name, len(+counts), counts.total(), labels.declared)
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
