"""The files that a command writes."""

import csv
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from gpm.basics.files import replacing, writable

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")


def check_outputs(outputs: Mapping[str, str | None], inputs: Sequence[str | None]) -> None:
    """Refuse an option's path if it cannot be written, is an input, or is another option's."""
    targets = {option: writable(path) for option, path in outputs.items() if path is not None}
    sources = [Path(path).expanduser() for path in inputs if path is not None]
    for option, target in targets.items():
        for source in filter(Path.exists, sources):
            if any(
                place.exists() and place.samefile(source) for place in (target, *target.parents)
            ):
                raise ValueError(f"{option} {outputs[option]} would change the input {source}")
    for first, second in combinations(targets, 2):
        if targets[first] == targets[second]:
            raise ValueError(f"{first} and {second} name the same file")


def write_csv(table: "pd.DataFrame", path: str) -> None:
    """Write a table and its index. Text that a spreadsheet would run gets an apostrophe first."""
    with replacing(path) as draft:
        # The byte-order mark tells Excel that this is UTF-8; the quotes keep each name in its cell.
        texts = {name: each.map(_as_text) for name, each in table.items() if each.dtype.kind == "O"}
        table.assign(**texts).rename(index=_as_text).to_csv(
            draft, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC
        )


def _as_text(label: object) -> object:
    runs = isinstance(label, str) and label.lstrip().startswith(_FORMULA_STARTS)
    return f"'{label}" if runs else label
