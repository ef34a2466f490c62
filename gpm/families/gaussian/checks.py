"""Whether normal errors of one spread suit the rows. `docs/verdict.md` describes each check."""

from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Indicators, Ints
from gpm.basics.objections import Objection
from gpm.data.assembly import moments_of
from gpm.data.design import Design, Rows
from gpm.data.statistics import Statistics, project
from gpm.families import doubts
from gpm.families.doubts import Refit
from gpm.families.gaussian import noise, suspects
from gpm.families.gaussian.draws import GaussianDraws
from gpm.families.gaussian.nearby import noise_sd, search
from gpm.families.gaussian.residuals import Residuals, sampled_rows
from gpm.problem import Figures, Problem

_ROUNDING = 1e-11
"""Residuals this small beside the response are rounding errors, which follow no law."""
_LOWER_SD = 0.85
_CURE_FOR_OUTLIERS = 'use family="t" (--family t)'


@dataclass(frozen=True, eq=False)
class _Without:
    """What becomes of the answer without some rows."""

    best: Indicators
    changes: list[str]


def check(
    design: Design, problem: Problem, draws: GaussianDraws, figures: Figures, refit: Refit
) -> list[Objection] | None:
    """The objections to the likelihood, or None if too few rows are at hand to look for any."""
    if (rows := design.rows) is None:
        return None
    sample, best = sampled_rows(len(rows.y)), figures.top_gamma[0]
    scores = draws.log_weight + draws.log_bayes_factor
    likeliest = np.unravel_index(scores.argmax(), scores.shape)
    at = suspects.with_worst_rows(rows, sample, draws.beta[likeliest], draws.intercept[likeliest])
    fit = Residuals.of(rows, at, design.terms.in_model(best))
    if fit.freedom < suspects.FREEDOM_PER_OUTLIER:
        return None
    if _is_perfect(fit, rows):
        return []
    objections, outliers, clean = [], suspects.outliers(fit, rows), fit
    deletions, without = _Deletions(design, rows, problem, figures, refit), _Without(best, [])
    if len(outliers):
        without = deletions.without(outliers, doubts.CHANGE_BY_OUTLIERS)
        clean = Residuals.of(rows, at[~np.isin(at, outliers)], design.terms.in_model(without.best))
        objections += doubts.outlier_objection(rows, outliers, without.changes, _CURE_FOR_OUTLIERS)
        if _is_perfect(clean, rows):
            return objections
    # The wrong kind of response explains every other symptom.
    if impossible := noise.impossible_values(design, rows, clean):
        return impossible
    in_model = design.terms.in_model(without.best)
    far = suspects.far_rows(design, rows, clean, in_model)
    for tried, least in suspects.trials(rows, clean, far):
        if found := _far_objection(deletions, tried, least, outliers, without):
            objections += found
            break
    met = outliers[np.isin(outliers, sample)] if len(outliers) else outliers
    ordinary = len(sample) - len(met)
    if spread := noise.unequal_spread(design, rows, clean, ordinary, met, in_model):
        return objections + spread
    if objections:
        return objections + noise.heavy_tails(clean, ordinary)
    return noise.heavy_tails(fit, len(sample)) if noise.can_judge(fit) else None


def _is_perfect(fit: Residuals, rows: Rows) -> bool:
    weight = 1.0 if rows.weights is None else rows.weights[fit.at].mean()
    return bool(fit.sd <= _ROUNDING * np.sqrt(weight) * np.abs(rows.y[fit.at]).max())


@dataclass(frozen=True, eq=False)
class _Deletions:
    design: Design
    rows: Rows
    problem: Problem
    figures: Figures
    refit: Refit

    def without(self, deleted: Ints, least: float) -> _Without:
        """Names the terms whose probability changes by `least` or more."""
        design, before, start = self.design, self.figures.inclusion, self.figures.top_gamma[0]
        rest = self.rows.taken(np.delete(np.arange(len(self.rows.y)), deleted))
        try:
            statistics = project(moments_of(rest), design.terms, overwrite=True)
            rough = search(self.problem, statistics, start)
            falls = self._fall_in_sd(statistics, rough.best)
            if not falls and np.abs(rough.inclusion - before).max() < least:
                return _Without(rough.best, [])
            refitted = self.refit(deleted)
        except ValueError:
            return _Without(start, [doubts.UNFITTABLE])
        changes = doubts.described_changes(design, before, refitted, least)
        return _Without(refitted.best, changes + self._fall_in_sd(statistics, refitted.best))

    def _fall_in_sd(self, of_rest: Statistics, gamma: Indicators) -> list[str]:
        sd, clean_sd = noise_sd(self.design.statistics, gamma), noise_sd(of_rest, gamma)
        if clean_sd < _LOWER_SD * sd:
            return [f"the noise's sd falls from {sd:.3g} to {clean_sd:.3g}"]
        return []


def _far_objection(
    deletions: _Deletions,
    far: dict[int, int],
    least: float,
    outliers: Ints,
    without_outliers: _Without,
) -> list[Objection]:
    if not far.keys() - set(outliers):
        return []
    deleted = np.union1d(list(far), outliers)
    without = deletions.without(deleted, least)
    said_already = len(outliers) > 0 and np.array_equal(without.best, without_outliers.best)
    changes = [] if said_already else without.changes
    return doubts.leverage_objection(deletions.design, deletions.rows, far, outliers, changes)
