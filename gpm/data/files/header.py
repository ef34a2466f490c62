"""Which of a text file's first records is the header, and what they show of its numbers."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from gpm.data.text.cells import NUMERAL
from gpm.data.text.quantities import digits_pattern

_LONGEST_PREAMBLE = 50
_DIGITS = re.compile(r"[-+−($€£ ]*(\d[\d.,]*\d)[)%€ ]*")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})*")


class Record(NamedTuple):
    line: int
    """Counted from 1. A line break inside quotes does not count."""
    cells: list[str]

    @property
    def is_wordy(self) -> bool:
        return not any(map(NUMERAL.match, self.cells))

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.cells))


def header_place(records: Sequence[Record], missing: Collection[str]) -> int:
    """The first record that is about as full as the data, unless a fuller line of words follows.

    That passes over titles, comments and lines such as "Exported:,2024-05-06".
    """
    fills = [sum(cell not in missing for cell in record.cells) for record in records]
    typical = sorted(fills)[3 * len(fills) // 4]
    longest = max(len(record.cells) for record in records[len(records) // 2 :])
    least = max(typical - 1, min(typical, 2))
    place = next((at for at, fill in enumerate(fills) if least <= fill <= longest), 0)
    if all(record.is_wordy for record in records[place + 1 :]):
        return place
    for later in range(place + 1, min(place + _LONGEST_PREAMBLE, len(records) - 1)):
        before = records[later - 1]
        set_apart = before.text.startswith("#") or before.line + 1 < records[later].line
        follows_title = later == place + 1 and set_apart and fills[later] >= fills[place]
        if records[later].is_wordy and (follows_title or fills[later] > max(fills[place:later])):
            place = later
    # The lower line of a header in two lines may have few names.
    has_names = place and fills[place - 1] >= min(typical - 1, 2)
    if has_names and is_data(records[place], records[place + 1 :]):
        return place - 1
    return place


def names_of(records: Sequence[Record], place: int) -> list[str]:
    """The header's cells. A blank one takes its name from a line of names right above."""
    header, above = records[place], records[place - 1]
    if above.line + 1 == header.line and above.is_wordy and sum(map(bool, above.cells)) > 1:
        uppers = [*above.cells, *[""] * len(header.cells)]
        used = [*map(any, _columns(records[place + 1 :])), *[False] * len(header.cells)]
        return [name or (uppers[at] if used[at] else "") for at, name in enumerate(header.cells)]
    return header.cells


def is_data(record: Record, body: Sequence[Record]) -> bool:
    """Whether it has numbers wherever the body has. Rising years or wavelengths are names."""
    numbers = []
    for cell, column in zip(record.cells, _columns(body[:20]), strict=False):
        if cell and 2 * sum(bool(NUMERAL.match(value)) for value in column) > len(column):
            if not NUMERAL.match(cell) or _shape(cell) not in {"9", *map(_shape, column)}:
                return False
            numbers.append(cell)
    try:
        steps = [float(second) - float(first) for first, second in pairwise(numbers)]
    except ValueError:
        return True
    in_order = min(steps, default=0) > 0 or (len(steps) > 3 and max(steps) < 0)
    whole = all(map(str.isdigit, numbers))
    return bool(numbers) and not (in_order and (len(steps) > 2 or whole))


def _shape(cell: str) -> str:
    return re.sub(r"[-+−]?\d[\d.,]*([eE][-+]?\d+)?", "9", cell)


def _columns(records: Sequence[Record]) -> list[tuple[str, ...]]:
    return list(zip_longest(*(record.cells for record in records), fillvalue=""))


def decimal_mark(records: Sequence[Record]) -> str | None:
    """The mark that some number must have, as 1,5 or 0.125 does, if none must have the other."""
    cells = {cell for record in records for cell in record.cells}
    numbers = [found[1] for cell in cells if (found := _DIGITS.fullmatch(cell))]
    point, comma = (
        set(filter(re.compile(digits_pattern(mark)).fullmatch, numbers)) for mark in ".,"
    )
    if bool(point - comma) == bool(comma - point):
        return None
    return "." if point - comma else ","


def doubtful_number(records: Sequence[Record], separator: str) -> tuple[int, str] | None:
    """The line and text of a number such as 12.500, if its point may well mark thousands.

    Files with semicolons come from lands of decimal commas, and a program that pads 12.500 would
    not write 987 in the same column.
    """
    for column in _columns(records):
        given = [cell for cell in column if NUMERAL.match(cell)]
        if all(map(_THOUSANDS.fullmatch, given)) and (dotted := [c for c in given if "." in c]):
            padded = len(dotted) < len(given) and any(cell.endswith("0") for cell in dotted)
            if padded or separator == ";":
                return records[column.index(dotted[0])].line, dotted[0]
    return None
