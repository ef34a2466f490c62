"""The memory that a thread fits models in."""

import numpy as np

from gpm.basics.arrays import aligned
from gpm.compiled.simd import LANES
from gpm.families.laplace.kernels.cox import SIDE_BY_SIDE
from gpm.families.laplace.kernels.knots import MOST_KNOTS
from gpm.families.laplace.kernels.matrices import TILE
from gpm.families.laplace.kernels.records import Bench, Derivatives, Mixing, Regression


def new_bench(regression: Regression, mixing: Mixing) -> Bench:
    """With room for as many chosen columns as `mixing` has rules."""
    response, rows = regression.response, len(regression.offset)
    count = len(regression.forced) + len(mixing.starts) - 2
    room, events = response.shapes + count + TILE + LANES, len(response.deaths.weights)
    nodes = int(np.diff(mixing.starts).max())
    derivatives = Derivatives(
        slopes=aligned(rows),
        curvatures=aligned(rows),
        crossed=aligned(response.shapes, rows),
        shape_slopes=np.zeros(response.shapes),
        shape_curvatures=np.zeros((response.shapes, response.shapes)),
        risks=aligned(rows if events else 0),
        carries=aligned(rows if events else 0),
        per_risk=aligned(events),
    )
    return Bench(
        columns=np.pad(regression.forced, (0, count - len(regression.forced))),
        numbers=np.arange(count),
        predictor=aligned(rows),
        running=aligned(SIDE_BY_SIDE * (rows + 1) if events else 0),
        risk_means=aligned(count, events),
        derivatives=derivatives,
        prior=aligned(room * room),
        curvature=aligned(room * room),
        factor=aligned(room * room),
        point=np.zeros(room),
        previous=np.zeros(room),
        gradient=np.zeros(room),
        step=np.zeros(room),
        pull=np.zeros(room),
        turn=np.zeros(room),
        masses=aligned(nodes),
        places=aligned(nodes),
        log_masses=aligned(nodes),
        knots=np.zeros(2 * MOST_KNOTS + 1),
        modes=np.zeros((2 * MOST_KNOTS + 1, room)),
        drifts=np.zeros((2 * MOST_KNOTS + 1, room)),
    )
