"""How a chain shares out its effort, from counts made while tuning and never from a clock.

The constants were fitted to `python -m benchmarks sampling`. They affect speed alone.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.problem import Problem
from gpm.sampling.far_moves import NO_SCOUTING, NO_TYPES, SCOUTING_WINDOW, should_scout, with_scouts
from gpm.sampling.guide import Correction, planned_guide
from gpm.sampling.kernels.records import Ledger, Schedule
from gpm.sampling.shortcuts import Jump
from gpm.sampling.walker import pack

_WHOLE_WINDOW = 128
"""With up to this many terms, all are in every window."""
_LEAST_WINDOW = 64
_WINDOW_A_TERM = 6
_SMALL_MODEL = 16
"""Past this size, an update is so dear that the window grows more slowly with the model."""
_BUSY_CHANCE, _BUSY_INCLUSION = 0.5, 0.1
"""Above either, a term is in every window."""
_CERTAIN = 0.995
"""A term so probable seldom leaves the model within a round."""
_ROUND_SWEEPS, _SCORED_ROUND_SWEEPS, _WHOLE_ROUND_SWEEPS = 8, 32, 128
"""With changing windows; with one, under a scorer, which may leap between rounds; and else."""
_SCANS_A_SWAP = 11
"""At a success rate of one, a swap is begun for each this many terms of the window."""
_SCANS_A_FLIP = 5
"""A sweep that flips much needs fewer swaps: each flip counts against this many terms."""
_SLOW_TWINS = 20
"""Swaps keep a least rate for a term that takes this many sweeps to flip."""
_SWAPS_A_FIT = 0.4
"""With a scorer, a swap is no dearer than a visit: this many for each that a sweep should make."""
_EXACT_SWAPS = 1 / 8
"""The share of those that is left beside excursions."""
_LEAST_MOBILITY = 1 / 256
_PRIOR_SWAPS = 5
"""A term's rate of success is shrunk toward a guess that counts as this many swaps."""
_CHEAP_WIDTH = 6
"""Scoring a term of up to this many columns costs no more than a few updates."""
_LEAST_VISITS = 1 / 256
_SLOW_FLIPS = 100
"""A term that takes this many sweeps to flip needs its jumps in full."""
_JUMPS_AT_FIRST, _JUMPS_AT_LEAST, _JUMPS_AT_MOST, _PICKS_AT_MOST = 0.5, 0.02, 0.5, 4
"""In a sweep, over all sets, if they are small."""
_SMALL_WINDOW, _MOST_JUMP_BOOST = 40, 8
"""A sweep's cost grows with the square of a window larger than this, and so may its jumps."""
_CHEAP_JUMP = 6
_SHORTCUT_TRIALS = 128
"""Picks a sweep, over all shortcuts that have yet to be tried."""
_TERMS_A_SHORTCUT = 12
"""Trying a shortcut costs as much as the moves on this many terms of the window."""
_PICKS_A_TRY = 10
_SPEED_UP = 10
"""Shortcuts aim to cross a slow direction this many times as often. Then others matter more."""
_CLIMBING_SWEEPS, _CLIMBING_SWAPS = 50, 100


