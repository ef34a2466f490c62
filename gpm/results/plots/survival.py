"""Plots of survival against time."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpm.families.cox.kaplan_meier import KAPLAN_MEIER, PROB
from gpm.results.layout import figures_of
from gpm.results.plots import canvas

MOST_CURVES = 10
_BAND: dict[str, Any] = {"step": "post", "alpha": 0.2, "linewidth": 0}


def plot_survival(curves: pd.DataFrame, *, figure: Figure | None = None) -> PlotCollection:
    """The curve and the band of each row, from the table that `model.survival` returns."""
    if not isinstance(curves, pd.DataFrame) or curves.index.names != ["row", "time"]:
        raise ValueError("expected the table that model.survival(idata, new_data) returns")
    labels, times = (curves.index.get_level_values(level) for level in ("row", "time"))
    check_rows(labels[times == times.min()])
    rows = curves.groupby(level="row", sort=False, dropna=False)
    figure = canvas.prepare(figure, 36, 24)
    axes, marks = figure.subplots(), {}
    for place, (label, own) in enumerate(rows):
        curve, color = own.droplevel("row").sort_index(), f"C{place}"
        axes.fill_between(curve.index, curve["lower"], curve["upper"], color=color, **_BAND)
        (marks[str(label)],) = axes.step(curve.index, curve["mean"], where="post", color=color)
    _label(axes)
    canvas.legend(figure, marks, columns=min(len(marks), 4))
    return canvas.finish(figure)


def check_rows(labels: pd.Index) -> None:
    if not 0 < len(labels) <= MOST_CURVES:
        raise ValueError(f"a plot shows the curves of 1 to {MOST_CURVES} rows; got {len(labels):,}")
    if not labels.is_unique:
        raise ValueError("to be plotted, each row needs a label of its own")


def plot_kaplan_meier(idata: xr.DataTree, *, figure: Figure | None = None) -> PlotCollection:
    """Kaplan-Meier's curve for each third of the rows by risk, and the model's band for it."""
    figures_of(idata)
    if KAPLAN_MEIER not in idata.children:
        raise ValueError("this plot needs the result of a model of Surv(time, event)")
    check = idata[KAPLAN_MEIER].to_dataset()
    figure = canvas.prepare(figure, 36, 24)
    axes, marks = figure.subplots(), {}
    for place, risk in enumerate(check["risk"].values.tolist()):
        own, color = check.sel(risk=risk), f"C{place}"
        own = own.isel(time=own["at_risk"].values > 0)
        time = np.append(0, own["time"])
        observed, lower, upper = (np.append(1, own[key]) for key in ("observed", "lower", "upper"))
        axes.fill_between(time, lower, upper, color=color, **_BAND)
        name = "all rows" if risk == "all" else f"{risk} risk"
        (marks[name],) = axes.step(time, observed, where="post", color=color)
    canvas.note(axes, f"Lines: Kaplan-Meier. Bands: {PROB:.0%} of its replicates under the model")
    _label(axes)
    canvas.legend(figure, marks, columns=len(marks))
    return canvas.finish(figure)


def _label(axes: Axes) -> None:
    axes.set(xlabel="Time", ylabel="Probability of no event yet", xlim=(0, None), ylim=(0, 1.02))
