"""The normal family's checks of rows, for a family that can make its own residuals look normal.

They run on a *stand-in*: the same rows, with the linear predictor plus such a residual as the
response. What a suspect row does to the answer is then found under the true likelihood.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, ndtri

from gpm.basics.arrays import Flags, Floats, Indicators, Ints
from gpm.basics.objections import Objection
from gpm.data.advice import written
from gpm.data.assembly import moments_of
from gpm.data.design import Design, Rows
from gpm.data.statistics import project
from gpm.families import doubts
from gpm.families.base import Family, Shapes
from gpm.families.doubts import Refit
from gpm.families.gaussian import clusters, noise, suspects
from gpm.families.gaussian.residuals import Residuals, sampled_rows
from gpm.problem import Draws, Figures, Problem

if TYPE_CHECKING:
    from gpm.families.laplace.likelihood import Likelihood

NO_ROWS = np.zeros(0, np.int64)
_SURPRISING = 16
"""A deviance that one clean row in 16,000 exceeds."""
_WATCHED_TERMS = 30
_MOST_FLIPS = 10
_DRAWS = 100
_MOVED_BY = 3.0
"""In the coefficient's posterior sds without the rows."""
_LEAST_TAIL = 1e-12
_CLIPPED_SHARE = 0.01
"""Of the residuals, at each end. A wild row in a small group would pass for the group's effect."""


def central_fit(rows: Rows, draws: Draws) -> tuple[Floats, Shapes]:
    """The linear predictor's posterior mean, and the shapes' medians."""
    eta = rows.X @ draws.beta.mean(axis=(0, 1))
    eta += 0 if draws.intercept is None else draws.intercept.mean()
    eta += 0 if rows.offset is None else rows.offset
    return eta, {name: np.asarray(np.median(values)) for name, values in draws.shapes.items()}


@dataclass(frozen=True, eq=False)
class RowChecks:
    family: Family
    design: Design
    problem: Problem
    figures: Figures
    refit: Refit
    stand_in: Rows

    def fit(self, without: Ints = NO_ROWS, also: Ints = NO_ROWS) -> Residuals:
        """The best model's, on a sample of the rows."""
        at = np.setdiff1d(np.union1d(sampled_rows(len(self.stand_in.y)), also), without)
        return Residuals.of(self.stand_in, at, self._in_model)

    def outliers(self, residuals: Floats) -> Ints:
        fit = self.fit(also=np.argsort(-np.abs(residuals))[: suspects.MOST_OUTLIERS])
        return suspects.outliers(fit, self.stand_in)

    def effect_of(self, outliers: Ints, cure: str) -> list[Objection]:
        changes = self._changes_without(outliers, doubts.CHANGE_BY_OUTLIERS)
        return doubts.outlier_objection(self.stand_in, outliers, changes, cure)

    def leverage(self, fit: Residuals) -> list[Objection]:
        far = suspects.far_rows(self.design, self.stand_in, fit, self._in_model) if fit.sd else {}
        for tried, least in suspects.trials(self.stand_in, fit, far):
            if changes := self._changes_without(np.array(list(tried)), least):
                return doubts.leverage_objection(
                    self.design, self.stand_in, tried, NO_ROWS, changes
                )
        return []

    def spread(self, fit: Residuals) -> list[Objection]:
        rows = self.stand_in
        return noise.unequal_spread(self.design, rows, fit, len(fit.at), NO_ROWS, self._in_model)

    def groups(self, residuals: Floats) -> list[Objection]:
        """Whether rows that share a label share their `residuals`, which have equal variances."""
        if not self.design.clusterings:
            return []
        tame = residuals.clip(*np.quantile(residuals, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]))
        tame, weights = tame - tame.mean(), np.ones(len(tame))
        return clusters.correlated_rows(self.design, self.stand_in, tame, weights, _cure_for_groups)

    @property
    def _in_model(self) -> Flags:
        return self.design.terms.in_model(self.figures.top_gamma[0])

    def _changes_without(self, deleted: Ints, least: float) -> list[str]:
        design, problem, before = self.design, self.problem, self.figures.inclusion
        if not len(deleted):
            return []
        assert design.rows is not None
        rest = design.rows.taken(np.delete(np.arange(len(design.rows.y)), deleted))
        try:
            statistics = project(moments_of(rest), design.terms, overwrite=True)
            smaller = self.family.checked(replace(design, rows=rest, statistics=statistics))
            other = self.family.problem(smaller, problem.prior, problem.space)
        except ValueError:
            return [doubts.UNFITTABLE]
        start, strength = self.figures.top_gamma[0], other.statistics.strengths()
        watched = np.union1d(np.flatnonzero(start), np.argsort(-strength)[:_WATCHED_TERMS])
        (own, _), (after, top) = (_near_the_top(each, start, watched) for each in (problem, other))
        # The search is rough, so it suspects a change only if that is one by its own measure too.
        if np.minimum(np.abs(after - before), np.abs(after - own)).max() < least:
            return _moved_coefficient(problem, other, top)
        try:
            refitted = self.refit(deleted)
        except ValueError:
            return [doubts.UNFITTABLE]
        changes = doubts.described_changes(design, before, refitted, least)
        return changes or _moved_coefficient(problem, other, refitted.best)


