"""What the walk reads, and what it writes.

Terms are numbered in the order of the walk, which decides the last one first. A node of the tree is
a model together with the first `n_open` terms, which are still open. A model's z is the share of
the response's sum of squares that it leaves, and k is its number of columns.
"""

from typing import Any, NamedTuple, cast

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.compiled.heredity import Heredity

ZERO = cast(int, np.int64(0))
"""Unlike a literal 0, it does not make Numba compile each callee a second time."""
LANE_TERMS = 3
"""In a block, the lanes of a vector are the subsets of this many terms."""
SMALLEST_BLOCK = 6
"""In terms. A smaller one would not fill the lanes and the three terms that are unrolled."""

TOTALS = np.dtype(
    [
        ("shift", np.float64),  # masses are in units of exp(shift)
        ("models", np.float64),
        ("work", np.float64),
        ("log_skipped", np.float64),
        ("highest_skipped", np.float64),
        ("offered", np.int64),  # the number of models that the shortlists have taken in
        ("perfect_depth", np.int64),  # of the row in which a model fitted perfectly
        ("perfect_term", np.int64),  # the one that it adds, or −1
        ("perfect", np.bool_),
    ],
    align=True,
)
ENTRY = np.dtype([("key", np.float64), ("serial", np.int64), ("row", np.int64)])
MEMO = np.dtype([("shape_code", np.int64), ("z_bits", np.int64), ("log_bound", np.float64)])
type Record = Any


class Tree(NamedTuple):
    """The problem, in the order of the walk."""

    factor: Floats
    """The R of the columns' QR decomposition, in strips of eight columns: (strip, row, column)."""
    response: Floats
    """In the same basis: one entry for each row, and then the length of the remainder."""
    starts: Ints
    log_odds: Floats
    log_size_weights: Floats
    lacking: Ints
    """By size: how many more terms it takes to reach a size that has weight."""
    heredity: Heredity
    plain: int
    """The terms before this one have one column each."""
    block_terms: Ints
    """The most terms that a block may have, by the number of terms that may still be added."""
    possible: Flags
    """Whether a model can have k columns. Only those k are in the table of Bayes factors."""
    lowest_z: float
    """Where that table ends. A model below it is a perfect fit."""
    dependent: float
    """A model is singular if an inflation factor reaches 1 over this. It is 0 if none is."""
    amplification: float
    """By how much a shortcut may amplify rounding errors."""
    tolerance: float
    """The error allowed to a polynomial for the log Bayes factor."""
    keys: np.ndarray
    """A random uint64 for each term, and one more. Their sums tell the nodes apart."""


class Pruning(NamedTuple):
    """Nodes whose bound on the log mass is below `floor` are skipped.

    Those that reach a finite `ceiling` were scored by an earlier pass.
    """

    floor: float
    ceiling: float
    log_subset_odds: Floats
    """(n_open, j): the log of the summed odds of the subsets of j among the open terms."""
    fewest_columns: Ints
    """The least number of columns that j terms have."""
    memos: np.ndarray
    """A thread's cache of the fullest model's part of a bound, as MEMO records."""


class Path(NamedTuple):
    """The nodes from the root to the current one, by depth. Depth is the model's size."""

    open: Ints
    """Above the current node, this is also the term that was added."""
    columns: Ints
    height: Ints
    """The rows of the factor that are in use."""
    log_odds: Floats
    seed: np.ndarray
    chosen: Floats
    """By term: 1 if it is in the current model."""
    factors: Floats
    """(depth − 1, ·): the open columns, with the model's projected out."""
    responses: Floats
    tails: Floats
    """(depth, i): the response's sum of squares from row i on. The first is the model's z."""
    rotations: Floats
    """Scratch memory for a cosine and a sine for each row, in turn."""
    inflation: "Inflation"


class Inflation(NamedTuple):
    """The variance inflation factors along the path, if some model may be singular.

    Row i of each table belongs to the model of the path's first i columns.
    """

    overlaps: Floats
    """(i, open column): row i of the model's R, continued over the open columns."""
    inverse: Floats
    """(i, ·): column i of the inverse of that R."""
    factors: Floats
    worst: Floats
    """(i,): the largest of the factors, and at least 1."""


class Shortlist(NamedTuple):
    """The models with the lowest keys so far. Among equal keys, the earlier model stays."""

    heap: np.ndarray
    """ENTRY records, with the worst first."""
    models: np.ndarray
    """Rows of terms, padded with −1."""


class Sums(NamedTuple):
    """What a shard has found so far."""

    inclusion: Floats
    exclusion: Floats
    sizes: Floats
    totals: Record
    top: Shortlist
    """Keyed by the negative score."""
    draws: tuple[Shortlist, Shortlist]
    """The result's draws and the panel, keyed by the log time of arrival."""
    seeds: np.ndarray
    """A uint64 for each of those two."""
