"""All that defines an analysis: the data, the family, the priors and the limits."""

from dataclasses import replace
from functools import cached_property

from gpm.basics import validate
from gpm.data.design import Design
from gpm.families.base import Family
from gpm.families.names import family_for
from gpm.priors.defaults import default_model_prior, default_prior
from gpm.priors.g import GPrior, MixturePrior, PointPrior
from gpm.priors.models import ModelPrior, SizePrior
from gpm.priors.narrowing import narrowed
from gpm.priors.space import ModelSpace
from gpm.priors.summary import PriorSummary, summarize
from gpm.problem import Problem


class Specification:
    """What the layers below `gpm.Model` know of it. A family or a prior of None is the default."""

    def __init__(
        self,
        design: Design,
        family: Family | None,
        prior: GPrior | None,
        model_prior: ModelPrior | None,
        max_size: int | None,
        heredity: str,
    ) -> None:
        self.family = family_for(design, family)
        design = self.family.checked(design)
        terms = design.terms
        sizes = self.family.largest_model(design)
        if not terms.candidates:
            raise ValueError("there is nothing to select: the model has no term that is not forced")
        self.design, self.max_size, self.heredity = design, max_size, heredity
        self.prior = default_prior() if prior is None else prior
        usual = default_model_prior(len(terms.candidates), sizes.freedom)
        self.model_prior = usual if model_prior is None else model_prior
        if not isinstance(self.prior, MixturePrior | PointPrior):
            raise ValueError(f"prior must be a prior on g, such as gpm.Robust(); got {prior!r}")
        if not isinstance(self.model_prior, ModelPrior):
            raise ValueError(
                f"model_prior must be a prior on models, such as gpm.Uniform(); got {model_prior!r}"
            )
        self._candidates_prior = self._prior_on_candidates(model_prior)
        self.space = self._space_of(design)
        if isinstance(self.prior, MixturePrior):
            self.prior.support(sizes)

    def problem_of(self, design: Design) -> Problem:
        """The problem of the same terms and priors, on other rows."""
        design = self.family.checked(design)
        return self.family.problem(design, self.prior, self._space_of(design))

    def _space_of(self, design: Design) -> ModelSpace:
        limit = design.statistics.most_terms(self.family.largest_model(design).k)
        if self.max_size is not None:
            limit = min(limit, validate.count("max_size", self.max_size))
        terms, weak = design.terms, self.heredity == "weak"
        parents = terms.candidate_parents(self.heredity)
        return ModelSpace.build(self._candidates_prior, terms.candidates, parents, weak, limit)

    def _prior_on_candidates(self, stated: ModelPrior | None) -> ModelPrior:
        """A stated prior was written before the treatment's confounders were known."""
        treatment, candidates = self.design.treatment, self.design.terms.candidates
        if self._keeps_all:
            return SizePrior([0, 1])
        if treatment and stated:
            return narrowed(stated, treatment.candidates, candidates)
        return self.model_prior

    @property
    def _keeps_all(self) -> bool:
        """Whether every term is kept for the treatment. The engines still get one candidate."""
        return self.design.terms.candidates[0] in self.confounders

    @property
    def confounders(self) -> list[str]:
        """The terms that are kept in every model to protect the `treatment`."""
        return list(self.design.treatment.confounders) if self.design.treatment else []

    @cached_property
    def problem(self) -> Problem:
        return self.family.problem(self.design, self.prior, self.space)

    @cached_property
    def prior_summary(self) -> PriorSummary:
        rows = self.family.count_rows(self.design)
        return summarize(self.space, replace(self.design.statistics, n=rows))

    def __repr__(self) -> str:
        design, space = self.design, self.space
        forced = [
            name for name, on in zip(design.terms.names, design.terms.forced, strict=True) if on
        ]
        about_treatment = {}
        if treatment := design.treatment:
            forced = [
                name for name in forced if name not in treatment.terms + treatment.confounders
            ]
            kept = ", ".join(treatment.confounders)
            about_treatment = {
                "Treatment": ", ".join(treatment.terms),
                "Kept for it": f"{kept} (possible confounders)" if kept else "no confounder found",
            }
        if design.grouping and design.grouping.absorbed:
            forced.append(f"{design.grouping.name} ({len(design.grouping.levels):,} levels)")
        rows = f"{design.statistics.n:,}"
        if design.dropped_rows:
            rows += f" ({design.dropped_rows:,} dropped for missing values)"
        if design.summary:
            rows += f" (from summary statistics {design.summary.description})"
        level = "intercept" if self.family.has_intercept else "the baseline hazard"
        lines = {
            "Response": design.response,
            "Family": self.family.describe(design),
            "Rows": rows,
            "Candidate terms": f"{space.n_terms:,} ({len(design.statistics.columns):,} columns)",
            "Always in": ", ".join([level, *forced]),
            **about_treatment,
            "Prior on g": repr(self.prior),
            "Prior on models": self.prior_summary.describe(self.model_prior),
        }
        if self._keeps_all:
            lines["Candidate terms"] = "none are left"
            del lines["Prior on models"]
        if design.offset_name:
            lines["Offset"] = design.offset_name
        if space.max_size < space.n_terms:
            lines["Largest model"] = f"{space.max_size:,} terms"
        if any(design.terms.parents):
            lines["Heredity"] = self.heredity
        return "\n".join(f"{label + ':':<17}{text}" for label, text in lines.items())
