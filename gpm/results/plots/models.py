"""Plots of whole models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from gpm.results import tables
from gpm.results.layout import figures_of
from gpm.results.plots import canvas
from gpm.results.signs import top_signs

_COLOURS = {"positive": "C0", "negative": "C1", "in, with no one sign": canvas.MUTED}


def plot_top_models(
    idata: xr.DataTree,
    n: int = 20,
    terms: int | Sequence[str] = 30,
    *,
    figure: Figure | None = None,
) -> PlotCollection:
    """A map with a column for each of the `n` best models, under its probability, coloured by sign.

    `terms` is a list of names, or how many of these models' terms to show, the most probable first.
    """
    probability = tables.top_models(idata, n)["probability"]
    gamma = figures_of(idata)["top_gamma"].values[: len(probability)]
    used = gamma.any(axis=0)
    scores = tables.inclusion(idata)["probability"] + used
    rows = canvas.choose(scores, terms, tables.forced_terms(idata))
    if not np.iterable(terms):
        rows = rows[: max(used[rows].sum(), 1)]
    names = scores.index[rows]
    figure = canvas.prepare(figure, 30 + canvas.label_width(names), len(rows) + 12)
    above, axes = figure.subplots(2, sharex=True, height_ratios=[5, len(rows)])
    above.bar(probability.index, probability, color=canvas.MUTED)
    above.set_ylabel("Probability")
    hidden = used.sum() - used[rows].sum()
    left_out = f"; {hidden:,} of their terms are not shown" if hidden else ""
    share = f"{100 * probability.sum():.3g}%" if probability.notna().all() else "too little to tell"
    canvas.note(above, f"These models hold {share}{left_out}")
    signs = top_signs(idata)[: len(gamma), rows]
    kinds = np.select([gamma[:, rows] == 0, signs > 0, signs < 0], [0, 1, 2], 3)
    axes.pcolormesh(
        np.arange(len(gamma) + 1) + 0.5,
        np.arange(len(rows) + 1) - 0.5,
        kinds.T,
        cmap=ListedColormap(["0.94", *_COLOURS.values()]),
        clim=(-0.5, len(_COLOURS) + 0.5),
        edgecolor=axes.get_facecolor(),
        linewidth=min(20 / len(gamma), 1),
    )
    canvas.name_rows(axes, names)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.set(xlabel="Rank of the model", xlim=(0.5, len(gamma) + 0.5))
    drawn = (each for kind, each in enumerate(_COLOURS.items(), start=1) if kind in kinds)
    canvas.legend(figure, {name: Patch(color=colour) for name, colour in drawn}, columns=3)
    return canvas.finish(figure)


def plot_model_size(idata: xr.DataTree, *, figure: Figure | None = None) -> PlotCollection:
    """The posterior and the prior of the number of terms, around the sizes that matter."""
    table = tables.model_size(idata)
    seen = np.flatnonzero(table["probability"] > 1e-3 * table["probability"].max())
    margin = max(len(seen) // 2, 10)
    shown = table.iloc[max(seen[0] - margin, 0) : seen[-1] + margin + 1]
    figure = canvas.prepare(figure, 32, 17)
    axes = figure.subplots()
    marks: dict[str, Any] = {"posterior": axes.bar(shown.index, shown["probability"], color="C0")}
    if shown["prior"].notna().all():
        (marks["prior"],) = axes.plot(shown.index, shown["prior"], ".-", color="C1", clip_on=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.set(xlabel="Number of chosen terms", ylabel="Probability")
    axes.set_xlim(shown.index[0] - 0.6, shown.index[-1] + 0.6)
    canvas.legend(figure, marks, columns=2)
    return canvas.finish(figure)
