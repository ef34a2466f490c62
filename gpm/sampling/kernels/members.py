"""Changing and scoring a model between windows, where its members are listed in `work.chosen`."""

import numpy as np

from gpm.basics.arrays import Ints
from gpm.compiled.heredity import keeps_heredity
from gpm.compiled.jit import apart
from gpm.compiled.seam import Bound, exact_score
from gpm.sampling.kernels.records import Target, Work


@apart
def flip_members(work: Work, members: int, terms: Ints) -> int:
    """Flip `terms`, and return the new number of members.

    A term enters after all lower ones, which keeps the order that `choose_window` needs.
    """
    listed = work.chosen
    for term in terms:
        work.gamma[term] ^= 1
        if work.gamma[term]:
            place, members = members, members + 1
            while place > 0 and listed[place - 1] > term:
                listed[place], place = listed[place - 1], place - 1
            listed[place] = term
        else:
            kept = 0
            for member in listed[:members]:
                listed[kept] = member
                kept += member != term
            members = kept
    return members


@apart
def _log_posterior(target: Target, scorer: Bound, work: Work, members: int, flipped: Ints) -> float:
    """Up to a constant, of a model that differs from an allowed one in the `flipped` terms."""
    columns, log_odds = 0, 0.0
    for term in work.chosen[:members]:
        columns += target.starts[term + 1] - target.starts[term]
        log_odds += target.log_odds[term]
    if members >= len(target.log_size_weights) - 1 or columns >= len(target.table.stretch):
        return -np.inf
    for term in flipped:
        if not keeps_heredity(target.heredity, work.gamma, term):
            return -np.inf
    return exact_score(scorer, work.chosen, members) + target.log_size_weights[members] + log_odds


@apart
def try_flips(
    target: Target, scorer: Bound, work: Work, members: int, terms: Ints, needed: float
) -> int:
    """Flip `terms` if the log posterior gains more than is `needed`. Count the members."""
    needed += _log_posterior(target, scorer, work, members, terms[:0])
    members = flip_members(work, members, terms)
    if _log_posterior(target, scorer, work, members, terms) > needed:
        return members
    return flip_members(work, members, terms)
