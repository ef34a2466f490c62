"""The result of selection by tests."""

import math
import textwrap
from dataclasses import dataclass
from decimal import MIN_EMIN, Context, Decimal
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpm.by_tests.full import Estimates, FullModel
from gpm.by_tests.submodel import Submodel
from gpm.data.design import Design

if TYPE_CHECKING:
    import xarray as xr
    from arviz_plots import PlotCollection
    from matplotlib.figure import Figure

_WIDTH = 100
_ROWS_AROUND = 8


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    model: Submodel
    fit: Estimates
    table: pd.DataFrame
    """For each complexity, the admissible submodel of largest p-value or, if none is, of all."""
    criteria: dict[str, Submodel]
    """What "bic", "hqic" and "aic" choose from the same family."""
    unproven_criteria: tuple[str, ...]
    """Those of them for which a long search gave only the best that it found."""
    calibration: str
    full: FullModel
    design: Design | None
    """None unless the submodels are subsets of its terms."""

    @property
    def terms(self) -> list[str]:
        """The chosen terms, the forced ones included, without the intercept."""
        return list(self.model.terms)

    def compare(self, idata: "xr.DataTree") -> pd.DataFrame:
        """A row for each term: which methods take it, and its posterior inclusion probability."""
        from gpm.results.fingerprint import require_same_design
        from gpm.results.tables import inclusion, median_model, top_models

        if self.design is None:
            raise ValueError("only a choice among Subsets can be compared with a Bayesian result")
        require_same_design(self.design, idata)
        probability = inclusion(idata)["probability"]
        models = {
            "tests": self.terms,
            "best": top_models(idata, 1)["terms"].iloc[0],
            "median": median_model(idata),
        } | {name: model.terms for name, model in self.criteria.items()}
        taken = {name: probability.index.isin(terms) for name, terms in models.items()}
        return pd.DataFrame(taken | {"probability": probability})

    def plot(self, figure: "Figure | None" = None) -> "PlotCollection":
        """The statistic beside its threshold, and the information criteria, by complexity."""
        from gpm.by_tests.plot import plot_choice

        return plot_choice(self.table, self.model, figure)

    def __repr__(self) -> str:
        return "\n\n".join([self._heading(), self._tests(), self._least_squares(), self._others()])

    def _heading(self) -> str:
        full, levels = self.full, self.table["level"][self.table["parameters"] < self.full.k]
        dropped = f" ({full.dropped_rows:,} dropped for missing values)"
        span = " to ".join(f"{level:g}" for level in np.unique([levels.min(), levels.max()]))
        lines = {
            "Response": full.response_name,
            "Rows": f"{full.n:,}" + (dropped if full.dropped_rows else ""),
            "Tests": f"{self.calibration} calibration"
            + ("" if levels.empty else f", level {span}"),
            "Chosen": _in_full(self.model),
            "Parameters": f"{self.model.parameters:,} of {full.k:,}",
        }
        return "\n".join(_labelled(label, text) for label, text in lines.items())

    def _tests(self) -> str:
        place = self.table.index.get_loc(self.model.complexity)
        first = max(0, min(place - _ROWS_AROUND, len(self.table) - 2 * _ROWS_AROUND - 1))
        rows = self.table.iloc[first : first + 2 * _ROWS_AROUND + 1]
        lines = [f"{'complexity':>10} {'statistic':>10} {'threshold':>10} {'p-value':>9}"]
        lines[0] += f"  {'verdict':<10}  best candidate"
        for row in rows.itertuples():
            verdict = "admissible" if row.admissible else "rejected"
            threshold = f"{row.threshold:.2f}" if row.model.dropped else "-"
            figures = (
                f"{row.Index:>10} {row.statistic:>10.2f} {threshold:>10} "
                f"{_p_value(row.log_p_value):>9}  "
                f"{'CHOSEN' if row.Index == self.model.complexity else verdict:<10}  "
            )
            star = "" if row.proven_best else "* "
            lines.append(_wrapped(figures, star + self._briefly(row.model, _WIDTH - len(figures))))
        if len(rows) < len(self.table):
            lines.append(f"({len(self.table) - len(rows):,} more complexities are not shown)")
        if not rows["proven_best"].all():
            lines.append(
                "* The best found. A better one may exist, but the rule would not choose it."
            )
        return "\n".join(lines)

    def _least_squares(self) -> str:
        fit = self.fit
        heading = (
            f"Least squares: sigma {fit.sigma:.4g} on {fit.degrees_of_freedom:,} degrees of "
            f"freedom, R2 {fit.r2:.4f}"
        )
        if fit.coefficients.empty:
            return heading
        table = fit.coefficients.rename_axis(None)
        body = table.to_string(float_format="{:.5g}".format, max_rows=80, min_rows=20)
        return f"{heading}\n{body}\nThe standard errors take no account of the selection."

    def _others(self) -> str:
        lines = []
        for name, model in self.criteria.items():
            text = f"{model.parameters:,} parameters: {self._briefly(model, _WIDTH)}"
            text = "the same model" if model == self.model else text
            proof = " (the best found, not proven)" if name in self.unproven_criteria else ""
            lines.append(_labelled(name.upper(), text + proof))
        return "\n".join(lines)

    def _briefly(self, model: Submodel, room: int) -> str:
        """A submodel that is too long for the room is told by how it differs from the chosen."""
        if len(str(model)) <= room or model.name is not None:
            return str(model)
        if model == self.model:
            return "as above"
        if model.blocks is not None:
            return _in_full(model, 4 * room)
        own, chosen = _parts(model), _parts(self.model)
        added = [f"+ {part}" for part in own if part not in chosen]
        removed = [f"- {part}" for part in chosen if part not in own]
        return min(str(model), " ".join(["chosen", *added, *removed]), key=len)


def _parts(model: Submodel) -> tuple[str, ...]:
    return ("1", *model.terms) if model.intercept else model.terms


def _in_full(model: Submodel, room: int = 10 * _WIDTH) -> str:
    """Only a long partition is not spelled out."""
    if model.blocks is None or len(str(model)) <= room:
        return str(model)
    sizes = [len(block) for block in model.blocks]
    return f"{len(sizes):,} blocks of {min(sizes):,} to {max(sizes):,} levels"


def _labelled(label: str, text: object) -> str:
    return _wrapped(f"{label + ':':<12}", str(text))


def _wrapped(start: str, text: str) -> str:
    indent = " " * len(start)
    return textwrap.fill(
        text, _WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )


def _p_value(log_p: float) -> str:
    """Also of one that is too small for a float."""
    if log_p > math.log(1e-4):
        return f"{math.exp(log_p):.4f}"
    return f"{Decimal(log_p).exp(Context(Emin=MIN_EMIN)):.1e}"
