"""Priors as they are written on the command line: NAME, or NAME:VALUE,PARAMETER=VALUE."""

from collections.abc import Mapping
from typing import Any

import gpm

ON_G = {
    "scaled-inv-chi2": "ScaledInvChi2",
    "zellner-siow": "ZellnerSiow",
    "hyper-g": "HyperG",
    "hyper-g-n": "HyperGN",
    "beta-prime": "BetaPrime",
    "generalized-g": "GeneralizedG",
    "robust": "Robust",
    "fixed-g": "FixedG",
    "local-empirical-bayes": "LocalEmpiricalBayes",
    "bic": "BIC",
}
ON_MODELS = {
    "uniform": "Uniform",
    "bernoulli": "Bernoulli",
    "beta-binomial": "BetaBinomial",
    "nested": "Nested",
}


def prior_of(option: str, text: str | None, classes: Mapping[str, str]) -> Any:
    """The prior that `text` describes, or None for the default."""
    if text is None:
        return None
    import inspect

    from gpm.basics import validate

    name, _, settings = text.partition(":")
    prior = getattr(gpm, classes[validate.choice(option, name, classes)])
    pairs = [setting.rpartition("=") for setting in settings.split(",") if setting]
    positional = [_value(value) for key, _, value in pairs if not key]
    named = {key.strip(): _value(value) for key, _, value in pairs if key}
    try:
        return prior(*positional, **named)
    except TypeError:
        takes = ", ".join(inspect.signature(prior).parameters) or "no parameters"
        raise ValueError(f"{option} {name} takes {takes}; got {settings!r}") from None


def _value(text: str) -> float | bool | str:
    try:
        number = float(text)
    except ValueError:
        return {"true": True, "false": False}.get(text.strip().lower(), text.strip())
    return int(number) if number.is_integer() else number
