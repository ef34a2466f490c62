"""Survival times, which may be censored on the right."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpm.basics.arrays import Floats
from gpm.basics.messages import listed
from gpm.basics.objections import Objection
from gpm.data.assembly import moments_of
from gpm.data.design import Design, Rows
from gpm.data.singular import count_regular, is_singular
from gpm.data.statistics import Moments, project
from gpm.families.base import Shapes, refuse_rows
from gpm.families.cox import risk_sets
from gpm.families.cox.hazards import unproportional_hazards
from gpm.families.cox.kaplan_meier import KAPLAN_MEIER, predictive_check
from gpm.families.cox.risk_sets import RiskSets, events_of
from gpm.families.cox.working import working_moments
from gpm.families.doubts import Refit
from gpm.families.laplace.kernels import records
from gpm.families.laplace.likelihood import Likelihood
from gpm.families.laplace.residuals import RowChecks, central_fit
from gpm.families.laplace.response import pack
from gpm.priors.g import Sizes
from gpm.problem import Draws, Figures, Problem

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Cox(Likelihood):
    """A row's hazard is e^η times a baseline of any shape, which takes the intercept's place."""

    name = "cox"
    link = "log"
    ratio = "hazard ratio"
    has_intercept = False
    weights_count_rows = True
    usual_interval = "mean"

    def describe(self, design: Design) -> str:
        text = f"cox, with Efron's ties; {self.count_rows(design):,} events"
        if design.outcomes is None:
            return text
        censored, event = design.outcomes
        return f"{text}. The status {event} is read as an event, and {censored} as censored"

    def checked(self, design: Design) -> Design:
        rows = self.kept_rows(design)
        refuse_rows(design, rows.y < 0, rows.y, "a survival time cannot be negative")
        design = _with_events_as_ones(design, risk_sets.with_near_ties_joined(rows))
        rows = self.kept_rows(design)
        times = rows.y[events_of(rows) == 1]
        if not len(times):
            raise ValueError(
                f"{design.response!r} has no event: every row is censored, so the data say nothing "
                "of the hazards. The status must be 1, or True, for an event"
            )
        if times.min() == times.max() and len(times) > 1:
            raise ValueError(
                f"every event of {design.response!r} has the time {times[0]:g}, and Cox's model "
                "learns from the order of the times. If some rows have no event, take the status "
                "alone as the response, with family 'bernoulli'"
            )
        self.largest_model(design)
        _refuse_columns_of_idle_rows(design, rows)
        return design

    def count_rows(self, design: Design) -> int:
        rows = self.kept_rows(design)
        return round(float(events_of(rows) @ rows.weights_or_ones()))

    def largest_model(self, design: Design) -> Sizes:
        events, least = self.count_rows(design), design.statistics.k0 + 2
        if events < least:
            raise ValueError(
                f"too few events: at least {least:,} are needed, and {design.response!r} has "
                f"{events:,}. A weight says how often its row occurs"
            )
        return super().largest_model(design)

    def arranged(self, rows: Rows) -> Rows:
        return risk_sets.arranged(rows)

    def response(self, rows: Rows) -> records.Response:
        weights = rows.weights_or_ones()
        packed = pack(records.COX, events_of(rows) * weights, weights)
        return packed._replace(deaths=RiskSets.of(rows).packed())

    def first_guess(self, rows: Rows, offset: Floats) -> list[float]:
        return [0.0]

    def working_moments(
        self,
        rows: Rows,
        offset: Floats,
        eta: Floats,
        shapes: Shapes,
        derivatives: records.Derivatives,
    ) -> Moments:
        return working_moments(RiskSets.of(rows), eta, offset)

    def objections(
        self, design: Design, problem: Problem, draws: Draws, figures: Figures, refit: Refit
    ) -> list[Objection]:
        """Far rows are looked for with the martingale residuals: the events less those expected."""
        rows = self.kept_rows(design)
        eta, sets = central_fit(rows, draws)[0], RiskSets.of(self.arranged(rows))
        arranged_eta = central_fit(sets.rows, draws)[0]
        logs = np.append(-np.inf, sets.log_hazards(arranged_eta, sets.weights))
        expected = np.exp(eta + logs[np.searchsorted(sets.times[::-1], rows.y, "right")])
        stand_in = replace(rows, y=events_of(rows) - expected, offset=None)
        checks = RowChecks(self, design, problem, figures, refit, stand_in)
        probable = design.terms.in_model((figures.inclusion > 0.5).astype(np.int8))
        drifting = unproportional_hazards(design, sets, arranged_eta, probable)
        return checks.groups(stand_in.y) + checks.leverage(checks.fit()) + drifting

    def findings(self, design: Design, draws: Draws) -> dict[str, "xr.Dataset"]:
        return {KAPLAN_MEIER: predictive_check(self.kept_rows(design), draws)}

    def require_distribution(self, purpose: str) -> None:
        raise ValueError(
            f"family 'cox' cannot give {purpose}, as its partial likelihood leaves the "
            "distribution of the times open. Use model.survival for survival curves, and "
            "gpm.plot_kaplan_meier for a predictive check"
        )

    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        self.require_distribution("the distribution of a row")


def _with_events_as_ones(design: Design, rows: Rows) -> Design:
    """A status of 1 and 2 is read as R reads it."""
    status = events_of(rows)
    if status.max() == 2 and np.isin(status, (1, 2)).all():
        return replace(design, rows=replace(rows, event=status - 1), outcomes=("1", "2"))
    if not np.isin(status, (0, 1)).all():
        codes, (time, name) = np.unique(status), risk_sets.written_names(design)
        raise ValueError(
            f"the status of {design.response!r} has the codes {listed(f'{c:g}' for c in codes)}, "
            "and must be 0 and 1, or 1 and 2, with the higher for an event. Say which code is the "
            f"event, as in Surv({time}, {name} == {codes[-1]:g}); the others count as censored"
        )
    return replace(design, rows=rows)


def _refuse_columns_of_idle_rows(design: Design, rows: Rows) -> None:
    """Otherwise a factor would get probability zero for the sake of one empty level."""
    at_risk = rows.y >= rows.y[events_of(rows) == 1].min()
    if at_risk.all() or len(design.statistics.columns) >= at_risk.sum() - design.statistics.k0:
        return
    among = project(moments_of(rows.taken(np.flatnonzero(at_risk))), design.terms).columns
    live = np.flatnonzero(design.statistics.columns.any(axis=1))
    if is_singular(among[live]) and not is_singular(design.statistics.columns[live]):
        column = live[count_regular(np.linalg.qr(among[live].T, mode="r"))]
        raise ValueError(
            f"the effect of {design.terms.candidate_columns[column]!r} rests on rows that are "
            f"censored before the first event, at the time {rows.y[at_risk].min():g}. Such rows "
            "say nothing under Cox's model. Drop them, and any column that is then constant"
        )