def check_discrete_rows(
    family: "Likelihood",
    design: Design,
    problem: Problem,
    draws: Draws,
    figures: Figures,
    refit: Refit,
) -> list[Objection]:
    """Counts that are far too high or low, and rows that lie far out in a column."""
    rows = family.kept_rows(design)
    eta, shapes = central_fit(rows, draws)
    mean = family.sizes(rows) * family.mean(eta)
    stand_in = replace(rows, y=rows.y - mean, offset=None)
    checks = RowChecks(family, design, problem, figures, refit, stand_in)
    outliers, deviances = NO_ROWS, family.surprises(rows.y, mean, shapes)
    if deviances is not None:
        # Under overdispersion, which is named apart, all deviances are large.
        outliers = np.flatnonzero(deviances > _SURPRISING * max(2 * np.median(deviances), 1))
        outliers = outliers[np.argsort(-deviances[outliers])[: suspects.MOST_OUTLIERS]]
    cure = "report the fit without such rows too"
    groups = checks.groups(_normal_scores(family, rows, eta, shapes)) if design.clusterings else []
    return groups + (checks.effect_of(outliers, cure) or checks.leverage(checks.fit()))


def _normal_scores(family: Family, rows: Rows, eta: Floats, shapes: Shapes) -> Floats:
    """Of a random place within each count's step of its distribution (Dunn and Smyth 1996)."""
    below, through = family.distribution(eta, shapes, family.sizes(rows)).cdf([rows.y - 1, rows.y])
    places = below + np.random.default_rng(0).random(len(eta)) * (through - below)
    return ndtri(places.clip(_LEAST_TAIL, 1 - _LEAST_TAIL))


def _cure_for_groups(name: str) -> str:
    return (
        f"A random intercept needs normal errors. For terms that vary within large groups, add "
        f"C({written(name)}) and force it; otherwise make each group one row."
    )


def _moved_coefficient(problem: Problem, other: Problem, gamma: Indicators) -> list[str]:
    """A far row can keep a term in the model, and yet flatten its slope or turn it round."""
    if not np.isfinite(problem.log_bayes_factors(gamma[None])[0]):
        return []
    rng, models = np.random.default_rng(0), np.tile(gamma, (1, _DRAWS, 1))
    before, after = (each.draw_parameters(models, rng).beta[0] for each in (problem, other))
    old, new, sd = before.mean(axis=0), after.mean(axis=0), after.std(axis=0)
    moves = np.abs(new - old) / np.where(sd > 0, sd, np.inf)
    if moves.max() < _MOVED_BY:
        return []
    column = moves.argmax()
    name = problem.terms.columns[column]
    return [f"the coefficient of {name!r} goes from {old[column]:.2g} to {new[column]:.2g}"]


def _near_the_top(problem: Problem, start: Indicators, watched: Ints) -> tuple[Floats, Indicators]:
    """Climb by flips. Return each `watched` term's probability given the others, and the top."""
    gamma, inclusion = start, np.zeros(len(start))
    for _ in range(_MOST_FLIPS):
        models = np.tile(gamma, (1 + len(watched), 1))
        models[1 + np.arange(len(watched)), watched] ^= 1
        scores = (problem.space.log_weight(models) + problem.log_bayes_factors(models)).clip(-1e300)
        inclusion[watched] = expit((scores[1:] - scores[0]) * (1 - 2 * gamma[watched]))
        if scores.argmax() == 0:
            break
        gamma = models[scores.argmax()]
    return inclusion, gamma
