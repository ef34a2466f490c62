"""The moves between windows, which take exact scores and can reach any term."""

from gpm.compiled.jit import inlined
from gpm.compiled.seam import Bound
from gpm.compiled.streams import round_at_random, uniform
from gpm.sampling.kernels.leap import leap
from gpm.sampling.kernels.records import Lookout, Schedule, Target, Work
from gpm.sampling.kernels.scout import scout


@inlined
def leap_and_scout(
    target: Target, scorer: Bound, lookout: Lookout, schedule: Schedule, work: Work, members: int
) -> int:
    """The `members` are listed in `work.chosen`. Return their new number."""
    moves = schedule.leaps + schedule.scouting.rate
    for _ in range(round_at_random(work.stream, moves * schedule.round_sweeps)):
        if uniform(work.stream) * moves < schedule.leaps:
            members = leap(target, scorer, schedule.types, work, members)
        else:
            members = scout(target, scorer, lookout, schedule.scouting, work, members)
    return members
