"""What a result says about the groups of a random intercept or an absorbed factor."""

import numpy as np
import pandas as pd
import xarray as xr

from gpm.basics.numerals import written
from gpm.families.grouped.effects import SPREAD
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


def spread_in_words(idata: xr.DataTree) -> str | None:
    """A random intercept's sd with its 90% interval, beside the noise's; None if there is none."""
    posterior = idata["posterior"]
    if SPREAD not in posterior:
        return None
    lower, median, upper = map(written, np.quantile(posterior[SPREAD], [0.05, 0.5, 0.95]))
    noise = written(float(posterior["sigma"].median()))
    return f"{median} ({lower} to {upper}), where the noise has {noise}"
