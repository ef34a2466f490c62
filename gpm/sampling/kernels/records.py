"""The arrays that the sampling kernels read and write.

A chain works on a window: the terms in the model, the busy terms, and a random few of the rest.
Window terms and window columns are numbered from zero, apart from those of the whole problem.
"""

from typing import Any, NamedTuple, cast

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.compiled.addresses import by_reference
from gpm.compiled.heredity import Heredity
from gpm.compiled.lookup import Table
from gpm.compiled.seam import Bound

BLOCK = 16
"""Rows are processed, and padded, in blocks of this many entries."""
SMALL_JUMP = 16
"""A jump of up to this many columns is scored before it is made."""
MOST_TYPES = 256
"""The room in `Work.type_logs`."""

EXACT, FORWARD, BACKWARD = cast(list[int], np.arange(3))
"""A move's course: by exact scores, or by the guide's on an excursion in either direction."""

FIT_STATE = np.dtype(
    [
        ("columns", np.int64),  # k
        ("terms", np.int64),
        ("offset", np.int64),  # where the entries of the slots begin
        ("z", np.float64),
        ("guide_score", np.float64),  # the log Bayes factor by least squares
        ("score", np.float64),  # the true one, which is the same for the normal family
        ("inflation", np.float64),  # a bound on the variance inflation factors
    ]
)
WINDOW_SIZE = np.dtype([(name, np.int64) for name in ("terms", "columns", "memo_rows")])
NEEDED = np.dtype([(name, np.int64) for name in ("scores", "window_columns", "model_columns")])
TERM_SUMS = np.dtype(
    [
        ("inside", np.float64),  # P(in | the rest), over the sweeps that had it in their window
        ("outside", np.float64),  # P(out | the rest)/ρ
        ("surplus", np.float64),  # γ − P(in | the rest), which averages to zero
        ("undecided", np.float64),  # P(in | the rest) P(out | the rest)
        ("flips", np.float64),
        ("swaps_tried", np.float64),  # those that took this term out
        ("swaps_made", np.float64),
    ]
)
ESTIMATED_FROM = "inside", "outside", "surplus"
"""The sums that are kept for each batch of draws."""
JUMP_SUMS = np.dtype([(name, np.float64) for name in ("picked", "tried", "made")])


class Ragged(NamedTuple):
    """List i is items[starts[i] : starts[i + 1]]."""

    starts: Ints
    items: Ints


@by_reference
class Target(NamedTuple):
    """The posterior to sample."""

    columns: Floats
    starts: Ints
    correlations: Floats
    """The inner product of each column with the response; NaN for a redundant column."""
    table: Table
    log_size_weights: Floats
    """Ends with −inf, for one term too many."""
    log_odds: Floats
    heredity: Heredity
    dependent: float


class Curve(NamedTuple):
    """A quadratic in a model's standardised guide score and size, for the guide's error there."""

    mean_score: float
    mean_size: float
    score_scale: float
    size_scale: float
    extent: float
    """Past so many standard deviations, it goes on straight."""
    score: float
    size: float
    score_squared: float
    crossed: float
    size_squared: float


@by_reference
class Guide(NamedTuple):
    """How least squares leads a chain whose exact scores come from a scorer."""

    curve: Curve
    offsets: Floats
    """What each term adds to the guide's error."""
    excursions: int
    """In a sweep. With none, the exact scores make all the moves."""
    reach: float
    """The sweeps in a typical excursion, which may be a part of one."""
    least_visits: float
    """The least chance that a sweep scores a term exactly. After excursions it is the only one."""
    exchanges: float
    """Swaps in a sweep of terms picked blindly, which find the models that the guide cannot see."""
    is_close: bool
    """Whether its conditionals, corrected by a few exact ones, are more precise than counts."""
    leanings: Indicators
    """For each term: 1 if it is nearly always in, −1 if nearly always out, and else 0."""


@by_reference
class Scouting(NamedTuple):
    """The settings of `scout.py`."""

    rate: float
    """Moves in a sweep."""
    openings: float
    """An empty place is picked so many times as often as one member's."""
    strong: float
    """The guessed log odds above which a term takes part."""
    mobility: Floats
    """For each term, the chance that a move which picks its place goes ahead."""


@by_reference
class Types(NamedTuple):
    """A mixture of types of model. Within each, some terms are in or out independently."""

    terms: Ints
    chances: Floats
    """(type, term). The types fill whole vectors."""
    log_odds: Floats
    """(term, type): the same."""
    log_empty: Floats
    """The log of each type's share, times its chance of holding none of the terms."""
    running_shares: Floats


@by_reference
class Lookout(NamedTuple):
    """One thread's means of scouting."""

    fitter: Bound
    """A rough scorer, which leaves the `residuals` of each model that it fits."""
    residuals: Floats
    residual_codes: np.ndarray
    """The same as 16-bit integers, in any unit."""
    codes: np.ndarray
    """(column, row): the candidates as 8-bit integers, each in its own unit."""
    weights: Floats
    """One over the mean square of each column's codes."""
    toll: float
    """What a column that explains nothing takes off the log Bayes factor."""
    log_odds: Floats
    """Scratch for the guess at each term's."""


