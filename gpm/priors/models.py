"""Priors on models. Each gives a model the log weight  size_weight[size] + Σ log_odds[term].

A size limit and heredity then strike models out, and the rest keep their relative weights.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, gammaln, logit

from gpm.basics import validate
from gpm.basics.arrays import Floats
from gpm.basics.messages import listed


def log_binomial(p: int, sizes: np.ndarray) -> Floats:
    """log C(p, size)."""
    return gammaln(p + 1) - gammaln(sizes + 1) - gammaln(p - sizes + 1)


class ModelPrior(ABC):
    """A prior on the subsets of the candidate terms."""

    @abstractmethod
    def log_size_weights(self, p: int) -> Floats:
        """The log weight of one model of each size from 0 to p, up to a constant."""

    def log_odds(self, names: Sequence[str]) -> Floats:
        """What each term adds to the log weight. All zero when terms are exchangeable."""
        return np.zeros(len(names))


@dataclass(frozen=True)
class Uniform(ModelPrior):
    """Every model is equally likely."""

    def log_size_weights(self, p: int) -> Floats:
        return np.zeros(p + 1)


@dataclass(frozen=True)
class Bernoulli(ModelPrior):
    """Terms enter independently with probability q: one number, or one for each candidate term.

    Give several as a sequence in design order, or as a mapping or Series by name.
    """

    q: float | Sequence[float] | Mapping[str, float]

    def __post_init__(self) -> None:
        if hasattr(self.q, "items"):
            q: object = {str(name): _probability(f"q[{name!r}]", x) for name, x in self.q.items()}
        elif np.ndim(self.q):  # type: ignore[arg-type]
            q = tuple(_probability(f"q[{i}]", x) for i, x in enumerate(np.ravel(self.q).tolist()))  # type: ignore[arg-type]
        else:
            q = _probability("q", self.q)
        object.__setattr__(self, "q", q)

    def __repr__(self) -> str:
        return f"Bernoulli(q={self.q:g})" if isinstance(self.q, float) else "Bernoulli(q by term)"

    def log_size_weights(self, p: int) -> Floats:
        return np.arange(p + 1) * (logit(self.q) if isinstance(self.q, float) else 0.0)

    def log_odds(self, names: Sequence[str]) -> Floats:
        if isinstance(self.q, dict):
            if odd := sorted(set(names).symmetric_difference(self.q)):
                raise ValueError(f"q must name each candidate term and no other; see {listed(odd)}")
            return logit(np.array([self.q[name] for name in names]))
        if isinstance(self.q, tuple):
            if len(self.q) != len(names):
                raise ValueError(f"q has {len(self.q)} values for {len(names)} candidate terms")
            return logit(np.array(self.q))
        return super().log_odds(names)


@dataclass(frozen=True)
class BetaBinomial(ModelPrior):
    """Terms enter with a common probability that is Beta(a, b). At (1, 1) all sizes weigh alike."""

    a: float = 1
    b: float = 1

    def __post_init__(self) -> None:
        validate.number("a", self.a, above=0)
        validate.number("b", self.b, above=0)

    def log_size_weights(self, p: int) -> Floats:
        sizes = np.arange(p + 1)
        return betaln(self.a + sizes, self.b + p - sizes)


@dataclass(frozen=True)
class SizePrior(ModelPrior):
    """Weights for the sizes 0, 1, 2, …, each shared equally by its models. Later sizes get none."""

    weights: Sequence[float]

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", _size_weights(self.weights))

    def log_size_weights(self, p: int) -> Floats:
        return _padded_logs(self.weights, p) - log_binomial(p, np.arange(p + 1))


@dataclass(frozen=True)
class Nested(ModelPrior):
    """Only the models {}, {1}, {1, 2}, … in design order: equally likely, or with `weights`."""

    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.weights is not None:
            object.__setattr__(self, "weights", _size_weights(self.weights))

    def log_size_weights(self, p: int) -> Floats:
        return np.zeros(p + 1) if self.weights is None else _padded_logs(self.weights, p)


def default_model_prior(n: int, p: int) -> ModelPrior:
    """Uniform for n > 2p. With more columns that would let noise in, so beta-binomial."""
    return Uniform() if n > 2 * p else BetaBinomial(1, 1)


def _probability(name: str, value: object) -> float:
    return validate.number(name, value, above=0, below=1)


def _size_weights(weights: Sequence[float]) -> tuple[float, ...]:
    array = np.asarray(weights, dtype=float)
    if array.ndim != 1 or not np.all(np.isfinite(array) & (array >= 0)) or not array.any():
        raise ValueError(
            f"weights must be finite numbers, none negative and not all zero; got {weights!r}"
        )
    return tuple(array.tolist())


def _padded_logs(weights: Sequence[float], p: int) -> Floats:
    if len(weights) > p + 1:
        raise ValueError(f"weights has {len(weights)} values, but sizes run only from 0 to {p}")
    with np.errstate(divide="ignore"):
        return np.log(np.pad(weights, (0, p + 1 - len(weights))))