def sampling(
    problem: Problem,
    inclusion: Floats,
    jumps: list[Jump],
    ledger: Ledger | None,
    correction: Correction | None = None,
) -> Schedule:
    """A schedule for these estimates of the inclusion probabilities and, if any, these counts."""
    space, widths = problem.space, problem.statistics.widths
    guide_error = correction.error if correction else 0.0
    scouts = len(inclusion) > _WHOLE_WINDOW and should_scout(problem, guide_error)
    chances = _chances(inclusion, SCOUTING_WINDOW if scouts else 1.0)
    for jump in jumps:
        chances[jump.terms] = 1
    idle, doubt = chances < 1, np.sqrt((inclusion * (1 - inclusion)).clip(0))
    swaps, mobility = _swaps(ledger, inclusion, chances)
    rounds = _SCORED_ROUND_SWEEPS if problem.has_scorer else _WHOLE_ROUND_SWEEPS
    rounds = _ROUND_SWEEPS if idle.any() else rounds
    guide = planned_guide(problem, correction, inclusion, chances.sum())
    if problem.has_scorer:
        swaps = _SWAPS_A_FIT * np.minimum(3 * doubt, chances).sum() / max(inclusion.sum(), 1)
    # A rebuild costs half as many updates as the model has columns.
    rounds = max(rounds, int(inclusion @ widths) // 4)
    if guide.excursions:
        swaps, rounds = swaps * _EXACT_SWAPS, rounds // _ROUND_SWEEPS
    busy = np.flatnonzero(~idle)
    plan = Schedule(
        busy=busy[np.argsort(inclusion[busy] < _CERTAIN, kind="stable")],
        log_chances=np.log(chances),
        arrivals=np.cumsum(-np.log1p(-chances * idle)),
        visits=np.maximum(3 * doubt, _thrift(widths)).clip(_LEAST_VISITS, 1),
        swaps=swaps,
        mobility=mobility * _thrift(widths),
        jump_sets=pack([jump.terms for jump in jumps]),
        jump_sides=pack([jump.side for jump in jumps]).items.astype(np.int8),
        jump_rates=np.cumsum(_jumps(ledger, jumps, chances.sum(), problem.has_scorer)),
        stride=1 if space.nested else int(np.diff(space.allowed_sizes).max(initial=1)),
        round_sweeps=rounds,
        greedy=False,
        guide=guide,
        scouting=NO_SCOUTING,
        types=NO_TYPES,
        leaps=0.0,
    )
    return with_scouts(plan, problem, inclusion, guide_error) if scouts else plan


def climbing(problem: Problem, terms: Ints) -> Schedule:
    """A schedule for a greedy climb among `terms`."""
    widths = problem.statistics.widths
    return Schedule(
        busy=terms,
        log_chances=np.zeros(len(widths)),
        arrivals=np.zeros(1),
        visits=np.ones(len(widths)),
        swaps=min(2.0, _CLIMBING_SWAPS / max(len(terms), 1)),
        mobility=_thrift(widths),
        jump_sides=np.zeros(0, np.int8),
        jump_sets=pack([]),
        jump_rates=np.zeros(0),
        stride=1,
        round_sweeps=_CLIMBING_SWEEPS,
        greedy=True,
        guide=planned_guide(problem, None, np.zeros(len(widths)), len(widths)),
        scouting=NO_SCOUTING,
        types=NO_TYPES,
        leaps=0.0,
    )


def _thrift(widths: Ints) -> Floats:
    """How much less often a term is moved for its width."""
    return np.minimum(_CHEAP_WIDTH / widths, 1) ** 2


def window_size(p: int, size: float) -> float:
    by_size = _WINDOW_A_TERM * min(size, _SMALL_MODEL) + 3 * max(size - _SMALL_MODEL, 0)
    return p if p <= _WHOLE_WINDOW else max(_LEAST_WINDOW, by_size, math.sqrt(p))


def _chances(inclusion: Floats, share: float) -> Floats:
    """Chances of joining a window that rise with the root of the inclusion probability."""
    wanted = share * window_size(len(inclusion), inclusion.sum())
    if len(inclusion) <= 1.25 * wanted:
        return np.ones(len(inclusion))
    chances = np.sqrt(inclusion + 1e-300)
    chances += (
        chances.mean() / 4
    )  # A fifth of the window goes to terms whatever is thought of them.
    for _ in range(8):
        chances = np.minimum(chances * (wanted / chances.sum()), 1)
    return np.where((chances > _BUSY_CHANCE) | (inclusion > _BUSY_INCLUSION), 1.0, chances)


def _sweeps_a_flip(ledger: Ledger) -> Floats:
    """How long each term would keep its value by flips alone. A poor guide leaves it large."""
    sums = ledger.terms
    return sums["inside"] * sums["outside"] / ledger.sweeps / (sums["undecided"] + 1e-3)


def _swaps(ledger: Ledger | None, inclusion: Floats, chances: Floats) -> tuple[float, Floats]:
    """The rate and each term's mobility. Swaps pay where they succeed and sweeps flip little."""
    guess, size = np.clip(1 - inclusion, 0, 1), max(inclusion.sum(), 1)
    if ledger is None:
        return 0.5, np.sqrt(guess).clip(_LEAST_MOBILITY)
    tried, made = ledger.terms["swaps_tried"], ledger.terms["swaps_made"]
    guess *= (made.sum() + 1) / (tried @ guess + 10)
    roots = np.sqrt((made + _PRIOR_SWAPS * guess.clip(max=1)) / (tried + _PRIOR_SWAPS))
    window = chances.sum() * (1.5 if chances.min() < 1 else 1)
    need = np.minimum(_sweeps_a_flip(ledger) / _SLOW_TWINS, 1) ** 2
    # In a large model a swap is dear, and is kept for the terms that flips move slowly.
    roots *= need.clip(min(_SMALL_MODEL / size, 1) ** 2)
    least = _SCANS_A_FLIP * need.max()
    scans = max(window - _SCANS_A_FLIP * ledger.terms["flips"].sum() / ledger.sweeps, least)
    return float(scans / _SCANS_A_SWAP / size), roots.clip(_LEAST_MOBILITY)


def _jumps(ledger: Ledger | None, jumps: list[Jump], window: float, is_scored: bool) -> Floats:
    """Picks a sweep. A jump between modes pays where it succeeds and its terms seldom flip.

    A pick that is not aligned costs almost nothing, so a set that seldom is gets picked more.
    """
    thrift = np.array([min(_CHEAP_JUMP / len(jump.terms), 1) for jump in jumps])
    if ledger is None or not jumps:
        return _JUMPS_AT_FIRST * thrift / max(len(jumps), 1)
    slowness, leverage = _sweeps_a_flip(ledger), np.array([jump.leverage for jump in jumps])
    picked, tried, made = (ledger.jumps[name] for name in ("picked", "tried", "made"))
    need = np.array([min(slowness[jump.terms].max() / _SLOW_FLIPS, 1) ** 2 for jump in jumps])
    hope = 1 / (tried + 1)  # It gives a new jump its trial.
    tries = need * np.sqrt((made + hope) / (tried + 1))
    tries = thrift * (tries / max(tries.sum() / _JUMPS_AT_MOST, 1) + _JUMPS_AT_LEAST / len(jumps))
    picks = np.minimum(tries * (picked + 1) / (tried + 1), np.maximum(tries, 0.25))
    picks = np.where(leverage > 0, 0, picks / max(picks.sum() / _PICKS_AT_MOST, 1))
    picks *= np.clip((window / _SMALL_WINDOW) ** 2, 1, 1 if is_scored else _MOST_JUMP_BOOST)
    picks = np.maximum(picks, [jump.least_picks for jump in jumps])
    return picks + _shortcuts(ledger.jumps, leverage, _TERMS_A_SHORTCUT / window)


def _shortcuts(sums: np.ndarray, leverage: Floats, cost: float) -> Floats:
    """Picks a sweep, where a try takes `cost` of a sweep's time. They get half of it at most."""
    if (untried := (leverage > 0) & (sums["picked"] == 0)).any():
        return untried * _SHORTCUT_TRIALS / untried.sum()
    gains = leverage * (sums["made"] - 1).clip(0) / (sums["picked"] + 1)
    costs = cost * (sums["tried"] + sums["picked"] / _PICKS_A_TRY + 1) / (sums["picked"] + 1)
    picks = np.where(gains > costs, gains, 0)
    if not picks.any():
        return picks
    return picks * min(_SPEED_UP / (picks @ gains), 0.5 / (picks @ costs))
