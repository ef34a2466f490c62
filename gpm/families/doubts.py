"""What the families share of the objections to single rows: the evidence, and the words."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.basics.messages import listed
from gpm.basics.objections import Objection
from gpm.data.design import Design, Rows

CHANGE_BY_OUTLIERS = 0.25
CHANGE_BY_FAR_ROWS = 0.5
"""Larger, because a far row may well be right, and then any fit leans on it."""
UNFITTABLE = "the model cannot be fitted"
_MOST_NAMED_TERMS = 5


@dataclass(frozen=True, eq=False)
class Refitted:
    """What an engine finds without some rows."""

    inclusion: Floats
    best: Indicators
    change: Floats
    """How far the rows move each inclusion probability."""


type Refit = Callable[[Ints], Refitted]
"""Fits again without the rows at these positions, or raises a ValueError if that cannot be done.

It costs far more than a check, so it is for changes that a rough search already suspects.
"""


def described_changes(
    design: Design, before: Floats, refitted: Refitted, least: float
) -> list[str]:
    """A phrase for each term whose inclusion probability changes by `least` or more."""
    after, change = refitted.inclusion, refitted.change
    moved = np.argsort(-change, kind="stable")[: np.count_nonzero(change >= least)]
    changes = [
        f"{design.terms.candidates[term]!r} goes from {before[term]:.2f} to about {after[term]:.1f}"
        for term in moved[:_MOST_NAMED_TERMS]
    ]
    if len(moved) > _MOST_NAMED_TERMS:
        changes.append(f"{len(moved):,} terms change in all")
    return changes


def outlier_objection(rows: Rows, outliers: Ints, changes: list[str], cure: str) -> list[Objection]:
    if not changes:
        return []
    subject, them = _named(rows, outliers)
    text = (
        f"{subject} far from the fit. Without {them}, {', '.join(changes)}. Look for errors in "
        f"the data. If there are none, {cure}."
    )
    return [Objection("outliers", text)]


def leverage_objection(
    design: Design, rows: Rows, far: dict[int, int], outliers: Ints, changes: list[str]
) -> list[Objection]:
    """`far` has each row's column. The `changes` are those without the `outliers` too."""
    if not changes:
        return []
    subject, them = _named(rows, np.setdiff1d(list(far), outliers))
    columns = listed(design.terms.columns[column] for column in dict.fromkeys(far.values()))
    others = " and the outliers" if len(outliers) else ""
    text = (
        f"{subject} far from the others in {columns}. Without {them}{others}, "
        f"{', '.join(changes)}. Look for errors in the data. If there are none, take the "
        "log of a skewed column, merge rare levels, or say that the finding rests on these rows."
    )
    return [Objection("leverage", text)]


def _named(rows: Rows, positions: Ints) -> tuple[str, str]:
    """The start of a sentence about some rows, by the user's labels, and their pronoun."""
    positions = np.sort(positions)
    labels = (positions if rows.labels is None else rows.labels[positions]).tolist()
    names = ", ".join(repr(label) if isinstance(label, str) else str(label) for label in labels)
    return (f"Row {names} lies", "it") if len(labels) == 1 else (f"Rows {names} lie", "them")
