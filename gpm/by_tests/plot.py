"""The picture of a choice."""

import pandas as pd
from arviz_plots import PlotCollection
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from gpm.by_tests.submodel import Submodel
from gpm.results.plots.canvas import MUTED, finish, label, note, prepare

_MOST_MARKERS = 70


def plot_choice(table: pd.DataFrame, chosen: Submodel, figure: Figure | None) -> PlotCollection:
    figure = prepare(figure, 38, 28)
    tests, criteria = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    marker = "." if len(table) <= _MOST_MARKERS else ""
    _draw_tests(tests, table, chosen, marker)
    for color, name in enumerate(["bic", "hqic", "aic"], 2):
        above = table[name] - table[name].min()
        criteria.plot(above, marker=marker, color=f"C{color}", label=name.upper())
    criteria.set(xlabel="complexity", ylabel="above the least")
    criteria.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in (tests, criteria):
        axes.axvline(chosen.complexity, color=MUTED, linewidth=0.8, linestyle=":", zorder=0)
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.set_ylim(-0.2, 2 * max(1, axes.dataLim.y1))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    note(tests, f"Chosen: {label(chosen, 64)}")
    return finish(figure)


def _draw_tests(axes: Axes, table: pd.DataFrame, chosen: Submodel, marker: str) -> None:
    statistic = table["statistic"]
    axes.plot(statistic, marker=marker, color="C0", label="best candidate")
    axes.plot(
        table["threshold"], "--", marker="_" if marker else "", color=MUTED, label="threshold"
    )
    axes.plot(statistic.loc[[chosen.complexity]], "o", color="C1", markersize=9, label="chosen")
    axes.set_ylabel("statistic")
