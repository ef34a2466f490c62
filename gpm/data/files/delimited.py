"""From delimited text to named columns, each of plain numbers or of text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import pandas as pd

from gpm.basics.messages import listed
from gpm.data import limits
from gpm.data.columns import match_name, refuse_repeated
from gpm.data.files.header import (
    Record,
    decimal_mark,
    doubtful_number,
    header_place,
    is_data,
    names_of,
)
from gpm.data.text.cells import NUMERAL, Conventions

_HEAD_BYTES = 200_000
_HEAD_RECORDS = 1_000
_FEWEST_HEAD_LINES = 8
_SNIFFED_CHARACTERS = 8_192
_SNIFFED_LINES = 60
_PIECE_CELLS = 400_000
_MANY_COLUMNS = 500
_LONGEST_FOOTNOTE = 10
_NUMPY_NUMBER = re.compile(r"-?\d\.\d{18}e[-+]\d+|nan")
_LAYOUT_ADVICE = "Correct the file, or check the options --skip-rows and --separator"


@dataclass(frozen=True)
class Options:
    separator: str | None
    skip_rows: int | None
    header: bool
    missing: list[str]
    as_text: Sequence[str]
    conventions: Conventions


@dataclass
class Sheet:
    """A table on its way from a file, and what has been done to it."""

    table: pd.DataFrame
    conventions: Conventions
    notes: list[str] = field(default_factory=list)


def parse(
    content: bytes, options: Options, separators: str, own_decimal: str | None = None
) -> Sheet:
    """`separators` are those possible. `own_decimal` is the mark of a workbook's own numbers."""
    head, skip, notes = _head(content, options.skip_rows or 0), options.skip_rows or 0, []
    separator = options.separator or _separator(head, skip, separators)
    records = [record for record in islice(_records(head, separator), skip, None) if record.text]
    records = records[:_HEAD_RECORDS]
    if len(records) <= options.header:
        raise ValueError("it has no rows of data under a header")
    place = header_place(records, options.missing) if options.skip_rows is None else 0
    if place:
        notes.append(
            f"left out {listed((one.text[:40] for one in records[:place]), 2)} above the table"
        )
    body = records[place + options.header :]
    if not body:
        raise ValueError("it has no rows of data under a header")
    if options.header:
        if options.skip_rows is None and is_data(records[place], body):
            raise ValueError(
                f"it seems to have no header: line {records[place].line} holds data, "
                f"{listed(records[place].cells, 4)}. Add a line of names, or pass --no-header "
                "(header=False) to call the columns x1, x2, …. If these are the names, pass "
                f"--skip-rows {records[place].line - 1}"
            )
        names = _with_row_labels(names_of(records, place), body, separator)
    else:
        names = [f"x{number + 1}" for number in range(len(body[0].cells))]
    content, footnotes = _without_footnotes(content, separator, len(names))
    if footnotes:
        notes.append(f"left out {listed((line[:40] for line in footnotes), 2)} below the table")
        body = [
            one
            for one in body
            if not any(line.startswith(one.cells[0] or "\n") for line in footnotes)
        ] or body
    conventions = options.conventions
    if not (conventions.decimal or own_decimal):
        usual = _usual_decimal(body, separator, conventions.usual_decimal)
        conventions = replace(conventions, usual_decimal=usual)
        if conventions.usual_decimal == ",":
            notes.append("read commas as decimal marks")
    decimal = own_decimal or conventions.decimal or conventions.usual_decimal or "."
    table = _body(content, names, body, separator, decimal, options)
    if aside := _beside_the_table(table, names):
        cells = table[aside].stack().dropna()
        notes.append(f"left out {listed((str(cell)[:40] for cell in cells), 2)} beside the table")
        table, names = table.iloc[:, : aside[0]], names[: aside[0]]
    return Sheet(_named(table, names), conventions, notes)


def _head(content: bytes, skip: int) -> str:
    """The first lines, whole."""
    lines = io.BytesIO(content)
    first = b"".join(islice(lines, skip + _FEWEST_HEAD_LINES))
    return (first + lines.read(max(_HEAD_BYTES - len(first), 0)) + lines.readline()).decode()


def _separator(head: str, skip: int, separators: str) -> str:
    import clevercsv

    sample = "".join(islice(io.StringIO(head), skip, skip + _SNIFFED_LINES))
    if len(sample) > _SNIFFED_CHARACTERS:
        sample = sample[:_SNIFFED_CHARACTERS].rsplit("\n", 1)[0]
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(separators))
    if dialect is None:
        raise ValueError("its separator cannot be told. Pass --separator")
    return dialect.delimiter or ","  # A table of one column has none.


def _records(text: str, separator: str) -> list[Record]:
    lines = (line.strip() + "\n" if separator == " " else line for line in io.StringIO(text))
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [Record(line, [cell.strip() for cell in row]) for line, row in enumerate(rows, 1)]


