"""What the walk's steps cost in nominal nanoseconds, roughly as timed on one processor.

Shards end, and refusals are decided, by this count and never by a clock. It need only be right to
within a factor of two or so.
"""

from gpm.compiled.jit import inlined

OF_CHILD = 5
OF_CHECKING_BLOCK = 150


@inlined
def of_projecting(width: int, height: int, rotated_columns: int) -> float:
    return 30 + width * height * (6 + rotated_columns / 6)


@inlined
def of_fitting_row(n_open: int, height: int, from_parent: bool) -> float:
    return n_open * (1 + min(n_open / 2, height) / 20) if from_parent else n_open * height / 12


@inlined
def of_scoring_row(n_open: int, n_terms: int) -> float:
    return 100 + 7 * n_open + n_terms / 8


@inlined
def of_block(n_open: int, width: float, by_table: bool) -> float:
    return 600 + (1 << n_open) * (1.3 + 0.5 * (width * (width * width)) + 5 * by_table)


@inlined
def of_bound(n_open: int, height: int) -> float:
    return 130 + n_open * min(n_open, height) / 20
