"""The distribution of the inclusion indicators."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.random.op import RandomVariable

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.priors.simulation import draw_model
from gpm.priors.space import ModelSpace


def structure_of(space: ModelSpace) -> tuple[Ints, Ints, Ints]:
    """Heredity as arrays: the child and the parent of each tie, and the parents each term needs."""
    counts = [len(parents) for parents in space.parents]
    parents = np.array([parent for each in space.parents for parent in each], dtype=np.int64)
    return np.repeat(np.arange(len(counts)), counts), parents, space.parents_needed


def space_of(
    log_odds: Floats, log_sizes: Floats, children: Ints, parents: Ints, needs: Ints
) -> ModelSpace:
    """The model space that the distribution's parameters describe."""
    counts = np.bincount(children, minlength=len(needs))
    lists: list[tuple[int, ...]] = [()] * len(needs)
    for child, parent in zip(children.tolist(), parents.tolist(), strict=True):
        lists[child] += (parent,)
    return ModelSpace(log_sizes, log_odds, tuple(lists), weak=bool(np.any(needs < counts)))


class IndicatorRV(RandomVariable):
    name = "indicators"
    signature = "(p),(p),(s),(t),(t),(p)->(p)"
    dtype = "int8"
    _print_name = ("Indicators", "\\operatorname{Indicators}")

    def rng_fn(self, rng: np.random.Generator, *arguments: Any, **_: Any) -> Indicators:
        *parameters, size = arguments
        log_in, log_out, *structure = map(np.ravel, parameters)
        space = space_of(log_in - log_out, *structure)
        shape = () if size is None else tuple(size)
        models = [draw_model(space, rng) for _ in range(int(np.prod(shape)))]
        return np.array(models, dtype=np.int8).reshape(*shape, space.n_terms)


class IndicatorDistribution(pm.Discrete):
    """log p = log_sizes[size] + Σ (log_in or log_out), if all terms have the parents they need."""

    rv_op = IndicatorRV()

    @classmethod
    def dist(cls, *parameters: Any, **options: Any) -> Any:  # type: ignore[override]
        return super().dist([pt.as_tensor(each) for each in parameters], **options)

    def support_point(rv: Any, size: Any, *parameters: Any) -> Any:
        return pt.zeros(parameters[0].shape[-1:], dtype="int8")

    def logp(value: Any, *parameters: Any) -> Any:
        log_in, log_out, log_sizes, children, parents, needs = parameters
        size, limit = value.sum(), log_sizes.shape[0] - 1
        allowed = (size <= limit) & pt.all(pt.eq(value, 0) | pt.eq(value, 1))
        if children.type.shape != (0,):
            present = pt.zeros_like(needs)[children].inc(value[parents])
            allowed &= pt.all(present >= needs * value)
        weight = pt.switch(value, log_in, log_out).sum() + log_sizes[pt.clip(size, 0, limit)]
        return pt.switch(allowed, weight, -np.inf)
