"""Wilkinson's operators: from the tree of a formula's right side to its terms."""

from collections.abc import Collection
from itertools import product
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import ASTNode, Operator, OrderedSet, Token

from gpm.data import limits
from gpm.data.formula.variables import (
    Variable,
    column_variable,
    expression_variable,
    unescaped,
)

type Step = tuple[str, Any]
"""A sign in a sum, and the node that follows it."""

_NO_INTERCEPT = "every model has an intercept: take '- 1' or '+ 0' out of the formula"
ONE_GROUPING = (
    "the operator '|' makes one random intercept, added to the terms as in y ~ x + (1|site). "
    "Random slopes, and nested or crossed groups, are not supported"
)


class Term(tuple[Variable, ...]):
    """Variables in the order written, though a:b and b:a are one term. The intercept has none."""

    def __hash__(self) -> int:
        return hash(frozenset(self))

    def __eq__(self, other: Any) -> bool:
        return frozenset(self) == frozenset(other)

    def __mul__(self, other: Any) -> "Term":
        term = Term(dict.fromkeys(self + other))
        limits.refuse_over(limits.MOST_ORDER, len(term), "variables in one interaction")
        return term


def name_of(term: Term) -> str:
    return ":".join(variable.name for variable in term)


def steps_of(node: Any) -> list[Step]:
    """A sum from left to right. This is a loop, as a sum may have thousands of terms."""
    steps = []
    while symbol_of(node) in ("+", "-"):
        steps.append((node.operator.symbol, node.args[-1]))
        node = node.args[0] if len(node.args) == 2 else None
    return ([] if node is None else [("+", node)]) + steps[::-1]


class Operators(DefaultOperatorResolver):
    """Formulaic's operators, with a "|" that may stand in brackets."""

    @property
    def operators(self) -> list[Operator]:
        others = [operator for operator in super().operators if operator.symbol != "|"]
        return [*others, Operator("|", arity=2, precedence=-50, associativity="left")]


def symbol_of(node: Any) -> str | None:
    return node.operator.symbol if isinstance(node, ASTNode) else None


def variable_of(token: Token, available: Collection[str]) -> Variable:
    if token.kind is Token.Kind.PYTHON:
        return expression_variable(token.token, available)
    return column_variable(unescaped(token.token), available)


class Expander:
    """Formulaic's products, refused by size before they are made. Its sums and powers are slow."""

    def __init__(self, available: Collection[str], rest: list[str]) -> None:
        self.available, self.rest = available, rest
        self.written: set[str] = set()

    def total(self, steps: list[Step]) -> OrderedSet[Term]:
        terms: dict[Term, None] = {}
        for sign, operand in steps:
            others = self._expand(operand)
            if sign == "+":
                terms |= dict.fromkeys(others)
            elif Term() in others:
                raise ValueError(_NO_INTERCEPT)
            else:
                for term in others:
                    terms.pop(term, None)
        return OrderedSet(terms)

    def _expand(self, node: Any) -> OrderedSet[Term]:
        match symbol_of(node):
            case None:
                return OrderedSet([self._term(node)])
            case "+" | "-":
                return self.total(steps_of(node))
            case ".":
                return OrderedSet(Term([Variable(name, (name,))]) for name in self.rest)
            case "**" | "^":
                return _power(self._expand(node.args[0]), node.args[1])
            case ":" | "*" | "/":
                left, right = map(self._expand, node.args)
                _refuse_many(left, right)
                nested_in_nothing = symbol_of(node) == "/" and not left
                return right if nested_in_nothing else node.operator.to_terms(left, right)
            case "|":
                raise ValueError(ONE_GROUPING)
            case symbol:
                raise ValueError(f"the terms of a formula cannot use the operator {symbol!r}")

    def _term(self, token: Token) -> Term:
        if token.kind is not Token.Kind.VALUE:
            variable = variable_of(token, self.available)
            self.written.update(variable.inputs)
            return Term([variable])
        if token.token == "0":
            raise ValueError(_NO_INTERCEPT)
        if token.token != "1":
            raise ValueError(f"{token.token} is not a term. Put a column's name in backticks")
        return Term()


def _refuse_many(left: OrderedSet[Term], right: OrderedSet[Term]) -> None:
    # Half, as a:b and b:a may be one term.
    limits.refuse_over(limits.MOST_COLUMNS, len(left) * len(right) // 2, "or more interactions")


def _power(base: OrderedSet[Term], exponent: Any) -> OrderedSet[Term]:
    if symbol_of(exponent) or not exponent.token.isdecimal() or not int(exponent.token):
        raise ValueError("a power in a formula must be a positive whole number")
    if len(base) == 1:
        raise ValueError(
            f"a power in a formula makes interactions. "
            f"For the power of a column, write I({name_of(*base)}**{exponent.token})"
        )
    terms = base
    for _ in range(min(int(exponent.token), len(base)) - 1):
        _refuse_many(terms, base)
        terms = OrderedSet(first * second for first, second in product(terms, base))
    return terms
