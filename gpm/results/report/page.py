"""Putting the report's sections on a page."""

import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jinja2
import matplotlib.style
import pandas as pd
import xarray as xr

from gpm.basics.files import replacing
from gpm.results.layout import figures_of
from gpm.results.report import checks, sets, terms
from gpm.results.report.blocks import Block
from gpm.results.report.groups import groups
from gpm.results.report.subject import Subject
from gpm.results.report.summary import summary

SECTIONS: tuple[Callable[[Subject], Iterator[Block]], ...] = (
    summary,
    sets.shared,
    terms.inclusion,
    terms.sizes,
    groups,
    checks.residuals,
    checks.survival,
    checks.outliers,
    checks.priors,
    terms.models,
    terms.pairs,
    checks.computation,
)
"""In the page's order. A section that does not apply to a result yields nothing."""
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


def write_report(
    idata: xr.DataTree, path: str | os.PathLike[str], *, sensitivity: pd.DataFrame | None = None
) -> None:
    """Write a plain summary, tables, plots and checks as HTML that loads nothing and runs nothing.

    `sensitivity` is a table of `prior_sensitivity`. Without it the report varies the prior on
    models only. Long tables keep the most probable terms. If writing fails, a file at `path` stays
    whole.
    """
    names = figures_of(idata)["term"].values.tolist()
    is_table = isinstance(sensitivity, pd.DataFrame) and list(sensitivity.index) == names
    if sensitivity is not None and not is_table:
        raise ValueError("sensitivity must be the table of prior_sensitivity for this model")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpm.results.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    with replacing(path) as draft:
        sections = _sections(Subject(idata, sensitivity))
        page = environment.get_template("page.html").render(about=idata.attrs, sections=sections)
        draft.write_text(page, encoding="utf-8")


def _sections(subject: Subject) -> list[list[tuple[str, Block]]]:
    """Each block with the name of its kind."""
    with matplotlib.style.context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts for scripts that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return [[(type(block).__name__, block) for block in each(subject)] for each in SECTIONS]
