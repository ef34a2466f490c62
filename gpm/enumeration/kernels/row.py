"""Rows: a model, and the models that add one single-column term to it.

They make up the last level of a size limit. A lone model is a row without open terms.
"""

import math
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.heredity import has_parents
from gpm.compiled.jit import hot, inlined
from gpm.compiled.lookup import Table, log_bayes_factor
from gpm.compiled.simd import LANES, first_lanes, if_less, largest, load, splat, store, total
from gpm.compiled.streams import scramble, uniform_at
from gpm.enumeration.kernels.inflation import is_singular_with, safe_share
from gpm.enumeration.kernels.masses import add_decided, exponentiate, unit_of
from gpm.enumeration.kernels.nodes import at, column_start, node_at
from gpm.enumeration.kernels.records import ZERO, Path, Record, Sums, Tree
from gpm.enumeration.kernels.shortlist import admit, bar, wait

_SINGULAR = -1.0
"""In place of a z."""
_DOMINANT = 0.75
"""Only one model can hold this share of a row. Subtracting its mass would lose the rest."""


class RowScratch(NamedTuple):
    """Scratch memory, by open term."""

    scores: Floats
    """First each model's z and then its score. The row's own model comes last."""
    masses: Floats
    squares: Floats
    products: Floats
    """With the response."""


@hot
def measure(
    factor: Floats, response: Floats, rows: int, height: int, n_open: int, scratch: RowScratch
) -> None:
    for column in range(0, n_open, LANES):
        squares, products = splat(0.0), splat(0.0)
        for row in range(min(height, column + LANES)):
            entries = load(factor, column * rows + row * LANES)
            squares += entries * entries
            products += entries * at(response, row)
        store(scratch.squares, column, squares)
        store(scratch.products, column, products)


@inlined
def fit_row(tree: Tree, path: Path, depth: int, n_open: int, scratch: RowScratch) -> None:
    """Find the z of each model from the node's own factor."""
    factor, response, rows, height, z = node_at(tree, path, depth)
    if n_open:
        measure(factor, response, rows, height, n_open, scratch)
    safe, count = safe_share(tree, path, depth), path.columns[depth]
    for term in range(n_open):
        share = scratch.squares[term]
        slope = scratch.products[term] / share
        left = z - slope * scratch.products[term]
        if share <= safe and is_singular_with(tree, path, count, term, share):
            left = _SINGULAR
        elif left * tree.amplification < z:
            start, used = column_start(rows, term), min(height, term + 1)
            left = path.tails[depth, used]
            for row in range(used):
                residual = response[row] - slope * factor[start + row * LANES]
                left += residual * residual
        scratch.scores[term] = left
    scratch.scores[n_open] = z


@hot
def _cross(factor: Floats, rows: int, height: int, strip: int, crossed: Floats) -> None:
    """The inner products of a strip's columns with all columns up to them, a register each."""
    width = crossed.shape[1]
    for column in range(0, (strip + 1) * LANES, LANES):
        a = b = c = d = e = f = g = h = splat(0.0)
        for row in range(min(height, column + LANES)):
            entries = load(factor, column * rows + row * LANES)
            i = (strip * rows + row) * LANES
            a, b = a + entries * at(factor, i), b + entries * at(factor, i + 1)
            c, d = c + entries * at(factor, i + 2), d + entries * at(factor, i + 3)
            e, f = e + entries * at(factor, i + 4), f + entries * at(factor, i + 5)
            g, h = g + entries * at(factor, i + 6), h + entries * at(factor, i + 7)
        for pivot, summed in enumerate((a, b, c, d, e, f, g, h)):
            store(crossed, pivot * width + column, summed)


