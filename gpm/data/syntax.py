"""From a formula's text to its response and terms. Nothing is evaluated here."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.algos import tokenize, tokens_to_ast
from formulaic.parser.types import Token

from gpm.data import limits
from gpm.data.variables import Variable, column_variable, expression_variable, unescaped

type Term = tuple[Variable, ...]
type TermSet = dict[frozenset[Variable], Term]
"""Terms in the order written, keyed so that a:b and b:a are one."""

_NO_INTERCEPT = "every model has an intercept: take '- 1' or '+ 0' out of the formula"


@dataclass(frozen=True, eq=False)
class Formula:
    response: Variable
    terms: tuple[Term, ...]
    """Main effects first, then interactions by their order."""
    implied: frozenset[str]
    """The columns that only "." stands for."""

    @property
    def predictors(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def inputs_of(variables: Iterable[Variable]) -> list[str]:
    return list(dict.fromkeys(name for variable in variables for name in variable.inputs))


def name_of(term: Term) -> str:
    return ":".join(variable.name for variable in term)


def quoted(name: str) -> str:
    """A column's name as it is written in a formula, whatever characters it has."""
    return "`" + re.sub(r"([\\`])", r"\\\1", name) + "`"


def parse(text: str, columns: Iterable[str], reserved: Collection[str] = ()) -> Formula:
    """Read `text`. Its "." stands for the columns but the response's and the `reserved` ones."""
    tree = _tree(text)
    if _symbol(tree) != "~" or len(tree.args) != 2:
        raise ValueError(f"a formula has the form 'response ~ terms'; got {text!r}")
    left, right = tree.args
    if not isinstance(left, Token) or left.kind is Token.Kind.VALUE:
        raise ValueError(
            "the response must be one column or expression, such as log(y) or I(a - b). "
            "Put a name with spaces or symbols in backticks"
        )
    available = dict.fromkeys(columns)
    response = _variable(left, available)
    rest = [name for name in available if name not in response.inputs and name not in reserved]
    expander = _Expander(available, rest)
    try:
        terms = sorted(filter(None, expander.expand(right).values()), key=len)
    except RecursionError:
        raise ValueError("the formula is nested too deeply") from None
    if not terms:
        raise ValueError("there is nothing to select: the formula has no terms")
    formula = Formula(response, tuple(terms), frozenset(rest) - expander.written)
    for variable in formula.predictors:
        if variable.inputs == response.inputs and (
            len(variable.inputs) == 1 or variable == response
        ):
            raise ValueError(f"the response {response.name!r} is also among the predictors")
    return formula


def excluding(text: str, names: Iterable[str]) -> str:
    """The formula `text`, with the columns `names` taken out of its "."."""
    with _reading(text):
        dots = [token.source_start or 0 for token in tokenize(text) if _is_dot(token)]
    if not dots:
        raise ValueError(f"columns are excluded from '.', and the formula {text!r} has none")
    rest = " - ".join([".", *map(quoted, names)])
    for place in reversed(dots):
        text = f"{text[:place]} ({rest}) {text[place + 1 :]}"
    return text


def _tree(text: str) -> Any:
    if not isinstance(text, str):
        raise ValueError(f"formula must be text, such as 'y ~ .'; got a {type(text).__name__}")
    with _reading(text):
        tokens = list(tokenize(text))
        for token in filter(_is_dot, tokens):
            token.kind = Token.Kind.OPERATOR
        return tokens_to_ast(tokens, DefaultOperatorResolver())


def _is_dot(token: Token) -> bool:
    return token.token == "." and token.kind is Token.Kind.VALUE


@contextmanager
def _reading(text: str) -> Iterator[None]:
    try:
        yield
    except FormulaicError as error:
        raise ValueError(
            f"cannot read the formula {text!r}: {str(error).splitlines()[0]} "
            "Put a name with spaces or symbols in backticks"
        ) from None


def _symbol(node: Any) -> str | None:
    return node.operator.symbol if hasattr(node, "operator") else None


def _variable(token: Token, available: Collection[str]) -> Variable:
    if token.kind is Token.Kind.PYTHON:
        return expression_variable(token.token, available)
    return column_variable(unescaped(token.token), available)


class _Expander:
    """Wilkinson's operators. Unlike formulaic's own, they refuse a product before making it."""

    def __init__(self, available: Collection[str], rest: list[str]) -> None:
        self.available, self.rest = available, rest
        self.written: set[str] = set()

    def expand(self, node: Any) -> TermSet:
        # A loop, as a sum may have thousands of terms.
        steps = []
        while _symbol(node) in ("+", "-"):
            steps.append((_symbol(node), node.args[-1]))
            node = node.args[0] if len(node.args) == 2 else None
        terms = {} if node is None else self._operand(node)
        for sign, operand in reversed(steps):
            others = self.expand(operand)
            if sign == "+":
                terms |= {key: term for key, term in others.items() if key not in terms}
            elif frozenset() in others:
                raise ValueError(_NO_INTERCEPT)
            else:
                for key in others:
                    terms.pop(key, None)
        return terms

    def _operand(self, node: Any) -> TermSet:
        match _symbol(node):
            case None:
                return self._token(node)
            case ".":
                return _term_set((Variable(name, (name,)),) for name in self.rest)
            case "**" | "^":
                return _power(self.expand(node.args[0]), node.args[1])
            case ":":
                return _interactions(*map(self.expand, node.args))
            case "*":
                left, right = map(self.expand, node.args)
                return left | right | _interactions(left, right)
            case "/":
                outer, inner = map(self.expand, node.args)
                return outer | _interactions(_term_set([sum(outer.values(), ())]), inner)
            case symbol:
                raise ValueError(f"the terms of a formula cannot use the operator {symbol!r}")

    def _token(self, token: Token) -> TermSet:
        if token.kind is not Token.Kind.VALUE:
            variable = _variable(token, self.available)
            self.written.update(variable.inputs)
            return _term_set([(variable,)])
        if token.token == "0":
            raise ValueError(_NO_INTERCEPT)
        if token.token != "1":
            raise ValueError(f"{token.token} is not a term. Put a column's name in backticks")
        return _term_set([()])


def _term_set(terms: Iterable[Term]) -> TermSet:
    found: TermSet = {}
    for term in terms:
        key = frozenset(term)
        if key not in found:
            limits.refuse_over(limits.MOST_ORDER, len(key), "variables in one interaction")
            found[key] = term if len(key) == len(term) else tuple(dict.fromkeys(term))
    return found


def _interactions(left: TermSet, right: TermSet) -> TermSet:
    # Half, as a:b and b:a may be one term.
    limits.refuse_over(limits.MOST_COLUMNS, len(left) * len(right) // 2, "or more interactions")
    return _term_set(first + second for first, second in product(left.values(), right.values()))


def _power(base: TermSet, exponent: Any) -> TermSet:
    if _symbol(exponent) or not exponent.token.isdecimal() or not int(exponent.token):
        raise ValueError("a power in a formula must be a positive whole number")
    if len(base) == 1:
        name = name_of(*base.values())
        raise ValueError(
            f"a power in a formula makes interactions. "
            f"For the power of a column, write I({name}**{exponent.token})"
        )
    terms = base
    for _ in range(min(int(exponent.token), len(base)) - 1):
        terms = _interactions(terms, base)
    return terms
