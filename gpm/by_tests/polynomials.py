"""The family of polynomials in one variable, with any of the powers left out."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import comb

from gpm.basics import validate
from gpm.basics.arrays import Flags, Floats
from gpm.basics.messages import listed
from gpm.by_tests.full import FullModel, refuse_dependent, refuse_few_rows
from gpm.by_tests.hypotheses import Candidates, Hypotheses, StatedRegression, rows_of
from gpm.by_tests.lattice import Allowance
from gpm.by_tests.submodel import Submodel
from gpm.by_tests.subsets import SubsetSpace
from gpm.data.design import Design, Rows
from gpm.data.statistics import Moments
from gpm.data.terms import INTERCEPT, Terms

MOST_DEGREE = 15


@dataclass(frozen=True)
class Polynomials(Hypotheses):
    """Subsets of the raw powers x to x^degree, where x is the one term that is not forced."""

    degree: int
    select_intercept: bool = False

    def __post_init__(self) -> None:
        if validate.count("degree", self.degree) > MOST_DEGREE:
            raise ValueError(
                f"a degree of {self.degree:,} has 2^{self.degree} submodels, and powers too alike "
                f"to tell apart. The limit is {MOST_DEGREE}"
            )

    def space(self, regression: StatedRegression) -> "PolynomialSpace":
        design = regression.design()
        terms = self._terms(design.terms)
        refuse_few_rows(design.statistics.n, 1 + len(terms.columns))
        full = _full_model(design, rows_of(design, self), terms)
        return PolynomialSpace(full, terms, "none", self.select_intercept)

    def _terms(self, given: Terms) -> Terms:
        """The forced terms, and then the powers."""
        if len(given.candidate_columns) != 1:
            raise ValueError(
                "Polynomials needs a formula with one numeric term that is not forced, such as "
                f"'y ~ x'; got the columns {listed(given.candidate_columns)}"
            )
        x = given.candidates[0]
        powers = (x, *(f"{x}^{power}" for power in range(2, self.degree + 1)))
        names = (*np.array(given.names)[given.forced].tolist(), *powers)
        return Terms(
            names=names,
            columns=(*np.array(given.columns)[given.forced_columns].tolist(), *powers),
            widths=np.r_[given.widths[given.forced], np.ones(self.degree, dtype=np.int64)],
            parents=((),) * len(names),
            forced=np.arange(len(names)) < given.forced.sum(),
        )


class PolynomialSpace(SubsetSpace):
    def contenders(self, allowance: Allowance) -> Candidates:
        # Branch and bound would invert the triangle, and lose the small differences between powers.
        return self.every()

    def describe(self, key: Flags, parameters: int) -> Submodel:
        submodel = super().describe(key, parameters)
        powers = np.flatnonzero(np.append(submodel.intercept, key[self._first :]))
        return replace(submodel, degree=int(powers.max(initial=-1)))


def _full_model(design: Design, rows: Rows, terms: Terms) -> FullModel:
    """Factor the powers of t = (x − centre)/radius, and expand those of x in them.

    Far from zero, the raw powers differ only in digits that a float does not hold. The expansion
    gives each difference a row of the triangle to itself, where it keeps its precision.
    """
    forced, degree = design.terms.forced_columns, len(terms.candidates)
    x = rows.X[:, ~forced][:, 0]
    if (distinct := len(np.unique(x))) <= degree:
        raise ValueError(
            f"a polynomial of degree {degree} needs more than {degree} distinct values of "
            f"{terms.candidates[0]!r}; got {distinct}"
        )
    centre, radius = x.mean(), np.ptp(x) / 2
    powers = np.vander((x - centre) / radius, degree + 1, increasing=True)[:, 1:]
    scale = design.statistics.response_scale
    moments = Moments.of_rows(np.hstack([rows.X[:, forced], powers]), rows.y / scale, rows.weights)
    whole = block_diag(0.0, np.linalg.qr(moments.root.T, mode="r"))
    whole[0] = np.sqrt(moments.total_weight) * np.append(1, moments.means)
    columns = (INTERCEPT, *terms.columns)
    refuse_dependent(whole[:-1, :-1], columns)
    places = np.r_[0, len(columns) - degree : len(columns)]
    whole[:, places] = whole[:, places] @ _expansion(centre, radius, degree)
    return FullModel.of_triangle(design, columns, whole, scale)


def _expansion(centre: float, radius: float, degree: int) -> Floats:
    """Entry (i, j) is the coefficient of t^i in x^j = (centre + radius · t)^j."""
    if degree * np.abs(np.log10([radius, abs(centre) + radius])).max() > 250:
        raise ValueError(f"the variable's power {degree} is beyond the range of floats. Rescale it")
    i, j = np.indices((degree + 1, degree + 1))
    return comb(j, i) * radius**i * centre ** np.maximum(j - i, 0)
