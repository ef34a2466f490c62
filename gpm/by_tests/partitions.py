"""The family of partitions of a factor's levels: which groups have the same mean."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics.arrays import Floats, Ints
from gpm.by_tests.full import FullModel, refuse_few_rows
from gpm.by_tests.hypotheses import (
    MOST_LISTED,
    Candidates,
    Hypotheses,
    Space,
    StatedRegression,
    not_in_memory,
    rows_of,
    too_many_to_list,
)
from gpm.by_tests.lattice import Allowance
from gpm.by_tests.submodel import Submodel
from gpm.data import limits
from gpm.data.advice import quoted
from gpm.data.columns import as_frame, refuse_repeated
from gpm.data.design import Design, Rows
from gpm.data.files.sources import source_of
from gpm.data.formula.syntax import parse


@dataclass(frozen=True)
class Partitions(Hypotheses):
    """For a formula such as "y ~ group". Each distinct value of the column is a level."""

    def space(self, regression: StatedRegression) -> "PartitionSpace":
        if source_of(regression.data) is not None:
            raise not_in_memory(self)
        frame = as_frame(regression.data)
        response, name = _sides(regression, frame)
        codes, levels = pd.factorize(frame[name].mask(frame[name].isin([""])), sort=True)
        limits.refuse_over(limits.MOST_LEVELS, len(levels), f"levels of {name!r}")
        # As one numeric column the factor is checked like any other, without a column a level.
        frame, coded = frame.copy(deep=False), f"C({name})"
        frame[coded] = np.where(codes < 0, np.nan, codes)
        formula = f"{response} ~ {quoted(coded)}"
        design = replace(regression, formula=formula, data=frame).design()
        rows = rows_of(design, self)
        present, groups = np.unique(rows.X[:, 0].astype(np.int64), return_inverse=True)
        if len(present) < 2:
            raise ValueError(f"there is nothing to select: {name!r} has only one level")
        refuse_few_rows(len(groups), len(present))
        return PartitionSpace(design, rows, groups, levels[present].tolist())


def _sides(regression: StatedRegression, frame: pd.DataFrame) -> tuple[str, str]:
    """The response as it is written in a formula, and the factor's column."""
    reserved = [regression.weights] if isinstance(regression.weights, str) else []
    formula = parse(regression.formula, frame.columns, reserved)
    match formula.terms, list(regression.always), formula.offsets, formula.group:
        case [[variable]], [], [], None if variable.code in (None, "C(_0)"):
            name = variable.inputs[0]
            refuse_repeated([column for column in frame.columns if column == name])
            bare = formula.response.code is None and formula.name == formula.response.name
            return (quoted(formula.name) if bare else "{" + formula.name + "}"), name
    raise ValueError(
        "Partitions needs a formula with one column on its right, such as 'y ~ group', and no "
        f"forced term, offset or random intercept; got {regression.formula!r}"
    )


class PartitionSpace(Space):
    """A key has the number of each level's block."""

    def __init__(self, design: Design, rows: Rows, groups: Ints, levels: list[Any]) -> None:
        weights = rows.weights_or_ones()
        origin, scale = np.average(rows.y, weights=weights), design.statistics.response_scale
        y = (rows.y - origin) / scale
        self._levels, self._weights = levels, np.bincount(groups, weights)
        self._means = np.bincount(groups, weights * y) / self._weights
        self.full = FullModel(
            response_name=design.response,
            n=len(y),
            columns=tuple(map(str, levels)),
            triangle=np.diag(np.sqrt(self._weights)),
            response=np.sqrt(self._weights) * (self._means + origin / scale),
            rss=float(weights @ (y - self._means[groups]) ** 2),
            null_rss=float(weights @ y**2),
            scale=scale,
            dropped_rows=design.dropped_rows,
        )

    def sizes(self) -> list[int]:
        return list(range(1, self.full.k + 1))

    def every(self) -> Candidates:
        if (count := _bell(self.full.k)) > MOST_LISTED:
            raise too_many_to_list(f"{count:,}" if count < 10**18 else f"{Decimal(count):.1e}")
        keys = _all_partitions(self.full.k)
        excess = np.zeros(len(keys))
        for block in range(self.full.k):
            weights = (keys == block) * self._weights
            means = weights @ self._means / np.maximum(weights.sum(axis=1), math.ulp(0))
            excess += np.einsum("ij,ij->i", weights, (self._means - means[:, None]) ** 2)
        return Candidates(keys, keys.max(axis=1) + 1, excess)

    def contenders(self, allowance: Allowance) -> Candidates:
        order = np.argsort(self._means, kind="stable")
        runs, excess = _best_runs(self._means[order], self._weights[order])
        return Candidates(runs[:, np.argsort(order)], np.array(self.sizes()), excess)

    def describe(self, key: Ints, parameters: int) -> Submodel:
        members: dict[int, list[Any]] = {}
        for level, block in zip(self._levels, key.tolist(), strict=True):
            members.setdefault(block, []).append(level)
        blocks = tuple(map(tuple, members.values()))
        terms = tuple(" = ".join(map(str, block)) for block in blocks)
        return Submodel(parameters, self.full.k - parameters, terms, True, blocks=blocks)

    def matrix(self, key: Ints) -> Floats:
        return np.eye(key.max() + 1)[key]


def _best_runs(means: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """For 1, 2, … blocks: the best split of sorted means into runs, and its excess.

    The best partition is such a split, whatever the weights: a level that is nearer to another
    block's mean than to its own would do better there.
    """
    count, spreads = len(means), _spreads(means, weights)
    least, excess = spreads[:, 0].copy(), np.empty(count)
    last_start = np.zeros((count, count), dtype=np.int64)
    excess[0] = least[-1]
    for cuts in range(1, count):
        totals = spreads[cuts:, cuts:] + least[cuts - 1 : -1]
        best = totals.argmin(axis=1)
        last_start[cuts, cuts:], least[cuts:] = cuts + best, totals[np.arange(len(best)), best]
        excess[cuts] = least[-1]
    starts, ends = np.zeros((count, count), dtype=np.int64), np.full(count, count - 1)
    for cuts in range(count - 1, 0, -1):
        start = last_start[cuts, ends[cuts:]]
        starts[np.arange(cuts, count), start], ends[cuts:] = 1, start - 1
    return starts.cumsum(axis=1), excess


def _spreads(means: Floats, weights: Floats) -> Floats:
    """Entry (last, first) is the sum of squares of that run about its mean, by Welford's update."""
    spreads = np.full((len(means), len(means)), np.inf)
    totals, centres, squares = np.zeros(len(means)), means.copy(), np.zeros(len(means))
    for last, (mean, weight) in enumerate(zip(means, weights, strict=True)):
        run = slice(last + 1)
        gap, share = mean - centres[run], weight / (totals[run] + weight)
        squares[run] += totals[run] * share * gap**2
        centres[run] += share * gap
        totals[run] += weight
        spreads[last, run] = squares[run]
    return spreads


def _all_partitions(count: int) -> Ints:
    """Each level joins a block of the earlier ones, or starts the next."""
    keys = np.zeros((1, 1), dtype=np.int64)
    for level in range(1, count):
        rows, blocks = np.nonzero(np.arange(level + 1) <= keys.max(axis=1, keepdims=True) + 1)
        keys = np.column_stack([keys[rows], blocks])
    return keys


def _bell(count: int) -> int:
    """The number of partitions, by Bell's triangle."""
    row = [1]
    for _ in range(count - 1):
        row = list(accumulate(row, initial=row[-1]))
    return row[-1]
