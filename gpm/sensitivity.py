"""How far the inclusion probabilities depend on the priors."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from gpm.basics.arrays import Seed
from gpm.basics.messages import log
from gpm.model import Model
from gpm.priors.defaults import paper_priors
from gpm.priors.g import FixedG, GPrior, HyperGN, MixturePrior, PointPrior, Robust, ZellnerSiow
from gpm.priors.models import Bernoulli, BetaBinomial, ModelPrior, Uniform, log_binomial
from gpm.results.reweighting import sensitivity_of
from gpm.results.tables import inclusion
from gpm.results.verdict import diagnose

type Alternative = GPrior | ModelPrior | tuple[GPrior, ModelPrior]

_PAPER = "Mukhopadhyay and Samanta"


def prior_sensitivity(
    model: Model,
    priors: Iterable[Alternative] | Mapping[str, Alternative] | None = None,
    *,
    idata: xr.DataTree | None = None,
    random_seed: Seed = None,
    **options: Any,
) -> pd.DataFrame:
    """Inclusion probabilities, with a row for each term and a column for each of `priors`.

    Each is a prior on g, a prior on models or a pair of the two, and replaces the model's own. A
    mapping names the columns. By default the model's own priors stand beside the usual others on
    g, those of the first paper, and a smaller and a larger expected size.
    `options` go to `model.fit`, and `attrs["mcse"]` has each column's largest Monte Carlo error.

    With the model's result `idata` nothing is sampled: a small space is enumerated, and otherwise
    the result's draws are weighed anew. `attrs["omitted"]` lists the priors too far off for that.
    """
    if not isinstance(model, Model):
        raise ValueError(f"expected a gpm.Model, to fit again; got a {type(model).__name__}")
    named = _usual(model) if priors is None else _named(priors)
    models = {name: _with(model, alternative) for name, alternative in named.items()}
    if idata is not None:
        return sensitivity_of(model, models, idata)
    rng = np.random.default_rng(random_seed)
    tables: dict[str, pd.DataFrame] = {}
    objections: dict[str, list[str]] = {}
    for name, each in models.items():
        idata = each.fit(random_seed=rng, log_engine=not tables, log_verdict=False, **options)
        tables[name] = inclusion(idata)
        if not (diagnosis := diagnose(idata)).ok:
            objections.setdefault(str(diagnosis), []).append(name)
    for objection, names in objections.items():
        log.warning("Under %s: %s", "; ".join(names), objection)
    table = pd.DataFrame({name: each["probability"] for name, each in tables.items()})
    table.attrs["mcse"] = {name: float(each["mcse"].max()) for name, each in tables.items()}
    table.attrs["forced"] = table.index[model.design.terms.forced].tolist()
    return table.rename_axis(columns="prior")


def _usual(model: Model) -> dict[str, Alternative]:
    """A prior on models that says more than how many terms to expect is kept in every column."""
    sizes, own = model.family.largest_model(model.design), model.model_prior
    on_g = _named([model.prior, Robust(), HyperGN(), ZellnerSiow(), FixedG("n")])
    paper = paper_priors(sizes.n, sizes.p)
    by_term = isinstance(own, Bernoulli) and isinstance(own.q, tuple | dict)
    if by_term or not isinstance(own, Uniform | Bernoulli | BetaBinomial):
        return on_g | {_PAPER: paper[0]}
    candidates = (model.design.treatment or model.design.terms).candidates
    return on_g | {_PAPER: paper} | _named(_resized(own, len(candidates)))


def _resized(prior: Uniform | Bernoulli | BetaBinomial, p: int) -> list[ModelPrior]:
    """The same kind of prior at half its expected size, and at twice or else halfway to all p."""
    sizes = np.arange(p + 1)
    mean = softmax(prior.log_size_weights(p) + log_binomial(p, sizes)) @ sizes
    means = [float(mean / 2), float(min(2 * mean, (mean + p) / 2))]
    if isinstance(prior, BetaBinomial):
        return [BetaBinomial(prior.a, mean_size=each) for each in means]
    return [Bernoulli(mean_size=each) for each in means]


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
