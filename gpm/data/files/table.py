"""Reading a table from a file of any kind."""

import codecs
import csv
import gzip
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics import validate
from gpm.basics.messages import listed
from gpm.data import limits
from gpm.data.columns import match_name
from gpm.data.files import binary, observations
from gpm.data.files.delimited import Options, Sheet, parse
from gpm.data.files.descriptives import descriptives_in, group_tables_in
from gpm.data.files.sources import ParquetSource
from gpm.data.text.cells import GAPS, MISSING, Cells, Conventions, is_text
from gpm.data.text.readings import OVERRULED, measure_of, read, tell
from gpm.data.text.times import DATE_ORDERS

MOST_BYTES = 2_000_000_000
_PARQUET = (".parquet", ".pq")
_DETECTION: dict[str, Any] = {
    "include_encodings": ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"),
    "max_bytes": 32_000_000,
}
"""Among all code pages, a table that is mostly digits has too few letters to choose from."""


def read_table(
    path: str | Path,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    sheet: str | None = None,
    skip_rows: int | None = None,
    header: bool = True,
    date_order: str | None = None,
    as_text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read Parquet, a workbook, a Stata, SPSS or SAS file or, under any other suffix, text.

    Titles, footnotes and totals are left out, text that is a quantity or a date is converted, and
    one logged line says so. An option that is given wins over any guess. The columns in `as_text`
    become factors of their cells as written.
    """
    return read_file(**locals())


def read_file(path: str | Path, *, for_model: bool = False, **given: Any) -> pd.DataFrame:
    """`for_model` leaves as text what a model would read in the same way.

    The model then reads only the columns that it uses, and new rows as it read these. The table's
    attrs hold its `usual_decimal`, to be given for a file of new rows that is too short to show it.
    """
    path, options = Path(path).expanduser(), _options(**given)
    try:
        found = _sheet(path, options, given.get("sheet"), given.get("encoding"), for_model)
        for name in options.as_text:
            if (column := match_name(name, found.table.columns)) in found.table:
                found.table[column] = found.table[column].astype("category")
            elif for_model:  # The options also serve a file of new rows, with fewer columns.
                found.notes.append(f"found no column {name!r} to keep as text")
            else:
                raise ValueError(f"as_text names {name!r}, but it has {listed(found.table)}")
    except UnicodeError as error:
        tried = given.get("encoding") or getattr(error, "encoding", "readable")
        cause = (
            f"it is not {tried} text. Set the encoding option, as in --encoding cp1252. Unpack "
            "an archive other than .gz, and save data of another format as CSV or Parquet"
        )
    except FileNotFoundError:
        cause = "there is no such file"
    except (ValueError, OSError, EOFError, csv.Error, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error)
    else:
        tell(found.notes, f"In {path.name}: ")
        if for_model and found.conventions.usual_decimal:
            found.table.attrs["usual_decimal"] = found.conventions.usual_decimal
        return found.table
    raise ValueError(f"cannot read {path}: {cause}")


def needs_streaming(path: Path) -> bool:
    """Whether `path` is Parquet data, in a file or a folder, that is too large for `read_table`."""
    if not _is_parquet(path):
        return False
    rows, columns = ParquetSource(path).shape
    return rows > limits.MOST_ROWS or rows * columns > limits.MOST_CELLS


def _is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _PARQUET


def _options(**given: Any) -> Options:
    separator, decimal, thousands = map(given.get, ("separator", "decimal", "thousands"))
    for name, mark in {"separator": separator, "decimal": decimal, "thousands": thousands}.items():
        if mark is not None and not (isinstance(mark, str) and len(mark.encode()) == 1):
            raise ValueError(f"{name} must be one ASCII character; got {mark!r}")
    if thousands and thousands == decimal:
        raise ValueError(f"decimal and thousands must differ; both are {decimal!r}")
    if thousands and not decimal:
        decimal = "," if thousands == "." else "." if thousands == "," else None
    if (skip_rows := given.get("skip_rows")) is not None:
        validate.count("skip_rows", skip_rows, least=0)
    if (date_order := given.get("date_order")) is not None:
        validate.choice("date_order", date_order, DATE_ORDERS)
    missing, as_text = given.get("missing"), _texts(given.get("as_text", ()))
    marks, gaps = (MISSING, GAPS) if missing is None else (_texts(missing),) * 2
    conventions = Conventions(
        decimal, thousands, date_order, gaps, given.get("usual_decimal"), typed=False
    )
    return Options(
        separator, skip_rows, given.get("header", True), ["", *marks], as_text, conventions
    )


def _texts(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _sheet(
    path: Path, options: Options, sheet: str | None, encoding: str | None, for_model: bool
) -> Sheet:
    if _is_parquet(path):
        return Sheet(ParquetSource(path).read(), options.conventions)
    limits.refuse_over(MOST_BYTES, path.stat().st_size, "bytes")
    suffix = path.suffix.lower()
    if suffix in binary.STATISTICAL:
        chosen = [] if options.conventions.gaps is GAPS else options.missing[1:]
        table, notes = binary.read_statistical(path, encoding, chosen)
        return Sheet(table, options.conventions, notes)
    if suffix in binary.WORKBOOKS:
        text, notes = binary.sheet_as_text(path, sheet)
        found = parse(text.encode(), replace(options, separator=","), ",", own_decimal=".")
    else:
        content, notes = _utf8(path, encoding)
        spaced = not {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}
        found = parse(content, options, ",;\t| " if spaced else ",;\t|")
    found.notes[:0] = notes
    _tidy(found, options, for_model)
    return found


def _utf8(path: Path, encoding: str | None) -> tuple[bytes, list[str]]:
    """A text file's content in UTF-8, with lines that end in a line feed."""
    import chardet

    is_packed = path.suffix.lower() == ".gz"
    with (gzip.open if is_packed else open)(path, "rb") as file:
        content = file.read(MOST_BYTES + 1 if is_packed else -1)
    limits.refuse_over(MOST_BYTES, len(content), "or more bytes")
    codec = encoding or chardet.detect(content, **_DETECTION)["encoding"] or "utf-8"
    try:
        if codecs.lookup(codec).name != "utf-8":
            content = content.decode(codec).encode()
    except LookupError:
        raise ValueError(f"{encoding!r} is not a known encoding") from None
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\0" in content:  # padding, as in fixed-width exports, unless it is in the first line too
        if b"\0" in content.partition(b"\n")[0]:
            raise UnicodeError
        content = content.replace(b"\0", b"")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    is_guess = not (encoding or "utf" in codec.lower() or content.isascii())
    return content, [f"read the text as {codec}"] if is_guess else []


def _tidy(sheet: Sheet, options: Options, for_model: bool) -> None:
    """Keep the rows that are observations, and read the text that is a quantity."""
    table = sheet.table
    literal = [match_name(name, table.columns) for name in options.as_text]
    names = [
        name for name, dtype in table.dtypes.items() if dtype.kind == "O" and is_text(table[name])
    ]
    for name in names:
        table[name] = _trimmed(table[name], [""] if name in literal else options.missing)
    names = [name for name in names if name not in literal]
    if (empty := table.isna().to_numpy(bool).all(axis=1)).any():
        table = table[~empty]
    if table.empty:
        raise ValueError("it has no rows of data under a header")
    table = _without_remarks(sheet, table, names, literal)
    labels = observations.labelled_summaries(table)
    # A label such as "Total" among years must not keep them from being read.
    trial = (
        table.assign(
            **{name: table[name].mask(table[name].isin([*labels.values()])) for name in names}
        )
        if labels
        else table
    )
    converted, clauses = _converted(trial, names, sheet.conventions, for_model and not labels)
    described = {at: observations.label_of(table, at) for at in descriptives_in(converted)}
    if totals := observations.summaries_in(converted, labels) | described:
        rows = (label or f"row {at + 1}" for at, label in sorted(totals.items()))
        sheet.notes.append(f"left out the totals in {listed(rows, 4)}")
    if totals or labels:
        table = table[~np.isin(np.arange(len(table)), list(totals))]
        converted, clauses = _converted(table, names, sheet.conventions, for_model)
    sheet.table = converted
    sheet.notes += clauses


def _without_remarks(
    sheet: Sheet, table: pd.DataFrame, names: list[str], literal: list[str]
) -> pd.DataFrame:
    """Leave out notes, rows that are commented out, and further tables that sum up the first."""
    notes = observations.notes_in(table)
    comments, doubtful = (rows & ~notes for rows in observations.commented_out(table, literal))
    for rows, clause in [
        (notes, "left out {:,} of the rows as notes"),
        (comments, "left out {:,} of the rows as commented out"),
        (doubtful, "kept {:,} of the rows as data, though they start with '#'"),
    ]:
        if rows.any():
            sheet.notes.append(f"{clause.format(rows.sum())}: {_shown(table[rows])}")
    kept = ~(notes | comments)
    table, parts = table[kept], notes.cumsum()[kept]
    if starts := (np.flatnonzero(np.diff(parts)) + 1).tolist():
        converted, _ = _converted(table, names, sheet.conventions, for_model=False)
        if places := group_tables_in(converted, starts):
            shown = _shown(table.iloc[places])
            sheet.notes.append(f"left out {len(places):,} rows of statistics by group: {shown}")
            table = table[~np.isin(np.arange(len(table)), places)]
        if resumed := [start for start in starts if start not in places]:
            shown = _shown(table.iloc[resumed[:1]])
            sheet.notes.append(f"took the rows below a note as observations, from {shown}")
    return table


def _shown(rows: pd.DataFrame) -> str:
    return listed(" ".join(map(str, row.dropna()))[:40] for _, row in rows[:3].iterrows())


def _trimmed(values: pd.Series, missing: list[str]) -> pd.Series:
    text = values.str.strip()
    return text.mask(text.isin(missing))


def _converted(
    table: pd.DataFrame, names: list[str], conventions: Conventions, for_model: bool
) -> tuple[pd.DataFrame, list[str]]:
    """A column in doubt stays text. A model that uses it says why, with all its other faults."""
    table, clauses = table.copy(deep=False), []
    for name in names:
        cells = Cells.of(table[name])
        try:
            reading = measure_of(name, cells, conventions)
        except ValueError as error:
            clauses += [] if for_model else [f"kept a column as text: {error}"]
            if _unaided(name, cells):
                table.attrs[OVERRULED] = table.attrs.get(OVERRULED, {}) | {name: str(error)}
            continue
        if reading and not (for_model and reading.told(name) and reading == _unaided(name, cells)):
            table[name] = read(name, table[name], reading, conventions.gaps).array
            clauses.append(reading.told(name))
            if (marks := cells.texts[cells.texts.isin(conventions.gaps)]).size:
                clauses.append(f"took {listed(marks)} in {name!r} as missing")
    return table, clauses


def _unaided(name: str, cells: Cells) -> object:
    with suppress(ValueError):
        return measure_of(name, cells, Conventions())
    return None
