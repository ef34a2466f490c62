"""What the walk reads, and what it writes.

Terms are numbered in the order of the walk, which decides the last one first. A node of the tree is
a model together with the first r terms, which are still open.
"""

from typing import NamedTuple, cast

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.compiled.heredity import Heredity

ZERO = cast(int, np.int64(0))
"""Unlike a literal 0, it does not make Numba compile each callee a second time."""
LANE_TERMS = 3
"""In a block, the lanes of a vector are the subsets of this many terms."""
SMALLEST_BLOCK = 6
"""In terms."""
PIVOTS = 8
"""How many terms' inner products are formed in one pass over wide data."""

SHIFT, MODELS, WORK, SKIPPED, HIGHEST_SKIPPED, PERFECT = range(6)
"""The entries of `Sums.scalars`. Work is in nominal nanoseconds, and the skipped mass is a log."""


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
    """A random uint64 for each term, and one more. Their sums seed the draws."""


class Pruning(NamedTuple):
    """Nodes whose bound on the log mass is below `floor` are skipped.

    Those that reach a finite `ceiling` were scored by an earlier pass.
    """

    floor: float
    ceiling: float
    log_subset_odds: Floats
    """(r, j): the log of the summed odds of the subsets of j among the first r terms."""
    fewest_columns: Ints
    """The least number of columns that j terms have."""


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


class Sums(NamedTuple):
    """Masses in units of exp(scalars[SHIFT])."""

    inclusion: Floats
    exclusion: Floats
    sizes: Floats
    scalars: Floats
    perfect: np.ndarray
    """The terms of a model that fits perfectly, if scalars[PERFECT] says that one was met."""


class Shortlist(NamedTuple):
    """The models with the lowest keys so far. Among equal keys, the earlier model stays."""

    heap: Floats
    """Rows of key, serial number and row in `models`, with the worst first."""
    models: np.ndarray
    """Lists of terms, padded with −1."""
    offered: Ints
    """The next serial number."""


class Lists(NamedTuple):
    top: Shortlist
    """Keyed by the negative score."""
    draws: Shortlist
    """Keyed by the log time of arrival."""
