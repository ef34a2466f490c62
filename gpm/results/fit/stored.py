"""The group "fit" of a result, whose size does not grow with the rows, and its two tables."""

import numpy as np
import pandas as pd
import xarray as xr

from gpm.basics import validate
from gpm.data.design import Design
from gpm.families.base import Family
from gpm.families.gaussian import explained as normal
from gpm.families.gaussian.residuals import sampled_rows
from gpm.problem import Draws
from gpm.results.coefficients.weights import ModelSum
from gpm.results.fit import explained
from gpm.results.fit.residuals import residuals_of
from gpm.results.layout import figures_of
from gpm.results.predictive import kept_rows

GROUP = "fit"


def measure(
    family: Family, design: Design, idata: xr.DataTree, draws: Draws, summed: ModelSum | None
) -> xr.Dataset:
    rows = design.rows
    if summed is None or design.grouping:
        shares = explained.draw_r_squared(family, kept_rows(design), draws)
    else:
        shares = normal.draw_r_squared(design.statistics, summed.given, summed.weights.total)
    variables = {"r_squared": ("sample", shares)}
    if rows is not None:
        table = residuals_of(family, rows, idata, sampled_rows(len(rows.y)))
        labels = table.index if table.index.dtype.kind in "iuf" else table.index.map(str)
        columns = {"label": labels.to_numpy(), **{name: table[name].to_numpy() for name in table}}
        variables |= {name: ("case", values) for name, values in columns.items()}
    return xr.Dataset(variables)


def r_squared(idata: xr.DataTree, prob: float = 0.9) -> pd.Series:
    """The share of the response's variation that the model explains: its mean, sd and interval."""
    tail = (1 - validate.number("prob", prob, above=0, below=1)) / 2
    shares = _group(idata, "an R²")["r_squared"].to_numpy()
    figures = [shares.mean(), shares.std(), *np.quantile(shares, [tail, 1 - tail])]
    return pd.Series(figures, ["mean", "sd", "lower", "upper"], name="r_squared")


def residuals(idata: xr.DataTree) -> pd.DataFrame:
    """The observed and the fitted response and the quantile residual, of up to 2,000 rows.

    `model.residuals(idata)` has every row.
    """
    group = _group(idata, "residuals, which model.residuals(idata) can give")
    if "residual" not in group:
        raise ValueError(
            "residuals need rows, and this data was streamed or came as summary statistics"
        )
    columns = {name: group[name].to_numpy() for name in ("observed", "fitted", "residual")}
    return pd.DataFrame(columns, pd.Index(group["label"].to_numpy(), name="row"))


def _group(idata: xr.DataTree, wanted: str) -> xr.DataTree:
    figures_of(idata)
    if GROUP not in idata.children:
        raise ValueError(f"a result of gpm 0.1.0 does not hold {wanted}. Fit the model again")
    return idata.children[GROUP]