@inlined
def fit_child_row(
    tree: Tree, path: Path, depth: int, term: int, scratch: RowScratch, strip: Floats, previous: int
) -> bool:
    """Find the z in a child's row from inner products alone. False if that is not accurate.

    `scratch` and `strip` still hold the products of the `previous` child of this node, unless −1.
    """
    factor, response, rows, height, z = node_at(tree, path, depth)
    if previous < 0:
        measure(factor, response, rows, height, term + 1, scratch)
    if previous // LANES != term // LANES:
        _cross(factor, rows, height, term // LANES, strip)
    crossed = strip[term % LANES]
    inverse = 1 / scratch.squares[term]
    slope = scratch.products[term] * inverse
    own = z - slope * scratch.products[term]
    least = 4 * z / tree.amplification  # Each of two subtractions can double the error.
    # Each of the two columns multiplies the inflation factors by at most 2 over its share.
    safe = 2 * safe_share(tree, path, depth) * inverse
    if not (safe < 1 and own > max(least, tree.lowest_z)):
        return False
    for column in range(0, term, LANES):
        whole, along = load(scratch.squares, column), load(crossed, column)
        squares = whole - along * along * inverse
        products = load(scratch.products, column) - along * slope
        left = own - products * products / squares
        left = if_less(least * whole, left * squares, left, np.nan)
        left = if_less(safe + whole / tree.amplification, squares, left, np.nan)
        store(scratch.scores, column, if_less(tree.dependent, whole, left, _SINGULAR))
    scratch.scores[term] = own
    doubtful = False
    for other in range(term):
        doubtful |= math.isnan(at(scratch.scores, other))
    return not doubtful


@inlined
def score_row(
    tree: Tree, table: Table, path: Path, depth: int, n_open: int, scores: Floats, totals: Record
) -> None:
    """Turn each z into a score, which is −inf for a model that is not allowed."""
    count = 0
    for added in range(2 if n_open else 1):
        k, prior = path.columns[depth] + added, tree.log_size_weights[depth + added]
        allowed, prior = k < len(tree.possible) and prior > -np.inf, prior + path.log_odds[depth]
        for term in range(0 if added else n_open, n_open if added else n_open + 1):
            z, score = at(scores, term), -np.inf
            regular = allowed and z != _SINGULAR
            if regular and (not added or has_parents(tree.heredity, path.chosen, term)):
                score = prior + (at(tree.log_odds, term) if added else 0.0)
                score += log_bayes_factor(table, k, max(z, tree.lowest_z))
                count += 1
                if z < tree.lowest_z and not totals.perfect:
                    totals.perfect, totals.perfect_depth = True, depth
                    totals.perfect_term = term if added else -1
            scores[np.uint64(term)] = score
    totals.models += count


@inlined
def add_row(path: Path, depth: int, n_open: int, scratch: RowScratch, sums: Sums) -> None:
    """Add the scored models to the sums and the shortsums."""
    scores, masses = scratch.scores, scratch.masses
    peak, mass = exponentiate(scores, n_open + 1, masses)
    if peak == -np.inf:
        return
    unit = unit_of(sums, peak)
    add_decided(sums, path.chosen, n_open, unit * mass)
    sums.sizes[depth] += unit * masses[n_open]
    if n_open:
        sums.sizes[depth + 1] += unit * _add_open(sums, masses, n_open, mass, unit)
    if -peak < bar(sums.top):
        for term in range(n_open + 1):
            if -scores[term] < bar(sums.top):
                added = ZERO + (term < n_open)
                admit(sums.top, sums.totals, -scores[term], path.open, depth, term, added)
    log_mass, cumulative = peak + math.log(mass) if n_open else peak, False
    for stream in range(len(sums.draws)):
        draws, seed = sums.draws[stream], scramble(path.seed[depth] + sums.seeds[stream])
        arrival, time = ZERO, wait(seed, ZERO)
        while math.log(time) - log_mass < bar(draws):
            key = math.log(time) - log_mass
            for term in range(0 if cumulative else n_open):
                masses[term + 1] += masses[term]
            cumulative = True
            term = _search(masses, n_open, masses[n_open] * uniform_at(seed, 2 * arrival + 1))
            admit(draws, sums.totals, key, path.open, depth, term, ZERO + (term < n_open))
            arrival += 1
            time += wait(seed, arrival)


@hot
def _add_open(sums: Sums, masses: Floats, n_open: int, mass: float, unit: float) -> float:
    """Add the row to the sums of its open terms, and return the mass of the models that add one."""
    added, dominant = splat(0.0), _DOMINANT * mass
    for term in range(0, n_open, LANES):
        own = load(masses, term)
        others = mass - own
        if largest(own) > dominant:
            others = if_less(dominant, own, _sum_below(masses, n_open + 1, dominant), others)
        own, others = first_lanes(own, n_open - term), first_lanes(others, n_open - term)
        store(sums.inclusion, term, load(sums.inclusion, term) + unit * own)
        store(sums.exclusion, term, load(sums.exclusion, term) + unit * others)
        added += own
    return total(added)


@inlined
def _sum_below(masses: Floats, count: int, limit: float) -> float:
    summed = splat(0.0)
    for i in range(0, count, LANES):
        summed += if_less(limit, load(masses, i), 0.0, load(masses, i))
    return total(summed)


@inlined
def _search(cumulative: Floats, last: int, point: float) -> int:
    low = 0
    while low < last:
        middle = (low + last) >> 1
        low, last = (middle + 1, last) if cumulative[middle] < point else (low, middle)
    return low
