"""Running chains on threads until the Monte Carlo error is small enough and they agree."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from itertools import pairwise
from queue import Empty, LifoQueue

import numpy as np

from gpm.basics.messages import progress
from gpm.basics.parallel import workers
from gpm.problem import Problem
from gpm.sampling.chain import Chain
from gpm.sampling.cost import DEFAULT_DRAWS, DEFAULT_TUNE, dearness, default_sweeps, first_length
from gpm.sampling.estimates import Inclusion, estimate_inclusion
from gpm.sampling.history import History
from gpm.sampling.mixing import can_judge, judge_mixing
from gpm.sampling.modes import ModeSearch, best_of_parts
from gpm.sampling.output import Output
from gpm.sampling.shortcuts import find_shortcuts
from gpm.sampling.tuning import Stretch, Tuning, reviews
from gpm.sampling.walker import Walker

_SAFETY = 1.05
"""Aim this much past the length that should just meet the target."""
_LEAST_GROWTH, _MOST_GROWTH = 1.15, 2
"""Between looks. The error of a short run is too rough to plan further ahead."""
_FRESH_GROWTH = 4
"""Where a run must grow this much, what it has done serves better as tuning than as draws. Such
fresh starts are at least this factor apart, so they cost under a third of the work."""
_QUICK_SWEEPS = 20
"""A term mixes quickly if so many sweeps are worth an independent draw."""
_TRIAL_SHARE = 1 / 8
"""Of the run so far: how long new jumps are tried before their rates are set."""
_GUIDING_DRAWS = 128
"""The most that a chain keeps of a stage of tuning, from which to correct a guide."""
_CLIMBS = 64
"""From the best draws of so many parts of the run, the search for modes goes on."""


def sample_to_target(
    problem: Problem,
    *,
    target: float,
    budget: int,
    draws: int,
    chains: int,
    cores: int | None,
    rng: np.random.Generator,
    progressbar: bool,
) -> tuple[Output, dict[str, str | int]]:
    """The output, and attributes for the result: "stopped" says why sampling ended.

    The chains do at most `budget` times the work of a default `sample`, or what it takes to make
    `draws` draws. After Ctrl-C the draws so far are returned, if there are any.
    """
    with workers(cores) as pool, progress("Seeking modes", None, progressbar) as advance:
        run = _Run(problem, rng.spawn(chains), pool.executor, advance)
        try:
            stopped, interrupted = run.until(target, budget, draws), 0
        except KeyboardInterrupt:
            if run.kept is None:
                raise
            stopped, interrupted = "it was interrupted", 1
    assert run.kept is not None
    output = run.kept.output(run.tuning.found.best_score)
    sweeps = run.kept.length // output.gamma.shape[1]
    return output, {"stopped": stopped, "interrupted": interrupted, "sweeps": sweeps}


class _Run:
    """Chains that move in step and share their tuning, so that threads cannot affect the draws."""

    def __init__(
        self,
        problem: Problem,
        rngs: list[np.random.Generator],
        executor: Executor,
        advance: Callable[..., None],
    ) -> None:
        self.problem, self.executor, self.advance = problem, executor, advance
        self.search = ModeSearch(Walker(problem))
        self.tuning = Tuning(problem, self.search.survey())
        self.chains = [Chain(self.tuning, rng) for rng in rngs]
        self.sweeps = default_sweeps(problem, self.tuning.schedule, self.tuning.found.modes[0])
        self.idle: LifoQueue[Walker] = LifoQueue()
        self.idle.put(self.search.walker)
        self.spent = 0
        """Sweeps of each chain."""
        self.kept: History | None = None

    def until(self, target: float, budget: int, draws: int) -> str:
        """Sample, and say why that ended."""
        allowed = budget * (DEFAULT_DRAWS + DEFAULT_TUNE) * self.sweeps
        wanted = first_length(self.problem, self.tuning.schedule, self.sweeps, target)
        history, was_mixed, discarded = History(draws, wanted), True, 0
        self._start(tune=int(min(wanted, self.sweeps * DEFAULT_DRAWS)) // 4)
        while True:
            self._extend(history, wanted)
            output = history.output(self.tuning.found.best_score)
            found = estimate_inclusion(output)
            error, mixed = self._judge(output, found)
            if error <= target and mixed:
                return f"the Monte Carlo errors are under the target of {target:g}"
            models = output.gamma.reshape(-1, output.gamma.shape[-1])
            length = history.length
            dear = dearness(self.problem, self.tuning.schedule, models, self.sweeps)
            left = int(allowed / dear) - self.spent
            if left < history.batch_length:
                return f"the budget of {budget} was spent before the target was met"
            growth = max(_SAFETY * (error / target) ** 2, _LEAST_GROWTH if mixed else _MOST_GROWTH)
            total = self.spent + min((growth - 1) * length, left)
            self.advance(0, total=total, description=_label(error, target, mixed))
            # If the chains disagree twice running, their early draws may be what parts them.
            is_apart = not (mixed or was_mixed)
            is_far = growth >= _FRESH_GROWTH or is_apart
            if self._mixes_quickly(found, length):  # Then chance alone parts short chains.
                is_far = is_apart and error <= target
            wanted, was_mixed = min(min(growth, _MOST_GROWTH) * length, length + left), mixed
            if is_far and _FRESH_GROWTH * discarded <= length <= left / _FRESH_GROWTH:
                self._review(output, found, length)
                history, discarded = History(draws, wanted), length

    def _start(self, tune: int) -> None:
        """From the best mode, from nothing, from the farthest mode, and then from anywhere."""
        space, modes = self.problem.space, self.tuning.found.modes
        farthest = max(modes, key=lambda mode: len(np.setxor1d(mode, modes[0])))
        places = [modes[0], self.tuning.found.far_start, farthest]
        self.advance(0, total=5 * tune, description="Sampling")
        for number, chain in enumerate(self.chains):
            wish = chain.near(places[number], space) if number < 3 else chain.anywhere(space)
            chain.start(self.search.walker, wish, 1)
        for done, due in pairwise([0, *reviews(tune)]):
            self._tune(due - done)

    def _tune(self, sweeps: int) -> None:
        count = min(sweeps, _GUIDING_DRAWS) if self.problem.has_scorer else 1
        for chain, stretch in zip(self.chains, self._draw(count, sweeps // count), strict=True):
            chain.learn_from(stretch)
        self.tuning.review(self.problem)

    def _extend(self, history: History, length: float) -> None:
        for stretches in self._batches(history.batch_draws, history.plan(length)):
            for stretch in stretches:
                self.tuning.learn(stretch)
            history.add(stretches)
            if self.kept is None or history.is_full:
                self.kept = history
        for chain in self.chains:
            chain.share_traps()

    def _mixes_quickly(self, found: Inclusion, length: int) -> bool:
        """Whether the least precise terms need no new moves. A scorer's guide can always gain."""
        variances = found.inclusion * found.exclusion / (len(self.chains) * length)
        is_slow = found.mcse**2 > _QUICK_SWEEPS * variances
        matters = found.mcse > found.mcse.max() / 2
        return not (self.problem.has_scorer or np.any(is_slow & matters))

    def _review(self, output: Output, found: Inclusion, length: int) -> None:
        """Search on from the best draws, so a mode that trapped one chain gets its jump."""
        assert output.shortfall is not None
        models = output.gamma.reshape(-1, output.gamma.shape[-1])
        known = best_of_parts(models, -output.shortfall.ravel(), _CLIMBS)
        trial, shortcuts = int(_TRIAL_SHARE * length), []
        if self.problem.allows_far_moves:
            self.problem, self.idle = self.tuning.digest(self.problem), LifoQueue()
        else:
            shortcuts = self.tuning.shortcuts + find_shortcuts(output.gamma, found.batches, length)
        self.tuning.take(self.problem.space, self.search.survey(known), shortcuts)
        self.tuning.review(self.problem)
        self._tune(trial)
        self._draw(1, trial // 2)

    def _judge(self, output: Output, found: Inclusion) -> tuple[float, bool]:
        """The largest Monte Carlo error, and whether more sweeps have nothing else to cure."""
        assert output.shortfall is not None
        output.check_sizes(self.problem)
        output.check_inflation(self.problem)
        mixing = judge_mixing(
            self.problem.terms.candidates,
            output.gamma,
            -output.shortfall,
            found.inclusion,
            found.batches,
            output.shortfall.mean(),
        )
        mixed = not (mixing.problems and can_judge(*output.shortfall.shape))
        return float(np.nan_to_num(found.mcse.max(), nan=1.0)), mixed

    def _draw(self, count: int, sweeps: int) -> list[Stretch]:
        (stretches,) = self._batches(count, [sweeps])
        return stretches

    def _batches(self, count: int, spacings: list[int]) -> Iterator[list[Stretch]]:
        """`count` draws of each chain at each spacing. No chain waits for the others' batch."""

        def draw(chain: Chain, sweeps: int, before: Future[Stretch] | None) -> Stretch:
            if before is not None:
                before.result()
            try:
                walker = self.idle.get_nowait()
            except Empty:
                walker = Walker(self.problem)
            stretch = chain.draw(walker, count, sweeps)
            self.idle.put(walker)
            return stretch

        pending: deque[list[Future[Stretch]]] = deque()
        for sweeps in spacings:
            before = pending[-1] if pending else [None] * len(self.chains)
            pairs = zip(self.chains, before, strict=True)
            pending.append(
                [self.executor.submit(draw, chain, sweeps, last) for chain, last in pairs]
            )
        for sweeps in spacings:
            stretches = [future.result() for future in pending.popleft()]
            self.spent += count * sweeps
            self.advance(count * sweeps)
            yield stretches


def _label(error: float, target: float, mixed: bool) -> str:
    if error <= target and not mixed:
        return f"Error {error:.2g}; the chains do not agree yet"
    return f"Error {error:.2g}, aiming for {target:g}"
