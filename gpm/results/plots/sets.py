"""The credible sets along the design."""

from itertools import cycle

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.figure import Figure

from gpm.results.layout import figures_of
from gpm.results.plots import canvas
from gpm.results.sets import credible_sets

_MOST_NAMED_TERMS = 40
_MOST_NAMED_SETS = 10
_MOST_DOTS = 3_000
"""Past so many terms in no set, only the most probable are drawn."""


def plot_credible_sets(
    idata: xr.DataTree, prob: float = 0.95, *, figure: Figure | None = None
) -> PlotCollection:
    """Each candidate term's probability in design order, with a colour and a mark for each set.

    Ten sets are told apart, those of several terms first. Any others share one mark.
    """
    sets = credible_sets(idata, prob).sort_values("size", key=lambda size: size == 1, kind="stable")
    inclusion = figures_of(idata)["inclusion"].to_series()[idata["design/forced"].values == 0]
    names, heights = inclusion.index, inclusion.to_numpy()
    is_named, shown = len(names) <= _MOST_NAMED_TERMS, min(len(sets), _MOST_NAMED_SETS + 1)
    is_small = len(names) <= _MOST_NAMED_TERMS // 2
    across = 1 if is_small else 2
    height = 17 + 1.2 * shown / across + (canvas.label_width(names) if is_named else 0)
    # A narrow figure keeps its labels legible on a phone.
    figure = canvas.prepare(figure, 28 if is_small else 44, height)
    axes, marks = figure.subplots(), {}
    members = [names.get_indexer(terms) for terms in sets["terms"]]
    idle = np.setdiff1d(np.arange(len(names)), np.concatenate([[], *members]))
    idle = idle[np.argsort(-heights[idle])[:_MOST_DOTS]]
    axes.plot(idle + 1, heights[idle], ".", color=canvas.MUTED, markersize=4)
    styles = zip(range(_MOST_NAMED_SETS), cycle("osD^vPX"))
    for (colour, marker), at, found in zip(styles, members, sets.itertuples(), strict=False):
        axes.vlines(at + 1, 0, heights[at], color=f"C{colour}", alpha=0.4, linewidth=1)
        more = f" or {len(at) - 1:,} more" if len(at) > 1 else ""
        name = f"{found.Index}: {canvas.label(found.terms[0], 24)}{more} ({found.probability:.2f})"
        (marks[name],) = axes.plot(at + 1, heights[at], marker, color=f"C{colour}", markersize=5)
    if rest := members[_MOST_NAMED_SETS:]:
        at, ink = np.concatenate(rest), axes.xaxis.label.get_color()
        (marks[f"other sets: {len(rest):,}"],) = axes.plot(at + 1, heights[at], "+", color=ink)
    axes.set(ylim=(-0.03, 1.05), ylabel="Inclusion probability")
    if is_named:
        labels = [canvas.label(name) for name in names]
        axes.set_xticks(1 + np.arange(len(names)), labels, rotation=90, **canvas.LITERAL)
    else:
        axes.set(xlim=(-0.02 * len(names), 1.02 * len(names)), xlabel="Terms, in design order")
    canvas.note(axes, f"{100 * prob:g}% credible sets: {len(sets) or 'none'}")
    if marks:
        canvas.legend(figure, marks, columns=across)
    return canvas.finish(figure)
