"""Dates, times of day and durations."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags
from gpm.data import advice
from gpm.data.text.cells import (
    ARROW_TEXT,
    SAMPLED,
    Cells,
    Conventions,
    extracted,
    matches,
    plain,
    replaced,
)

DATE_ORDERS = ("dmy", "mdy", "ymd")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DATE = re.compile(
    "|".join(
        [
            rf"(?:{_WEEKDAY})?\d{{4}}[-/.]\d\d?[-/.]\d",
            rf"(?:{_WEEKDAY})?\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?(?:$|,? \d)",
            r"(?:19|20)\d\d[-/][01]\d$|\d\d?/(?:19|20)\d\d$",
            rf"(?:\w+,? )?\d+\w*[-/. ]*{_MONTH}[a-z]*[-/., ]*\d\d",
            rf"(?:\w+,? )?{_MONTH}[a-z]*[-/. ]+(?:\d+\w*,? \d\d|(?:19|20)\d\d$)",
            rf"{_MONTH}-\d\d$",
        ]
    ),
    re.IGNORECASE,
)
_DAY_OF_YEAR = re.compile(rf"\d\d?[- ]{_MONTH}$", re.IGNORECASE)
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[^APap]*)?"
_TIME = re.compile(r"-?(?:\d+ days?,? )?\d+:\d\d")
_CLOCK = (
    r"^(?P<sign>-?)(?:(?P<days>\d+) days?,? )?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>(?:[ap]m)?)$"
)
_FORMATS = {
    "ymd": ("%Y %m %d", "%y %m %d"),
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    None: ("%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%b %Y", "%b %y", "%Y %m", "%m %Y"),
}


@dataclass(frozen=True)
class Durations:
    """A time of day counts from midnight."""

    def parse(self, texts: pd.Series) -> pd.Series:
        parts = extracted(replaced(plain(texts).str.lower(), r"([ap])\.m\.", r"\1m"), _CLOCK)
        days, hours, minutes, seconds = (
            replaced(parts[unit], "^$", "0").to_numpy(object, na_value="nan").astype(float)
            for unit in ("days", "hours", "minutes", "seconds")
        )
        hours = np.where(matches(parts.half, ".m"), hours % 12, hours) + 12 * matches(
            parts.half, "pm"
        )
        total = ((24 * days + hours) * 60 + minutes) * 60 + seconds
        total[matches(parts.sign, "-")] *= -1
        return pd.Series(pd.to_timedelta(total, unit="s"), texts.index)

    def told(self, name: str) -> str:
        return f"read {name!r} as times, in days"


@dataclass(frozen=True)
class Dates:
    format: str | None
    """For the date alone, with spaces between its parts. None for ISO 8601."""
    example: str = ""

    def parse(self, texts: pd.Series) -> pd.Series:
        texts = plain(texts)
        if self.format is None:
            iso = texts.where(matches(texts, _ISO)).to_numpy(object, na_value=None)
            dates = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce")
            return pd.Series(dates.tz_localize(None), texts.index)
        parts = extracted(texts.str.lower(), r"^(?P<date>.*?)(?:,? (?P<time>\d\d?:\d\d.*))?$")
        dates = parts.date
        for pattern, replacement in {
            f"^{_WEEKDAY}": "",
            r"(\d)(?:st|nd|rd|th)": r"\1",
            f"({_MONTH})[a-z]*": r" \1 ",
            "[-/., ]+": " ",
        }.items():
            dates = replaced(dates, pattern, replacement)
        days = pd.to_datetime(
            dates.str.strip().to_numpy(object), format=self.format, errors="coerce"
        )
        return Durations().parse(replaced(parts.time, "^$", "0:00")) + days

    def told(self, name: str) -> str:
        if not self.example:
            return ""
        date = self.parse(pd.Series([self.example], dtype=ARROW_TEXT)).iloc[0]
        return f"read {name!r} as dates ({self.example!r} is {date.day} {date:%B %Y})"


def times_of(name: str, cells: Cells, conventions: Conventions) -> Dates | Durations | None:
    """None if the column has neither. One that mostly has them, but cannot be read, is an error."""
    if cells.mostly(_DATE):
        return _dates_of(name, cells, conventions)
    if cells.mostly(_DAY_OF_YEAR):
        yearless = cells.example(matches(cells.texts, f"(?i){_DAY_OF_YEAR.pattern}"))
        raise ValueError(
            f"{name!r} has dates without a year: {yearless}. Write them as 2024-12-31. "
            f"{advice.as_factor(name)}"
        )
    if not cells.mostly(_TIME):
        return None
    # 59:30 beside 1:02:03 has no hours.
    short = matches(cells.texts, r"\d+:\d\d") & ~matches(cells.texts, r"(?:[01]\d|2[0-3]):\d\d")
    stray = Durations().parse(cells.texts).isna() | (short & matches(cells.texts, ".*:.*:.*").any())
    _refuse_stray(name, "times", "08:30 or 08:30:15", cells, stray.to_numpy())
    return Durations()


def _dates_of(name: str, cells: Cells, conventions: Conventions) -> Dates:
    if matches(plain(cells.texts), _ISO).all():
        best = Dates(None, cells.texts[0] if conventions.typed else "")
        stray = best.parse(cells.texts).isna().to_numpy()
        _refuse_stray(name, "dates", "2024-12-31", cells, stray)
        return best
    sample = cells.texts[:SAMPLED]
    found = {
        Dates(format, cells.texts[0]): order
        for order, formats in _FORMATS.items()
        for format in formats
        if _is_possible(order, format, cells.texts[0], conventions.date_order)
    }
    counts = {dates: dates.parse(sample).count() for dates in found}
    parsed = {one: one.parse(cells.texts) for one in found if counts[one] == max(counts.values())}
    best = max(parsed, key=lambda dates: parsed[dates].count())
    _refuse_stray(name, "dates", "2024-12-31", cells, parsed[best].isna().to_numpy())
    rivals = [
        one
        for one, dates in parsed.items()
        if dates.notna().all() and (dates != parsed[best]).any()
    ]
    if rivals:
        differ = (parsed[rivals[0]] != parsed[best]).to_numpy()
        options = " or ".join(f"--date-order {found[one]}" for one in (best, *rivals))
        raise ValueError(
            f"{name!r} has dates as text that can be read in two ways, day first or month first: "
            f"{cells.example(differ)}. For a file, pass {options} (date_order in read_table). "
            "In a data frame, convert it with pandas.to_datetime"
        )
    return replace(
        best, example=cells.texts[int(np.argmax(parsed[best].dt.day != parsed[best].dt.month))]
    )


def _is_possible(order: str | None, format: str, example: str, chosen: str | None) -> bool:
    """Nobody writes the month first with dots, or a short year first without dashes."""
    if order is None or format == "%Y %m %d" or order == chosen:
        return True
    between = re.sub(r"^\D*\d+", "", example)[:1]
    return not chosen and {"dmy": True, "mdy": between != ".", "ymd": between == "-"}[order]


def _refuse_stray(name: str, kind: str, form: str, cells: Cells, stray: Flags) -> None:
    if stray.any():
        raise ValueError(
            f"{name!r} has {kind} as text, but {cells.example(stray)}, which does not fit the "
            f"others. Write them all as {form}. {advice.as_factor(name)}"
        )
