"""Numbers as people write them: with either decimal mark, groups of digits, money and units."""

import re
import shlex
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags
from gpm.data import advice
from gpm.data.text.cells import (
    ARROW_TEXT,
    MONEY,
    Cells,
    Conventions,
    extracted,
    matches,
    plain,
    replaced,
)

_PARTS = (
    r"^(?P<bound>[<>=≤≥~ ]*)(?P<open>\(?)(?P<sign>[-+]?) ?"
    rf"(?P<money>(?:{MONEY})?) ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>(?:[eE][-+]?\d+)?)(?P<last>-?)(?P<space> ?)"
    r"(?P<unit>(?:[%‰°$€£¥₹\pL][\pL\pN/°%^·.]{0,11}(?: \pL{1,8})?)?)(?P<close>\)?)(?P<star>\**)$"
)
_UNSPACED_UNITS = (
    r"[%‰°$€£¥₹].*|[kmμn]?[gls]|[kcmμn]?m|lbs?|oz|ft|in|mi|min|h|hrs?|yrs?|k|bn|[kmgt]b"
)
"""Other letters right after a digit, as in 1st or 2b, make a label unless all are the same."""
_MOST_CODES = 20


@cache
def digits_pattern(decimal: str, thousands: str | None = None) -> str:
    """Groups have three digits, or two as in India, so the date 23.01.2020 is no number."""
    marks = [thousands.strip() or " "] if thousands else sorted({*".,' "} - {decimal})
    grouped = [
        rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{2,3}})*[{mark}]\d{{3}}" for mark in map(re.escape, marks)
    ]
    return rf"(?:{'|'.join(grouped)}|\d*)(?:{re.escape(decimal)}\d*)?".replace("\\ ", " ")


@dataclass(frozen=True)
class Quantity:
    decimal: str
    thousands: str | None
    unit: str
    """As it is compared: in lower case and in the singular."""
    example: str = ""

    def parse(self, texts: pd.Series) -> pd.Series:
        parts = _parts(texts)
        unit = _units(parts)
        fits = _fit(parts, self.decimal, self.thousands) & matches(unit, f"|{_escaped(self.unit)}")
        parts = parts[fits]
        digits = replaced(parts.digits, f"[^0-9{re.escape(self.decimal)}]", "")
        numbers = (digits.str.replace(self.decimal, ".", regex=False) + parts.power).astype(float)
        return numbers.where(~_are_negative(parts), -numbers).reindex(texts.index)

    def told(self, name: str) -> str:
        if not self.example:
            return ""
        value = self.parse(pd.Series([self.example], dtype=ARROW_TEXT)).iloc[0]
        return f"read {name!r} as numbers ({self.example!r} is {value:.15g})"


def quantity_of(name: str, cells: Cells, conventions: Conventions) -> Quantity | None:
    """None for labels. A column that is mostly a quantity, but cannot be read, is an error."""
    few, cells = len(cells.texts) <= _MOST_CODES, cells.by_shape()
    parts = _parts(cells.texts)
    alike, units = parts.digits.notna().to_numpy(bool), _units(parts)
    if not cells.half(alike) or _are_labels(parts[alike], units[alike]):
        return None
    if few and _are_bands(cells):
        return None
    marks = [conventions.decimal] if conventions.decimal else [".", ","]
    fits = {mark: _fit(parts, mark, conventions.thousands) for mark in marks}
    decimal = max(marks, key=lambda mark: fits[mark].sum())
    if not fits[decimal].all():
        stray = cells.texts[int(fits[decimal].argmin())]
        if re.fullmatch(r"[-+]?\d+([.,' ]\d+)+", stray):
            cure = "Correct it, or check the options --decimal and --thousands"
        else:
            cure = f"Correct it or, if it marks a gap in a file, pass {_as_missing(stray)}"
        example = cells.example(~fits[decimal])
        raise ValueError(f"{name!r} looks numeric, but {example}. {cure}. {advice.as_factor(name)}")
    if sum(fit.all() for fit in fits.values()) > 1:
        decimal = _settled_decimal(name, cells, parts, conventions)
    if conventions.typed and _may_be_codes(cells, few):
        raise ValueError(
            f"{name!r} has whole numbers stored as labels, such as {cells.texts[0]!r}. Convert it "
            f"with pandas.to_numeric. {advice.as_factor(name)}"
        )
    unit = (
        pd.Series(cells.counts)
        .groupby(units.to_numpy(), sort=False)
        .sum()
        .drop("", errors="ignore")
    )
    usual = str(unit.idxmax()) if len(unit) else ""
    odd = ~matches(cells.texts, r"[-+]?\d*\.?\d*(?:[eE][-+]?\d+)?") | (decimal != ".")
    shown = odd & (units == usual).to_numpy(bool)
    example = cells.texts[int(shown.argmax())] if odd.any() or conventions.typed else ""
    quantity = Quantity(decimal, conventions.thousands, usual, example)
    if usual:
        _refuse_mixed_units(name, cells, quantity, units, bool(parts.money.str.len().any()))
    return quantity


