"""The rows that the t family sets aside."""

import pandas as pd
import xarray as xr

from gpm.families.student.outliers import OUTLIERS
from gpm.results.layout import figures_of

LOW_WEIGHT = 0.25
"""The command and the report list the rows below this."""


def outliers(idata: xr.DataTree) -> pd.DataFrame:
    """Every row that the t family fitted, by its label, the least trusted first.

    `residual` is in units of the scale σ. `weight` is what the row counts for in the fit, beside
    about 1 for an ordinary row. `probability` is that of a gross error, if the family has any.
    """
    figures_of(idata)
    if OUTLIERS not in idata.children:
        raise ValueError(
            "only a result of family='t' weighs its rows. Under another family, gpm.diagnose names "
            "the rows that change the answer"
        )
    table = idata[OUTLIERS].to_dataset().to_dataframe().set_index("label").rename_axis("row")
    return table.sort_values("weight", kind="stable")


def set_aside(idata: xr.DataTree) -> pd.DataFrame | None:
    """The rows of a low weight, or None under another family."""
    if OUTLIERS not in idata.children:
        return None
    table = outliers(idata)
    return table[table["weight"] < LOW_WEIGHT]
