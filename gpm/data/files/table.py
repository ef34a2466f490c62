"""Reading tables from delimited text, Excel workbooks and Parquet files."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from gpm.basics import validate
from gpm.basics.messages import listed
from gpm.data import limits
from gpm.data.columns import refuse_repeated
from gpm.data.files.sources import ParquetSource

MOST_BYTES = 2_000_000_000
MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SNIFFED_CHARACTERS = 8192
_TOTALS_FROM_ROWS = 8
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
_LAYOUT_ADVICE = (
    "If there is a title above the header, set the skip-rows option; "
    "otherwise check the separator option"
)


def read_table(
    path: str | Path,
    *,
    separator: str | None = None,
    decimal: str = ".",
    thousands: str | None = None,
    encoding: str = "utf-8",
    missing: Sequence[str] = MISSING,
    sheet: str | None = None,
    skip_rows: int = 0,
) -> pd.DataFrame:
    """Read Parquet (a file or a folder), a workbook or, under any other suffix, delimited text.

    The header is the first row with content after `skip_rows`. Empty cells and those in `missing`
    are missing values. Empty rows are left out, ISO dates become dates, and a first column without
    a name becomes the index. Text may be compressed, as ".gz".
    """
    path = Path(path).expanduser()
    validate.count("skip_rows", skip_rows, least=0)
    for name, mark in {"separator": separator, "decimal": decimal, "thousands": thousands}.items():
        if mark is not None and not (isinstance(mark, str) and len(mark.encode()) == 1):
            raise ValueError(f"{name} must be one ASCII character; got {mark!r}")
    if thousands == decimal:
        raise ValueError(f"decimal and thousands must differ; both are {decimal!r}")
    marks = ["", missing] if isinstance(missing, str) else ["", *missing]
    try:
        if _is_parquet(path):
            return _read_parquet(path)
        limits.refuse_over(MOST_BYTES, path.stat().st_size, "bytes")
        if path.suffix.lower() in _WORKBOOKS:
            return _read_text(_sheet_as_text(path, sheet), ",", skip_rows, marks)
        with _open_text(path, encoding) as text:
            return _read_text(text, separator, skip_rows, marks, decimal, thousands)
    except UnicodeError:
        cause = f"it is not {encoding} text. Set the encoding option, say to cp1252 or utf-16"
    except pd.errors.ParserError as error:
        cause = f"{str(error).rpartition('error: ')[2].strip()}. {_LAYOUT_ADVICE}"
    except FileNotFoundError:
        cause = "there is no such file"
    except (ValueError, OSError, EOFError, csv.Error, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise ValueError(f"cannot read {path}: {cause}")


def needs_streaming(path: Path) -> bool:
    """Whether `path` is Parquet data, in a file or a folder, that is too large for `read_table`."""
    if not _is_parquet(path):
        return False
    rows, columns = ParquetSource(path).shape
    return rows > limits.MOST_ROWS or rows * columns > limits.MOST_CELLS


def _is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _PARQUET


def _read_parquet(path: Path) -> pd.DataFrame:
    limits.refuse_oversized(*ParquetSource(path).shape)
    table = pd.read_parquet(path.resolve())
    if table.index.names == [None] and not table.index.equals(pd.RangeIndex(len(table))):
        table.index.name = "row"  # as for the labels in a text file
    return table


def _open_text(path: Path, encoding: str) -> IO[str]:
    # "utf-8-sig" also reads UTF-8 that has no byte-order mark.
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    try:
        if path.suffix.lower() == ".gz":
            return gzip.open(path, "rt", encoding=codec)
        return path.open(encoding=codec)
    except LookupError:
        raise ValueError(f"{encoding!r} is not a known encoding") from None


def _sheet_as_text(path: Path, sheet: str | None) -> IO[str]:
    """A sheet as CSV, so that workbooks follow the rules for text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            if sheet is None:
                names = [name for name in names if workbook.get_sheet_by_name(name).height]
                sheet = names[0] if len(names) == 1 else None
            if not names:
                raise ValueError("it is empty")
            if sheet is None or sheet not in names:
                raise ValueError(f"set the sheet option to one of {listed(names)}")
            rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error})") from None
    text = io.StringIO()
    csv.writer(text).writerows([_without_point(cell) for cell in row] for row in rows)
    text.seek(0)
    return text


