"""Choosing how to read a column of text, and reading it. Files and data frames share this."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpm.basics.messages import log
from gpm.data.columns import match_name, native
from gpm.data.text.cells import (
    GAPS,
    NUMERAL,
    SAMPLED,
    Cells,
    Conventions,
    Reading,
    is_text,
    matches,
    stripped,
)
from gpm.data.text.quantities import quantity_of
from gpm.data.text.times import times_of

OVERRULED = "gpm_overruled"
"""In a table's attrs: the columns that read_table's options kept from being read, and why."""
_MOST_CLAUSES = 12
_PREFIXED = re.compile(r"-?(?P<prefix>[^\W\d_]{1,3}[./]{0,2})\s?-?(?P<number>\d[\d.,'\s]*)")
"""Such as R 100, which may be an amount in rand or the name of a road."""


@dataclass(frozen=True)
class Bands:
    """Labels such as 18-24 or 2nd, which stay as they are, but not in silence."""

    example: str
    prefix: str = ""
    """Letters before each number, which may be a currency."""

    def parse(self, texts: pd.Series) -> pd.Series:
        return texts.astype(object)

    def told(self, name: str) -> str:
        cure = f" (if they are amounts, take {self.prefix!r} off them)" if self.prefix else ""
        return (
            f"took {name!r} as a factor, as values such as {self.example!r} are not numbers{cure}"
        )


def measure_of(name: str, cells: Cells, conventions: Conventions) -> Reading | None:
    """How to read the column as numbers, dates or times. None for labels; an error in doubt."""
    cells = cells.where(~cells.texts.isin(["", *conventions.gaps]))
    if not matches(cells.texts[:SAMPLED], r".*\pN.*").any():
        return None
    if times := times_of(name, cells, conventions):
        return times
    return quantity_of(name, cells, conventions) if cells.mostly(NUMERAL) else None


def bands_of(cells: Cells) -> Bands | None:
    if len(cells.texts) < 3:
        return None
    if not cells.mostly(NUMERAL):
        return _amounts_of(cells)
    with_digits = [text for text in cells.texts if any(map(str.isdigit, text))]
    return Bands(min(with_digits, key=str.isdigit))


def _amounts_of(cells: Cells) -> Bands | None:
    """Numbers after the same few letters, unless they run on as the codes S1, S2, S3 do."""
    found = [one for text in cells.texts[:SAMPLED] if (one := _PREFIXED.fullmatch(text))]
    if not cells.mostly(_PREFIXED) or len({one["prefix"] for one in found}) != 1:
        return None
    numbers = [one["number"] for one in found]
    if all(map(str.isdecimal, numbers)) and np.ptp([*map(float, numbers)]) < 2 * len(cells.texts):
        return None
    return Bands(found[0][0], found[0]["prefix"])


def read(name: str, values: pd.Series, reading: Reading, gaps: Sequence[str] = GAPS) -> pd.Series:
    codes, distinct = pd.factorize(values)
    texts = stripped(distinct)
    parsed = reading.parse(texts)
    stray = np.append(parsed.isna() & ~texts.isin(["", *gaps]), False)[codes]
    if stray.any():
        row = int(stray.argmax())
        raise ValueError(
            f"{name!r} is not written as in the training data: "
            f"row {values.index[row]} has {values.iloc[row]!r}"
        )
    return pd.Series(parsed.array.take(codes, allow_fill=True), values.index)


def read_all(frame: pd.DataFrame, readings: Mapping[str, Reading]) -> pd.DataFrame:
    """A frame in which those of the columns that it has, and has as text, are read."""
    frame = frame.copy(deep=False)
    for name, reading in readings.items():
        values = frame.get(name := match_name(name, frame.columns))
        if isinstance(values, pd.Series) and is_text(values := native(values)):
            frame[name] = read(name, values, reading).array
    return frame


def tell(clauses: Sequence[str], subject: str = "") -> None:
    """Say in one line what was left out, merged or converted."""
    if clauses := [clause for clause in clauses if clause]:
        more = (
            [f"and {len(clauses) - _MOST_CLAUSES:,} more"] if len(clauses) > _MOST_CLAUSES else []
        )
        line = subject + "; ".join([*clauses[:_MOST_CLAUSES], *more])
        log.warning("%s.", line[0].upper() + line[1:])
