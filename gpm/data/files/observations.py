"""Rows of a table that are not observations: notes, units, repeated headers and totals."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags, Floats
from gpm.data.text.cells import GAPS, NUMERAL, SAMPLED, is_text

_TOTAL = re.compile(
    r"\W*(.* )?((sub-?|grand )?totals?|sum|overall|all|summe|gesamt|totale|totaal|合計)\b.{0,30}",
    re.IGNORECASE,
)
_COLUMN_NUMBER = re.compile(r"\((\d\d?)\)")
_HINT = "(?i)total|sum|all|gesamt|totaal|合計|average|mean"
_GROUP_MEAN = re.compile(r".+ (average|mean)", re.IGNORECASE)
_STATISTICS = {
    **dict.fromkeys(("mean", "average", "avg"), "mean"),
    **dict.fromkeys(("sd", "std", "stdev"), "std"),
    **dict.fromkeys(("min", "minimum"), "min"),
    **dict.fromkeys(("max", "maximum"), "max"),
    **dict.fromkeys(("n", "count"), "count"),
    "median": "median",
}
_EDGE = 6
"""Rows of statistics are looked for among so many first and last rows."""
_UNLABELLED_FROM_ROWS = 8
_ROUNDING = 0.005


def notes_in(table: pd.DataFrame) -> Flags:
    """Rows with words and no number, whose words the other rows do not use as labels."""
    kinds = np.array([dtype.kind in "iufb" for dtype in table.dtypes], dtype=bool)
    wordy = ~table.loc[:, kinds].notna().to_numpy(bool).any(axis=1)
    if not wordy.any() or kinds.all():
        return np.zeros(len(table), dtype=bool)
    texts = table.loc[:, ~kinds]
    quantities = [
        name for name in texts if _is_numeral(texts[name].dropna()[:SAMPLED]).mean() > 0.5
    ]
    has_units = wordy[0] and _starts_with_units(texts[quantities])
    for name in quantities:
        wordy[wordy] = ~_is_numeral(texts[name][wordy])
    wordy[0] |= has_units
    for name in texts.columns.difference(quantities):
        wordy[wordy] = ~texts[name][wordy].isin(texts[name][~wordy].dropna().unique())
    filled = texts[wordy].notna().to_numpy(bool)
    first_only = filled[:, 0] & ~filled[:, 1:].any(axis=1) & ~kinds[0]
    # With a single quantity, a row without it may be an observation with a stray word.
    wordy[wordy] = filled.any(axis=1) & (first_only | (kinds.sum() + len(quantities) > 1))
    return wordy if 2 * wordy.sum() < len(table) else np.zeros(len(table), dtype=bool)


def commented_out(table: pd.DataFrame, literal: Collection[str]) -> tuple[Flags, Flags]:
    """The rows that a "#" comments out, and the others that start with one.

    It is a comment if a space follows, or if the rest is written like the other rows' first cells.
    """
    first = table.index.to_series() if table.index.name else table.iloc[:, 0]
    sure, marked = np.zeros((2, len(table)), dtype=bool)
    if is_text(first) and first.name not in literal:
        marked = (first.str.startswith("#", na=False) & ~first.isin(GAPS)).to_numpy(bool)
    if not marked.any() or 2 * marked.sum() >= len(table):
        return sure, sure
    shapes = first.str.strip('#" ').str.replace(r"[-+]?\d[\d.,]*", "9", regex=True)
    sure = marked & (shapes.isin(shapes[~marked]) | first.str.match(r"#+(\s|$)")).to_numpy(bool)
    return sure, marked & ~sure


def _starts_with_units(quantities: pd.DataFrame) -> bool:
    """Whether the first row has mostly words of its own, though a unit such as $1000 has digits."""
    first = quantities.iloc[0].dropna()
    if _number_the_columns(first.tolist()):
        return True
    words = first[~_is_numeral(first) & ~first.isin(GAPS)]
    own = sum(quantities[name].eq(word).sum() == 1 for name, word in words.items())
    return own >= 2 and 2 * own > len(first)


def _number_the_columns(cells: list[object]) -> bool:
    """As (2), (3), (4) do under the header of an official table."""
    numbers = [int(found[1]) for cell in cells if (found := _COLUMN_NUMBER.fullmatch(str(cell)))]
    return len(cells) == len(numbers) > 2 and bool((np.diff(numbers) == 1).all())


def _is_numeral(values: pd.Series) -> Flags:
    codes, distinct = pd.factorize(values)
    return np.array([*(bool(NUMERAL.match(str(text))) for text in distinct.tolist()), False])[codes]


def labelled_summaries(table: pd.DataFrame) -> dict[int, str]:
    """By position, the rows whose label says that they may sum up the others, with that label."""
    found: dict[int, str] = {}
    edges = np.unique(np.r_[:_EDGE, -_EDGE:0] % len(table))
    labels = [table.index.to_series(), *(column for _, column in table.iloc[:, :3].items())]
    for values in filter(is_text, labels):
        distinct = pd.Series(values.unique()).astype("string")
        said = distinct[distinct.str.contains(_HINT, na=False)]
        means = values[values.isin([text for text in said if _GROUP_MEAN.fullmatch(text)])]
        # A level such as "Above average" has many rows.
        totals = means.drop_duplicates(keep=False).tolist()
        if totals := totals + [text for text in said if _TOTAL.fullmatch(text.strip())]:
            places = np.flatnonzero(values.isin(totals))[:SAMPLED]
            found |= {at: str(values.iloc[at]).strip() for at in places}
        for at in edges:
            if _word(text := str(values.iloc[at])) in _STATISTICS and values.eq(text).sum() == 1:
                found[at] = text.strip()
    return found


def label_of(table: pd.DataFrame, at: int) -> str:
    """A row's label or first text, if it has one."""
    cells = [table.index[at], *table.iloc[at, :3]]
    return next((cell for cell in cells if isinstance(cell, str) and not NUMERAL.match(cell)), "")


