"""A column's distinct texts, and what is known beforehand about how they were written."""

import re
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpm.basics.arrays import Flags, Ints

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
GAPS = (
    *MISSING,
    *("-", "--", "–", "—", ".", "?", "na", "n.a.", "N.A.", "None", "none", "missing", "Null"),
    *("..", "...", "…", ":", "---", "\\N", "<NA>", "N/a", "Missing", "#NA", "(null)"),
    *("#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
"""In a quantity these mark a missing value. In a factor most of them could be a level."""
MONEY = (
    r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₦₱₪฿]|Rs\.?|Rp\.?|[kK]r\.?|Fr\."
    "|USD|EUR|GBP|CHF|AUD|CAD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|BRL|MXN|ZAR"
)
NUMERAL = re.compile(rf"[\s<>=≤≥~(+\-−–]*(?:{MONEY})?[\s\-−]*[.,]?\d")
"""The start of anything that may be a quantity."""
ARROW_TEXT = pd.ArrowDtype(pa.large_string())
"""Texts are kept in Arrow, whose patterns (RE2's) run without Python's loop."""
SAMPLED = 1_000
"""So many distinct texts are enough to tell what kind of column they come from."""
_PLAIN = {0xFF01 + step: 0x21 + step for step in range(94)} | str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u3000\u2019\u00b5", "--    '\u03bc"
)
"""For full-width characters, and typographic minus signs, spaces and apostrophes."""


@dataclass(frozen=True)
class Conventions:
    """The options of `read_table`, and what the rest of a file shows."""

    decimal: str | None = None
    thousands: str | None = None
    date_order: str | None = None
    gaps: tuple[str, ...] = GAPS
    usual_decimal: str | None = None
    """The mark that other columns use. Unlike `decimal`, it only settles a doubt."""
    typed: bool = True
    """Whether the source can hold numbers, so that digits stored as text may be meant as codes."""


class Reading(Protocol):
    def parse(self, texts: pd.Series) -> pd.Series:
        """The value of each text, and a missing value where it has none."""

    def told(self, name: str) -> str:
        """What is done to the column, for the log. Empty if that goes without saying."""


@dataclass(frozen=True, eq=False)
class Cells:
    texts: pd.Series
    counts: Ints
    rows: pd.Index
    """The first row that has each text."""

    @classmethod
    def of(cls, values: pd.Series) -> "Cells":
        codes, distinct = pd.factorize(values)
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return cls(stripped(distinct), np.bincount(codes + 1)[1:], values.index[first])

    def merged(self, other: "Cells", most: int) -> "Cells":
        """Those of both, or the first `most` of them."""
        texts = pd.concat([self.texts, other.texts], ignore_index=True)
        counts = np.append(self.counts, other.counts)
        # Texts that were alike only once stripped stay two, as they do in memory.
        twins = np.append(*(one.texts.groupby(one.texts).cumcount() for one in (self, other)))
        groups = pd.Series(counts).groupby([texts, twins], sort=False)
        both = Cells(texts, groups.transform("sum").to_numpy(), self.rows.append(other.rows))
        return both.where(groups.cumcount() == 0).where(slice(most))

    def by_shape(self) -> "Cells":
        """Of many texts, one for all those that differ only in their digits 1 to 9."""
        if len(self.texts) <= SAMPLED:
            return self
        shapes, _ = pd.factorize(replaced(self.texts, "[1-9]", "1"))
        counts = np.bincount(shapes, self.counts).astype(np.int64)
        return replace(self, counts=counts[shapes]).where(~pd.Index(shapes).duplicated())

    def where(self, kept: Any) -> "Cells":
        kept = kept if isinstance(kept, slice) else np.asarray(kept, dtype=bool)
        return Cells(self.texts[kept].reset_index(drop=True), self.counts[kept], self.rows[kept])

    def mostly(self, pattern: re.Pattern[str]) -> bool:
        """Whether half of the texts, or of the rows, start with the pattern."""
        sample = self.where(slice(SAMPLED))
        alike = np.array([bool(pattern.match(text)) for text in plain(sample.texts).tolist()])
        return sample.half(alike)

    def half(self, flags: Any) -> bool:
        flags = np.asarray(flags, dtype=bool)
        most_rows = 2 * self.counts[flags].sum() >= self.counts.sum()
        return bool(flags.any() and (2 * flags.sum() >= len(flags) or most_rows))

    def example(self, flags: Any) -> str:
        place = int(np.argmax(flags))
        return f"row {self.rows[place]} has {self.texts[place]!r}"


def is_text(values: pd.Series) -> bool:
    """Whether a column holds text that has not been declared a factor by a categorical type."""
    if values.dtype.kind not in "OU" or isinstance(values.dtype, pd.CategoricalDtype):
        return False
    kind = pd.api.types.infer_dtype(values)
    return kind == "string" or (kind.startswith("mixed") and any(type(v) is str for v in values))


def stripped(distinct: pd.Index) -> pd.Series:
    return pd.Series(distinct.astype(str), dtype=ARROW_TEXT).str.strip()


def plain(texts: pd.Series) -> pd.Series:
    if pc.all(pc.string_is_ascii(pa.array(texts)), min_count=0).as_py():
        return texts
    return pd.Series([text.translate(_PLAIN) for text in texts.tolist()], texts.index, texts.dtype)


def matches(texts: pd.Series, pattern: str) -> Flags:
    found = pc.match_substring_regex(pa.array(texts), f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False))


def replaced(texts: pd.Series, pattern: str, replacement: str) -> pd.Series:
    changed = pc.replace_substring_regex(pa.array(texts), pattern, replacement)
    return pd.Series(changed, texts.index, ARROW_TEXT)


def extracted(texts: pd.Series, pattern: str) -> pd.DataFrame:
    """A column for each named group, with missing values where the pattern does not match."""
    found = pc.extract_regex(pa.array(texts), pattern)
    parts = {group.name: pc.struct_field(found, group.name) for group in found.type}
    return pd.DataFrame(parts, texts.index, dtype=ARROW_TEXT)
