"""An upper bound on the mass below a node.

No model there has a lower z than the fullest, and a Bayes factor never rises with z.
"""

import math

import numpy as np

from gpm.arrays import Floats
from gpm.kernels.enumeration.masses import exponentiate
from gpm.kernels.enumeration.nodes import fullest_z, room_of
from gpm.kernels.enumeration.records import Path, Pruning, Tree
from gpm.kernels.jit import inlined
from gpm.kernels.lookup import Table, log_bayes_factor


@inlined
def log_bound(
    tree: Tree, table: Table, pruning: Pruning, path: Path, depth: int, scratch: Floats
) -> float:
    """The log of the bound. Its margin for rounding makes it fall strictly down the tree."""
    z, r, k = fullest_z(tree, path, depth), path.open[depth], path.columns[depth]
    if z < tree.lowest_z:
        return np.inf
    most = min(r, room_of(tree, depth))
    columns = min(k + (most if r <= tree.plain else tree.starts[r]), len(tree.possible) - 1)
    best = -np.inf
    for added in range(most, -1, -1):
        while columns >= k + pruning.fewest_columns[added]:
            if tree.possible[columns]:
                best = max(best, log_bayes_factor(table, columns, z))
            columns -= 1
        prior = tree.log_size_weights[depth + added] + pruning.log_subset_odds[r, added]
        scratch[added] = best + prior
    peak, mass = exponentiate(scratch, most + 1, scratch)
    if peak == -np.inf:
        return peak
    return peak + math.log(mass) + path.log_odds[depth] + 16 * (r + 1) * tree.tolerance
