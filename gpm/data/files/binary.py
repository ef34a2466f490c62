"""Workbooks, and the files of Stata, SPSS and SAS."""

import csv
import io
from collections.abc import Collection
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from gpm.basics.messages import listed
from gpm.data import limits

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
"""Each suffix's function in pyreadstat."""


def sheet_as_text(path: Path, sheet: str | None) -> tuple[str, list[str]]:
    """A sheet as CSV, so that workbooks follow the rules for text, and a note on the choice."""
    from python_calamine import CalamineError, CalamineWorkbook

    notes = []
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            if sheet is None:
                sheets = [one for one in map(workbook.get_sheet_by_name, names) if one.height]
                tables = [one for one in sheets if one.width > 1 and one.height > 2] or sheets
                names = [one.name for one in sheets]
                sheet = tables[0].name if len(tables) == 1 else None
                notes = [f"took the sheet {sheet!r}"] if len(sheets) > 1 else []
            if not names:
                raise ValueError("it is empty")
            if sheet is None or sheet not in names:
                raise ValueError(f"set the sheet option (--sheet) to one of {listed(names)}")
            rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error})") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue(), notes


def _as_text(cell: object) -> object:
    """Workbooks keep 2020 as 2020.0, which is a poor name for a column or a level."""
    if isinstance(cell, timedelta):
        return f"-{-cell}" if cell.days < 0 else str(cell)
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else cell


def read_statistical(
    path: Path, encoding: str | None, missing: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """A column whose values all have labels becomes a factor, in the order of their codes."""
    import pyreadstat

    suffix = path.suffix.lower()
    options: dict[str, Any] = {"encoding": encoding} if encoding and suffix != ".por" else {}
    read = getattr(pyreadstat, STATISTICAL[suffix])
    try:
        _, about = read(path, metadataonly=True, **options)
        limits.refuse_oversized(about.number_rows or 1, about.number_columns)
        table, about = read(path, **options)
        labels = about.variable_value_labels
        catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
        if suffix == ".sas7bdat" and (catalog := next(filter(Path.exists, catalogs), None)):
            formats = pyreadstat.read_sas7bcat(catalog, **options)[1].value_labels
            labels = {name: formats.get(key, {}) for name, key in about.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"it is not a readable {suffix} file ({error})") from None
    notes, codes = [], pd.to_numeric(pd.Series(list(missing)), errors="coerce").dropna().tolist()
    for name in table.columns:
        known = labels.get(name, {})
        gaps = [*missing, *codes, *(code for code, label in known.items() if label in missing)]
        if (absent := table[name].isin(gaps)).any():
            table[name] = table[name].mask(absent)
        used = (
            sorted(code for code in table[name].dropna().unique() if code in known) if known else []
        )
        if used and len(used) == table[name].nunique():
            levels = dict.fromkeys(known[code] for code in used)
            table[name] = pd.Categorical(table[name].map(known), list(levels))
        elif used:
            shown = listed((f"{code} = {known[code]}" for code in used), 3)
            notes.append(f"kept the codes of {name!r}, as only some have labels ({shown})")
    return table, notes
