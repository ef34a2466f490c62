"""From a formula's text to its response and terms. Nothing is evaluated here."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.algos import tokenize, tokens_to_ast
from formulaic.parser.types import Operator, OrderedSet, Token

from gpm.data import limits
from gpm.data.advice import quoted, written
from gpm.data.formula.variables import (
    Variable,
    arguments_of,
    called,
    column_variable,
    expression_variable,
    unescaped,
)

type Step = tuple[str, Any]
"""A sign in a sum, and the node that follows it."""

_NO_INTERCEPT = "every model has an intercept: take '- 1' or '+ 0' out of the formula"
_ONE_GROUPING = (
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


@dataclass(frozen=True, eq=False)
class Formula:
    name: str
    """The left side, as it was written."""
    response: Variable
    trials: Variable | None
    event: Variable | None
    offsets: tuple[Variable, ...]
    group: Variable | None
    terms: tuple[Term, ...]
    """Main effects first, then interactions by their order."""
    implied: frozenset[str]
    """The columns that only "." stands for."""

    @property
    def predictors(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def variables(self) -> list[Variable]:
        others = [self.response, self.trials, self.event, *self.offsets, self.group]
        return [*filter(None, others), *self.predictors]


def inputs_of(variables: Iterable[Variable]) -> list[str]:
    return list(dict.fromkeys(name for variable in variables for name in variable.inputs))


def name_of(term: Term) -> str:
    return ":".join(variable.name for variable in term)


def parse(text: str, columns: Iterable[str], reserved: Collection[str] = ()) -> Formula:
    """Read `text`. Its "." stands for the columns that have no other role and aren't `reserved`."""
    available = dict.fromkeys(columns)
    try:
        return _parse(text, available, reserved)
    except ValueError as error:
        if not isinstance(text, str) or (better := _backticked(text, available)) == text:
            raise
        try:
            _parse(better, available, reserved)
        except ValueError:
            raise error from None
        raise ValueError(
            f"cannot read the formula {text!r}: a name that has symbols, or is a word of Python's, "
            f"goes in backticks. Write {better}"
        ) from None


def _backticked(text: str, columns: Iterable[str]) -> str:
    odd = sorted(
        (
            name
            for name in columns
            if name
            and name in text
            and written(name) != name
            and name != "."
            and not name.isdigit()
        ),
        key=len,
    )
    names = "|".join(map(re.escape, reversed(odd)))
    pattern = rf"""`[^`]*`|"[^"]*"|'[^']*'|(?<![\w.])({names})(?!\w)"""
    return re.sub(pattern, lambda found: quoted(found[1]) if found[1] else found[0], text)


def _parse(text: str, available: dict[str, None], reserved: Collection[str]) -> Formula:
    _, tree = _read(text)
    if _symbol(tree) != "~" or len(tree.args) != 2:
        raise ValueError(f"a formula has the form 'response ~ terms'; got {text!r}")
    left, right = tree.args
    if not isinstance(left, Token) or left.kind is Token.Kind.VALUE:
        raise ValueError(
            "the response must be one column or expression, such as log(y) or I(a - b). "
            "Put a name with spaces or symbols in backticks"
        )
    response, trials, event = _left_side(left, available)
    steps, offsets, group = _right_side(right, available)
    taken = {*inputs_of(filter(None, [response, trials, event, *offsets, group])), *reserved}
    rest = [name for name in available if name not in taken]
    expander = _Expander(available, rest)
    try:
        terms = sorted(filter(None, expander.total(steps)), key=len)
    except RecursionError:
        raise ValueError("the formula is nested too deeply") from None
    if not terms:
        raise ValueError("there is nothing to select: the formula has no terms")
    name = left.token if trials or event else response.name
    implied = frozenset(rest) - expander.written
    formula = Formula(name, response, trials, event, offsets, group, tuple(terms), implied)
    for outcome, variable in product(filter(None, [response, event]), formula.predictors):
        if variable.inputs == outcome.inputs and (len(outcome.inputs) == 1 or variable == outcome):
            raise ValueError(f"the response {outcome.name!r} is also among the predictors")
    return formula


def _left_side(
    token: Token, available: Collection[str]
) -> tuple[Variable, Variable | None, Variable | None]:
    """The response, its trials and its event."""
    match _function(token):
        case "p" | "prop" | "proportion":
            successes, trials = arguments_of(token.token, ["successes", "trials"], available)
            return successes, trials, None
        case "Surv":
            time, event = arguments_of(token.token, ["time", "event"], available)
            return time, None, event
    return _variable(token, available), None, None


