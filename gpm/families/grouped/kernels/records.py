"""The state of a random intercept's scorer.

With λ the ratio of the groups' variance to σ², the inner product of two whitened columns is the one
within groups plus Σ x̄ x̄' / (λ + 1/m) over the groups, where m is a group's size. Groups are
pooled into *classes*, each of which has one m. Vectors hold eight values of λ.
"""

from typing import NamedTuple

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.addresses import by_reference
from gpm.compiled.lookup import Table
from gpm.compiled.memo import Memo


@by_reference
class Classes(NamedTuple):
    """Class r takes shares[i] of the group members[i], for i from starts[r] to starts[r + 1]."""

    inverse_sizes: Floats
    starts: Ints
    members: Ints
    shares: Floats


@by_reference
class Vectors(NamedTuple):
    """A row for each forced column (the intercept first), each candidate one and the response."""

    within: Floats
    means: Floats
    """(row, group)."""
    products: Floats
    """(row, row, 1 + class): within groups, and in each class. Empty where too large to keep."""
    starts: Ints
    """Candidate term j has the rows from starts[j] up to starts[j + 1]."""


@by_reference
class Lattice(NamedTuple):
    """The nodes of the integral, at most one posterior standard deviation apart."""

    ratios: Floats
    log_weights: Floats
    """Those of the rule, with the prior on λ and the determinant of the rows' covariance."""
    stride: int
    """A power of four that divides the number of steps: where the search for the mass starts."""


@by_reference
class Scratch(NamedTuple):
    """One thread's memory. A triangle is packed row after row, with a vector for each entry."""

    rows: Ints
    """The model's rows of `Vectors`. Its length is the room for them."""
    products: Floats
    """(pair of those rows, 1 + class)."""
    precisions: Floats
    """1/(λ + 1/m) of each class."""
    lower: Floats
    """The triangle L of LDL', with 1/D on its diagonal."""
    scaled: Floats
    """The latest row of LD."""
    lanes: Floats
    z: Floats
    logs: Floats
    """The log integrand at the nodes that were visited."""
    waiting: Ints
    """Nodes to visit."""
    cells: Ints
    """The first nodes of the stretches that may hold mass."""
    finer: Ints
    lacking: Floats
    """For each k, the least z that the table or the room did not reach, or inf."""


@by_reference
class Grouped(NamedTuple):
    vectors: Vectors
    classes: Classes
    lattice: Lattice
    table: Table
    freedom: int
    free: int
    """So many of a model's columns are not charged for. It is 0 except in a bound."""
    null_score: float
    memo: Memo
    scratch: Scratch
