"""How a kernel asks a family for the score of a model.

A *scorer* is a named tuple of arrays: one family's data, and one thread's scratch memory. Numba
picks the family's code by the tuple's class when it compiles the caller, so the choice is free.
"""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from gpm.basics.arrays import Ints

type Scorer = Any

_IMPLEMENTATIONS: dict[type, Callable[..., float]] = {}


def exact_score(scorer: Scorer, terms: Ints, count: int) -> float:
    """The log Bayes factor of the candidate terms terms[:count], in any order, or −inf."""
    raise NotImplementedError("exact_score is for compiled code")


def implements[F: Callable[..., float]](state: type) -> Callable[[F], F]:
    """Make a compiled function the `exact_score` of scorers of the class `state`."""

    def register(function: F) -> F:
        _IMPLEMENTATIONS[state] = function
        return function

    return register


@overload(exact_score, jit_options={"forceinline": True, "_nrt": False})
def _choose(scorer, terms, count):  # type: ignore[no-untyped-def]  # Numba compares the signatures
    function = _IMPLEMENTATIONS[scorer.instance_class]
    return lambda scorer, terms, count: function(scorer, terms, count)
