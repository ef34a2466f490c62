"""Successes and failures, with the logit link."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, logit

from gpm.basics.arrays import Floats
from gpm.data.design import Design, Rows
from gpm.families.base import Shapes, refuse_rows
from gpm.families.laplace.kernels import records
from gpm.families.laplace.likelihood import Likelihood
from gpm.families.laplace.response import pack


@dataclass(frozen=True)
class Proportion(Likelihood):
    """successes ~ Binomial(trials, 1/(1 + e^−η)). Its mean is the chance in one trial."""

    name = "binomial"
    link = "logit"
    ratio = "odds ratio"
    has_trials = True
    discrete = True
    weights_count_rows = True
    usual_interval = "mean"
    cure_for_overdispersion: ClassVar[str | None] = (
        "The trials of a row may not be independent. Add the terms that are missing, or divide "
        "the rows' weights by that factor."
    )

    def checked(self, design: Design) -> Design:
        rows = self.kept_rows(design)
        assert rows.trials is not None
        for values, what in (rows.trials, "trials"), (rows.y, "successes"):
            wrong = (values < 0) | (values % 1 != 0)
            refuse_rows(design, wrong, values, f"the {what} must be whole numbers of at least 0")
        rule = "there cannot be more successes than trials"
        refuse_rows(design, rows.y > rows.trials, rows.y, rule)
        if not rows.y.any() or (rows.y == rows.trials).all():
            every = "success" if rows.y.any() else "failure"
            raise ValueError(
                f"the response {design.response!r} has one value: each trial is a {every}"
            )
        return design

    def count_rows(self, design: Design) -> int:
        rows = self.kept_rows(design)
        return round(float(self.sizes(rows) @ rows.weights_or_ones()))

    def response(self, rows: Rows) -> records.Response:
        trials, weights = self.sizes(rows), rows.weights_or_ones()
        if np.all(trials == 1) and np.all(weights == 1):
            return pack(records.BERNOULLI, rows.y, weights)
        ways = gammaln(trials + 1) - gammaln(rows.y + 1) - gammaln(trials - rows.y + 1)
        return pack(records.BINOMIAL, weights * rows.y, weights * trials, constant=weights @ ways)

    def first_guess(self, rows: Rows, offset: Floats) -> list[float]:
        weights = rows.weights_or_ones()
        return [logit(weights @ rows.y / (weights @ self.sizes(rows))) - offset.mean()]

    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        from scipy import stats

        # A chance that has rounded to 0 or 1 would make a possible outcome impossible.
        return stats.binom(sizes, self.mean(eta).clip(1e-300, 1 - 1e-16))

    def forecast(self, eta: Floats, shapes: Shapes, sizes: Floats, tail: float) -> Floats:
        """Of the share of successes among a row's trials."""
        chances, table = self.mean(eta), super().forecast(eta, shapes, sizes, tail)
        table[:, 1] = np.sqrt(chances.var(axis=1) + (chances * (1 - chances)).mean(axis=1) / sizes)
        table[:, 2:] /= sizes[:, None]
        return table


@dataclass(frozen=True)
class Binary(Proportion):
    """One trial in each row."""

    name = "bernoulli"
    has_trials = False
    cure_for_overdispersion = None

    def describe(self, design: Design) -> str:
        assert design.outcomes is not None
        other, event = design.outcomes
        return f"{super().describe(design)}; the event is {event}, and not {other}"

    def checked(self, design: Design) -> Design:
        rows = self.kept_rows(design)
        if design.outcomes is not None:
            return design
        values = np.unique(rows.y)
        if len(values) == 1:
            raise ValueError(f"the response {design.response!r} has one value, {values[0]:g}")
        if len(values) > 2:
            raise ValueError(
                f"family 'bernoulli' needs a response of two values, and {design.response!r} has "
                f"{len(values):,}. For successes out of trials, write 'p(successes, trials) ~ …'"
            )
        events = replace(rows, y=(rows.y == values[1]).astype(float))
        return replace(design, rows=events, outcomes=(f"{values[0]:g}", f"{values[1]:g}"))
