"""A submodel as the user's functions see it, and its complexity and level."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from gpm.basics import validate


@dataclass(frozen=True, slots=True)
class Submodel:
    parameters: int
    dropped: int
    """The full model's parameters minus this one's."""
    terms: tuple[str, ...]
    """Without the intercept. Of a partition, its blocks in words."""
    intercept: bool
    degree: int | None = None
    """Of a polynomial, and −1 if it has no power at all."""
    blocks: tuple[tuple[Any, ...], ...] | None = None
    """Of a partition: the levels that share a mean."""
    name: str | None = None
    """Of a matrix."""
    complexity: int | None = None
    """Known by the time that the level is asked for."""

    def __str__(self) -> str:
        if self.name is not None:
            return self.name
        if self.blocks is not None:
            return " | ".join(self.terms)
        return " + ".join(["1" if self.intercept else "0", *self.terms])


class _StandIn(Submodel):
    """Stands for all submodels of one size, and notes whether more than the size was read."""

    overread = False

    def __getattribute__(self, name: str) -> Any:
        if name in ("terms", "intercept", "degree", "blocks", "name"):
            vars(self)["overread"] = True
        return super().__getattribute__(name)


type Complexity = str | Mapping[Any, int] | Callable[[Submodel], int]
type Level = float | Callable[[Submodel], float]


def _powers(submodel: Submodel) -> int:
    if submodel.degree is None:
        raise ValueError("a complexity by degree needs family=gpm.Polynomials(degree)")
    return submodel.degree + 1


COMPLEXITIES: dict[str, Callable[[Submodel], int]] = {
    "parameters": lambda submodel: submodel.parameters,
    "degree": _powers,
    "degree-then-parameters": lambda each: (
        _powers(each) * (_powers(each) - 1) // 2 + each.parameters
    ),
}


class Grading:
    """Gives each submodel its complexity and its level, checked."""

    def __init__(self, complexity: Complexity, level: Level) -> None:
        if isinstance(complexity, Mapping):
            complexity = _look_up(complexity)
        elif not callable(complexity):
            complexity = COMPLEXITIES[validate.choice("complexity", complexity, COMPLEXITIES)]
        self._complexity = complexity
        self._level = level if callable(level) else validate.number("level", level, 0, 1)

    def __call__(self, submodel: Submodel) -> tuple[int, float]:
        """The full model is not tested, and has the level 0."""
        complexity = validate.count("complexity", self._complexity(submodel), least=0)
        if not submodel.dropped:
            return complexity, 0.0
        if not callable(self._level):
            return complexity, self._level
        object.__setattr__(submodel, "complexity", complexity)
        return complexity, validate.number("level", self._level(submodel), 0, 1)

    def by_size(self, sizes: list[int], k: int) -> dict[int, tuple[int, float]] | None:
        """The grades for each number of parameters, or None if they depend on more than that."""
        grades = {}
        for size in sizes:
            stand_in = _StandIn(size, k - size, terms=(), intercept=True)
            try:
                grades[size] = self(stand_in)
            except Exception:
                if not stand_in.overread:  # Otherwise it may have failed on the made-up fields.
                    raise
            if stand_in.overread:
                return None
        return grades


def _look_up(table: Mapping[Any, int]) -> Callable[[Submodel], int]:
    """A key is a matrix's name, or blocks or terms in any order. "1" is the intercept."""
    entries = {_unordered(key if _is_group(key) else (key,)): table[key] for key in table}

    def complexity(submodel: Submodel) -> int:
        parts = (submodel.name,) if submodel.name is not None else submodel.blocks or submodel.terms
        for key in [(*parts, "1"), parts] if submodel.intercept else [parts]:
            if (found := entries.get(_unordered(key))) is not None:
                return found
        raise ValueError(f"the table of complexities has no entry for {parts!r}")

    return complexity


def _is_group(key: Any) -> bool:
    return isinstance(key, tuple | frozenset)


def _unordered(key: Any) -> Hashable:
    return frozenset(map(_unordered, key)) if _is_group(key) else key