def _with_row_labels(names: list[str], body: Sequence[Record], separator: str) -> list[str]:
    """R gives its row labels no place in the header. NumPy starts the header with "#"."""
    if separator == " " and names[0] == "#" and len(names) > len(body[0].cells):
        return names[1:]
    if names[0].startswith("# ") and all(_NUMPY_NUMBER.fullmatch(cell) for cell in body[0].cells):
        return [names[0].removeprefix("# "), *names[1:]]
    longer = [one.cells for one in body if len(one.cells) == len(names) + 1]
    is_labelled = len(names) > 1 and 2 * len(longer) > len(body) and any(one[-1] for one in longer)
    are_labels = len({one[0] for one in longer}) == len(longer) and not any(
        NUMERAL.match(one[0]) and not one[0].isdigit() and "." in one[0] for one in longer
    )
    return ["", *names] if is_labelled and are_labels else names


def _without_footnotes(content: bytes, separator: str, width: int) -> tuple[bytes, list[str]]:
    """Cut off a few last lines that an empty line sets apart, if none has the table's width."""
    lines = content[-_SNIFFED_CHARACTERS:].decode(errors="ignore").rstrip().split("\n")
    for count in range(min(_LONGEST_FOOTNOTE, len(lines) - 3), 0, -1):
        block = "\n".join(lines[-count:])
        if not lines[-count - 1].strip() and block.count('"') % 2 == 0:
            cells = [record.cells for record in _records(block, separator) if record.text]
            if all(len(row) != width and not NUMERAL.match(row[0]) for row in cells):
                return content[: content.rindex(block.encode())], [
                    line for line in lines[-count:] if line.strip()
                ]
    return content, []


def _usual_decimal(body: Sequence[Record], separator: str, expected: str | None) -> str | None:
    mark = decimal_mark(body) or expected
    if mark is None and (doubt := doubtful_number(body, separator)):
        raise ValueError(
            f"{doubt[1]!r} in line {doubt[0]} can be read in two ways. Say what the point is, with "
            "--decimal . or --thousands ."
        )
    return mark


def _body(
    content: bytes,
    names: list[str],
    body: Sequence[Record],
    separator: str,
    decimal: str,
    options: Options,
) -> pd.DataFrame:
    for record in body:
        if any(record.cells[len(names) :]) and not record.text.startswith("#"):
            raise ValueError(
                f"the header has {len(names):,} fields, and line {record.line} has "
                f"{len(record.cells):,}. {_LAYOUT_ADVICE}"
            )
    width = max(len(names), *(len(record.cells) for record in body))
    limits.refuse_oversized(1, width)
    literal = [
        names.index(match_name(name, names))
        for name in options.as_text
        if match_name(name, names) in names
    ]
    marks = {at: [""] if at in literal else options.missing for at in range(width)}
    settings = {
        "sep": r"\s+" if separator == " " else separator,
        "names": range(width),
        "skiprows": body[0].line - 1,
        "nrows": min(limits.MOST_CELLS // width, limits.MOST_ROWS) + 1,
        "skipinitialspace": True,
        "keep_default_na": False,
        "low_memory": False,
        "na_values": marks if literal else options.missing,
        "decimal": decimal,
    }
    try:
        # Pieces that fit in the processor's cache are parsed nearly twice as fast as the whole.
        rows, types = max(_PIECE_CELLS // width, _HEAD_RECORDS), dict.fromkeys(literal, str)
        with pd.read_csv(io.BytesIO(content), chunksize=rows, dtype=types, **settings) as pieces:
            table = pd.concat(pieces)
        objects = table.columns[table.dtypes == "object"]
        if mixed := [at for at in objects if "mixed" in pd.api.types.infer_dtype(table[at])]:
            types = dict.fromkeys(mixed, str)
            table[mixed] = pd.read_csv(io.BytesIO(content), dtype=types, **settings)[mixed]
    except pd.errors.ParserError as error:
        raise ValueError(
            f"{str(error).rpartition('error: ')[2].strip()}. {_LAYOUT_ADVICE}"
        ) from None
    limits.refuse_oversized(*table.shape)
    # A copy joins the columns into blocks, so that later steps need not visit each of them.
    return table.copy() if width > _MANY_COLUMNS else table


def _beside_the_table(table: pd.DataFrame, names: list[str]) -> list[int]:
    """The places of notes that an empty column sets apart from the last one with a name."""
    gap = 1 + max((place for place, name in enumerate(names) if name), default=len(names))
    used = table.iloc[:, gap:].notna().any()
    return used.index[used].tolist() if len(used) and not used.iloc[0] else []


def _named(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Name the columns. The one before the first name labels the rows."""
    names = names + [""] * (table.shape[1] - len(names))
    unnamed = [place for place, name in enumerate(names) if name in ("", f"Unnamed: {place}")]
    filled = [place for place in unnamed if table[place].notna().any()]
    if filled and filled[0] == min(set(range(len(names))) - set(unnamed), default=0) - 1:
        table = table.set_axis(pd.Index(table[filled.pop(0)], name="row"))
    for place in filled:
        rows = table[place].notna()
        if not table.loc[rows].iloc[:, 0].astype(str).str.startswith("#").all():
            raise ValueError(f"column {place + 1} has values but no name. {_LAYOUT_ADVICE}")
    table = table.drop(columns=unnamed)
    names = [names[place] for place in table.columns]
    refuse_repeated(names)
    return table.set_axis(names, axis="columns")