def _without_point(cell: object) -> object:
    """Workbooks keep 2020 as 2020.0, which is a poor name for a column or a level."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else cell


def _read_text(
    text: IO[str],
    separator: str | None,
    skip: int,
    missing: list[str],
    decimal: str = ".",
    thousands: str | None = None,
) -> pd.DataFrame:
    separator = separator or _separator(text, skip)
    text.seek(0)
    records = enumerate(csv.reader(text, delimiter=separator, skipinitialspace=True), 1)
    filled = (record for record in islice(records, skip, None) if "".join(record[1]).strip())
    (header_row, header), (first_row, first) = next(filled, (0, [])), next(filled, (0, []))
    if not first:
        raise ValueError("it has no rows of data under a header")
    if "\0" in "".join(header):
        raise UnicodeError
    if "".join(first[len(header) :]).strip():
        raise ValueError(
            f"the header in line {header_row} has {len(header):,} fields, and line {first_row} "
            f"has {len(first):,}. {_LAYOUT_ADVICE}"
        )
    width = max(len(header), len(first))
    limits.refuse_oversized(1, width)
    text.seek(0)
    body = pd.read_csv(
        text,
        sep=separator,
        names=range(width),
        skiprows=first_row - 1,
        nrows=min(limits.MOST_CELLS // width, limits.MOST_ROWS) + 1,
        skipinitialspace=True,
        keep_default_na=False,
        low_memory=False,
        na_values=missing,
        decimal=decimal,
    )
    limits.refuse_oversized(*body.shape)
    names = [name.strip() for name in header] + [""] * (width - len(header))
    table = _named(_tidied(body, missing, thousands, decimal).dropna(how="all"), names)
    _refuse_totals(table)
    return table


def _separator(text: IO[str], skip: int) -> str:
    sample = "".join(islice(filter(str.strip, islice(text, skip, None)), 10))
    if len(sample) > _SNIFFED_CHARACTERS:
        sample = sample[:_SNIFFED_CHARACTERS].rsplit("\n", 1)[0]
    try:
        return csv.Sniffer().sniff(sample, delimiters=",;\t|").delimiter
    except csv.Error:
        return ","  # A table of one column has none.


def _tidied(
    body: pd.DataFrame, missing: list[str], thousands: str | None, decimal: str
) -> pd.DataFrame:
    """Strip the text columns, and read those that hold ISO dates or digits in groups."""
    for position, dtype in body.dtypes.items():
        if dtype.kind == "O" and pd.api.types.infer_dtype(body[position]) == "string":
            text = body[position].str.strip()
            padded_marks = text.isin(missing)
            text = text.mask(padded_marks)
            if text.count() and text.dropna().str.fullmatch(_ISO_DATE).all():
                text = _dates(text)
            elif thousands or padded_marks.any():
                text = _numbers(text, thousands, decimal)
            body[position] = text
    return body


def _dates(text: pd.Series) -> pd.Series:
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    return dates.dt.tz_localize(None) if dates.count() == text.count() else text


def _numbers(text: pd.Series, thousands: str | None, decimal: str) -> pd.Series:
    """Groups must have three digits. Pandas would also read the date 23.01.2020 as a number."""
    group = "[ \u00a0\u202f]" if thousands and thousands.isspace() else re.escape(thousands or "")
    number = rf"[+-]?\d+({group}\d{{3}})*({re.escape(decimal)}\d*)?([eE][+-]?\d+)?"
    if not text.dropna().str.fullmatch(number).all():
        return text
    return text.str.replace(group, "", regex=True).str.replace(decimal, ".").astype(float)


def _refuse_totals(table: pd.DataFrame) -> None:
    """A row of totals would pass for an observation, and outweigh all others."""
    numbers = table.select_dtypes("number").to_numpy(float)
    if len(numbers) < _TOTALS_FROM_ROWS:
        return
    given = np.isfinite(numbers[-1]) & (numbers[-1] != 0)
    with np.errstate(all="ignore"):
        matches = np.isclose(np.nansum(numbers[:-1, given], axis=0), numbers[-1, given], atol=0)
    if len(matches) > 1 and matches.all():
        raise ValueError("its last row holds the totals of the columns. Delete that row")


def _named(body: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    unnamed = [place for place, name in enumerate(names) if name in ("", f"Unnamed: {place}")]
    filled = [place for place in unnamed if body[place].notna().any()]
    if filled and filled[0] == min(set(range(len(names))) - set(unnamed), default=0) - 1:
        body = body.set_axis(pd.Index(body[filled.pop(0)], name="row"))
    if filled:
        raise ValueError(f"column {filled[0] + 1} has values but no name. {_LAYOUT_ADVICE}")
    body = body.drop(columns=unnamed)
    names = [names[place] for place in body.columns]
    refuse_repeated(names)
    return body.set_axis(names, axis="columns")
