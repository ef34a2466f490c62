"""Selecting the terms that predict a treatment. The response has no part in it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.messages import listed
from gpm.data.assembly import moments_of
from gpm.data.design import Design, Rows
from gpm.data.forcing import moments_behind
from gpm.data.singular import NEGLIGIBLE
from gpm.data.statistics import Moments, Statistics, project
from gpm.families.base import Family
from gpm.families.gaussian.nearby import search
from gpm.families.gaussian.problem import GaussianProblem
from gpm.priors.defaults import default_model_prior, default_prior
from gpm.priors.space import ModelSpace


def predictors_of(design: Design, family: Family, treatment: Flags) -> Ints:
    """The candidates in the best linear regression of the treatment, under the default priors.

    A linear one suits a binary treatment too, as an omitted term biases a coefficient through
    their linear projection. Terms that are made from the treatment take no part.
    """
    own = design.terms.made_from(treatment)
    terms = replace(design.terms, forced=design.terms.forced & ~own)
    eligible = np.flatnonzero(~own & ~terms.forced)
    if not len(eligible):
        return eligible
    statistics = project(_counted_moments(design, family), terms, overwrite=True)
    owners = terms.term_of_column[~terms.forced_columns]
    others = replace(
        statistics,
        columns=statistics.columns[~own[owners]],
        starts=np.append(0, np.cumsum(terms.widths[eligible])),
    )
    names, chosen = [terms.names[term] for term in eligible], np.zeros(len(eligible), dtype=bool)
    prior = default_model_prior(len(names), others.freedom)
    room = min(others.freedom, family.largest_model(design).freedom) // 2
    most = others.most_terms(room)
    space = ModelSpace.build(prior, names, ((),) * len(names), False, most)
    for direction in _directions(statistics.columns[treatment[owners]], others.columns):
        regression = replace(others, response=direction)
        problem = GaussianProblem(regression, default_prior(), space, terms)
        best = search(problem, regression, np.zeros(len(names), np.int8)).best != 0
        if len(exact := _perfect_predictors(regression, best)):
            raise ValueError(
                f"the treatment {listed(np.array(terms.names)[treatment])} is predicted perfectly "
                f"by {listed(names[term] for term in exact)}, so the data cannot tell its effect "
                "from theirs. Leave out any term that is a copy or a consequence of the treatment"
            )
        chosen |= best
    return eligible[chosen]


def _counted_moments(design: Design, family: Family) -> Moments:
    """A row that stands for several trials or subjects counts as often."""
    rows = design.rows
    has_counts = rows is not None and (rows.weights is not None or rows.trials is not None)
    if rows is None or not (has_counts and family.weights_count_rows):
        return moments_behind(design.statistics, design.terms)
    counts = family.sizes(rows) * rows.weights_or_ones()
    present = counts > 0
    moments = moments_of(Rows(rows.X[present], rows.y[present], counts[present]))
    return replace(moments, n=round(counts.sum()))


def _directions(treatment: Floats, others: Floats) -> Iterator[Floats]:
    """Unit vectors that span the treatment's columns, and do not depend on their coding."""
    basis = np.linalg.qr(treatment.T)[0].T
    products = basis @ others.T
    yield from np.linalg.eigh(products @ products.T)[1].T @ basis


def _perfect_predictors(regression: Statistics, best: Flags) -> Ints:
    """Among the best model's terms, or among all if they are fewer than the degrees of freedom."""
    owners = regression.term_of_column
    for used in best[owners], np.full(len(owners), len(owners) < regression.freedom):
        columns = regression.columns[used].T
        slopes = np.linalg.lstsq(columns, regression.response)[0]
        if np.linalg.norm(regression.response - columns @ slopes) <= NEGLIGIBLE:
            return np.unique(owners[used][np.abs(slopes) > NEGLIGIBLE])
    return owners[:0]
