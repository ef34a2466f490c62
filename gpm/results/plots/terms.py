"""Plots with a row for each term."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from gpm.results import pairs, tables
from gpm.results.plots import canvas


def plot_inclusion(
    idata: xr.DataTree, terms: int | Sequence[str] = 30, *, figure: Figure | None = None
) -> PlotCollection:
    """Inclusion probabilities with two Monte Carlo errors each way, beside the prior ones.

    `terms` is a list of names, or how many of the most probable to name. If that leaves terms out,
    a strip on top shows all of them in design order.
    """
    table = tables.inclusion(idata)
    shown = table.iloc[canvas.choose(table["probability"], terms, tables.forced_terms(idata))]
    rows, strip = np.arange(len(shown)), 8 * (len(shown) < len(table))
    figure = canvas.prepare(figure, 28 + canvas.label_width(shown.index), len(rows) + strip + 5)
    if strip:
        above, axes = figure.subplots(2, height_ratios=[4, len(rows)])
        _draw_all_terms(above, table["probability"].to_numpy())
        canvas.note(axes, f"{len(shown)} of {len(table):,} terms")
    else:
        axes = figure.subplots()
    _probability_axes(axes, shown.index)
    axes.hlines(rows, 0, shown["probability"], color="C0", alpha=0.3, linewidth=4)
    marks: dict[str, Artist] = {}
    (marks["posterior"],) = axes.plot(shown["probability"], rows, "o", color="C0", zorder=3)
    if shown["prior"].notna().all():
        (marks["prior"],) = axes.plot(shown["prior"], rows, "|", color="C1", markeredgewidth=1.5)
    if shown["mcse"].any():
        ends = (np.clip(shown["probability"] + side * shown["mcse"], 0, 1) for side in (-2, 2))
        errors = axes.hlines(rows, *ends, color=axes.xaxis.label.get_color(), zorder=4)
        marks["± 2 Monte Carlo errors"] = errors
    canvas.legend(figure, marks, columns=3)
    return canvas.finish(figure)


def plot_sensitivity(
    table: pd.DataFrame, terms: int | Sequence[str] = 25, *, figure: Figure | None = None
) -> PlotCollection:
    """The table of `prior_sensitivity`, with a mark for each prior.

    `terms` is a list of names, or how many to take of those that some prior makes most probable.
    """
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"expected the table of prior_sensitivity; got {type(table).__name__}")
    forced = table.index.isin(table.attrs.get("forced", ()))
    shown = table.iloc[canvas.choose(table.max(axis=1), terms, forced)]
    rows, priors = np.arange(len(shown)), shown.shape[1]
    height = 1.4 * len(rows) + 1.1 * priors + 5
    figure = canvas.prepare(figure, 32 + canvas.label_width(shown.index), height)
    axes = figure.subplots()
    _probability_axes(axes, shown.index)
    axes.hlines(rows, shown.min(axis=1), shown.max(axis=1), canvas.MUTED, alpha=0.2, linewidth=14)
    shifts = 0.5 * ((np.arange(priors) + 0.5) / priors - 0.5)
    marks = {
        str(name): axes.plot(values, rows + shift, marker, markersize=5)[0]
        for (name, values), shift, marker in zip(shown.items(), shifts, cycle("os^DvPX"))
    }
    if len(shown) < len(table):
        canvas.note(axes, f"{len(shown)} of {len(table):,} terms")
    canvas.legend(figure, marks, columns=1)
    return canvas.finish(figure)


def plot_joint_inclusion(
    idata: xr.DataTree, terms: int | Sequence[str] = 20, *, figure: Figure | None = None
) -> PlotCollection:
    """The correlations of the indicators: negative where terms stand in for each other.

    `terms` is a list of names, or how many of the most uncertain to take.
    """
    scores = pairs.uncertainty(idata)
    names = scores.index[canvas.choose(scores, terms)]
    if len(names) < 2:
        figure = canvas.prepare(figure, 20, 3)
        figure.subplots().set_axis_off()
        canvas.note(figure.axes[0], "One term makes no pair")
        return canvas.finish(figure)
    correlation = pairs.joint_inclusion(idata, names)["correlation"]
    matrix = correlation.unstack("first").reindex(index=names[1:], columns=names[:-1])
    side = 1.1 * max(len(names), 10) + canvas.label_width(names)
    figure = canvas.prepare(figure, side + 8, side + 1)
    axes = figure.subplots()
    colours = LinearSegmentedColormap.from_list("pairs", ["C1", "0.96", "C0"])
    reach = max(np.abs(correlation.fillna(0)).max(), 0.25)
    image = axes.imshow(matrix, cmap=colours, vmin=-reach, vmax=reach, interpolation="none")
    canvas.name_rows(axes, matrix.index)
    labels = [canvas.label(name) for name in matrix.columns]
    axes.set_xticks(range(len(labels)), labels, rotation=90, **canvas.LITERAL)
    axes.tick_params(length=0)
    axes.grid(False)
    bar = figure.colorbar(image, shrink=0.8)
    bar.set_label("Correlation of inclusion\n← substitutes | partners →")
    bar.outline.set_visible(False)
    return canvas.finish(figure)


def _probability_axes(axes: Axes, names: pd.Index) -> None:
    canvas.name_rows(axes, names)
    axes.axvline(0.5, color=canvas.MUTED, linestyle=":", linewidth=1, zorder=0)
    axes.set(xlim=(-0.02, 1.02), xlabel="Inclusion probability")


def _draw_all_terms(axes: Axes, probability: np.ndarray) -> None:
    """Past 1,000 terms, one line stands for a run of neighbours and shows their highest."""
    starts = np.arange(0, len(probability), -(-len(probability) // 1000))
    axes.vlines(starts + 1, 0, np.maximum.reduceat(probability, starts), color="C0")
    axes.set(ylim=(0, 1), yticks=[0, 1])
    axes.locator_params(axis="x", integer=True)
    canvas.note(axes, "All terms, in design order")
