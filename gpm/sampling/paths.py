"""Forward, lasso and elimination paths, which reach large models that no climb would.

Many equal effects hide each other: each alone adds too little to pay for its place. So a path
ignores the prior, and gathers far too many columns. Elimination then ranks these, and the true ones
are those that it drops last.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import inv

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.problem import Problem
from gpm.sampling.kernels.lasso import descend
from gpm.sampling.screen import RIDGE, Screen, largest

_DEPTH = 0.85
"""The share of the degrees of freedom that a path uses. The rest are needed to rank its columns."""
_MOST_COLUMNS = 1000
"""Elimination takes the cube of this."""
_OVERREACH, _SHORT_PATH = 6, 60
"""Under a size limit, a path takes this multiple of the largest model's columns, or so many."""
_MOST_OVERFILL = 1.5
"""Up to this many columns for each degree of freedom, a ridge lets elimination start from all."""
_FULL_RIDGE = 1e-3
_LEAST_LEFT = 1e-5
"""Single precision cannot tell a column with less of itself left from a dependent one."""
_ROUNDS = 2
"""Of going forward and back. The second starts from the better half of what the first kept."""
_EXACT_BUDGET, _GROUPED_BUDGET = 4e8, 1e6
"""Multiplications for taking forward steps singly, on the first path and on the others."""
_GROUP_SHARE = 6
"""A group of steps adds at most one column for this many that are in."""
_PENALTIES = np.geomspace(0.8, 0.002, 24)
"""Of the lasso, as shares of the least penalty that keeps every column out."""
_DESCENTS = 12
_ELBOWS = 3
_GRID = 8
_FAR_SIZES, _NEAR_SCORE = 5, 30.0
"""A rival has this many columns over twice the best model's, and is within this in the log."""


