"""The variables of a formula: columns, and Python expressions of columns.

An expression refers to its columns by number, so no column name is ever evaluated.
"""

import ast
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, basis_spline
from formulaic.utils.stateful_transforms import stateful_eval, stateful_transform

from gpm.basics.arrays import Floats
from gpm.basics.messages import listed
from gpm.data import limits
from gpm.data.columns import Columns, as_numbers, match_name, numeric
from gpm.data.formula.factors import Labels

type State = dict[str, Any]
"""What transforms such as `scale` have learned from the training data."""

_FROM_R = {
    "cbind": "For a binomial response, write p(successes, trials): the total, not the failures",
    "factor": "Write C(name)",
    "strata": "Cox's model has no strata here: fit each apart, or make C(name) a forced term",
    "cluster": "There is no robust variance. Under normal errors, add (1|name)",
}
_BASES = ("poly", "bs", "cr", "cs", "cc")
_FUNCTIONS = {
    **{name: value for name, value in TRANSFORMS.items() if name not in ("hashed", "lag", "Q")},
    "C": Labels,
    "bs": stateful_transform(partial(basis_spline, extrapolation="extend")),
    "abs": np.abs,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
_NUMBER = re.compile(r"-?[\d.]+")
_STRING_OR_QUOTED_NAME = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`((?:\\.|[^`\\])*)`"""
)


@dataclass(frozen=True, slots=True)
class Variable:
    name: str = field(compare=False)
    inputs: tuple[str, ...]
    code: str | None = None
    """An expression of `_0`, `_1`, …, which stand for the inputs. None for a bare column.

    With no inputs, it is a number.
    """

    def evaluate(self, columns: Columns, state: State) -> Floats | Labels:
        """Labels, or a matrix with a row for each row. An empty `state` is filled, else used."""
        if not self.inputs:
            return np.full((len(columns), 1), float(str(self.code)))
        values: Any = (
            columns.series(self.inputs[0]) if self.code is None else self._run(columns, state)
        )
        given = values.values if isinstance(values, Labels) else values
        if np.ndim(given) not in (1, 2) or len(given) != len(columns) or not np.size(given):
            raise ValueError(f"{self.name!r} does not give a value for each row")
        if isinstance(values, Labels):
            return replace(values, values=pd.Series(given))
        if np.ndim(values) == 2:
            return np.asarray(values, dtype=float)
        values = pd.Series(values)
        if (numbers := as_numbers(values, self.name)) is not None:
            return numbers[:, None]
        return Labels(values, declared=values.dtype == "category")

    def numbers(self, columns: Columns, state: State) -> Floats:
        """The values, which must be numbers, as a matrix. Booleans count as 0 and 1."""
        if self.code is None:
            return columns.numbers(self.inputs)
        if isinstance(values := self.evaluate(columns, state), Labels):
            return numeric(values.values, self.name, columns.rows)[:, None]
        return values

    def labels(self, columns: Columns, state: State) -> pd.Series:
        """The values as those of a factor, even if they are numbers."""
        values = self.evaluate(columns, state)
        return values.values if isinstance(values, Labels) else pd.Series(values[:, 0])

    def _run(self, columns: Columns, state: State) -> Any:
        inputs = {f"_{number}": columns.series(name) for number, name in enumerate(self.inputs)}
        try:
            with np.errstate(all="ignore"):
                values = stateful_eval(str(self.code), _FUNCTIONS | inputs, None, state, None)
        except Exception as error:
            raise ValueError(f"cannot compute {self.name!r}: {error}") from error
        values = getattr(values, "__wrapped__", values)
        return np.column_stack(list(values.values())) if isinstance(values, dict) else values

    def is_rowwise(self, columns: Columns, state: State) -> bool:
        """Whether, given `state`, the first, last and extreme rows have the same values alone."""
        if self.code is None:
            return True
        probes = {0, len(columns) - 1}
        for name in set(self.inputs) - set(columns.labels):
            probes |= {columns.series(name).argmin(), columns.series(name).argmax()}
        whole = self.evaluate(columns, deepcopy(state))
        for row in probes:
            try:
                alone = self.evaluate(columns.take([row]), deepcopy(state))
            except ValueError:
                return False
            if not _same(alone, whole, row):
                return False
        return True


def _same(alone: Floats | Labels, whole: Floats | Labels, row: int) -> bool:
    if isinstance(alone, Labels) and isinstance(whole, Labels):
        return str(alone.values.iloc[0]) == str(whole.values.iloc[row])
    if isinstance(alone, Labels) or isinstance(whole, Labels) or alone.size != whole.shape[1]:
        return False
    scale = np.abs(whole[np.isfinite(whole)]).max(initial=0)
    return np.allclose(alone[0], whole[row], rtol=0, atol=1e-12 * scale, equal_nan=True)


def column_variable(name: str, available: Collection[str]) -> Variable:
    if (name := match_name(name, available)) not in available:
        close = get_close_matches(name, available, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed(available)}"
        raise ValueError(f"the data has no column {name!r}. {hint}")
    return Variable(name, (name,))


def expression_variable(text: str, available: Collection[str]) -> Variable:
    resolver = _Resolver(available)
    tree = resolver.visit(_expression(text))
    if not resolver.inputs:
        raise ValueError(f"{text!r} in the formula uses no column")
    code, inputs = ast.unparse(tree), tuple(resolver.inputs)
    return Variable(inputs[0], inputs) if code == "_0" else Variable(text, inputs, code)


def called(text: str) -> str | None:
    """The name of the function, if `text` is a call of one."""
    match _expression(text):
        case ast.Call(ast.Name(function)):
            return function
    return None


def arguments_of(text: str, roles: Sequence[str], available: Collection[str]) -> list[Variable]:
    """The arguments of the call `text`, one for each of the `roles`. A number may be one."""
    call: Any = _expression(text)
    columns = len(call.args) + sum(keyword.arg != "type" for keyword in call.keywords)
    if call.func.id == "Surv" and columns == 3:
        raise ValueError(
            f"{text} has a start and a stop, but delayed entry is unsupported, as are predictors "
            "that change with time. If every row starts at 0, write Surv(stop, event)"
        )
    given = dict(zip(roles, call.args, strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    if set(given) != set(roles) or len(call.args) + len(call.keywords) != len(roles):
        raise ValueError(f"expected {call.func.id}({', '.join(roles)}); got {text}")
    texts = [ast.unparse(given[role]) for role in roles]
    return [
        Variable(text, (), text)
        if _NUMBER.fullmatch(text)
        else expression_variable(text, available)
        for text in texts
    ]


def _expression(text: str) -> ast.expr:
    source = _STRING_OR_QUOTED_NAME.sub(
        lambda found: found[1] or f" Q({unescaped(found[2])!r}) ", text
    )
    try:
        return ast.parse(source.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"cannot read {text!r} in the formula: {error.msg}") from None


def unescaped(name: str) -> str:
    """The name that was written between backticks."""
    return re.sub(r"\\([\\`])", r"\1", name)


