"""What a result says about the groups of a random intercept or an absorbed factor."""

import pandas as pd
import xarray as xr

from gpm.results.layout import figures_of


def group_effects(idata: xr.DataTree) -> pd.DataFrame:
    """A row for each group: the posterior mean and sd of its effect, and its number of rows.

    An effect adds to the intercept. It is averaged over the models.
    """
    figures_of(idata)
    if "groups" not in idata.children:
        raise ValueError("this result has no random intercept, and no absorbed factor")
    groups = idata["groups"].to_dataset()
    return groups.to_dataframe()[["mean", "sd", "rows"]].rename_axis(groups.attrs["name"])