class Paths:
    def __init__(self, problem: Problem, screen: Screen) -> None:
        self.problem, self.screen, self.statistics = problem, screen, problem.statistics
        columns, freedom = len(self.statistics.columns), self.statistics.freedom
        largest_model = self.statistics.most_columns(problem.space.max_size)
        enough = max(_OVERREACH * largest_model, _SHORT_PATH)
        self.depth = max(min(int(_DEPTH * freedom), _MOST_COLUMNS, enough), 1)
        self.can_eliminate_all = columns <= min(_MOST_COLUMNS, _MOST_OVERFILL * freedom)

    def starts(self) -> Iterator[Ints]:
        """Terms from which to climb: the best model on each path."""
        columns = len(self.statistics.columns)
        if self.can_eliminate_all:
            yield from self.survivors(np.zeros(columns, bool))
        if columns <= self.depth:
            return
        for kept in (np.zeros(0, np.int64), self._lasso()):
            for _ in range(_ROUNDS):
                budget = _GROUPED_BUDGET if len(kept) else _EXACT_BUDGET
                ranked, z = self._rank(self._forward(kept, budget=budget))
                yield from self._best_on(ranked, z)
                kept = ranked[: len(ranked) // 2]

    def survivors(self, closed: Flags) -> list[Ints]:
        """The best models that elimination finds among all columns but the closed ones."""
        ranked, z = _eliminate(self._full_inverse, self.screen.correlations, closed)
        if len(closed) >= self.statistics.freedom:  # The ridge has blurred the fits.
            ranked, z = self._rank(self._forward(ranked[: self.depth], closed))
        return self._best_on(ranked, z)

    def losses_in_full_model(self) -> Floats | None:
        """For each column, the log likelihood lost without it, if the full model can be fitted."""
        freedom, correlations = self.statistics.freedom, self.screen.correlations
        if not self.can_eliminate_all or len(correlations) >= freedom:
            return None
        slopes = self._full_inverse @ correlations
        z = max(1 - float(slopes @ correlations), RIDGE)
        return freedom / 2 * np.log1p(slopes**2 / np.diag(self._full_inverse) / z)

    @cached_property
    def _full_inverse(self) -> Floats:
        vectors = self.statistics.columns
        return _inverse(vectors, RIDGE if len(vectors) < self.statistics.freedom else _FULL_RIDGE)

    def _rank(self, columns: Ints) -> tuple[Ints, Floats]:
        inverse = _inverse(self.statistics.columns[columns], RIDGE)
        none = np.zeros(len(columns), bool)
        ranked, z = _eliminate(inverse, self.screen.correlations[columns], none)
        return columns[ranked], z

    def _best_on(self, ranked: Ints, z: Floats) -> list[Ints]:
        """The terms of the best model ranked[:k], whose residual share is z[k − 1].

        Also those of a much larger one that comes close, and may lack only a term or two.
        Each size costs a new cell of the table, so only the elbows and a grid are scored.
        """
        space, table = self.problem.space, self.problem.bayes_factors
        terms = self.screen.term_of[ranked[: table.max_columns]]
        is_new = np.zeros(len(terms), bool)
        is_new[np.unique(terms, return_index=True)[1]] = True
        sizes = np.cumsum(is_new)
        count = np.searchsorted(sizes, space.max_size, side="right")
        if not count:
            return []
        gains = np.append(-np.diff(np.log(z), prepend=0), 0)[: count + 1]
        spare = self.statistics.freedom - np.arange(1, count + 2)
        elbows = largest(-np.diff(np.log1p(gains.clip(0) * spare)), _ELBOWS)
        ends = np.union1d(elbows, np.geomspace(1, count, _GRID).round().astype(int) - 1)
        priors = space.log_size_weights[sizes[ends] + space.terms_lacking[sizes[ends]]]
        priors = priors + np.cumsum(space.log_odds[terms] * is_new)[ends]
        scores = priors + table(ends + 1, z[ends])
        best = ends[scores.argmax()]
        rivals = (ends > 2 * best + _FAR_SIZES) & (scores > scores.max() - _NEAR_SCORE)
        rival = ends[rivals][scores[rivals].argsort()[-1:]]
        return [np.unique(terms[: end + 1]) for end in (best, *rival)]

    def _forward(
        self, start: Ints, closed: Flags | None = None, budget: float = _GROUPED_BUDGET
    ) -> Ints:
        """`start`, less its dependent columns, and then the best column in turn, up to the depth.

        Past `budget`, steps come in groups, each chosen from a shortlist that one product gives.
        """
        vectors, rough = self.statistics.columns, self.screen.rough
        residual = self.statistics.response.copy()
        basis = np.empty((max(self.depth, len(start)), vectors.shape[1]))
        left = np.ones(len(vectors), np.float32) if closed is None else np.float32(1) - closed
        most = 1 + int(self.depth * rough.size / budget)
        chosen, shortlist, count = start[:0], start, len(start)
        while True:
            listed, known = vectors[shortlist], basis[: len(chosen)]
            picks, fresh = _choose(listed - listed @ known.T @ known, residual, count)
            chosen = np.append(chosen, shortlist[picks])
            basis[len(known) : len(chosen)] = fresh
            residual -= fresh @ residual @ fresh
            stalled = count and not len(picks)
            if stalled or len(chosen) >= self.depth or residual @ residual < RIDGE:
                return chosen
            products = rough @ np.vstack([fresh, residual]).astype(np.float32).T
            left -= np.einsum("ij,ij->i", products[:, :-1], products[:, :-1])
            gains = np.where(left > _LEAST_LEFT, products[:, -1] ** 2 / left.clip(_LEAST_LEFT), -1)
            count = min(1 + len(chosen) // _GROUP_SHARE, most, self.depth - len(chosen))
            shortlist = largest(gains, min(8 * count - 6, 2 * count + 16))
            shortlist = shortlist[gains[shortlist] >= 0]

    def _lasso(self) -> Ints:
        """The lasso's largest slopes, where it holds about as many columns as the depth."""
        vectors, residual = self.statistics.columns, self.statistics.response.copy()
        slopes = np.zeros(len(vectors))
        for penalty in np.abs(self.screen.correlations).max() * _PENALTIES:
            wanting = np.abs(self.screen.rough @ residual.astype(np.float32)) > penalty
            some = np.flatnonzero(wanting | (slopes != 0))
            descend(vectors, some, slopes, residual, penalty, _DESCENTS)
            if np.count_nonzero(slopes) > self.depth:
                break
        return largest(np.abs(slopes), int(np.clip(np.count_nonzero(slopes), 1, self.depth)))


def _inverse(vectors: Floats, ridge: float) -> Floats:
    return inv(vectors @ vectors.T + ridge * np.eye(len(vectors)), assume_a="pos")


def _choose(vectors: Floats, residual: Floats, count: int) -> tuple[list[int], Floats]:
    """Up to `count` steps of forward selection, and an orthonormal basis of the chosen vectors."""
    gram, along = vectors @ vectors.T, vectors @ residual
    left, steps, picks = gram.diagonal().copy(), np.zeros((count, len(vectors))), []
    for done in range(min(count, len(vectors))):
        pick = int(np.argmax(np.where(left > _LEAST_LEFT, along**2 / (left + RIDGE), -1)))
        if left[pick] <= _LEAST_LEFT:
            break
        root = left[pick] ** 0.5
        steps[done] = step = (gram[pick] - steps[:done, pick] @ steps[:done]) / root
        along -= step * (along[pick] / root)
        left -= step * step
        picks.append(pick)
    return picks, np.linalg.inv(steps[: len(picks), picks].T) @ vectors[picks]


def _eliminate(inverse: Floats, correlations: Floats, closed: Flags) -> tuple[Ints, Floats]:
    """Drop the closed columns, and then the least useful in turn.

    Return the open ones, the last to go first, and the z of the models that end with each.
    """
    slopes, variances = inverse @ correlations, inverse.diagonal().copy()
    z = max(1 - float(slopes @ correlations), RIDGE)
    steps, order = np.empty_like(inverse), np.empty(len(closed), np.int64)
    shares, handicap = np.empty(len(closed)), np.where(closed, -np.inf, 0)
    for done in range(len(closed)):
        order[done] = column = (slopes * slopes / np.maximum(variances, 0.5) + handicap).argmin()
        step = inverse[column] - steps[:done, column] @ steps[:done]
        root = max(step[column], 0.5) ** 0.5
        steps[done] = step = step / root
        shares[done], lost = z, slopes[column] / root
        z += lost * lost
        slopes -= step * lost
        variances -= step * step
        handicap[column] = np.inf
    opened = np.count_nonzero(~closed)
    return order[::-1][:opened], shares[::-1][:opened].clip(max=1)
