"""Whether selection has moved a forced term's estimate. `docs/verdict.md` describes the check."""

import numpy as np

from gpm.basics.messages import listed
from gpm.basics.objections import Objection
from gpm.data.statistics import Statistics
from gpm.problem import Draws, Figures
from gpm.specification import Specification
from gpm.treatment.comparison import compare

_LEVEL = 0.01
"""Shared among the forced terms."""
_LEAST_SHIFT = 0.5
"""In the full model's standard errors. Such a bias takes a 95% interval's coverage to 92%."""


def confounding(
    model: Specification, statistics: Statistics, draws: Draws, figures: Figures
) -> list[Objection]:
    """Of the treatment, or without one, of each forced term. `statistics` are the guide's."""
    terms, treatment = model.design.terms, model.design.treatment
    watched = np.isin(terms.names, treatment.terms) if treatment else terms.forced
    if not watched.any():
        return []
    comparison = compare(model, statistics, watched, figures.top_gamma[0] != 0)
    if comparison is None:
        return []
    columns = np.flatnonzero(watched[terms.term_of_column])
    averaged, owners = draws.beta[..., columns].mean(axis=(0, 1)), terms.term_of_column[columns]
    shifts = np.abs(averaged - comparison.estimates) / np.sqrt(comparison.covariance.diagonal())
    moved = [
        term
        for term in np.unique(owners[shifts > _LEAST_SHIFT])
        if comparison.p_value(np.flatnonzero(owners == term)) < _LEVEL / watched.sum()
    ]
    if not moved:
        return []
    worst = np.argmax(shifts * np.isin(owners, moved))
    larger = "in the full model" if comparison.is_full else "beside the terms that predict it"
    text = (
        f"Selection moves the estimate of {terms.columns[columns[worst]]!r}: it is "
        f"{averaged[worst]:.3g} on average over the models, and about "
        f"{comparison.estimates[worst]:.3g} {larger}, {shifts[worst]:.1f} standard errors away. "
        "Terms that were dropped may confound it. "
    )
    if others := [terms.names[term] for term in moved if term != owners[worst]]:
        text += f"The same holds for {listed(others)}. "
    if treatment:
        closest = listed(terms.candidates[term] for term in comparison.added[:3])
        text += f"Use the default priors, or force more terms with always=, such as {closest}."
    else:
        name = terms.names[owners[worst]]
        text += f"If its effect is what you want to know, pass treatment={name!r} (--treatment)."
    return [Objection("confounding", text)]