def _parts(texts: pd.Series) -> pd.DataFrame:
    return extracted(plain(texts), _PARTS)


def _are_negative(parts: pd.DataFrame) -> Flags:
    """A last dash is a minus in 35-, but not in 5-year, nor in the price 35.-."""
    negative, dashed = ~matches(parts.open + parts.sign + parts.inner, r"\+*"), parts["last"] == "-"
    if dashed.any():
        is_hyphen = matches(parts.space + parts.unit, r"\pL.*") | matches(parts.digits, r".*\.")
        negative |= dashed.to_numpy(bool) & ~is_hyphen
    return negative


def _units(parts: pd.DataFrame) -> pd.Series:
    units = (parts.money + parts.unit).str.lower()
    return replaced(units, r"^(\pL{2,})s$", r"\1")


def _escaped(unit: str) -> str:
    return re.sub(r"([$.^])", r"\\\1", unit)


def _fit(parts: pd.DataFrame, decimal: str, thousands: str | None) -> Flags:
    brackets = matches(parts.bound + parts.open + parts.close + parts.star, r"|\(\)")
    return brackets & matches(parts.digits, digits_pattern(decimal, thousands))


def _are_labels(parts: pd.DataFrame, units: pd.Series) -> bool:
    """Such as 1st and 2nd, 1a and 1b, or "1 poor", "2 fair" and "3 good"."""
    named = ~matches(units, f"|{_UNSPACED_UNITS}")
    if units.nunique() == 1 or not named.any():
        return False
    unspaced = named & matches(parts.space + parts.money, "")
    return bool(unspaced.any() or (named.all() and units.is_unique and len(units) > 2))


def _are_bands(cells: Cells) -> bool:
    """Such as <25, 25-34 and >34. Bounds beside numbers, with no range, are limits of detection."""
    texts = plain(cells.texts)
    bounds, ranges = matches(texts, "[<>≤≥].*"), matches(texts, r".*\d\pL* ?(?:-|to) ?\D?\d.*")
    banded = bounds | ranges
    return bool(banded.sum() > 1 and (bounds.all() or (ranges.any() and banded.mean() >= 0.5)))


def _settled_decimal(name: str, cells: Cells, parts: pd.DataFrame, conventions: Conventions) -> str:
    """For a column that fits both marks. 1.234 is a small number unless something says not."""
    if conventions.usual_decimal:
        return conventions.usual_decimal
    commas = matches(parts.digits, ".*,.*")
    if commas.any() and not matches(parts.money, ".*[$£¥₹]").any():
        raise ValueError(
            f"{name!r} can be read in two ways: {cells.example(commas)}. Say what the comma is, "
            "with --thousands , or --decimal , (options of read_table too)"
        )
    return "."


def _may_be_codes(cells: Cells, few: bool) -> bool:
    return bool(matches(cells.texts, r"\d+").all() and (few or matches(cells.texts, r"0\d+").any()))


def _refuse_mixed_units(
    name: str, cells: Cells, quantity: Quantity, units: pd.Series, money: bool
) -> None:
    """A bare number counts as one in the unit if it is of the same size as those that have it."""
    values = quantity.parse(cells.texts).to_numpy()
    usual = (units == quantity.unit).to_numpy(bool)
    sizes = np.abs(values)
    near = (sizes >= sizes[usual].min() / 2) & (sizes <= 2 * sizes[usual].max())
    odd = ~usual & ~(sizes == 0) & (np.isnan(values) if money else ~near | (quantity.unit == "%"))
    if odd.any():
        raise ValueError(
            f"{name!r} mixes units: {cells.example(usual)}, and {cells.example(odd)}. Convert it "
            f"to one unit, drop that value with {_as_missing(cells.texts[int(odd.argmax())])}, or "
            f"leave the column out: {advice.excluded([name])}. {advice.as_factor(name)}"
        )


def _as_missing(text: str) -> str:
    return f"--missing NA {shlex.quote(text)} --drop-missing"
