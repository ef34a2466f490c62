"""Numbers such as -999, which stand for a missing value in many files, and were taken as data."""

import numpy as np

from gpm.basics.arrays import Floats
from gpm.basics.objections import Objection
from gpm.data.design import Design
from gpm.families.gaussian.residuals import sampled_rows

_CODES = np.array([99, 999, 9_999, 99_999, 999_999, 9_999_999, 99.9, 99.99, 999.9, 9_999.9])
_FEWEST_VALUES = 2
_TIMES_THE_RANGE = 2
_MOST_NAMED = 5


def missing_codes(design: Design) -> list[Objection]:
    """However many rows hold a code, and whatever it does: no single row need stand out."""
    if (rows := design.rows) is None:
        return []
    at = sampled_rows(len(rows.y))
    table = rows.X if len(at) == len(rows.y) else rows.X[at]
    ends = np.abs([table.min(axis=0), table.max(axis=0)])
    columns = {
        repr(design.terms.columns[place]): table[:, place]
        for place in np.flatnonzero(np.isin(ends, _CODES).any(axis=0))
    }
    columns["the response"] = rows.y[at]
    found = [(name, code) for name, values in columns.items() for code in _codes_in(values)]
    if not found:
        return []
    places = ", ".join(f"{code:.8g} in {name}" for name, code in found[:_MOST_NAMED])
    marks = " ".join(dict.fromkeys(f"{code:.8g}" for _, code in found))
    text = (
        f"A code for a missing value seems to have been taken as a number: {places}. For a file, "
        f"pass --missing NA {marks} --drop-missing. In a data frame, replace it with NaN and pass "
        "drop_missing=True."
    )
    return [Objection("missing code", text)]


def _codes_in(values: Floats) -> list[float]:
    """Those that lie far outside the range of all other values, or alone below zero."""
    distinct = np.unique(values)
    codes = []
    for end, rest in (distinct[0], distinct[1:]), (distinct[-1], distinct[:-1]):
        if abs(end) in _CODES and len(rest) >= _FEWEST_VALUES:
            is_apart = np.abs(rest - end).min() > _TIMES_THE_RANGE * np.ptp(rest)
            if is_apart or end < 0 <= rest[0]:
                codes.append(float(end))
    return codes
