"""The integral over the variance ratio, and the scorer's face to the engines and to Python."""

import math

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.compiled import lookup
from gpm.compiled.elementary import log
from gpm.compiled.jit import entry, hot, inlined
from gpm.compiled.memo import key_of, recall, remember
from gpm.compiled.seam import implements, list_terms
from gpm.compiled.simd import LANES, if_less, load, store
from gpm.families.grouped.kernels.records import Grouped
from gpm.families.grouped.kernels.whitening import factorise, gather, start_of

BRANCHES = 4
"""A stretch of the lattice that may hold mass is cut into so many."""
SMALLEST_RESIDUAL = 1e-12
"""As a share of the response's sum of squares. Inner products give no digits of a smaller one."""
_NEGLIGIBLE = 20.0
"""How far below its peak the log integrand is left out."""


@hot
def _visit(scorer: Grouped, size: int, count: int) -> float:
    """Fill in the log integrand at the waiting nodes. Return the highest, or NaN if one lacks.

    It is log BF(k, z) − (f/2) log RSS0 − ½ log|X0'V⁻¹X0|, plus the node's weight.
    """
    scratch, lattice, k0 = scorer.scratch, scorer.lattice, scorer.vectors.starts[0]
    k, last, highest, lacks = size - 1 - k0 - scorer.free, start_of(size - 1), -np.inf, False
    for first in range(0, count, LANES):
        for lane in range(LANES):
            scratch.lanes[lane] = lattice.ratios[scratch.waiting[min(first + lane, count - 1)]]
        whole = factorise(scorer, size)
        null = left = load(scratch.scaled, (size - 1) * LANES)
        for i in range(k0, size - 1):
            null += load(scratch.scaled, i * LANES) * load(scratch.lower, (last + i) * LANES)
        store(scratch.z, 0, if_less(SMALLEST_RESIDUAL * whole, left, left / null, 0.0))
        doubled = -scorer.freedom * log(null)
        for i in range(k0):
            doubled += log(load(scratch.lower, (start_of(i) + i) * LANES))
        store(scratch.lanes, 0, doubled * 0.5)
        for lane in range(min(LANES, count - first)):
            node, z, value = scratch.waiting[first + lane], scratch.z[lane], -np.inf
            if z > 0:
                value = lookup.log_bayes_factor(scorer.table, k, z)
                if value != value:
                    scratch.lacking[k], lacks = min(scratch.lacking[k], z), True
                value += scratch.lanes[lane] + lattice.log_weights[node]
            scratch.logs[node], highest = value, max(highest, value)
    return np.nan if lacks else highest


@hot
def _find_mass(scorer: Grouped, terms: Ints, count: int) -> int:
    """List in `cells` the nodes that hold the integral, and count them: 0 if something lacks.

    The search covers the whole lattice, as there can be two peaks. A step is at most a standard
    deviation, so a peak inside a stretch of w steps is under w²/4 above the higher end.
    """
    scratch, width = scorer.scratch, scorer.lattice.stride
    size = gather(scorer, terms, count)
    if size > len(scratch.rows):
        scratch.lacking[size - 1 - scorer.vectors.starts[0]] = 1.0
        return 0
    cells = (len(scratch.logs) - 1) // width
    for cell in range(cells + 1):
        scratch.cells[cell] = scratch.waiting[cell] = cell * width
    best, waiting = -np.inf, cells + 1
    while True:
        highest = _visit(scorer, size, waiting)
        if highest != highest:
            return 0
        if width == 1:
            return cells
        best = max(best, highest)
        least = best - _NEGLIGIBLE - width * width / 4
        finer, waiting, step = 0, 0, width // BRANCHES
        for first in scratch.cells[:cells]:
            if max(scratch.logs[first], scratch.logs[first + width]) > least:
                for node in range(first, first + width, step):
                    scratch.finer[finer] = scratch.waiting[waiting] = node
                    finer, waiting = finer + 1, waiting + (node > first)
        for cell in range(finer):
            scratch.cells[cell] = scratch.finer[cell]
        cells, width = finer, step


@inlined
def _log_sum(scorer: Grouped, cells: int) -> float:
    scratch, best, mass = scorer.scratch, -np.inf, 0.0
    for node in scratch.cells[:cells]:
        best = max(best, scratch.logs[node])
    for node in scratch.cells[:cells]:
        mass += math.exp(scratch.logs[node] - best)
    return best + math.log(mass)


@implements(Grouped)
@hot
def log_bayes_factor(scorer: Grouped, terms: Ints, count: int) -> float:
    """For a model that is not singular. Where it notes in `lacking`, it is −inf for now."""
    if count == 0:
        return 0.0
    key = key_of(scorer.memo, terms, count)
    score = recall(scorer.memo, key)
    if score != score:
        cells = _find_mass(scorer, terms, count)
        if cells == 0:
            return -np.inf
        score = _log_sum(scorer, cells) - scorer.null_score
        remember(scorer.memo, key, score)
    return score


@entry
def trace_models(scorer: Grouped, models: Indicators, terms: Ints, logs: Floats) -> None:
    """Write the log integrand into (model, node), wherever it is not negligible."""
    scratch = scorer.scratch
    for index in range(len(models)):
        for node in scratch.cells[: _find_mass(scorer, terms, list_terms(models[index], terms))]:
            logs[index, node] = scratch.logs[node]


@entry
def factorise_models(
    scorer: Grouped, models: Indicators, terms: Ints, ratios: Floats, triangles: Floats
) -> None:
    """The R of each model's whitened columns and response, at its own ratio."""
    lower = scorer.scratch.lower
    for index in range(len(models)):
        size = gather(scorer, terms, list_terms(models[index], terms))
        for lane in range(LANES):
            scorer.scratch.lanes[lane] = ratios[index]
        factorise(scorer, size)
        for b in range(size):
            root = 1 / math.sqrt(lower[(start_of(b) + b) * LANES])
            triangles[index, b, b] = root
            for a in range(b + 1, size):
                triangles[index, b, a] = root * lower[(start_of(a) + b) * LANES]
