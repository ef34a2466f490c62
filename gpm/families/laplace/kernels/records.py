"""The arrays that the kernels read and write.

A model's *unknowns* are, in this order: the family's shape parameters, on a log scale; the forced
coefficients; and the chosen ones. Only the chosen ones are under the g-prior N(0, τG⁻¹), where the
*spread* τ is g, times the dispersion if the family has one.
"""

from typing import NamedTuple, cast

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.addresses import by_reference
from gpm.compiled.memo import Memo

BERNOULLI, BINOMIAL, POISSON, NEGATIVE_BINOMIAL, GAMMA, STUDENT_T, COX = range(7)
"""The likelihoods. Bernoulli is the binomial with one trial in each row, which is quicker."""

ZERO, NO, YES = cast(tuple[int, bool, bool], (np.int64(0), np.False_, np.True_))
"""As arguments, these do not make Numba compile the callee once more, as literals would."""

FIXED, MIXTURE, EMPIRICAL, FLAT = cast(list[int], np.arange(4))
"""How g is treated: one value; integrated out; chosen by each model; or infinite, as in BIC."""

LEAST_FREEDOM = 2.0
FREEDOM_RATE = 0.1
"""The prior on a t's degrees of freedom is LEAST_FREEDOM + Gamma(2, FREEDOM_RATE)."""
GROSS_SCALE = 4.0
"""Of the Cauchy distribution of a gross error, in units of the t's scale."""


@by_reference
class Tallies(NamedTuple):
    """The distinct values that a likelihood takes gamma functions of, and how often each occurs."""

    values: Floats
    counts: Floats


@by_reference
class Deaths(NamedTuple):
    """The events of survival data, whose rows go from the latest time to the earliest.

    Among equal times the events come last. By Efron's rule an event's risk set is a blend of the
    rows before `first` and the rows before `end`.
    """

    first: Ints
    """The row of the first event at the same time."""
    end: Ints
    """One past the row of the last."""
    gone: Floats
    """The share of those events that have left the risk set."""
    weights: Floats
    """Their mean weight."""


@by_reference
class Response(NamedTuple):
    """What a likelihood reads. Arrays are padded to whole vectors, with rows of weight zero."""

    likelihood: int
    y: Floats
    """In the form that the likelihood's function states."""
    weights: Floats
    constant: float
    """The part of the log likelihood that no unknown changes."""
    shapes: int
    """The number of shape parameters."""
    dispersed: bool
    """Whether the first of them is a log dispersion, which scales the prior."""
    setting: float
    """A shape that is stated and not estimated."""
    gross: float
    """Under the t, the chance that a row is a gross error."""
    tallies: Tallies
    deaths: Deaths


@by_reference
class Products(NamedTuple):
    """Inner products: listed in `gram` or, if that is empty, those of the rows of `root`."""

    gram: Floats
    root: Floats
    """Padded to whole vectors."""
    ones: Floats
    """As long as those rows."""


@by_reference
class Regression(NamedTuple):
    """One data set. Its columns are the intercept's, the other forced ones, and the candidates."""

    response: Response
    columns: Floats
    """(column, row), with the forced columns projected out of the candidates."""
    offset: Floats
    forced: Ints
    """The columns in every model. Cox's model leaves out the intercept's."""
    starts: Ints
    """Candidate term j has the columns from starts[j] up to starts[j + 1]."""
    information: Products
    """G."""
    dependent: float
    """One over the variance inflation factor that makes a model singular, or 0 if none is."""


@by_reference
class Start(NamedTuple):
    """Where each fit begins: the top of a quadratic likelihood that suits the probable models."""

    curvature: Products
    slope: Floats
    """Its gradient at zero, for each column."""
    shapes: Floats
    g: float
    retreat: Floats
    """The shapes and forced coefficients of a point that is safe in any model."""
    settled: float
    """A fit ends with a step whose squared length, in posterior sds, is less than this."""
    follows: bool
    """Whether each fit corrects `slope` for the next, so that scores depend a little on order."""


@by_reference
class Mixing(NamedTuple):
    """The prior on g. A mixture is a quadrature rule for each number of columns k."""

    treatment: int
    starts: Ints
    """The rule for k has the nodes from starts[k] up to starts[k + 1], in whole vectors."""
    g: Floats
    log_weights: Floats
    log_rows: float
    """BIC's log n."""
    log_dispersion: float
    """The one at which G was taken."""


@by_reference
class Derivatives(NamedTuple):
    """Of the log likelihood. Second derivatives are negated, so they are mostly positive."""

    slopes: Floats
    """In each row's linear predictor."""
    curvatures: Floats
    crossed: Floats
    """(shape, row): in a shape parameter and the linear predictor."""
    shape_slopes: Floats
    shape_curvatures: Floats
    risks: Floats
    """For Cox's model: each row's weight times its relative risk."""
    carries: Floats
    """For Cox's model: the last row's unit of risk over each row's own; see `cox.py`."""
    per_risk: Floats
    """For Cox's model: one over the summed risks in each event's risk set."""


@by_reference
class Bench(NamedTuple):
    """One thread's scratch memory. Matrices are flat upper triangles; see `matrices.py`."""

    columns: Ints
    """The model's columns, the forced ones first."""
    numbers: Ints
    """0, 1, 2, …"""
    predictor: Floats
    running: Floats
    risk_means: Floats
    """For Cox's model: (column, event)."""
    derivatives: Derivatives
    prior: Floats
    """G, among zeros for the other unknowns."""
    curvature: Floats
    """The negated Hessian of the log likelihood."""
    factor: Floats
    """The Cholesky factor of that of the log posterior."""
    point: Floats
    previous: Floats
    gradient: Floats
    step: Floats
    pull: Floats
    """G times the coefficients."""
    turn: Floats
    masses: Floats
    """For each node of the quadrature."""
    places: Floats
    """Where each node lies among the knots."""
    log_masses: Floats
    """Each node's by the first fit alone, less the log of their sum."""
    knots: Floats
    """What fits at other values of g add to the log evidence; see `knots.py`."""
    modes: Floats
    """(knot, unknown): the point of each of those fits."""
    drifts: Floats
    """The same for the point's derivative in log g."""


@by_reference
class Laplace(NamedTuple):
    """The scorer of every family that is fitted by Newton's method."""

    regression: Regression
    start: Start
    mixing: Mixing
    null_score: float
    """What the null model scores before this is taken off."""
    null_peak: float
    """Its highest log likelihood."""
    memo: Memo
    """Empty if every model is to be fitted afresh."""
    bench: Bench
