"""Filling in the report's template."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
import matplotlib.style
import xarray as xr
from matplotlib.figure import Figure

from gpm.basics.files import replacing
from gpm.results import plots, tables
from gpm.results.coefficients.table import coefficients as coefficient_table
from gpm.results.layout import figures_of
from gpm.results.pairs import joint_inclusion
from gpm.results.sets import shared_signals
from gpm.results.verdict import diagnose

MOST_TABLE_ROWS = 200
_FDR_LEVEL = 0.05
_STYLE: Any = [
    "default",
    "arviz-variat",
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "gpm",
        "font.size": 9,
        "font.sans-serif": ["DejaVu Sans"],
    },
]


def write_report(idata: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write the model, its diagnosis, tables and plots as HTML that loads nothing and runs nothing.

    Long tables keep the most probable terms. If writing fails, a file at `path` stays whole.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpm.results.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    with replacing(path) as draft:
        page = environment.get_template("page.html").render(_tables(idata), images=_images(idata))
        draft.write_text(page, encoding="utf-8")


def _tables(idata: xr.DataTree) -> dict[str, Any]:
    inclusion, coefficients = tables.inclusion(idata), coefficient_table(idata).iloc[:, :4]
    by_column = inclusion["probability"].iloc[idata["design/term_of_column"].to_numpy()]
    columns, level = tables.pick(by_column, MOST_TABLE_ROWS), len(coefficients) - len(by_column)
    return {
        "about": idata.attrs,
        "diagnosis": diagnose(idata),
        "median": tables.median_model(idata),
        "shared": shared_signals(figures_of(idata)),
        "level": _FDR_LEVEL,
        "discoveries": tables.select_by_fdr(idata, _FDR_LEVEL),
        "n_terms": len(inclusion),
        "inclusion": inclusion.iloc[tables.pick(inclusion["probability"], MOST_TABLE_ROWS)],
        "n_coefficients": len(coefficients),
        "coefficients": coefficients.iloc[[*range(level), *(columns + level)]],
        "top_models": tables.top_models(idata),
        "substitutes": joint_inclusion(idata).query("correlation < -0.1").head(10),
    }


def _images(idata: xr.DataTree) -> dict[str, str]:
    drawn: dict[str, Callable[..., Any]] = {
        "inclusion": plots.plot_inclusion,
        "coefficients": plots.plot_coefficients,
        "top_models": plots.plot_top_models,
        "model_size": plots.plot_model_size,
        "joint_inclusion": plots.plot_joint_inclusion,
    }
    with matplotlib.style.context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts for scripts that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return {name: _address(plot(idata, figure=Figure())) for name, plot in drawn.items()}


def _address(plot: Any) -> str:
    """The plot as SVG in a data address."""
    image = io.BytesIO()
    plot.get_viz("figure").savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
