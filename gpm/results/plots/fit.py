"""Plots of the residuals, and of what one variable does to the response."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from scipy.special import betaincinv, ndtri

from gpm.basics.arrays import Floats
from gpm.results.fit.stored import residuals
from gpm.results.plots import canvas

_MOST_BINS = 15
_ROWS_A_BIN = 12
_SKEWED = 30
"""Positive fitted values that span more than this factor, and crowd at its foot, get a log axis."""
_MOST_DRAWN_POINTS = 300
"""More go into a vector file as one image."""


def plot_residuals(
    result: xr.DataTree | pd.DataFrame, *, figure: Figure | None = None
) -> PlotCollection:
    """Quantile residuals against the fitted values, and against the normal's own quantiles.

    It takes a result, or the table of `model.residuals`.
    """
    table = result if isinstance(result, pd.DataFrame) else residuals(result)
    if not {"fitted", "residual"} <= set(table.columns):
        raise ValueError("expected a result, or the table that model.residuals(idata) returns")
    fitted, residual = table["fitted"].to_numpy(), table["residual"].to_numpy()
    figure = canvas.prepare(figure, 42, 19)
    left, right = figure.subplots(1, 2, sharey=True)
    many = len(table) > _MOST_DRAWN_POINTS
    dots: dict[str, Any] = {"s": 6 if many else 14, "alpha": 0.6, "lw": 0, "rasterized": many}
    left.scatter(fitted, residual, color="C0", **dots)
    left.axhline(0, color=canvas.MUTED, linewidth=1, zorder=0)
    left.set(xlabel="Fitted value", ylabel="Residual")
    marks = _draw_local_means(left, fitted, residual)
    if 0 < _SKEWED * fitted.min() < fitted.max() and 5 * np.median(fitted) < fitted.max():
        left.set_xscale("log")
        left.xaxis.set(major_formatter="{x:,.10g}", minor_formatter="")
    else:
        canvas.plain_numbers(left.xaxis)

    ranks = np.arange(1, len(table) + 1)
    expected = ndtri((ranks - 0.5) / len(table))
    some = np.unique(np.searchsorted(expected, np.linspace(expected[0], expected[-1], 100)))
    band = (ndtri(betaincinv(ranks[some], ranks[::-1][some], level)) for level in (0.025, 0.975))
    shade = right.fill_between(expected[some], *band, color=canvas.MUTED, alpha=0.25, linewidth=0)
    right.scatter(expected, np.sort(residual), color="C0", **dots)
    right.set(xlabel="Expected residual")
    canvas.legend(figure, marks | {"95% range if the model holds": shade}, columns=2)
    return canvas.finish(figure)


def _draw_local_means(axes: Axes, fitted: Floats, residual: Floats) -> dict[str, Any]:
    count = min(len(fitted) // _ROWS_A_BIN, _MOST_BINS)
    if count < 2:
        return {}
    bins = np.array_split(np.argsort(fitted, kind="stable"), count)
    x, y = ([values[rows].mean() for rows in bins] for values in (fitted, residual))
    return {"local mean": axes.plot(x, y, ".-", color="C1")[0]}


def plot_effect(table: pd.DataFrame, *, figure: Figure | None = None) -> PlotCollection:
    """The table of `model.partial_effect`: a curve with its band, or a point for each level."""
    if not isinstance(table, pd.DataFrame) or list(table) != ["mean", "sd", "lower", "upper"]:
        raise ValueError("expected the table that model.partial_effect(idata, name, data) returns")
    name, scale = canvas.label(table.index.name, 48), canvas.label(table.attrs.get("scale", ""), 48)
    scale = scale[:1].upper() + scale[1:]
    if is_numeric_dtype(table.index) and not is_bool_dtype(table.index) and len(table) > 2:
        figure, table = canvas.prepare(figure, 32, 20), table.sort_index()
        axes = figure.subplots()
        axes.fill_between(table.index, table["lower"], table["upper"], color="C0", alpha=0.25, lw=0)
        axes.plot(table.index, table["mean"], color="C0")
        canvas.plain_numbers(axes.yaxis)
        across, up = name, scale
    else:
        figure = canvas.prepare(figure, 26 + canvas.label_width(table.index), 1.5 * len(table) + 5)
        axes, rows = figure.subplots(), np.arange(len(table))
        axes.hlines(rows, table["lower"], table["upper"], color="C0", alpha=0.4, linewidth=4)
        axes.plot(table["mean"], rows, "o", color="C0")
        canvas.name_rows(axes, table.index)
        across, up = scale, name
    canvas.plain_numbers(axes.xaxis)
    axes.set_xlabel(across, **canvas.LITERAL)
    axes.set_ylabel(up, **canvas.LITERAL)
    return canvas.finish(figure)
