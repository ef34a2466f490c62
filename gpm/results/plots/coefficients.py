"""The plot of coefficients, whose posteriors have a spike at zero."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.stats import gaussian_kde

from gpm.basics.arrays import Floats
from gpm.results.layout import coefficient_names, figures_of
from gpm.results.plots import canvas
from gpm.results.tables import pick_columns

MOST_PANELS = 60
_FEWEST_FOR_A_CURVE = 20


def plot_coefficients(
    idata: xr.DataTree, columns: int | Sequence[str] = 12, *, figure: Figure | None = None
) -> PlotCollection:
    """A panel for each coefficient: its mass at zero, and its density where it is in the model.

    The spike's height is the probability of exclusion, and the curve's that of inclusion. `columns`
    is a list of names, or how many of the most probable to take.
    """
    inclusion = figures_of(idata)["inclusion"].values[idata["design/term_of_column"].to_numpy()]
    chosen = canvas.at_most(MOST_PANELS, pick_columns(idata, columns))
    names = coefficient_names(idata)
    across = min(len(chosen), 3)
    down = -(-len(chosen) // across)
    figure = canvas.prepare(figure, max(13 * across, 24), 8 * down + 3)
    for panel, column in enumerate(chosen):
        axes = figure.add_subplot(down, across, panel + 1)
        draws = idata["posterior/beta"].to_numpy()[..., column]
        _draw(axes, draws[draws != 0], inclusion[column])
        axes.set_title(canvas.label(names[column], 24), fontsize="large", **canvas.LITERAL)
        axes.tick_params(labelleft=panel % across == 0)
    marks = {
        "in the model": Patch(color="C0", alpha=0.5),
        "mass at zero": Line2D([], [], color="C1", linewidth=3),
    }
    canvas.legend(figure, marks, columns=2)
    figure.supylabel("Probability", fontsize=axes.yaxis.label.get_fontsize())
    return canvas.finish(figure)


def _draw(axes: Axes, slopes: Floats, probability: float) -> None:
    axes.vlines(0, 0, 1 - probability, color="C1", linewidth=3, zorder=3)
    if len(slopes) >= _FEWEST_FOR_A_CURVE and np.ptp(slopes) > 0:
        low, high = np.quantile(slopes, [0.001, 0.999])
        grid = np.linspace(-0.05, 1.05, 120)
        density = gaussian_kde((slopes - low) / (high - low))(grid)
        x, height = low + grid * (high - low), probability * density / density.max()
        axes.plot(x, height, color="C0")
        axes.fill_between(x, height, color="C0", alpha=0.3, linewidth=0)
    else:
        axes.plot(slopes, np.zeros_like(slopes), "|", color="C0", markersize=12)
    axes.set(ylim=(0, 1.05), yticks=[0, 0.5, 1])
    canvas.plain_numbers(axes.xaxis, 3)
