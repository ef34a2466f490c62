"""Choosing the terms that a chain works on, and their inner products.

Given the model, each term outside it joins the window with its own probability ρ. Given the
window, the posterior is the usual one on its terms, with each prior odds divided by ρ. To
alternate the two is Gibbs sampling, at a cost that does not grow with p.
"""

import math
from typing import Any

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import apart, hot, inlined
from gpm.compiled.simd import LANES, four_dots
from gpm.compiled.streams import uniform
from gpm.sampling.kernels.records import Needs, ProductMemo, Schedule, Target, Window, Work


@hot
def choose_window(
    target: Target, schedule: Schedule, window: Window, work: Work, needs: Needs, members: int
) -> None:
    """Fill the window: the busy terms, the `members` in `work.chosen`, and new arrivals.

    Members and arrivals are merged by number. A scan whose order told them apart would depend on
    the model, and would not leave the posterior invariant.
    """
    for term in window.terms[: window.size.terms]:
        window.place[term] = -1
    window.size.terms = window.size.columns = 0
    for term in schedule.busy:
        _admit(target, schedule, window, needs, term)
    lasting = window.size.columns
    arrivals, clock, member = schedule.arrivals, 0.0, 0
    while True:
        clock -= math.log(uniform(work.stream))
        term = first_above(arrivals, clock) if clock < arrivals[-1] else len(work.gamma)
        while member < members and (
            work.chosen[member] <= term or window.place[work.chosen[member]] >= 0
        ):
            _admit(target, schedule, window, needs, work.chosen[member])
            member += 1
        if term == len(work.gamma):
            break
        _admit(target, schedule, window, needs, term)
        clock = arrivals[term]
    for column in range(window.size.columns):
        window.known[column] = min(window.known[column], lasting) if column < lasting else 0
    for column in range(window.size.columns, min(window.size.columns + LANES, len(window.odds))):
        window.odds[column] = 0.0


@inlined
def list_members(window: Window, work: Work, listed: Ints) -> int:
    """The model's terms, in the window's order. Return their number."""
    count = 0
    for term in window.terms[: window.size.terms]:
        listed[count] = term
        count += work.gamma[term]
    return count


@inlined
def first_above(running: Floats, value: float) -> int:
    """The first index at which a running sum exceeds a value that is below its total."""
    low, count = 0, len(running)
    while count > 1:
        half = count >> 1
        low += half * (running[np.uint64(low + half - 1)] <= value)
        count -= half
    return low


@inlined
def _admit(target: Target, schedule: Schedule, window: Window, needs: Needs, term: int) -> None:
    if window.place[term] >= 0:
        return
    place, start = window.size.terms, window.size.columns
    end = start + target.starts[term + 1] - target.starts[term]
    if end > len(window.columns):
        needs.counts.window_columns = max(needs.counts.window_columns, end)
        return
    window.terms[place], window.place[term] = term, place
    window.starts[place], window.starts[place + 1] = start, end
    window.log_odds[place] = target.log_odds[term] - schedule.log_chances[term]
    for column in range(start, end):
        window.columns[column] = target.starts[term] + column - start
        window.term_of[column], window.odds[column] = place, 0.0
    window.odds[start] = math.exp(window.log_odds[place] + schedule.guide.offsets[term])
    window.size.terms, window.size.columns = place + 1, end


@inlined
def need_gram_row(vectors: Floats, window: Window, column: int) -> None:
    known, row = window.known[np.uint64(column)], window.gram[np.uint64(column)]
    if known < window.size.columns:
        _fill_gram_row(vectors, window.memo, window.size, window.columns, row, column, known)
        window.known[np.uint64(column)] = window.size.columns


@apart
def _fill_gram_row(
    vectors: Floats,
    memo: ProductMemo,
    size: Any,
    columns: Ints,
    row: Floats,
    column: int,
    start: int,
) -> None:
    own, end = columns[column], size.columns
    if memo.row_of[own] < 0 and size.memo_rows < len(memo.rows):
        memo.row_of[own] = size.memo_rows
        size.memo_rows += 1
        for other in range(len(vectors)):
            memo.rows[memo.row_of[own], other] = np.nan
    kept = memo.row_of[own]
    missing, count = memo.missing, 0
    for at in range(start, end):
        partner = np.uint64(columns[np.uint64(at)])
        row[np.uint64(at)] = memo.rows[np.uint64(kept), partner] if kept >= 0 else np.nan
        missing[np.uint64(count)] = at
        count += np.isnan(row[np.uint64(at)])
    for spare in range(count, count + 3 if count else 0):
        missing[spare] = missing[count - 1]
    for first in range(0, count, 4):
        a, b, c, d = missing[first], missing[first + 1], missing[first + 2], missing[first + 3]
        partners = columns[a], columns[b], columns[c], columns[d]
        row[a], row[b], row[c], row[d] = four_dots(vectors, own, partners)
    for at in missing[: count if kept >= 0 else 0]:
        memo.rows[kept, columns[at]] = row[at]
    for at in range(end, end + LANES):
        row[at] = 0.0
