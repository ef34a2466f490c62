"""Setting a likelihood up on one data set: the null model, G, and where other fits begin."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed
from gpm.compiled.memo import new_memo
from gpm.data.design import Design
from gpm.data.singular import DEPENDENT, is_singular
from gpm.data.statistics import Statistics, project
from gpm.families.laplace.coordinates import Coordinates, forced_columns, products_of
from gpm.families.laplace.guide import with_unit_noise
from gpm.families.laplace.kernels import records
from gpm.families.laplace.kernels.newton import FLAT_G, SETTLED, Mode
from gpm.families.laplace.kernels.records import Bench, Laplace, Regression, Start
from gpm.families.laplace.kernels.score import SETTLED_PEAK, STILL_MOVING, fit_model
from gpm.families.laplace.memory import new_bench
from gpm.families.laplace.mixing import first_g, mixing_of
from gpm.families.laplace.response import padded
from gpm.priors.g import BIC, GPrior
from gpm.priors.space import ModelSpace

if TYPE_CHECKING:
    from gpm.families.laplace.likelihood import Likelihood

_NULL_SETTLED = 1e-14
"""G is taken at the null model, so that fit is carried to the last digits."""
_FEW_TERMS, _SETTLED_IF_FEW = 20, 2e-5
"""With so few terms the fits are not many, and the answers are printed as exact."""
_ROUGH = 1e-2
_SLACK = 1.0
"""A term joins the central model unless that lowers the log posterior by more than this."""
_PATIENCE = 4
"""After so many terms in a row that do not join, the terms are ranked afresh."""
_NO_TERMS = np.zeros(0, np.int64)


class Fitter:
    """Fits single models from Python. `scorer` is complete once `centre` has been called."""

    scorer: Laplace

    def __init__(self, family: "Likelihood", design: Design, prior: GPrior, space: ModelSpace):
        self.family, self.design, self.prior = family, design, prior
        self.rows = rows = family.arranged(family.kept_rows(design))
        self.offset = np.zeros(len(rows.y)) if rows.offset is None else rows.offset
        statistics, largest = design.statistics, family.largest_model(design)
        widest = statistics.most_columns(space.max_size)
        self.largest = largest._replace(k=min(widest, largest.k))

        response = family.response(rows)
        columns, basis = forced_columns(rows, design, len(response.y))
        regression = Regression(
            response=response,
            columns=columns,
            offset=padded(self.offset),
            forced=np.arange(0 if family.has_intercept else 1, statistics.k0),
            starts=statistics.k0 + statistics.starts,
            information=products_of(np.zeros((0, 0))),
            dependent=0.0,
        )
        null = self._fit_null(regression, basis)
        free = response.shapes + len(regression.forced)
        retreat = self.scorer.bench.point[:free].copy()
        self.coordinates = Coordinates(basis, self._working_problem())
        self.coordinates.fill_candidates(columns, rows, design)
        # If the full model is not singular, neither is any other.
        suspect = largest.p >= statistics.freedom or is_singular(statistics.columns)
        regression = regression._replace(
            information=self.coordinates.information, dependent=DEPENDENT if suspect else 0.0
        )
        mixing = mixing_of(prior, self.largest, retreat[0] if response.dispersed else 0.0)
        start = self._start_from(self.coordinates.null, first_g(prior, self.largest), retreat)
        memo, bench = new_memo(space.n_terms), new_bench(regression, mixing)
        self.scorer = Laplace(regression, start, mixing, null.score, null.peak, memo, bench)
        # The flat priors are on the forced coefficients in the data's units, and on the log shapes.
        jacobian = np.log(np.abs(basis.diagonal()[regression.forced])).sum()
        self.log_null_marginal = null.score + free * math.log(2 * math.pi) / 2 + jacobian

    @property
    def information(self) -> Statistics:
        """The null model's working problem at a dispersion of 1."""
        null, logs = self.coordinates.null, self.scorer.start.retreat
        root = np.sqrt(self.family.dispersion(self.family.shapes(logs)))
        return replace(null, column_scales=null.column_scales * root)

    def fit(self, terms: Ints, bench: Bench | None = None) -> Mode:
        """Under the prior. The bench, by default the fitter's own, then holds the fit."""
        scorer = self.scorer._replace(bench=bench or self.scorer.bench)
        g = FLAT_G if scorer.mixing.treatment == records.FLAT else scorer.start.g
        return fit_model(scorer, terms, scorer.mixing.treatment, g, SETTLED)

    def separating(self, terms: Ints) -> list[str]:
        """Those of a model's columns along which its likelihood rises without end."""
        peak, bench = self._fit_without_prior(terms)
        if peak == -np.inf:
            return []
        k, regression = self.design.statistics.widths[terms].sum(), self.scorer.regression
        first = len(regression.forced)
        moving = bench.step[regression.response.shapes + first :][:k] ** 2 > STILL_MOVING
        columns = bench.columns[first:][:k][moving] - self.largest.k0
        return [self.design.terms.candidate_columns[column] for column in columns]

    def highest_log_bayes_factor(self, fullest: Ints, least_columns: int) -> float:
        """No submodel's likelihood peaks higher, and a mean over a prior is below the peak.

        The flat priors are allowed for as if each of their parameters had one row's information.
        """
        if (peak := self._fit_without_prior(fullest)[0]) == -np.inf:
            return np.inf
        flat = -least_columns if isinstance(self.prior, BIC) else len(self.scorer.start.retreat)
        return peak - self.scorer.null_peak + flat * self.scorer.mixing.log_rows / 2 + 1e-4

    def _fit_without_prior(self, terms: Ints) -> tuple[float, Bench]:
        """The highest log likelihood, or −inf if the model is singular or too large."""
        bench = new_bench(self.scorer.regression, self.scorer.mixing)
        if self.design.statistics.widths[terms].sum() > self.largest.k:
            return -np.inf, bench
        scorer = self.scorer._replace(bench=bench)
        return fit_model(scorer, terms, records.FLAT, FLAT_G, SETTLED_PEAK).peak, bench

    def centre(self, space: ModelSpace) -> tuple[Statistics, float]:
        """Start all later fits from a probable model's quadratic. Return the guide and its g.

        That model only sets the speed of the fits and of the sampler and, for the t, their mode.
        """
        terms = self.family.central_model(self, space)
        mode, working = self.fit(terms), self._working_problem()
        start, shapes = self.scorer.start, self.scorer.regression.response.shapes
        g = mode.g if len(terms) and not isinstance(self.prior, BIC) else start.g
        spread = g
        if self.scorer.regression.response.dispersed:
            spread *= math.exp(self.scorer.bench.point[0] - start.retreat[0])
        guide_g = g if isinstance(self.prior, BIC) else max(spread * mode.evidence.information, 1)
        centred = self._start_from(working, g, start.retreat)
        centred = centred._replace(shapes=self.scorer.bench.point[: max(shapes, 1)].copy())
        self.scorer = self.scorer._replace(start=centred)
        return with_unit_noise(working, terms, self.largest), float(guide_g)

    def start_at(self, eta: Floats, logs: Floats) -> None:
        """Start all later fits from the linear predictor η, and the log shapes at its `logs`."""
        start, shapes = self.scorer.start, self.family.shapes(logs)
        nothing = np.zeros(len(eta))
        level = self.scorer.bench.derivatives._replace(slopes=nothing, curvatures=nothing)
        moments = self.family.working_moments(self.rows, self.offset, eta, shapes, level)
        working, g = project(moments, self.design.terms, overwrite=True), start.g
        if self.scorer.mixing.treatment in (records.MIXTURE, records.EMPIRICAL):
            g = max(g, working.response_scale**2)  # or the first step would shrink η away
        moved = self._start_from(working, g, start.retreat)._replace(shapes=logs)
        self.scorer = self.scorer._replace(start=moved)

    def _fit_null(self, regression: Regression, basis: Floats) -> Mode:
        response, k0 = regression.response, len(basis)
        *shapes, intercept = self.family.first_guess(self.rows, self.offset)
        point = np.append(intercept, np.zeros(k0 - 1))
        # Under so steep a quadratic the first step stays at the guess.
        steep = 1e150
        retreat = np.append(shapes, point[regression.forced])
        start = Start(
            products_of(np.eye(k0) * math.sqrt(steep)),
            point * steep,
            np.append(shapes, 0),
            1.0,
            retreat,
            SETTLED,
            False,
        )
        mixing = mixing_of(BIC(), self.largest._replace(k=0), 0.0)
        bench = new_bench(regression, mixing)
        self.scorer = Laplace(regression, start, mixing, 0.0, -np.inf, new_memo(0), bench)
        fit_model(self.scorer, _NO_TERMS, records.FLAT, FLAT_G, SETTLED_PEAK)
        step = np.zeros(k0)
        step[regression.forced] = bench.step[response.shapes :][: len(regression.forced)]
        self._refuse_endless(step @ regression.columns[:k0], basis @ step)
        null = fit_model(self.scorer, _NO_TERMS, records.FLAT, FLAT_G, _NULL_SETTLED * len(step))
        if null.score == -np.inf:
            raise ValueError(
                f"the model of {self.design.response!r} without candidate terms cannot be fitted "
                f"under family {self.family.name!r}. Check the offset and the forced terms"
            )
        return null

    def _refuse_endless(self, in_predictor: Floats, in_coefficients: Floats) -> None:
        """Forced columns have flat priors, so there is no posterior if the data set no bound."""
        if self.family.link == "identity" or np.ptp(in_predictor[: len(self.rows.y)]) < 0.1:
            return
        terms = self.design.terms
        moves = np.abs(in_coefficients[1:]) * np.ptp(self.rows.X[:, terms.forced_columns], axis=0)
        names = np.array(terms.columns)[terms.forced_columns][moves > moves.max() / 100]
        raise ValueError(
            f"the forced columns {listed(names)} separate the response, as a level without any "
            "event does. Forced terms have flat priors, so their coefficients would be infinite. "
            "Merge such levels, drop their rows, or leave the term a candidate"
        )

    def _working_problem(self) -> Statistics:
        """At the last fit."""
        bench, n = self.scorer.bench, len(self.rows.y)
        shapes = self.family.shapes(bench.point)
        moments = self.family.working_moments(
            self.rows, self.offset, bench.predictor[:n], shapes, bench.derivatives
        )
        return project(moments, self.design.terms, overwrite=True)

    def _start_from(self, working: Statistics, g: float, retreat: Floats) -> Start:
        curvature, slope = self.coordinates.quadratic(working, self.family.has_intercept)
        is_few = len(working.widths) <= _FEW_TERMS
        settled = _SETTLED_IF_FEW if is_few else SETTLED
        return Start(curvature, slope, np.append(retreat, 0.0), float(g), retreat, settled, False)

    def climb(self, space: ModelSpace, terms: Ints = _NO_TERMS) -> Ints:
        """Forward selection, which tries the terms in the order of their score statistics."""
        regression, widths = self.scorer.regression, self.design.statistics.widths
        best, grown = self.rough_log_posterior(terms, space), True
        while grown:
            self.fit(terms)
            squares = (regression.columns @ self.scorer.bench.derivatives.slopes) ** 2
            promise = np.add.reduceat(squares, regression.starts[:-1]) / widths + 2 * space.log_odds
            grown, misses = False, 0
            for term in np.setdiff1d(np.argsort(-promise, kind="stable"), terms, True):
                larger = np.append(terms, term)
                if misses == _PATIENCE or len(larger) > space.max_size:
                    break
                score = self.rough_log_posterior(larger, space)
                if score > best - _SLACK:
                    terms, best, grown, misses = larger, max(best, score), True, 0
                else:
                    misses += 1
        return terms

    def rough_log_posterior(self, terms: Ints, space: ModelSpace) -> float:
        """As if the prior allowed every model within the limits on size."""
        k = self.design.statistics.widths[terms].sum()
        if len(terms) > space.max_size or k > self.largest.k:
            return -np.inf
        by_size = np.nan_to_num(space.log_size_weights, neginf=space.log_size_weights.max())
        prior = by_size[len(terms)] + space.log_odds[terms].sum()
        return prior + (self._rough_log_bayes_factor(terms) if len(terms) else 0.0)

    def _rough_log_bayes_factor(self, terms: Ints) -> float:
        """From one fit, and at unit information under BIC."""
        scorer = self.scorer
        treatment = records.FIXED if isinstance(self.prior, BIC) else scorer.mixing.treatment
        return fit_model(scorer, terms, treatment, scorer.start.g, _ROUGH).score - scorer.null_score
