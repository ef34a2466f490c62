"""Checks of scalar arguments. An error names the parameter, what was expected and what came."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def number(name: str, value: object, above: float = -math.inf, below: float = math.inf) -> float:
    """Return `value` as a float if it lies strictly between the bounds."""
    if isinstance(value, Real) and not isinstance(value, bool) and above < float(value) < below:
        return float(value)
    bounds = [f"above {above:g}"] * (above > -math.inf) + [f"below {below:g}"] * (below < math.inf)
    expected = f"a finite number {' and '.join(bounds)}".rstrip()
    raise ValueError(f"{name} must be {expected}; got {value!r}")


def count(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int if it is a whole number of at least `least`."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least:
        return int(value)
    raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}")


def choice(name: str, value: object, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`."""
    if isinstance(value, str) and value in options:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
