"""Whether a result can be trusted. `docs/verdict.md` describes each check."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from gpm.basics.objections import Objection
from gpm.results.layout import chains_and_draws, figures_of
from gpm.results.objections import objections_to, rows_were_checked
from gpm.sampling.mixing import Agreement, judge_mixing

_TABLE_COLUMNS = pd.Index(["r_hat", "ess", "spread"])
_DO_NOT_RELY = "Do not rely on this result yet:"
_READ_AS_SETS = "Read this result by sets of terms, not term by term:"
_ADVICE = "Run longer, with more sweeps in sample or a larger budget in fit."
_UNCHECKED = (
    "The model's fit to the rows was not checked in full: they were streamed, came as summary "
    "statistics or are too few, or gpm 0.1.0 made this result. Outliers or unequal spread could go "
    "unseen."
)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    engine: str
    summary: str
    objections: tuple[Objection, ...]
    rows_checked: bool
    """Whether the model's fit to the rows was judged."""
    largest_mcse: float
    table: pd.DataFrame
    """r_hat, ess and spread (between chain means) of lp, the size and the least certain terms."""
    never_moved: tuple[str, ...]
    """Uncertain terms that kept one value throughout some chain."""

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(objection.text for objection in self.objections)

    @property
    def mixed(self) -> bool:
        """Whether the chains over models show no fault. No other objection counts here."""
        return all(objection.kind != "mixing" for objection in self.objections)

    @property
    def ok(self) -> bool:
        return not self.objections

    @property
    def only_shares_signals(self) -> bool:
        """Whether the one objection is a shared signal, which is no fault of the fit."""
        return {objection.kind for objection in self.objections} == {"shared signal"}

    def __repr__(self) -> str:
        lines = [self.summary]
        if self.objections:
            lines.append(_READ_AS_SETS if self.only_shares_signals else _DO_NOT_RELY)
            lines.extend(f"- {problem}" for problem in self.problems)
        elif self.rows_checked:
            lines.append("No problem found.")
        else:
            lines.append("The computation shows no fault.")
        if not self.mixed:
            lines.append(_ADVICE)
        if not self.rows_checked:
            lines.append(_UNCHECKED)
        return "\n".join(lines)


def diagnose(idata: xr.DataTree) -> Diagnosis:
    """Judge the computation and the model. Print it for the verdict and for what to do."""
    figures = figures_of(idata)
    mcse = float(figures["mcse"].values.max())
    if "batch_inclusion" in figures:
        summary = _sampling_summary(idata, mcse)
        mixing = judge_mixing(
            figures["term"].values,
            idata["posterior/gamma"].values,
            idata["sample_stats/lp"].values,
            figures["inclusion"].values,
            figures["batch_inclusion"].values,
            float(figures.get("shortfall", np.nan)),
        )
    else:
        bound = float(figures["error_bound"])
        within = f", to within {bound:.2g}" if bound > 0 else ""
        summary = f"Exact, by enumeration{within}."
        if idata.attrs.get("family", "gaussian") != "gaussian":
            summary = f"Enumerated{within}, with each model scored by Laplace's method."
        mixing = Agreement((), pd.DataFrame(np.empty((0, 3)), columns=_TABLE_COLUMNS), ())
    objections = [Objection("mixing", problem) for problem in mixing.problems]
    return Diagnosis(
        engine=idata.attrs["engine"],
        summary=summary,
        objections=(*objections, *objections_to(idata, figures)),
        rows_checked=rows_were_checked(idata),
        largest_mcse=mcse,
        table=mixing.table,
        never_moved=mixing.never_moved,
    )


def _sampling_summary(idata: xr.DataTree, mcse: float) -> str:
    chains, draws = chains_and_draws(idata)
    summary = (
        f"Sampled, with {chains} × {draws:,} draws. The largest Monte Carlo error is {mcse:.2g}."
    )
    if "stopped" in idata.attrs:
        summary += f" Sampling ended because {idata.attrs['stopped']}."
    return summary