@by_reference
class Schedule(NamedTuple):
    """How effort is shared out. It may change only during tuning, or to add a trap."""

    busy: Ints
    """The terms that are in every window, the certain ones first."""
    log_chances: Floats
    """For each term, the log probability ρ that it joins a window while outside the model."""
    arrivals: Floats
    """The running sum of −log(1 − ρ) over the terms, counting busy ones as zero."""
    visits: Floats
    """For each term of several columns, the chance that a sweep looks at it."""
    swaps: float
    """Swaps begun in a sweep, for each term in the model."""
    mobility: Floats
    """For each term, the chance that a swap which would take it out goes ahead."""
    jump_sets: Ragged
    jump_sides: Indicators
    """Beside the sets' items. A jump is tried where its terms all agree with these, or none."""
    jump_rates: Floats
    """The running sum of each set's attempts a sweep."""
    stride: int
    """The widest step between neighbouring sizes that the prior allows."""
    round_sweeps: int
    """Sweeps on one window. The fit is rebuilt as often, which clears its rounding errors."""
    greedy: bool
    """Accept improvements only."""
    guide: Guide
    scouting: Scouting
    types: Types
    leaps: float
    """In a sweep."""


@by_reference
class ProductMemo(NamedTuple):
    """Inner products kept from window to window, for as many columns as there is room."""

    rows: Floats
    """NaN where a product has not been computed."""
    row_of: Ints
    """For each column of the problem, its row or −1."""
    missing: Ints
    """Scratch for the places of the products that a row lacks."""


@by_reference
class Window(NamedTuple):
    size: Any
    """A record of `WINDOW_SIZE`."""
    terms: Ints
    place: Ints
    """For each term of the problem, its number in the window, or −1."""
    starts: Ints
    columns: Ints
    term_of: Ints
    log_odds: Floats
    """The prior's, less log ρ."""
    odds: Floats
    """exp(log_odds), with the guide's offset, at the first column of each term, and 0 elsewhere."""
    gram: Floats
    known: Ints
    """How many leading entries of each row of `gram` are up to date."""
    memo: ProductMemo


@by_reference
class LeastSquares(NamedTuple):
    """The least-squares fit of the current model, whose k columns have an orthonormal basis Q.

    The arrays `basis`, `left` and `along` hold an entry for each window column x, and from the
    offset on one for each slot of the model, such that X_model W = Q.
    """

    basis: Floats
    """(k, ·): Q'x, and then W'."""
    left: Floats
    """x's residual sum of squares, and then −diag((X'X)⁻¹)."""
    along: Floats
    """The inner product of x with the residual, and then −β̂."""
    entry: Ints
    """Where to read a column: at its own number, or at its slot if it is in the model."""
    slots: Ints
    """The window column in each slot."""
    state: Any
    """A record of `FIT_STATE`."""
    pivot: Floats
    """Scratch for a column of `basis`."""


@by_reference
class Work(NamedTuple):
    """The chain's indicators, its random stream and scratch space."""

    gamma: Indicators
    stream: np.ndarray
    thresholds: Floats
    conditionals: Floats
    visits: Floats
    """The weight of each conditional: 1/q if its term was visited with chance q, and else 0."""
    inside: Floats
    outside: Floats
    undecided: Floats
    surplus: Floats
    held: Floats
    """Each indicator, as the sweep found it."""
    origin: Indicators
    """The window's indicators where an excursion began."""
    weights: Floats
    chosen: Ints
    listed: Ints
    """The model's terms, as a scorer takes them."""
    flipped: Ints
    """The columns that `block` is about."""
    block: Floats
    leaping: Ints
    """The terms that a leap or a scout would flip."""
    type_logs: Floats
    """The log of each type's part in the mixture's probability of the model."""
    type_masses: Floats


@by_reference
class Needs(NamedTuple):
    """What a run lacked. If anything, its output is void, and the caller provides and repeats."""

    counts: Any
    """A record of `NEEDED`. `k` and `z` list the missing scores."""
    k: Ints
    z: Floats


@by_reference
class Trail(NamedTuple):
    """The draws of a run, which are evenly spaced and end with it."""

    models: Indicators
    """(draw, p)."""
    states: np.ndarray
    """`FIT_STATE` for each draw."""


@by_reference
class Ledger(NamedTuple):
    """Sums over a run."""

    terms: np.ndarray
    """`TERM_SUMS` for each term of the problem."""
    jumps: np.ndarray
    """`JUMP_SUMS` for each set."""
    sweeps: int

    def plus(self, other: "Ledger") -> "Ledger":
        terms = self.terms.view(float) + other.terms.view(float)
        jumps = self.jumps.view(float) + other.jumps.view(float)
        return Ledger(terms.view(TERM_SUMS), jumps.view(JUMP_SUMS), self.sweeps + other.sweeps)
