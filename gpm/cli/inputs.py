"""The arguments that name a table, say how to read it, and choose its terms."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpm.data.samples import SAMPLES, load_data

if TYPE_CHECKING:
    import pandas as pd

_READING = (
    *("separator", "decimal", "thousands", "encoding", "missing", "sheet", "skip_rows"),
    *("header", "date_order", "as_text"),
)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """Add FILE, the options that choose terms and rows, and those of `gpm.read_table`."""
    parser.add_argument(
        "file",
        metavar="FILE",
        help="text, Excel, Parquet, Stata, SPSS or SAS, or a sample such as uscrime or veteran",
    )
    terms = parser.add_argument_group("terms and rows")
    target = terms.add_mutually_exclusive_group(required=True)
    target.add_argument("--response", metavar="COLUMN", help="explain it by all other columns")
    target.add_argument("--formula", help='such as "log(y) ~ a * b + poly(x, 2)"')
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    terms.add_argument("--exclude", metavar="COLUMN", help="columns to leave out", **many)
    terms.add_argument("--always", metavar="TERM", help="terms that are in every model", **many)
    terms.add_argument("--weights", metavar="COLUMN", help="the relative precision of each row")
    terms.add_argument("--drop-missing", action="store_true", help="drop incomplete rows")

    add = parser.add_argument_group("reading files (each is detected unless given)").add_argument
    add("--separator", metavar="CHAR", help=r"between fields; \t is a tab")
    add("--decimal", metavar="CHAR", help="the decimal mark")
    add("--thousands", metavar="CHAR", help="the mark between groups of digits")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 01/02/2024")
    add("--encoding", help="such as cp1250 or shift_jis")
    add("--missing", metavar="TEXT", nargs="+", help="what marks a missing value, in place of NA")
    add("--as-text", metavar="COLUMN", help="factors whose cells are taken as written", **many)
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--skip-rows", metavar="N", type=int, help="the number of rows above the header")
    add("--no-header", dest="header", action="store_false", help="name the columns x1, x2, ...")


def add_heredity_argument(group: Any) -> None:
    group.add_argument(
        "--heredity",
        choices=["strong", "weak", "none"],
        default="strong",
        help="whether an interaction needs all of its parts (default), one or none",
    )


def read_data(arguments: argparse.Namespace) -> "pd.DataFrame":
    """The table that FILE names. A file wins over a sample of the same name."""
    if arguments.file in SAMPLES and not Path(arguments.file).is_file():
        return load_data(arguments.file)
    return read_file(arguments.file, arguments)


def read_file(path: str | Path, arguments: argparse.Namespace) -> "pd.DataFrame":
    """Read a file under the reading options. Rows without labels are counted from 1.

    It notes the file's decimal mark in `arguments`, for a later file that shows none of its own.
    """
    from gpm.data import files

    given = {name: value for name in _READING if (value := getattr(arguments, name)) is not None}
    if given.get("separator") == r"\t":
        given["separator"] = "\t"
    earlier = getattr(arguments, "usual_decimal", None)
    table = files.read_file(path, for_model=True, usual_decimal=earlier, **given)
    arguments.usual_decimal = table.attrs.pop("usual_decimal", earlier)
    if table.index.name is None and table.index.dtype.kind == "i":
        table.index += 1
    return table


def formula_of(arguments: argparse.Namespace) -> str:
    """The formula that --response or --formula, and --exclude, stand for."""
    from gpm.data.advice import quoted
    from gpm.data.formula.syntax import excluding

    formula = arguments.formula
    if formula is None:
        formula = f"{quoted(arguments.response)} ~ ."
    return excluding(formula, arguments.exclude) if arguments.exclude else formula
