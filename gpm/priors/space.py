"""The models that one analysis allows, with their prior weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.priors.models import ModelPrior, Nested


def parents_suffice(present: np.ndarray, weak: bool, axis: int = -1) -> Flags:
    """Whether a term may enter, from the indicators of its parents along an axis."""
    return np.asarray(present.any(axis) if weak and present.shape[axis] else present.all(axis))


@dataclass(frozen=True, eq=False)
class ModelSpace:
    """Subsets of the p candidate terms. An allowed one has the unnormalised log prior

        log_size_weights[size] + Σ log_odds[term].

    A term with parents needs all of them in the model, or any one of them if `weak`.
    """

    log_size_weights: Floats
    """One for each size up to the limit, and −inf for a size that is ruled out."""
    log_odds: Floats
    parents: tuple[tuple[int, ...], ...]
    """For each term. A parent comes before its child."""
    weak: bool = False

    @classmethod
    def build(
        cls,
        prior: ModelPrior,
        names: Sequence[str],
        parents: tuple[tuple[int, ...], ...],
        weak: bool,
        max_size: int,
    ) -> "ModelSpace":
        weights = prior.log_size_weights(len(names))[: max_size + 1]
        possible = np.flatnonzero(weights > -np.inf)
        if not len(possible):
            raise ValueError(f"{prior!r} gives no weight to a model of up to {max_size} terms")
        if isinstance(prior, Nested):
            parents, weak = ((), *((term,) for term in range(len(names) - 1))), False
        return cls(weights[: possible[-1] + 1], prior.log_odds(names), parents, weak)

    @property
    def n_terms(self) -> int:
        return len(self.log_odds)

    @property
    def max_size(self) -> int:
        return len(self.log_size_weights) - 1

    @property
    def allowed_sizes(self) -> Ints:
        return np.flatnonzero(self.log_size_weights > -np.inf)

    @property
    def terms_lacking(self) -> Ints:
        """For each size, how many more terms it takes to reach an allowed one."""
        sizes, allowed = np.arange(self.max_size + 1), self.allowed_sizes
        return allowed[np.searchsorted(allowed, sizes)] - sizes

    @property
    def signature(self) -> Floats:
        """Numbers that tell apart the priors, size limits and heredities of one set of terms."""
        return np.concatenate([self.log_size_weights, self.log_odds, self.parents_needed])

    @cached_property
    def parents_needed(self) -> Ints:
        counts = np.array([len(parents) for parents in self.parents])
        return counts.clip(max=1) if self.weak else counts

    @cached_property
    def dependents(self) -> list[int]:
        """The terms that have parents."""
        return [term for term, parents in enumerate(self.parents) if parents]

    @cached_property
    def removable(self) -> Flags:
        """The terms that may leave any model that holds them."""
        removable = np.full(self.n_terms, len(self.allowed_sizes) > self.max_size)
        removable[[parent for term in self.dependents for parent in self.parents[term]]] = False
        return removable

    @cached_property
    def nested(self) -> bool:
        """Whether each term needs the one before it, which leaves one model of each size."""
        return all(self.parents[term] == (term - 1,) for term in range(1, self.n_terms))

    def respects_heredity(self, gamma: np.ndarray) -> Flags:
        """For indicators of shape (..., p), whether each model has the parents that it needs."""
        respected = np.ones(gamma.shape[:-1], dtype=bool)
        for term in self.dependents:
            present = gamma[..., self.parents[term]]
            respected &= (gamma[..., term] == 0) | parents_suffice(present, self.weak)
        return respected

    def log_weight(self, gamma: np.ndarray) -> Floats:
        """The unnormalised log prior of indicators of shape (..., p); −inf if not allowed."""
        size = gamma.sum(axis=-1, dtype=np.int64)
        weight = self.log_size_weights[np.minimum(size, self.max_size)]
        weight = weight + np.einsum("...j,j->...", gamma, self.log_odds)
        return np.where((size <= self.max_size) & self.respects_heredity(gamma), weight, -np.inf)