def _word(label: str) -> str:
    return label.strip(" :.*").lower()


def summaries_in(table: pd.DataFrame, labels: dict[int, str]) -> dict[int, str]:
    """Those of the `labels` that the numbers bear out, and a first or last row of sums."""
    numbers = table.select_dtypes("number", exclude="timedelta")
    if numbers.shape[1] == 0 or len(table) < len(labels) + 2:
        return {}
    observed = np.ones(len(table), dtype=bool)
    observed[list(labels)] = False
    found = {}
    with np.errstate(all="ignore"):
        sums = (numbers[observed] if labels else numbers).astype(float).sum().to_numpy()
        bounds = [-1, *sorted(labels), len(table)]
        for before, at, after in zip(bounds, bounds[1:], bounds[2:], strict=False):
            row = numbers.iloc[at].to_numpy(float)
            if statistic := _STATISTICS.get(_word(labels[at])):
                targets = [numbers[observed].agg(statistic).to_numpy(float)]
            elif _GROUP_MEAN.fullmatch(labels[at]):
                groups = numbers[observed], numbers.iloc[before + 1 : at]
                targets = [one.mean().to_numpy(float) for one in groups]
            else:
                blocks = numbers.iloc[before + 1 : at], numbers.iloc[at + 1 : after]
                targets = [sums, *(one.sum().to_numpy(float) for one in blocks if len(one) > 1)]
            given = np.isfinite(row) & (row != 0)
            close = np.any([np.isclose(row, target, _ROUNDING, 0) for target in targets], axis=0)
            if 3 * (close & given).sum() >= max(given.sum(), 1) or _outweighs(
                row, numbers, observed, at
            ):
                found[at] = labels[at]
        for at in {0, len(table) - 1} - set(labels):
            if observed.sum() >= _UNLABELLED_FROM_ROWS and _holds_sums(table, numbers, sums, at):
                found[at] = ""
    return found


def _outweighs(row: Floats, numbers: pd.DataFrame, observed: Flags, at: int) -> bool:
    """A first or last "Total" that is far above all others is one, even if it is out of date."""
    if at not in (0, len(numbers) - 1):
        return False
    larger = np.abs(row) > 2 * numbers[observed].abs().max().to_numpy(float)
    return bool(2 * larger.sum() >= max(np.isfinite(row).sum(), 1))


def _holds_sums(table: pd.DataFrame, numbers: pd.DataFrame, sums: Floats, at: int) -> bool:
    """Whether most of a row's numbers are the sums of their columns. A few terms sum by chance."""
    row = numbers.iloc[at].to_numpy(float)
    given = np.isfinite(row) & (row != 0)
    close = given & np.isclose(row, sums - row, _ROUNDING / 5, 0)
    summed = int((numbers.loc[:, close].fillna(0).ne(0).sum() > 4).sum())
    needed = 1 if table.iloc[at].count() == np.isfinite(row).sum() < table.shape[1] else 2
    return summed >= needed and 2 * summed >= given.sum()
