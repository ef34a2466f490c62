"""The families by name, and which one a response gets."""

from collections.abc import Callable

import numpy as np

from gpm.basics import validate
from gpm.data.design import Design
from gpm.families.base import Family
from gpm.families.binary import Binary, Proportion
from gpm.families.counts import NegativeBinomial, Poisson
from gpm.families.cox.family import Cox
from gpm.families.gamma import Gamma
from gpm.families.gaussian.family import Gaussian
from gpm.families.grouped.family import in_groups
from gpm.families.student.family import StudentT

FAMILIES: dict[str, Callable[[], Family]] = {
    each.name: each
    for each in (Gaussian, Binary, Proportion, Poisson, NegativeBinomial, Gamma, StudentT, Cox)
}


def named(family: str | Family | None) -> Family | None:
    if family is None or isinstance(family, Family):
        return family
    return FAMILIES[validate.choice("family", family, FAMILIES)]()


def has_normal_errors(family: Family | None) -> bool | None:
    """Whether a perfect linear fit leaves nothing to weigh; None if the response must tell."""
    return None if family is None else family.link == "identity"


def family_for(design: Design, family: Family | None) -> Family:
    """The stated family if it suits the form of the response, or else that form's own."""
    family = _of_response(design, family)
    return family if design.grouping is None else in_groups(design, family)


def _of_response(design: Design, family: Family | None) -> Family:
    rows = design.rows
    if rows is not None and rows.event is not None:
        return _the_only_one(Cox(), family, "Surv(time, event)")
    if isinstance(family, Cox):
        raise ValueError("family 'cox' needs a response Surv(time, event), or event= with arrays")
    if rows is not None and rows.trials is not None:
        return _the_only_one(Proportion(), family, "p(successes, trials)")
    if family is not None and not family.has_trials:
        return family
    if family is not None:  # Without trials, a binomial response has one in each row.
        return Binary()
    two_values = rows is not None and np.isin(rows.y, [rows.y.min(), rows.y.max()]).all()
    return Binary() if two_values or design.outcomes is not None else Gaussian()


def _the_only_one(own: Family, stated: Family | None, form: str) -> Family:
    if stated not in (None, own):
        assert stated is not None
        raise ValueError(f"a response {form} needs family {own.name!r}; got {stated.name!r}")
    return own
