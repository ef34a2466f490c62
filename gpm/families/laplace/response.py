"""Packing a response for the compiled likelihoods."""

import numpy as np

from gpm.basics.arrays import Floats, aligned
from gpm.compiled.simd import LANES
from gpm.families.laplace.kernels.records import Deaths, Response, Tallies


def padded(values: Floats) -> Floats:
    """A copy that fills whole vectors, with zeros at the end."""
    room = aligned(-(-len(values) // LANES) * LANES)
    room[: len(values)] = values
    return room


def tally(values: Floats, weights: Floats) -> Tallies:
    distinct, kinds = np.unique(values, return_inverse=True)
    return Tallies(distinct, np.bincount(kinds, weights))


def pack(likelihood: int, y: Floats, weights: Floats, constant: float = 0.0) -> Response:
    """A response without shape parameters."""
    no_floats, no_rows = np.zeros(0), np.zeros(0, np.int64)
    return Response(
        likelihood=likelihood,
        y=padded(y),
        weights=padded(weights),
        constant=float(constant),
        shapes=0,
        dispersed=False,
        setting=0.0,
        gross=0.0,
        tallies=Tallies(no_floats, no_floats),
        deaths=Deaths(no_rows, no_rows, no_floats, no_floats),
    )
