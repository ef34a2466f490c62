"""What the plots share: the figure, labels that stay text, and ArviZ's return type."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

from gpm.basics.arrays import Flags, Ints
from gpm.results.tables import pick

MOST_ROWS = 200
MUTED = "0.55"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def prepare(figure: Figure | None, width: float, height: float) -> Figure:
    """A figure of so many lines of tick labels each way, so that it grows with the style's font."""
    figure = plt.figure() if figure is None else figure
    if np.allclose(figure.get_size_inches(), plt.rcParams["figure.figsize"]):
        line = 1.5 * FontProperties(size=plt.rcParams["ytick.labelsize"]).get_size() / 72
        figure.set_size_inches(width * line, height * line)
    figure.set_layout_engine("constrained")
    return figure


def finish(figure: Figure) -> PlotCollection:
    """Wrap a drawn figure. `get_viz("plot")` has its axes."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    plots = xr.DataArray(np.fromiter(figure.axes, dtype=object), dims="panel").squeeze()
    viz = xr.Dataset({"figure": np.array(figure, dtype=object), "plot": plots})
    return PlotCollection(xr.Dataset(), xr.DataTree(viz), backend="matplotlib")


def choose(scores: pd.Series, terms: int | Sequence[str], forced: Flags | None = None) -> Ints:
    """The positions of the names to draw."""
    return at_most(MOST_ROWS, pick(scores, terms, forced))


def at_most(most: int, chosen: Ints) -> Ints:
    if len(chosen) > most:
        raise ValueError(f"this plot shows at most {most} names; got {len(chosen):,}")
    return chosen


def label(name: object, longest: int = 32) -> str:
    """One printable line, cut in the middle if it is long."""
    text = "".join(char if char.isprintable() else " " for char in str(name))
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def label_width(names: Iterable[object]) -> float:
    """The room that the longest label needs, in lines."""
    return 0.4 * max((len(label(name)) for name in names), default=0)


def name_rows(axes: Axes, names: Sequence[object] | pd.Index) -> None:
    """Put names at 0, 1, 2, … from the top down."""
    axes.set_yticks(range(len(names)), [label(name) for name in names], **LITERAL)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def plain_numbers(axis: Axis, intervals: int = 5) -> None:
    """Ticks such as 50,000, with no exponent or offset that a reader must apply to them."""
    axis.set_major_formatter(lambda value, _: f"{value + 0.0:,.10g}".replace("-", "\N{MINUS SIGN}"))
    axis.set_major_locator(MaxNLocator(intervals, steps=[1, 2, 5, 10]))


def note(axes: Axes, text: str) -> None:
    """A quiet line above the axes."""
    axes.set_title(text, loc="left", fontsize="medium", fontweight="normal", **LITERAL)


def legend(figure: Figure, marks: dict[str, Any], columns: int) -> None:
    """A legend under the plot. Matplotlib would skip a name that starts with an underscore."""
    handles, blanks = list(marks.values()), [" "] * len(marks)
    box = figure.legend(handles, blanks, loc="outside lower center", ncols=columns, frameon=False)
    for text, name in zip(box.get_texts(), marks, strict=True):
        text.set(text=label(name, 80), **LITERAL)
