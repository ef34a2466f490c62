"""How a kernel asks a family for the score of a model.

A *scorer* is a named tuple of arrays: one family's data, and one thread's scratch memory. `bind`
hides it behind the address of its compiled function. So an engine's kernels are compiled once for
all families, and a family's once for both engines.
"""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.compiled.addresses import by_reference
from gpm.compiled.jit import entry, inlined

type Scorer = Any

_TERMS = types.int64[::1]
_SCORER_WORDS = 1024
"""Room for a scorer's fields. An array takes at most eleven words."""
_IMPLEMENTATIONS: dict[type, Any] = {}
_SCORERS: dict[int, Scorer] = {}
"""Keeps alive the arrays that each bound scorer points to, by the identity of its memory."""


class Bound(NamedTuple):
    address: int
    memory: Ints

    @property
    def scorer(self) -> Scorer:
        return _SCORERS[id(self.memory)]

    def __reduce__(self) -> tuple[Any, ...]:
        """An address means nothing in another process."""
        return bind, (self.scorer,)


def implements[F: Callable[..., float]](state: type) -> Callable[[F], F]:
    """Make a compiled function of (scorer, terms, count) the score of the class `state`.

    It gives the log Bayes factor of the candidate terms terms[:count], in any order, or −inf. That
    must depend on the model alone.
    """

    def register(function: F) -> F:
        _IMPLEMENTATIONS[by_reference(state)] = function
        return function

    return register


def bind(scorer: Scorer) -> Bound:
    memory = np.zeros(_SCORER_WORDS, np.int64)
    _SCORERS[id(memory)] = scorer
    weakref.finalize(memory, _SCORERS.pop, id(memory))
    return Bound(_write(scorer, memory), memory)


@inlined
def exact_score(bound: Bound, terms: Ints, count: int) -> float:
    return _call(bound.address, bound.memory, terms, count)


@entry
def score_models(bound: Bound, models: Indicators, terms: Ints, scores: Floats) -> None:
    """`terms` is scratch memory, one longer than a model."""
    for index in range(len(models)):
        scores[index] = exact_score(bound, terms, list_terms(models[index], terms))


@inlined
def list_terms(gamma: Indicators, terms: Ints) -> int:
    count = 0
    for term in range(len(gamma)):
        terms[count] = term
        count += gamma[term] != 0
    return count


@entry
def _write(scorer: Scorer, memory: Ints) -> int:
    return _store(scorer, memory)


def _plain_function(context: Any) -> ir.FunctionType:
    arguments = [cgutils.voidptr_t, context.get_value_type(_TERMS), ir.IntType(64)]
    return ir.FunctionType(ir.DoubleType(), arguments)


def _start_of(context: Any, builder: Any, memory: Any, pointer_type: Any) -> Any:
    return builder.bitcast(context.make_array(_TERMS)(context, builder, memory).data, pointer_type)


@intrinsic
def _store(typing: Any, scorer: Any, memory: Any) -> Any:
    """Copy the scorer's fields to `memory`, and give the address of a function that reads them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        implementation = _IMPLEMENTATIONS[scorer.fields.instance_class]
        implementation.compile(arguments := (scorer, _TERMS, types.int64))
        compiled, address = implementation.overloads[arguments], values[0].type
        assert context.get_abi_sizeof(address.pointee) <= 8 * _SCORER_WORDS
        context.add_linking_libs([compiled.library])
        name = builder.module.get_unique_name(f"{compiled.fndesc.mangled_name}_plain")
        plain = ir.Function(builder.module, _plain_function(context), name)
        inner, (start, terms, count) = ir.IRBuilder(plain.append_basic_block()), plain.args
        given = inner.bitcast(start, address), terms, count
        call = context.call_internal_no_propagate
        inner.ret(call(inner, compiled.fndesc, compiled.signature, given)[1])
        builder.store(builder.load(values[0]), _start_of(context, builder, values[1], address))
        return builder.ptrtoint(plain, ir.IntType(64))

    return types.int64(scorer, _TERMS), generate


@intrinsic
def _call(typing: Any, address: Any, memory: Any, terms: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        plain = builder.inttoptr(values[0], _plain_function(context).as_pointer())
        start = _start_of(context, builder, values[1], cgutils.voidptr_t)
        return builder.call(plain, [start, *values[2:]])

    return types.float64(types.int64, _TERMS, _TERMS, types.int64), generate
