"""The result of selection by tests."""

import math
import textwrap
from dataclasses import dataclass
from decimal import MIN_EMIN, Context, Decimal
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpm.by_tests.full import Fit, FullModel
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
    fit: Fit
    table: pd.DataFrame
    """For each complexity, the admissible submodel of largest p-value or, if none is, of all."""
    criteria: dict[str, Submodel]
    """What "bic", "hqic" and "aic" choose from the same family."""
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
        dropped = f" ({full.dropped_rows:,} dropped for missing values)" * bool(full.dropped_rows)
        span = " to ".join(f"{level:g}" for level in np.unique([levels.min(), levels.max()]))
        lines = {
            "Response": full.response_name,
            "Rows": f"{full.n:,}{dropped}",
            "Tests": f"{self.calibration} calibration" + f", level {span}" * (not levels.empty),
            "Chosen": self.model,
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
            lines.append(
                f"{row.Index:>10} {row.statistic:>10.2f} {threshold:>10} "
                f"{_p_value(row.log_p_value):>9}  "
                f"{'CHOSEN' if row.Index == self.model.complexity else verdict:<10}  "
                + "* " * (not row.proven_best)
                + textwrap.shorten(str(row.model), _WIDTH - 56, placeholder=" ...")
            )
        if len(rows) < len(self.table):
            lines.append(f"({len(self.table) - len(rows):,} more complexities are not shown)")
        if not rows["proven_best"].all():
            lines.append("* The best found. A better one may exist, but it could not be chosen.")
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
        def told(model: Submodel) -> str:
            return (
                "the same model"
                if model == self.model
                else f"{model.parameters:,} parameters: {model}"
            )

        return "\n".join(
            _labelled(name.upper(), told(model), lines=3) for name, model in self.criteria.items()
        )


def _labelled(label: str, text: object, lines: int = 12) -> str:
    return textwrap.fill(
        str(text),
        _WIDTH,
        initial_indent=f"{label + ':':<12}",
        subsequent_indent=" " * 12,
        break_on_hyphens=False,
        max_lines=lines,
        placeholder=" ...",
    )


def _p_value(log_p: float) -> str:
    """Also of one that is too small for a float."""
    if log_p > math.log(1e-4):
        return f"{math.exp(log_p):.4f}"
    return f"{Decimal(log_p).exp(Context(Emin=MIN_EMIN)):.1e}"
