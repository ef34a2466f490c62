"""What `gpm fit` prints about a result, and the table that --table writes."""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import gpm
from gpm.cli import families
from gpm.cli.terminal import show, show_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from gpm.model import Model

_MOST_SHOWN_LEVELS = 12
_MOST_SHOWN_SETS = 20


def add_arguments(add: Callable[..., object]) -> None:
    add("--top", metavar="N", type=int, default=50, help="how many terms to print (default: 50)")
    add("--conditional", action="store_true", help="coefficients given that the term is in")
    add("--standardized", action="store_true", help="coefficients for one sd of each column")
    add("--ratios", action="store_true", help="odds or rate ratios; Cox's model always has ratios")


def check(model: "Model", arguments: argparse.Namespace) -> None:
    from gpm.results.coefficients.table import require_ratios

    if arguments.ratios:
        require_ratios(model.family)


@dataclass(frozen=True, eq=False)
class Findings:
    model: "Model"
    idata: "xr.DataTree"
    arguments: argparse.Namespace

    @property
    def ratios(self) -> bool:
        return self.arguments.ratios or not self.model.family.has_intercept

    @cached_property
    def coefficients(self) -> "pd.DataFrame":
        view = {name: getattr(self.arguments, name) for name in ("conditional", "standardized")}
        table = gpm.coefficients(self.idata, ratios=self.ratios, **view)
        table = table.drop(columns=["probability", "mcse"], errors="ignore")
        return table.rename(columns={"mean": "coefficient"})

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each term, with its coefficient. Several coefficients get rows below it.

        The index is the term's place, and `column` names the coefficient.
        """
        import pandas as pd

        owner = self.model.design.terms.term_of_column
        slopes = self.coefficients.iloc[-len(owner) :]
        slopes = slopes.assign(column=slopes.index).set_axis(owner)
        several = slopes.index.duplicated(keep=False)
        terms = gpm.inclusion(self.idata).reset_index().join(slopes[~several])
        levels = slopes[several].assign(term=slopes["column"][several].to_numpy())
        return pd.concat([terms, levels]).sort_index(kind="stable") if several.any() else terms


def show_findings(findings: Findings) -> None:
    for section in SECTIONS:
        section(findings)


def _model(findings: Findings) -> None:
    show(f"{findings.model}\n{'Engine:':<17}{findings.idata.attrs['engine']}")


def _sets(findings: Findings) -> None:
    from gpm.results.sets import shared_sets

    if sets := shared_sets(findings.idata):
        show("\nCorrelated terms share a signal, which their own probabilities understate.")
    for each in sets[:_MOST_SHOWN_SETS]:
        show(each)
    if rest := sets[_MOST_SHOWN_SETS:]:
        show(f"… and {len(rest):,} more sets. See --report, or --save and gpm.credible_sets.")


def _terms(findings: Findings) -> None:
    from gpm.results.tables import pick

    table, forced = findings.table, findings.model.design.terms.forced
    chances = table["probability"][~table.index.duplicated()]
    chosen = pick(chances, findings.arguments.top, forced)
    shown, rest = table.loc[chosen], chances.drop(chosen)
    place = shown.groupby(level=0).cumcount().to_numpy()
    names = shown["column"].fillna(shown["term"]).tolist()
    shown = shown.assign(
        term=[f"  {name}" if at else name for name, at in zip(names, place, strict=True)]
    )
    hidden = ["log_bayes_factor", "is_bound", "positive", "negative", "column"]
    shown = shown.drop(columns=hidden if table["mcse"].any() else [*hidden, "mcse"])
    show()
    show_table(shown[place <= _MOST_SHOWN_LEVELS], fixed=("probability", "mcse", "prior"))
    if len(rest):
        show(f"… and {len(rest):,} more terms, none above {rest.max():.4f}. See --top and --table.")
    if place.max() > _MOST_SHOWN_LEVELS:
        show(f"A term shows up to {_MOST_SHOWN_LEVELS} of its coefficients. --table has them all.")
    show(_caption(findings))


def _caption(findings: Findings) -> str:
    from gpm.results.coefficients.table import error_in_words

    arguments = findings.arguments
    what = findings.model.family.ratio if findings.ratios else "coefficient"
    unit = " for one sd of its column," if arguments.standardized else ""
    over = "given that its term is in" if arguments.conditional else "averaged over all models"
    caption = f"Each {what} is{unit} {over}, with a 90% interval."
    return "\n".join(filter(None, [caption, error_in_words(findings.idata)]))


def _models(findings: Findings) -> None:
    from gpm.basics.numerals import written

    idata = findings.idata
    best, fit = gpm.top_models(idata, 1).iloc[0], gpm.r_squared(idata)
    show(f"\nMedian model: {_sum_of(gpm.median_model(idata))}")
    chance = (
        "too small to tell" if math.isnan(best["probability"]) else f"{best['probability']:.3g}"
    )
    show(f"Best model:   {_sum_of(best['terms'])} (probability {chance})")
    if len(findings.coefficients) > len(findings.model.design.terms.columns):
        show(f"Intercept:    {written(findings.coefficients['coefficient'].iloc[0])}")
    show(f"R-squared:    {fit['mean']:.2f} ({fit['lower']:.2f} to {fit['upper']:.2f})")


def _sum_of(terms: list[str]) -> str:
    return " + ".join(terms) or "the intercept alone"


def _groups(findings: Findings) -> None:
    from gpm.results.groups import spread_in_words

    if spread := spread_in_words(findings.idata):
        show(f"\nGroups' sd:   {spread}")


def _outliers(findings: Findings) -> None:
    families.show_outliers(findings.idata)


def _verdict(findings: Findings) -> None:
    show(f"\n{gpm.diagnose(findings.idata)}")


SECTIONS: tuple[Callable[[Findings], None], ...] = (
    _model,
    _sets,
    _terms,
    _models,
    _groups,
    _outliers,
    _verdict,
)
"""In the order printed. A section starts with a blank line, or prints nothing."""
