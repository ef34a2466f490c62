"""Telling singular models by their variance inflation factors, as `gpm.data.singular` defines them.

Suppose that a model leaves the share s of a new column, whose slopes on the model's columns are b.
Then the new factor is 1/s, and factor j grows by b_j²/s, which is at most 1/s times itself.
"""

import math

from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, larger, largest, load, splat, store
from gpm.enumeration.kernels.records import Inflation, Path, Tree


@inlined
def safe_share(tree: Tree, path: Path, depth: int) -> float:
    """A column of which the node's model leaves more than this cannot make it singular."""
    return 2 * tree.dependent * path.inflation.worst[path.columns[depth]]


@inlined
def is_singular_with(tree: Tree, path: Path, count: int, column: int, share: float) -> bool:
    """Whether the path's first `count` columns, which leave `share` of another, are with it."""
    if share <= tree.dependent or tree.dependent == 0:
        return share <= tree.dependent
    return _extend(path.inflation, count, column, share) * tree.dependent >= 1


@hot
def _extend(inflation: Inflation, count: int, column: int, share: float) -> float:
    """Write the rows for the model with the new column, and return its largest factor."""
    overlaps, inverse, factors, worst = inflation
    width, scale, peaks = inverse.shape[1], 1 / math.sqrt(share), splat(1 / share)
    for first in range(0, count, LANES):
        slopes = splat(0.0)
        for row in range(first, count):
            slopes += load(inverse, row * width + first) * overlaps[row, column]
        entries = slopes * -scale
        grown = load(factors, count * width + first) + entries * entries
        store(inverse, count * width + first, entries)
        store(factors, (count + 1) * width + first, grown)
        peaks = larger(peaks, grown)
    inverse[count, count], factors[count + 1, count] = scale, 1 / share
    worst[count + 1] = largest(peaks)
    return worst[count + 1]
