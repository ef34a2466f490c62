"""From what an engine found to a finished result."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from gpm.data.design import Design
from gpm.families.codes import missing_codes
from gpm.problem import Draws, Figures
from gpm.results import fingerprint, layout
from gpm.results.coefficients import stored as coefficients
from gpm.results.coefficients.weights import fixed_draws, sum_over_models
from gpm.results.fit import stored as fit
from gpm.results.median import median_gamma
from gpm.results.objections import as_attributes
from gpm.results.refit import Refitter
from gpm.results.sets import Neighbours, as_variables, find_sets
from gpm.results.signs import TOP_SIGN, signs_in
from gpm.specification import Specification
from gpm.treatment.checks import confounding

if TYPE_CHECKING:
    from gpm.enumeration.tally import Enumeration
    from gpm.sampling.output import Output


def exact_result(model: Specification, found: "Enumeration", draws: Draws) -> xr.DataTree:
    log_evidence = found.log_total - model.prior_summary.log_total
    extras = {
        "log_evidence": log_evidence + model.problem.log_null_marginal,
        "error_bound": found.error_bound,
        "models_scored": float(found.models_scored),
    }
    return _result(model, draws, found.figures, "exact", xr.Dataset(extras), found=found)


def sampled_result(
    model: Specification, output: "Output", draws: Draws, plain: bool, shifted: Design | None = None
) -> xr.DataTree:
    """Unless `plain`, the user's own prior or offset has a part in the models' scores."""
    from gpm.sampling.estimates import estimate

    scores = draws.log_weight + draws.log_bayes_factor if plain else None
    figures, batches = estimate(output, scores, model.problem.space.max_size)
    batches = layout.with_forced(batches.astype(np.float32), model.design.terms.forced, 1)
    extras = {
        "batch_inclusion": (("chain", "batch", "term"), batches),
        "shortfall": np.nan if output.shortfall is None else output.shortfall.mean(),
    }
    return _result(model, draws, figures, "sampled", xr.Dataset(extras), shifted, plain=plain)


def _result(
    model: Specification,
    draws: Draws,
    figures: Figures,
    group: str,
    extras: xr.Dataset,
    judged: Design | None = None,
    found: "Enumeration | None" = None,
    plain: bool = True,
) -> xr.DataTree:
    """`judged` is the design to check, where a PyMC model has shifted the response."""
    attrs: dict[str, str | int | float] = {
        "engine": "enumeration" if group == "exact" else "sampling",
        "model": repr(model),
        "response": model.design.response,
        "family": model.family.name,
        "prior": repr(model.prior),
        "model_prior": repr(model.model_prior),
        "rows": model.design.statistics.n,
        "dropped_rows": model.design.dropped_rows,
        **fingerprint.attributes(model.family, model.design, model.prior),
    }
    refit = Refitter(model, judged or model.design, figures, plain)
    objections = model.family.objections(refit.design, model.problem, draws, figures, refit)
    guide = (judged or model.problem).statistics
    of_estimates = model.family.objections_to_estimates(model.problem, draws, figures)
    of_estimates += missing_codes(model.design) + confounding(model, guide, draws, figures)
    if (origin := model.design.summary) and origin.doubts:
        of_estimates += origin.doubts.objections(model.design.statistics, figures.top_gamma[0])
    attrs |= as_attributes(objections, of_estimates)
    extras[TOP_SIGN] = ("rank", "term"), signs_in(model.problem, figures.top_gamma)
    neighbours = Neighbours.of_columns(draws.gamma, figures.inclusion, model.design.statistics)
    sets = find_sets(draws.gamma, figures.inclusion, neighbours)
    extras = extras.assign(as_variables(sets, neighbours, model.design.terms.forced))
    median = median_gamma(model.problem, figures.inclusion, figures.top_gamma, sets)
    idata = layout.assemble(
        model.family,
        model.design,
        model.prior_summary,
        model.problem.log_null_marginal,
        draws,
        figures,
        median,
        group,
        extras,
        attrs,
    )
    # A shifted response differs from draw to draw, and so has no one fit for each model.
    summed = None if judged else sum_over_models(model.problem, draws, found)
    described = fixed_draws(model.problem, found, draws.g.size) or draws
    summary = coefficients.summarise(model, described, figures, summed, kept=described is draws)
    idata[coefficients.GROUP] = xr.DataTree(summary)
    for name, findings in model.family.findings(model.design, draws).items():
        idata[name] = xr.DataTree(findings)
    measures = fit.measure(model.family, judged or model.design, idata, described, summed)
    idata[fit.GROUP] = xr.DataTree(measures)
    return idata