def _right_side(
    node: Any, available: Collection[str]
) -> tuple[list[Step], tuple[Variable, ...], Variable | None]:
    """The sum without its offsets and its random intercept, and then those."""
    steps, offsets = [], []
    groups: list[Variable] = []
    for sign, operand in _steps(node):
        if sign == "+" and _function(operand) == "offset":
            offsets += arguments_of(operand.token, ["values"], available)
        elif sign == "+" and _symbol(operand) == "|":
            effect, group = operand.args
            if groups or _symbol(effect) or effect.token != "1" or _symbol(group):
                raise ValueError(_ONE_GROUPING)
            groups.append(_variable(group, available))
        else:
            steps.append((sign, operand))
    return steps, tuple(offsets), groups[0] if groups else None


def _steps(node: Any) -> list[Step]:
    """A sum from left to right. This is a loop, as a sum may have thousands of terms."""
    steps = []
    while _symbol(node) in ("+", "-"):
        steps.append((node.operator.symbol, node.args[-1]))
        node = node.args[0] if len(node.args) == 2 else None
    return ([] if node is None else [("+", node)]) + steps[::-1]


def _function(node: Any) -> str | None:
    return called(node.token) if not _symbol(node) and node.kind is Token.Kind.PYTHON else None


def excluding(text: str, names: Iterable[str]) -> str:
    """The formula `text`, with the columns `names` taken out of its "."."""
    operators = (token for token in _read(text)[0] if token.kind is Token.Kind.OPERATOR)
    dots = [token.source_start or 0 for token in operators if token.token == "."]
    if not dots:
        raise ValueError(f"columns are excluded from '.', and the formula {text!r} has none")
    rest = " - ".join([".", *map(quoted, names)])
    for place in reversed(dots):
        text = f"{text[:place]} ({rest}) {text[place + 1 :]}"
    return text


def _read(text: str) -> tuple[list[Token], Any]:
    """Formulaic's tokens, and its tree of them."""
    if not isinstance(text, str):
        raise ValueError(f"formula must be text, such as 'y ~ .'; got a {type(text).__name__}")
    try:
        tokens = list(tokenize(text))
        for token in tokens:
            if token.token == "." and token.kind is Token.Kind.VALUE:
                token.kind = Token.Kind.OPERATOR
        return tokens, tokens_to_ast(tokens, _Operators())
    except FormulaicError as error:
        advice = _ONE_GROUPING if "||" in text else "Put a name with spaces or symbols in backticks"
        cause = str(error).splitlines()[0]
        raise ValueError(f"cannot read the formula {text!r}: {cause} {advice}") from None


class _Operators(DefaultOperatorResolver):
    """Formulaic's operators, with a "|" that may stand in brackets."""

    @property
    def operators(self) -> list[Operator]:
        others = [operator for operator in super().operators if operator.symbol != "|"]
        return [*others, Operator("|", arity=2, precedence=-50, associativity="left")]


def _symbol(node: Any) -> str | None:
    return node.operator.symbol if hasattr(node, "operator") else None


def _variable(token: Token, available: Collection[str]) -> Variable:
    if token.kind is Token.Kind.PYTHON:
        return expression_variable(token.token, available)
    return column_variable(unescaped(token.token), available)


class _Expander:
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
        match _symbol(node):
            case None:
                return OrderedSet([self._term(node)])
            case "+" | "-":
                return self.total(_steps(node))
            case ".":
                return OrderedSet(Term([Variable(name, (name,))]) for name in self.rest)
            case "**" | "^":
                return _power(self._expand(node.args[0]), node.args[1])
            case ":" | "*" | "/":
                left, right = map(self._expand, node.args)
                _refuse_many(left, right)
                nested_in_nothing = _symbol(node) == "/" and not left
                return right if nested_in_nothing else node.operator.to_terms(left, right)
            case "|":
                raise ValueError(_ONE_GROUPING)
            case symbol:
                raise ValueError(f"the terms of a formula cannot use the operator {symbol!r}")

    def _term(self, token: Token) -> Term:
        if token.kind is not Token.Kind.VALUE:
            variable = _variable(token, self.available)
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
    if _symbol(exponent) or not exponent.token.isdecimal() or not int(exponent.token):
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
