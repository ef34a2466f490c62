"""The two pieces that put variable selection into a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import gpm.backend.step  # noqa: F401  (registers the step, so that pm.sample finds it)
from gpm.backend.indicators import IndicatorDistribution, structure_of
from gpm.backend.marginal import MarginalOp
from gpm.backend.names import Names
from gpm.families.gaussian.offsets import Offsets
from gpm.specification import Specification


def Indicators(name: str, model: Specification, probability: Any = None) -> Any:
    """A vector of 0 and 1 over the candidate terms of a `gpm.Model`, under its prior on models.

    `probability`, one or one for each term, replaces that prior by independent inclusions, and may
    be a random variable. The size limit and heredity then condition the whole joint prior.
    """
    space, context = model.problem.space, pm.modelcontext(None)
    terms, full_name = model.design.terms.candidates, context.name_for(name)
    dim = "term" if context.coords.get("term", terms) == terms else f"{full_name}_term"
    context.add_coord(dim, terms)
    log_in, log_out = space.log_odds, np.zeros(space.n_terms)
    if probability is None:
        log_sizes = space.log_size_weights - np.nan_to_num(model.prior_summary.log_total)
        pm.Data(Names.of(full_name).prior, space.signature)
    else:
        each = pt.broadcast_to(pt.as_tensor(probability).astype("float64"), (space.n_terms,))
        log_in, log_out, log_sizes = pt.log(each), pt.log1p(-each), np.zeros(space.max_size + 1)
        pm.Data(Names.of(full_name).has_own_prior, 1)
    return IndicatorDistribution(name, log_in, log_out, log_sizes, *structure_of(space), dims=dim)


def LogMarginal(name: str, model: Specification, gamma: Any, offset: Any = None) -> Any:
    """A Potential holding log p(y − offset | gamma), with β, σ and g integrated out.

    `offset` has a value for each row, and may depend on other random variables.
    """
    if offset is None:
        op, response = MarginalOp(model.problem, sloped=False), model.problem.statistics.response
    elif grouping := model.design.grouping:
        raise ValueError(
            f"LogMarginal takes no offset beside the groups of {grouping.name!r}, which are "
            "integrated out. Write a known offset in the formula, as offset(…)"
        )
    elif model.problem.has_scorer:
        raise ValueError(
            f"LogMarginal takes an offset under plain normal errors only, and this model has the "
            f"family {model.family.name!r}. Write a known offset in the formula, as offset(…)"
        )
    else:
        offsets, offset = Offsets(model.design, model.problem), pt.as_tensor(offset)
        rows = model.design.statistics.n
        if offset.type.shape not in ((rows,), (None,)):
            raise ValueError(f"offset must have one value for each of {rows} rows")
        op = MarginalOp(offsets.problem, sloped=True)
        statistics = offsets.problem.statistics
        shift = offsets.remainder(_recorded(offset, gamma))
        response = statistics.response - shift / statistics.response_scale
    return pm.Potential(name, op(gamma, response)[0])


def _recorded(offset: Any, gamma: Any) -> Any:
    """The offset, kept in the trace under the indicators' name, which no submodel may prefix."""
    names, context = Names.of(pt.as_tensor(gamma).name), pm.modelcontext(None)
    while context.parent is not None and context.name_for(names.offset) != names.offset:
        context = context.parent
    with context:
        pm.Data(names.has_offset, 1)
        return pm.Deterministic(names.offset, offset)


def selection_model(model: Specification) -> pm.Model:
    with pm.Model(model=None) as built:
        LogMarginal("log_marginal", model, Indicators("gamma", model))
    return built
