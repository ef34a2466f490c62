"""From a formula's text to its response and terms. Nothing is evaluated here."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize, tokens_to_ast
from formulaic.parser.types import Token

from gpm.data.advice import quoted, written
from gpm.data.formula.operators import (
    ONE_GROUPING,
    Expander,
    Operators,
    Step,
    Term,
    steps_of,
    symbol_of,
    variable_of,
)
from gpm.data.formula.variables import (
    Variable,
    arguments_of,
    called,
)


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
    absorbs: bool = False
    """Whether `group` is a forced factor, and not a random intercept."""

    @property
    def predictors(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def variables(self) -> list[Variable]:
        others = [self.response, self.trials, self.event, *self.offsets, self.group]
        return [*filter(None, others), *self.predictors]


def inputs_of(variables: Iterable[Variable]) -> list[str]:
    return list(dict.fromkeys(name for variable in variables for name in variable.inputs))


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
    if symbol_of(tree) != "~" or len(tree.args) != 2:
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
    expander = Expander(available, rest)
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
    return variable_of(token, available), None, None


def _right_side(
    node: Any, available: Collection[str]
) -> tuple[list[Step], tuple[Variable, ...], Variable | None]:
    """The sum without its offsets and its random intercept, and then those."""
    steps, offsets = [], []
    groups: list[Variable] = []
    for sign, operand in steps_of(node):
        if sign == "+" and _function(operand) == "offset":
            offsets += arguments_of(operand.token, ["values"], available)
        elif sign == "+" and symbol_of(operand) == "|":
            effect, group = operand.args
            if groups or symbol_of(effect) or effect.token != "1" or symbol_of(group):
                raise ValueError(ONE_GROUPING)
            groups.append(variable_of(group, available))
        else:
            steps.append((sign, operand))
    return steps, tuple(offsets), groups[0] if groups else None


def _function(node: Any) -> str | None:
    return called(node.token) if not symbol_of(node) and node.kind is Token.Kind.PYTHON else None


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
        return tokens, tokens_to_ast(tokens, Operators())
    except FormulaicError as error:
        advice = ONE_GROUPING if "||" in text else "Put a name with spaces or symbols in backticks"
        cause = str(error).splitlines()[0]
        raise ValueError(f"cannot read the formula {text!r}: {cause} {advice}") from None
