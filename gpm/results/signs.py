"""The sign of each term in each of the best models."""

import numpy as np
import xarray as xr

from gpm.basics.arrays import Indicators
from gpm.families.gaussian.conditionals import least_squares_signs
from gpm.problem import Problem
from gpm.results.layout import figures_of

TOP_SIGN = "top_sign"
MOST_SIGNED = 200
"""No plot can show more models than this."""


def signs_in(problem: Problem, models: Indicators) -> Indicators:
    """(model, all terms): 1 or −1, or 0 for a term that is out or has several columns.

    Beyond normal errors they are the signs of the likelihood's least-squares guide.
    """
    terms, signs = problem.terms, np.zeros((len(models), len(problem.terms.names)), np.int8)
    by_column = least_squares_signs(problem, models[:MOST_SIGNED])
    signs[:MOST_SIGNED] = by_column[:, np.cumsum(terms.widths) - 1] * (terms.widths == 1)
    return signs


def top_signs(idata: xr.DataTree) -> Indicators:
    """(rank, term). A result of format 1 has only its draws to tell, if they include the model."""
    figures = figures_of(idata)
    if TOP_SIGN in figures:
        return figures[TOP_SIGN].values
    owner, models = idata["design/term_of_column"].to_numpy(), figures["top_gamma"].values != 0
    widths, signs = np.bincount(owner), np.zeros(models.shape, np.int8)
    drawn = np.packbits(idata["posterior/gamma"].to_numpy() != 0, axis=-1)
    for rank, model in enumerate(np.packbits(models[:MOST_SIGNED], axis=-1)):
        slopes = idata["posterior/beta"].to_numpy()[(drawn == model).all(axis=-1)].sum(axis=0)
        signs[rank] = np.sign(slopes)[np.cumsum(widths) - 1] * (widths == 1)
    return signs
