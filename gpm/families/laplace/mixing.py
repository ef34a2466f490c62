"""A prior on g as the kernels read it."""

import math

import numpy as np

from gpm.compiled.simd import LANES
from gpm.families.laplace.kernels import records
from gpm.families.laplace.kernels.records import Mixing
from gpm.priors.g import BIC, FixedG, GPrior, MixturePrior, Sizes, resolve
from gpm.priors.quadrature import nodes


def mixing_of(prior: GPrior, largest: Sizes, log_dispersion: float, fineness: int = 1) -> Mixing:
    """For models of up to `largest.k` columns. Nodes lie `fineness` times closer than needed."""
    counts, g, log_weights = np.zeros(largest.k + 1, np.int64), [np.zeros(0)], [np.zeros(0)]
    if isinstance(prior, MixturePrior):
        for k in range(1, largest.k + 1):
            own, logs = nodes(prior, largest._replace(k=k), fineness)
            spare = -len(own) % LANES
            g += [own, np.full(spare, own[-1])]
            log_weights += [logs, np.full(spare, -np.inf)]
            counts[k] = len(own) + spare
    return Mixing(
        treatment=_treatment(prior),
        starts=np.append(0, np.cumsum(counts)),
        g=np.concatenate(g),
        log_weights=np.concatenate(log_weights),
        log_rows=math.log(largest.n),
        log_dispersion=float(log_dispersion),
    )


def first_g(prior: GPrior, sizes: Sizes) -> float:
    """A fixed g, or else a first guess."""
    return resolve(prior.g if isinstance(prior, FixedG) else "n", sizes)


def _treatment(prior: GPrior) -> int:
    if isinstance(prior, MixturePrior):
        return records.MIXTURE
    if isinstance(prior, FixedG):
        return records.FIXED
    return records.FLAT if isinstance(prior, BIC) else records.EMPIRICAL
