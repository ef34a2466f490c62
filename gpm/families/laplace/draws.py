"""Draws of the parameters given the model, with as much correction as the posterior's shape needs.

g follows Laplace's approximation, as the models' probabilities do. Given g, the rest is exact.
"""

from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.families.laplace.fitter import Fitter
from gpm.families.laplace.kernels import records
from gpm.families.laplace.kernels.draws import Drawn, Effort, Flight, draw_models
from gpm.families.laplace.kernels.newton import FLAT_G
from gpm.families.laplace.kernels.records import Laplace
from gpm.families.laplace.memory import new_bench
from gpm.families.laplace.mixing import mixing_of
from gpm.priors.quadrature import draw_prior_g
from gpm.problem import Draws, Problem

_FINENESS = 3
"""g is drawn at a node and then spread over its cell, which adds under 1% to its variance."""
_PILOT_DRAWS = 48
_EFFORTS = (
    (0.15, Effort(weigh=True, refit=False, transitions=0, kicks=1)),
    (0.5, Effort(weigh=True, refit=False, transitions=1, kicks=2)),
    (1.2, Effort(weigh=True, refit=False, transitions=3, kicks=3)),
    (np.inf, Effort(weigh=True, refit=True, transitions=8, kicks=5)),
)
"""By the root mean square of the pilot's log ratios of the true posterior to the normal one."""
_UNCORRECTED = Effort(weigh=False, refit=False, transitions=0, kicks=1)
_AS_GOOD_AS_NORMAL = 0.05
"""Below this, a mean is off by less than 4,000 draws can show."""
_CHEAP_CELLS = 3e8
"""Draws × rows × columns that take about a tenth of a second a pass. One call does no more."""


@dataclass(frozen=True, eq=False)
class LaplaceDraws(Draws):
    log_importance: Floats
    """Its exponential's mean, given the model, is the true marginal likelihood over Laplace's."""


def draw_parameters(
    problem: Problem, fitter: Fitter, gamma: Indicators, rng: np.random.Generator
) -> LaplaceDraws:
    shape, models = gamma.shape[:-1], np.ascontiguousarray(gamma.reshape(-1, gamma.shape[-1]))
    widths, shared = fitter.design.statistics.widths, fitter.scorer
    ks = np.einsum("ij,j->i", models, widths)
    largest = fitter.largest._replace(k=int(ks.max()))
    mixing = mixing_of(fitter.prior, largest, shared.mixing.log_dispersion, _FINENESS)
    scorer = shared._replace(mixing=mixing, bench=new_bench(shared.regression, mixing))
    drawn = _draw(scorer, models, _effort(scorer, models, rng), rng)

    shapes, free = shared.regression.response.shapes, len(shared.start.retreat)
    forced, k0 = problem.terms.forced_columns, largest.k0
    beta, on_forced = np.zeros((len(models), len(forced))), np.zeros((len(models), k0))
    on_forced[:, shared.regression.forced] = drawn.unknowns[:, shapes:free]
    for k in np.unique(ks):
        members = np.flatnonzero(ks == k)
        columns = _columns_of(models[members], widths).reshape(len(members), k)
        on_forced[members], slopes = fitter.coordinates.in_data_units(
            on_forced[members], drawn.unknowns[members, free : free + k], columns
        )
        beta[members[:, None], np.flatnonzero(~forced)[columns]] = slopes
    beta[:, forced] = on_forced[:, 1:]
    named = fitter.family.shapes(drawn.unknowns[:, :shapes].reshape(*shape, shapes))
    return LaplaceDraws(
        gamma=gamma,
        beta=beta.reshape(*shape, -1),
        intercept=on_forced[:, 0].reshape(shape) if fitter.family.has_intercept else None,
        shapes=dict(named),
        g=_smooth_g(fitter, mixing, drawn, ks, rng).reshape(shape),
        log_bayes_factor=problem.log_bayes_factors(models).reshape(shape),
        log_weight=problem.space.log_weight(models).reshape(shape),
        log_importance=drawn.log_weights.reshape(shape),
    )


def _columns_of(models: Indicators, widths: Ints) -> Ints:
    """The columns of one model after another."""
    terms = np.nonzero(models)[1]
    ends = np.cumsum(widths[terms])
    return np.repeat(np.cumsum(widths)[terms] - ends, widths[terms]) + np.arange(ends[-1:].sum())


def _effort(scorer: Laplace, models: Indicators, rng: np.random.Generator) -> Effort:
    pilot = models[rng.integers(len(models), size=_PILOT_DRAWS)]
    log_ratios = _draw(scorer, pilot, _EFFORTS[0][1], rng).log_ratios
    misfit = np.sqrt(np.mean(log_ratios.clip(-10, 10) ** 2))
    if misfit < _AS_GOOD_AS_NORMAL and len(models) * _cells(scorer) > _CHEAP_CELLS:
        return _UNCORRECTED
    return next(effort for most, effort in _EFFORTS if misfit < most)


def _cells(scorer: Laplace) -> int:
    return len(scorer.regression.offset) * max(len(scorer.bench.columns), 1)


def _draw(scorer: Laplace, models: Indicators, effort: Effort, rng: np.random.Generator) -> Drawn:
    """Each distinct model is fitted once. Short calls let Ctrl-C through."""
    packed = np.packbits(models, axis=1)
    _, first, kinds = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    order, count, room = np.argsort(kinds, kind="stable"), len(models), len(scorer.bench.point)
    drawn = Drawn(np.zeros((count, room)), np.zeros(count, np.int64), *np.zeros((3, count)))
    flight = Flight(*np.zeros((len(Flight._fields), room)))
    stream = rng.integers(2**64, size=1, dtype=np.uint64)
    terms = np.zeros(models.shape[1] + 1, np.int64)
    step = max(int(_CHEAP_CELLS / _cells(scorer)), 1) if effort.weigh else count
    for start in range(0, count, step):
        present, begins = np.unique(kinds[order[start : start + step]], return_index=True)
        ends = np.append(start + begins, min(start + step, count))
        draw_models(scorer, models[first[present]], ends, terms, effort, flight, stream, drawn)
    back = np.argsort(order)
    return Drawn._make(values[back] for values in drawn)


def _smooth_g(
    fitter: Fitter, mixing: records.Mixing, drawn: Drawn, ks: Ints, rng: np.random.Generator
) -> Floats:
    """A model without a chosen column says nothing about g, which then follows its prior."""
    g = np.where(drawn.g == FLAT_G, np.inf, drawn.g)
    if mixing.treatment == records.MIXTURE and ks.any():
        places = drawn.node + rng.uniform(-0.5, 0.5, len(g))
        g = np.exp(np.interp(places, np.arange(len(mixing.g)), np.log(mixing.g)))
    g[ks == 0] = draw_prior_g(fitter.prior, fitter.largest._replace(k=0), int(np.sum(ks == 0)), rng)
    return g
