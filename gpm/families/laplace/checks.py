"""Whether a likelihood, and Laplace's method, suit the rows. `docs/verdict.md` has each check."""

import numpy as np
from scipy.special import chdtrc

from gpm.basics.messages import listed
from gpm.basics.objections import Objection
from gpm.families.laplace.draws import LaplaceDraws
from gpm.families.laplace.fitter import Fitter
from gpm.families.laplace.residuals import central_fit
from gpm.priors.g import BIC
from gpm.problem import Figures

_MOST_SHIFT = 0.04
"""Of an inclusion probability. It must also be `_SURE` standard errors of its estimate."""
_SURE = 3
_MOST_DISPERSION = 1.25
"""A variance this much too large turns a z of 2.8 into one of 2.5."""
_LEVEL = 0.005
_FEWEST_IN_A_LEVEL = 10
"""With m trials in each level, log odds ratios come out m/(m − 1) times too large, or more."""
_MANY_LEVELS = 10


def separation(fitter: Fitter, figures: Figures) -> list[Objection]:
    """In the best model, or else among the terms that are more likely in than out."""
    if fitter.family.link == "identity":
        return []
    for gamma in figures.top_gamma[0] != 0, figures.inclusion > 0.5:
        if columns := fitter.separating(np.flatnonzero(gamma)):
            prior = "the prior on g alone"
            if isinstance(fitter.prior, BIC):
                prior = "a prior of unit information, which stands in for BIC's flat one,"
            text = (
                f"There is separation: {listed(columns)} can predict some rows perfectly, so the "
                f"data set no bound on the size of the effect, and {prior} keeps it finite. The "
                "sign and the inner end of the interval hold. Do not quote the mean or the outer "
                "end without trying other priors (gpm.prior_sensitivity)."
            )
            return [Objection("separation", text)]
    return []


def small_groups(fitter: Fitter) -> list[Objection]:
    """Levels' own effects bias the slopes, however many rows there are. Not so for a log mean."""
    family, terms = fitter.family, fitter.design.terms
    widths = terms.widths * terms.forced
    levels, is_cox = widths.max() + 1, family.name == "cox"
    each = fitter.largest.n / levels
    if not (is_cox or family.link == "logit") or levels <= _MANY_LEVELS:
        return []
    if each >= _FEWEST_IN_A_LEVEL:
        return []
    text = (
        f"The forced factor {terms.names[widths.argmax()]!r} has only {each:.2g} "
        f"{'events' if is_cox else 'trials'} for each level. That inflates the other coefficients "
        "and their evidence: matched sets can double a log odds ratio. This needs a conditional "
        "or stratified likelihood, which gpm lacks. Force what the rows were matched on instead."
    )
    return [Objection("small groups", text)]


def laplace_error(fitter: Fitter, draws: LaplaceDraws) -> list[Objection]:
    """How far the draws' importance weights would move the inclusion probabilities."""
    if isinstance(fitter.prior, BIC) or not draws.log_importance.any():
        return []
    logs = draws.log_importance.ravel()
    weights = np.exp(logs - logs.max())
    # Truncation gives the estimate a finite variance (Ionides 2008).
    weights = np.minimum(weights / weights.mean(), np.sqrt(len(weights)))
    weights = weights / weights.mean() - 1
    moving = np.flatnonzero(np.ptp(draws.gamma, axis=(0, 1)))
    gamma = draws.gamma[..., moving].reshape(len(weights), -1)
    share = gamma.mean(axis=0)
    shifts = np.einsum("i,ij->j", weights, gamma) / len(weights)
    squares = (
        np.einsum("i,ij->j", weights**2, gamma) * (1 - 2 * share) + weights @ weights * share**2
    )
    off = np.abs(shifts) > np.maximum(_SURE * np.sqrt(squares) / len(weights), _MOST_SHIFT)
    if not off.any():
        return []
    order = np.flatnonzero(off)[np.argsort(-np.abs(shifts[off]))]
    names = np.array(fitter.design.terms.candidates)[moving[order]]
    text = (
        f"Laplace's method is rough here, as the rows say little about each coefficient. It puts "
        f"the inclusion probability of {listed(names)} off by up to {abs(shifts[order[0]]):.2f} "
        f"(too {'low' if shifts[order[0]] > 0 else 'high'}). Allow for that, or keep the models "
        "smaller with max_size or a prior on models of a lower mean_size."
    )
    return [Objection("laplace error", text)]


def dispersion_of(fitter: Fitter, draws: LaplaceDraws) -> float | None:
    """Pearson's χ² over its degrees of freedom at the posterior mean, if clearly above 1."""
    family, rows = fitter.family, fitter.rows
    eta, _ = central_fit(rows, draws)
    sizes, each = family.sizes(rows), family.mean(eta)
    variance = sizes * each * (1 - each if family.has_trials else 1)
    weights = (sizes > 0) * rows.weights_or_ones()
    terms = (rows.y - sizes * each) ** 2 / np.maximum(variance, 1e-300)
    chosen = draws.gamma.mean(axis=(0, 1)) @ fitter.design.statistics.widths
    freedom = weights.sum() - fitter.largest.k0 - chosen
    if freedom < 1:
        return None
    # A row with a small expected count adds more than the 2 of a normal one to χ²'s variance.
    spread = 1 + weights @ np.minimum(1 / np.maximum(variance, 1e-300), 1e6) / (2 * weights.sum())
    ratio = float(weights @ terms / freedom)
    clear = chdtrc(freedom / spread, ratio * freedom / spread) < _LEVEL
    return ratio if clear and ratio > _MOST_DISPERSION else None


def overdispersion(fitter: Fitter, draws: LaplaceDraws, advice: str) -> list[Objection]:
    if (ratio := dispersion_of(fitter, draws)) is None:
        return []
    text = (
        f"There is overdispersion: the counts vary {ratio:.3g} times as much as family "
        f"{fitter.family.name!r} allows, so terms look more certain than they are. {advice}"
    )
    return [Objection("overdispersion", text)]
