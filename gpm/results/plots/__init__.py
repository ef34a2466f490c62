"""Plots of a result, drawn with matplotlib in the active style.

As in ArviZ, each returns a `PlotCollection`, which has `show`, `savefig` and `get_viz("figure")`.
Each takes an empty `figure` to draw in, and resizes it if it has the default size.
"""

from gpm.results.plots.coefficients import plot_coefficients
from gpm.results.plots.fit import plot_effect, plot_residuals
from gpm.results.plots.models import plot_model_size, plot_top_models
from gpm.results.plots.sets import plot_credible_sets
from gpm.results.plots.survival import plot_kaplan_meier, plot_survival
from gpm.results.plots.terms import plot_inclusion, plot_joint_inclusion, plot_sensitivity

__all__ = [
    "plot_coefficients",
    "plot_credible_sets",
    "plot_effect",
    "plot_inclusion",
    "plot_joint_inclusion",
    "plot_kaplan_meier",
    "plot_model_size",
    "plot_residuals",
    "plot_sensitivity",
    "plot_survival",
    "plot_top_models",
]
