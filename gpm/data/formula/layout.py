"""How terms become columns: learned from the training data, and applied to any rows."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations, product
from typing import Any

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed
from gpm.data import limits
from gpm.data.columns import Columns, as_frame, refuse_infinite
from gpm.data.formula import factors
from gpm.data.formula.factors import Labels
from gpm.data.formula.operators import Term
from gpm.data.formula.syntax import inputs_of
from gpm.data.formula.variables import State, Variable


@dataclass(frozen=True, eq=False)
class Measure:
    """A numeric variable, of one or more columns."""

    variable: Variable
    state: State
    names: Sequence[str]

    def matrix(self, columns: Columns) -> Floats:
        return self.variable.numbers(columns, self.state)[:, -len(self.names) :]


@dataclass(frozen=True, eq=False)
class Factor:
    variable: Variable
    state: State
    names: Sequence[str]
    levels: Sequence[str]
    coding: Floats
    """(levels, columns)."""

    def matrix(self, columns: Columns) -> Floats:
        return self.coding[self.codes(columns)]

    def codes(self, columns: Columns) -> Ints:
        labels = self.variable.labels(columns, self.state)
        return factors.codes_of(self.variable.name, labels, self.levels, columns.rows)

    def centred(self) -> "Factor":
        """Contrasts that sum to zero. Their span does not depend on the reference level."""
        return replace(self, coding=self.coding - self.coding.mean(axis=0))

    def indicators(self) -> "Factor":
        names = [f"{self.variable.name}[{level}]" for level in self.levels]
        return replace(self, names=names, coding=np.eye(len(names)))


type Part = Measure | Factor
type Product = tuple[Part, ...]
"""Stands for all products of one column from each part."""


def learn(variable: Variable, sample: Columns, counts: Counter[Any] | None = None) -> Part:
    """Fit a variable's transform to `sample`. `counts` are its levels' in all of the data."""
    name = variable.name
    state: State = {}
    if variable.code is None and name not in sample.labels:
        return Measure(variable, state, [name])
    values = variable.evaluate(sample, state)
    if isinstance(values, Labels):
        levels = factors.levels_of(name, values, values.counts if counts is None else counts)
        coding, names = factors.contrasts_of(name, values.contrasts, levels)
        return Factor(variable, state, names, [*map(factors.level_name, levels)], coding)
    width = values.shape[1]
    refuse_infinite(values, [name] * width, sample.rows)
    if width == 1:
        return Measure(variable, state, [name])
    # A spline basis that sums to one holds the intercept, and gives up its first column.
    spans_intercept = np.allclose(values.sum(axis=1), 1, rtol=0, atol=1e-12)
    return Measure(variable, state, [f"{name}[{j + 1}]" for j in range(spans_intercept, width)])


@dataclass(frozen=True, eq=False)
class Layout:
    terms: Sequence[Sequence[Product]]
    times: frozenset[str]
    """The columns that were dates or durations in the training data."""
    unrepeatable: Sequence[str] = ()
    """The variables whose value in one row depends on the other rows."""

    @cached_property
    def widths(self) -> Ints:
        return np.array([sum(map(_width, term)) for term in self.terms], dtype=np.int64)

    @cached_property
    def names(self) -> list[str]:
        return [
            ":".join(names)
            for term in self.terms
            for parts in term
            for names in product(*(part.names for part in parts))
        ]

    def matrix(self, columns: Columns) -> Floats:
        """The design matrix of complete rows."""
        bare, places, others, start = [], [], [], 0
        for parts in (parts for term in self.terms for parts in term):
            first = parts[0]
            if len(parts) == 1 and isinstance(first, Measure) and first.variable.code is None:
                bare.append(first.variable.name)
                places.append(start)
            else:
                others.append((start, parts))
            start += _width(parts)
        if others:
            X = np.empty((len(columns), start), order="F")
            X[:, places] = columns.numbers(bare)
        else:
            X = columns.numbers(bare)
        for start, parts in others:
            with np.errstate(over="ignore", invalid="ignore"):
                block = reduce(_products, (part.matrix(columns) for part in parts))
            X[:, start : start + block.shape[1]] = block
        refuse_infinite(X, self.names, columns.rows)
        return X

    def encode(self, data: Any) -> Floats:
        """The design matrix of new data, with NaN in the rows that miss a value."""
        if self.unrepeatable:
            raise ValueError(
                f"{listed(self.unrepeatable)} cannot be computed for new data, as a row's value "
                "depends on the other rows. Use center() or scale(), or add it as a column"
            )
        variables = (part.variable for term in self.terms for parts in term for part in parts)
        inputs = inputs_of(variables)
        columns = Columns.of(as_frame(data), inputs)
        limits.refuse_oversized(len(columns), len(self.names))
        complete = ~columns.incomplete()
        X = np.full((len(columns), len(self.names)), np.nan)
        if complete.any():
            if changed := sorted((self.times ^ columns.times).intersection(inputs)):
                raise ValueError(
                    f"{listed(changed)} must hold dates or durations in both the training data "
                    "and the new data, or in neither"
                )
            X[complete] = self.matrix(columns.where(complete))
        return X


def unrepeatable(parts: Iterable[Part], columns: Columns) -> list[str]:
    return [one.variable.name for one in parts if not one.variable.is_rowwise(columns, one.state)]


def _width(parts: Product) -> int:
    return math.prod(len(part.names) for part in parts)


def _products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def arrange(
    terms: Sequence[Term], parts: Mapping[Variable, Part], strong_heredity: bool
) -> list[list[Product]]:
    """Code each term so that no model's column space depends on a reference level.

    A term with factors spans an effect for each subset of them: x:f spans x and the contrasts x:f.
    It gets the effects that no earlier term has. Its contrasts sum to zero, unless heredity puts
    all of its lower effects into every model that holds it.
    """
    written = {frozenset(term) for term in [Term(), *terms]}
    spanned: set[frozenset[Variable]] = {frozenset()}
    arranged: list[list[Product]] = []
    for term in terms:
        if len(term) == 1:
            spanned.add(frozenset(term))
            arranged.append([(parts[term[0]],)])
            continue
        own = [variable for variable in term if isinstance(parts[variable], Factor)]
        effects = [
            frozenset(term).difference(own).union(subset)
            for size in range(len(own) + 1)
            for subset in combinations(own, size)
        ]
        centre = not (strong_heredity and written.issuperset(effects))
        groups = _merged([effect for effect in effects if effect not in spanned])
        spanned.update(effects)
        arranged.append(
            [
                tuple(_coded(parts[one], one in whole, centre) for one in term if one in effect)
                for effect, whole in groups
            ]
        )
    return arranged


def _merged(effects: list[frozenset[Variable]]) -> list[tuple[frozenset[Variable], ...]]:
    """Join x and the contrasts x:f into one column for each level of f, wherever that is possible.

    Each pair that results has its variables, and the factors among them that keep every level.
    """
    groups: list[tuple[frozenset[Variable], ...]] = []
    for effect in effects:
        whole: frozenset[Variable] = frozenset()
        while lower := [
            (other, kept)
            for other, kept in groups
            if kept == whole and other < effect and len(effect - other) == 1
        ]:
            groups.remove(lower[0])
            whole |= effect - lower[0][0]
        groups.append((effect, whole))
    return groups


def _coded(part: Part, every_level: bool, centre: bool) -> Part:
    if not isinstance(part, Factor):
        return part
    return part.indicators() if every_level else part.centred() if centre else part