class _Resolver(ast.NodeTransformer):
    """Replaces the columns in an expression by numbered names."""

    def __init__(self, available: Collection[str]) -> None:
        self.available = available
        self.inputs: dict[str, int] = {}

    def column(self, name: str) -> ast.Name:
        name = column_variable(name, self.available).name
        return ast.Name(f"_{self.inputs.setdefault(name, len(self.inputs))}")

    def visit_Name(self, node: ast.Name) -> ast.AST:
        is_function = node.id in _FUNCTIONS and node.id not in self.available
        return node if is_function else self.column(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if ast.unparse(node) in self.available:
            return self.column(ast.unparse(node))
        return node if ast.unparse(node.value) in ("np", "contr") else self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.BitXor):
            raise ValueError("inside a function's brackets, a power is ** and not ^, as in I(x**2)")
        if isinstance(node.op, ast.Add | ast.Sub):
            # NumPy takes True + True for True. Times one, booleans are numbers.
            node.left = ast.BinOp(node.left, ast.Mult(), ast.Constant(1))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return self.column(name)
            case ast.Call(ast.Name(function)):
                _check_call(function, node)
            case _:
                node.func = self.visit(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node


def _check_call(function: str, call: ast.Call) -> None:
    if function == "offset":
        raise ValueError("offset() must be added to the terms on its own, as in y ~ x + offset(z)")
    if function in _FROM_R:
        raise ValueError(f"formulas have no function {function!r}. {_FROM_R[function]}")
    if function not in _FUNCTIONS:
        known = ", ".join(sorted(name for name in _FUNCTIONS if callable(_FUNCTIONS[name])))
        raise ValueError(f"formulas have no function {function!r}. They have np.*, {known}")
    if isinstance(ufunc := _FUNCTIONS[function], np.ufunc) and len(call.args) > ufunc.nin:
        # NumPy would take the next argument as the place for its output.
        raise ValueError(f"{function}() takes {ufunc.nin} argument; got {ast.unparse(call)}")
    if function in _BASES:
        named = [keyword.value for keyword in call.keywords if keyword.arg in ("df", "degree")]
        for size in (*call.args[1:2], *named):
            if re.fullmatch(r"[\d.e+\-*/() ]+", text := ast.unparse(size)):
                with suppress(ArithmeticError, NameError, TypeError):
                    limits.refuse_over(limits.MOST_LEVELS, eval(text), f"columns of {function}()")
