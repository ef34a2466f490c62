"""How far the inclusion probabilities depend on the priors."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from logging import LogRecord
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics.arrays import Seed
from gpm.basics.messages import log
from gpm.model import Model
from gpm.priors.defaults import default_model_prior
from gpm.priors.g import FixedG, GPrior, HyperGN, MixturePrior, PointPrior, Robust, ZellnerSiow
from gpm.priors.models import BetaBinomial, ModelPrior, Uniform
from gpm.results.tables import inclusion

type Alternative = GPrior | ModelPrior | tuple[GPrior, ModelPrior]


def prior_sensitivity(
    model: Model,
    priors: Iterable[Alternative] | Mapping[str, Alternative] | None = None,
    *,
    random_seed: Seed = None,
    **options: Any,
) -> pd.DataFrame:
    """Inclusion probabilities, with a row for each term and a column for each of `priors`.

    Each is a prior on g, a prior on models or a pair of the two, and replaces the model's own. A
    mapping names the columns. By default the model's own priors stand beside the usual others.
    `options` go to `model.fit`, and `attrs["mcse"]` has each column's largest Monte Carlo error.
    """
    if not isinstance(model, Model):
        raise ValueError(f"expected a gpm.Model, to fit again; got a {type(model).__name__}")
    named = _named(_usual(model) if priors is None else priors)
    models = {name: _with(model, alternative) for name, alternative in named.items()}
    rng = np.random.default_rng(random_seed)
    tables, said = {}, set[str]()
    for name, each in models.items():
        with _logging_under(name, said):
            tables[name] = inclusion(each.fit(random_seed=rng, **options))
    table = pd.DataFrame({name: each["probability"] for name, each in tables.items()})
    table.attrs["mcse"] = {name: float(each["mcse"].max()) for name, each in tables.items()}
    return table.rename_axis(columns="prior")


@contextmanager
def _logging_under(name: str, said: set[str]) -> Iterator[None]:
    """Put the prior's name before a fit's findings, and say a fixed line only once."""

    def label(record: LogRecord) -> bool:
        message = record.getMessage()
        if record.args:
            record.msg, record.args = "%s: %s", (name, message)
            return True
        fresh = message not in said
        said.add(message)
        return fresh

    log.addFilter(label)
    try:
        yield
    finally:
        log.removeFilter(label)


def _usual(model: Model) -> list[Alternative]:
    """The common priors on g, and the other common prior on models where it is safe."""
    usual: list[Alternative] = [model.prior, Robust(), HyperGN(), ZellnerSiow(), FixedG("n")]
    statistics = model.design.statistics
    safe = default_model_prior(model.problem.space.n_terms, statistics.freedom)
    if isinstance(model.model_prior, Uniform | BetaBinomial):
        usual += [other for other in (BetaBinomial(1, 1), safe) if other != model.model_prior]
    return usual


def _named(priors: Any) -> dict[str, Alternative]:
    if isinstance(priors, Mapping):
        named = {str(name): alternative for name, alternative in priors.items()}
    else:
        named, several = {}, isinstance(priors, Iterable) and not isinstance(priors, str)
        for alternative in priors if several else [priors]:
            name = label = ", ".join(map(repr, _parts(alternative)))
            while named.setdefault(name, alternative) != alternative:
                name = f"{label} #{len(named) + 1}"
    if not named:
        raise ValueError("priors must hold at least one prior")
    return named


def _with(model: Model, alternative: Alternative) -> Model:
    for part in _parts(alternative):
        on_models = isinstance(part, ModelPrior)
        model = model.with_priors(**{"model_prior" if on_models else "prior": part})
    return model


def _parts(alternative: Alternative) -> tuple[Any, ...]:
    parts = alternative if isinstance(alternative, tuple) else (alternative,)
    if not parts or not all(isinstance(p, MixturePrior | PointPrior | ModelPrior) for p in parts):
        raise ValueError(
            "each of priors must be a prior such as gpm.Robust() or gpm.Uniform(), or a pair of "
            f"them; got {alternative!r}"
        )
    return parts
