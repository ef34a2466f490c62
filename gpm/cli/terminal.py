"""Printing. Text from a user's file is never taken as markup or as a control sequence."""

import math
import re
import sys
from collections.abc import Collection
from typing import TYPE_CHECKING

from gpm.basics.numerals import written

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """Spell out control characters other than the newline, and what the output cannot encode."""
    visible = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return visible.encode(encoding, "backslashreplace").decode(encoding)


def show(text: object = "") -> None:
    print(printable(text))


def show_table(table: "pd.DataFrame", digits: int = 4, fixed: Collection[str] = ()) -> None:
    """Print the columns, without the index: text to the left, numbers to the right.

    Floats get `digits` significant digits or, in the `fixed` columns, decimals. NaN is blank.
    """
    from rich.cells import cell_len

    columns = []
    for name, values in table.items():
        cells = [_cell(value, digits, name in fixed) for value in (name, *values)]
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = (gaps, cells) if values.dtype.kind in "iuf" else (cells, gaps)
        columns.append([first + second for first, second in zip(*pairs, strict=True)])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())


def _cell(value: object, digits: int, fixed: bool) -> str:
    if isinstance(value, float):
        text = f"{value:.{digits}f}" if fixed else written(value, digits).replace(",", "")
        return "" if math.isnan(value) else text
    return printable(value).replace("\n", r"\n")
