"""Memory for the sampling kernel, and its Python face."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpm.basics.arrays import Floats, Indicators, aligned
from gpm.compiled.heredity import pack_heredity
from gpm.data.singular import DEPENDENT
from gpm.priors.space import ModelSpace
from gpm.problem import Problem
from gpm.sampling.kernels.records import (
    BLOCK,
    FIT_STATE,
    JUMP_SUMS,
    MOST_TYPES,
    NEEDED,
    SMALL_JUMP,
    TERM_SUMS,
    WINDOW_SIZE,
    LeastSquares,
    Ledger,
    Needs,
    ProductMemo,
    Ragged,
    Schedule,
    Target,
    Trail,
    Window,
    Work,
)
from gpm.sampling.kernels.run import run
from gpm.sampling.lookout import idle_lookout, lookout_of

_MEMO_CELLS = 8_000_000
"""64 MB of inner products."""
_STEEP = 1e12
"""More than any difference of log Bayes factors."""


class Walker:
    """Runs the kernel, and repeats a run that lacked room or a Bayes factor.

    So the outcome depends on the arguments alone, and never on what earlier runs left behind.
    """

    def __init__(self, problem: Problem) -> None:
        statistics, space = problem.statistics, problem.space
        self.problem, self.scorer = problem, problem.bound_scorer()
        self._lookout = self.scorer and idle_lookout(self.scorer)
        self._redundant = ~statistics.columns.any(axis=1)
        self.target = Target(
            columns=statistics.columns,
            starts=statistics.starts,
            correlations=self._correlations(statistics.response),
            table=problem.bayes_factors.table,
            log_size_weights=_sloped(space),
            log_odds=space.log_odds,
            heredity=pack_heredity(space.parents, space.weak),
            dependent=DEPENDENT,
        )
        self._needs = Needs(_record(NEEDED), np.zeros(64, np.int64), np.zeros(64))
        self._busy: np.ndarray | None = None
        columns = len(statistics.columns)
        rows = np.empty((min(columns, _MEMO_CELLS // columns), columns))
        self._memo = ProductMemo(rows, np.full(columns, -1), np.zeros(columns + 3, np.int64))
        self._window_size = _record(WINDOW_SIZE)
        self.shrink()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process gets memory of its own."""
        return type(self), (self.problem,), {"target": self.target}

    def set_response(self, response: Floats) -> None:
        self.target = self.target._replace(correlations=self._correlations(response))

    def set_log_odds(self, log_odds: Floats) -> None:
        self.target = self.target._replace(log_odds=log_odds)

    @property
    def log_bayes_factor(self) -> float:
        """Where the last run ended."""
        return float(self._fit.state.score)

    @property
    def score(self) -> float:
        """The log prior weight plus the log Bayes factor, where the last run ended."""
        return float(self.log_weights(self._work.gamma[None])[0]) + self.log_bayes_factor

    def log_weights(self, models: Indicators) -> Floats:
        """The log prior weights of allowed models, as (draw, p)."""
        odds = np.einsum("ij,j->i", models, self.target.log_odds)
        return self.target.log_size_weights[models.sum(axis=1, dtype=np.int32)] + odds

    def walk(
        self, gamma: Indicators, schedule: Schedule, sweeps: int, seed: int, propose: bool = False
    ) -> tuple[Indicators, Ledger]:
        """Where `sweeps` sweeps end. If `propose`, `gamma` is first cut to an allowed model."""
        ledger = self._run(gamma, schedule, 0, sweeps, seed, propose)[1]
        return self._work.gamma.copy(), ledger

    def draw(
        self, gamma: Indicators, schedule: Schedule, draws: int, sweeps: int, seed: int
    ) -> tuple[Trail, Ledger]:
        """`draws` models, `sweeps` sweeps apart."""
        return self._run(gamma, schedule, draws, draws * sweeps, seed, False)

    def shrink(self) -> None:
        """Give back the room that large models took, in which small ones run slowly."""
        self._allocate(min(len(self.target.columns), 128), 16)

    def _run(
        self,
        gamma: Indicators,
        schedule: Schedule,
        draws: int,
        sweeps: int,
        seed: int,
        propose: bool,
    ) -> tuple[Trail, Ledger]:
        if schedule.busy is not self._busy:
            self._busy, self._window.known[:] = schedule.busy, 0
        if self._lookout and schedule.scouting.rate and not len(self._lookout.codes):
            self._lookout = lookout_of(self.problem)
        while True:
            self._work.gamma[:], self._work.stream[0] = gamma, seed
            jumps = np.zeros(len(schedule.jump_rates), JUMP_SUMS)
            ledger = Ledger(np.zeros(len(gamma), TERM_SUMS), jumps, sweeps)
            trail = Trail(np.zeros((draws, len(gamma)), np.int8), np.zeros(draws, FIT_STATE))
            memory = self._window, self._fit, self._work, self._needs
            is_done = run(
                self.target, self.scorer, self._lookout, schedule, *memory, ledger, trail, propose
            )
            if self.scorer and (supplied := self.problem.supplied(self.scorer)):
                self.scorer = supplied
            elif is_done:
                return trail, ledger
            self._provide()

    def _provide(self) -> None:
        missing, window_columns, model_columns = self._needs.counts.item()
        self.problem.bayes_factors(self._needs.k[:missing], self._needs.z[:missing])
        self.target = self.target._replace(table=self.problem.bayes_factors.table)
        if window_columns or model_columns:
            self._allocate(
                max(len(self._window.columns), window_columns * 3 // 2),
                max(len(self._fit.slots), model_columns * 3 // 2),
            )
        self._needs = self._needs._replace(counts=_record(NEEDED))

    def _allocate(self, columns: int, slots: int) -> None:
        p, widest = (
            self.problem.space.n_terms,
            int(self.problem.statistics.widths.max(initial=SMALL_JUMP)),
        )
        room = -(-columns // BLOCK) * BLOCK + BLOCK
        width = room + -(-slots // BLOCK) * BLOCK + BLOCK // 2

        def integers(length: int) -> np.ndarray:
            return np.zeros(length, np.int64)

        self._window_size.terms = 0
        self._window = Window(
            size=self._window_size,
            terms=integers(columns),
            place=np.full(p, -1),
            starts=integers(columns + 1),
            columns=integers(columns),
            term_of=integers(room),
            log_odds=np.zeros(columns),
            odds=aligned(room),
            gram=aligned(columns, room),
            known=integers(columns),
            memo=self._memo,
        )
        self._fit = LeastSquares(
            basis=aligned(slots, width),
            left=aligned(width),
            along=aligned(width),
            entry=integers(columns),
            slots=integers(slots),
            state=_record(FIT_STATE),
            pivot=np.zeros(slots),
        )
        self._work = Work(
            gamma=np.zeros(p, np.int8),
            stream=np.zeros(1, np.uint64),
            thresholds=aligned(room),
            conditionals=aligned(room),
            visits=aligned(room),
            inside=aligned(room),
            outside=aligned(room),
            undecided=aligned(room),
            surplus=aligned(room),
            held=aligned(room),
            origin=np.zeros(columns, np.int8),
            weights=aligned(room),
            chosen=integers(p + 1),
            listed=integers(columns + 1),
            flipped=integers(widest),
            block=aligned(widest + 1, widest // BLOCK * BLOCK + BLOCK),
            leaping=integers(p + 2),
            type_logs=aligned(MOST_TYPES),
            type_masses=aligned(MOST_TYPES),
        )

    def _correlations(self, response: Floats) -> Floats:
        products = np.einsum("ij,j->i", self.problem.statistics.columns, response)
        return np.where(self._redundant, np.nan, products / np.linalg.norm(response))


def _record(fields: np.dtype) -> Any:
    """Named numbers, at zero, that a kernel can change in place."""
    return np.zeros(1, fields).view(np.recarray)[0]


def pack(lists: Sequence[Sequence[int] | np.ndarray]) -> Ragged:
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Ragged(starts, np.array([item for each in lists for item in each], dtype=np.int64))


def _sloped(space: ModelSpace) -> Floats:
    """Give sizes that are ruled out a steep slope, down which a start finds an allowed size."""
    lacking = space.terms_lacking
    return np.append(np.where(lacking, -_STEEP * lacking, space.log_size_weights), -np.inf)
