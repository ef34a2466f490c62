"""Priors on models. Each gives a model the log weight  size_weight[size] + Σ log_odds[term].

A size limit and heredity then strike models out, and the rest keep their relative weights.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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

    Give several as a sequence in design order, or as a mapping or Series by name. Or give
    `mean_size`, the number of terms expected before heredity and a size limit strike models out.
    """

    q: float | Sequence[float] | Mapping[str, float] | None = None
    mean_size: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if (self.q is None) == (self.mean_size is None):
            raise ValueError("Bernoulli takes either q or mean_size")
        if self.q is None:
            validate.number("mean_size", self.mean_size, above=0)
            return
        if hasattr(self.q, "items"):
            q: object = {str(name): _probability(f"q[{name!r}]", x) for name, x in self.q.items()}
        elif np.ndim(self.q):  # type: ignore[arg-type]
            q = tuple(_probability(f"q[{i}]", x) for i, x in enumerate(np.ravel(self.q).tolist()))  # type: ignore[arg-type]
        else:
            q = _probability("q", self.q)
        object.__setattr__(self, "q", q)

    def __repr__(self) -> str:
        if self.mean_size is not None:
            return f"Bernoulli(mean_size={self.mean_size:.4g})"
        return f"Bernoulli(q={self.q:g})" if isinstance(self.q, float) else "Bernoulli(q by term)"

    def log_size_weights(self, p: int) -> Floats:
        q = self.q if self.mean_size is None else _share(self.mean_size, p)
        return np.arange(p + 1) * (logit(q) if isinstance(q, float) else 0.0)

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
    """Terms enter with a common probability that is Beta(a, b). At (1, 1) all sizes weigh alike.

    `b` is 1 unless given, or set through `mean_size`: the number of terms expected, p·a/(a + b),
    before heredity and a size limit strike models out.
    """

    a: float = 1
    b: float | None = None
    mean_size: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        validate.number("a", self.a, above=0)
        if self.mean_size is None:
            object.__setattr__(self, "b", 1 if self.b is None else self.b)
            validate.number("b", self.b, above=0)
        elif self.b is None:
            validate.number("mean_size", self.mean_size, above=0)
        else:
            raise ValueError("BetaBinomial takes either b or mean_size")

    def __repr__(self) -> str:
        if self.mean_size is None:
            return f"BetaBinomial(a={self.a:g}, b={self.b:g})"
        return f"BetaBinomial(a={self.a:g}, mean_size={self.mean_size:.4g})"

    def log_size_weights(self, p: int) -> Floats:
        b = self.a * (1 / _share(self.mean_size, p) - 1) if self.mean_size else self.b
        assert b is not None
        sizes = np.arange(p + 1)
        return betaln(self.a + sizes, (p - sizes) + b)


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


def _share(mean_size: float, p: int) -> float:
    """The probability for each of p terms at which `mean_size` of them are expected."""
    if mean_size >= p:
        raise ValueError(f"mean_size must be below the {p:,} candidate terms; got {mean_size:g}")
    return mean_size / p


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
