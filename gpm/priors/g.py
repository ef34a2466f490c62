"""Priors on g, where β | g, σ² ~ N(0, gσ²(X'X)⁻¹).

A mixture is defined by its log density alone. Bayes factors, tables and draws of g follow from it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from gpm.basics import validate
from gpm.basics.arrays import Floats


class Sizes(NamedTuple):
    """All that a prior on g may know of the data and the model."""

    n: int
    """Rows."""
    k: int
    """Chosen columns."""
    p: int
    """Candidate columns."""
    k0: int = 1
    """Columns in every model, the intercept among them."""

    @property
    def freedom(self) -> int:
        """The residual degrees of freedom of the null model."""
        return self.n - self.k0


class MixturePrior(ABC):
    """A prior under which g has a density. Subclass it as a frozen dataclass."""

    @abstractmethod
    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        """The normalised log density at points inside the support."""

    def support(self, sizes: Sizes) -> tuple[float, float]:
        """The interval on which the density is positive."""
        return 0.0, math.inf


class PointPrior(ABC):
    """A prior that gives each model one value of g."""

    @abstractmethod
    def value(self, z: Floats, sizes: Sizes) -> Floats:
        """The g of models that leave the share `z` of the null model's residual sum of squares."""


type GPrior = MixturePrior | PointPrior

_RULES: dict[str, Callable[[Sizes], float]] = {
    "n": lambda sizes: sizes.n,
    "p": lambda sizes: sizes.p,
    "n^2": lambda sizes: sizes.n**2,
    "p^2": lambda sizes: sizes.p**2,
    "max(n,p^2)": lambda sizes: max(sizes.n, sizes.p**2),
}


def _check_setting(name: str, setting: float | str) -> None:
    if isinstance(setting, str):
        validate.choice(name, setting.replace(" ", ""), _RULES)
    else:
        validate.number(name, setting, above=0)


def resolve(setting: float | str, sizes: Sizes) -> float:
    """The number that a setting such as 3.0, "p" or "n^2" stands for."""
    return float(_RULES[setting.replace(" ", "")](sizes) if isinstance(setting, str) else setting)


def _log_inverse_gamma(g: Floats, shape: float, scale: float) -> Floats:
    return shape * np.log(scale) - (shape + 1) * np.log(g) - scale / g - math.lgamma(shape)


def _log_beta_prime(g: Floats, first: float, second: float) -> Floats:
    return -first * np.log1p(1 / g) - np.log(g) - second * np.log1p(g) - betaln(first, second)


@dataclass(frozen=True)
class ScaledInvChi2(MixturePrior):
    """g ~ InvGamma(ν/2, τ²ν/2), of Mukhopadhyay and Samanta.

    `approximate` scores models by their closed form, which needs large n and a moderate R².
    """

    nu: float | str = 1
    tau2: float | str = "n^2"
    approximate: bool = False

    def __post_init__(self) -> None:
        _check_setting("nu", self.nu)
        _check_setting("tau2", self.tau2)

    def shape_and_scale(self, sizes: Sizes) -> tuple[float, float]:
        shape = resolve(self.nu, sizes) / 2
        return shape, shape * resolve(self.tau2, sizes)

    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        return _log_inverse_gamma(g, *self.shape_and_scale(sizes))


@dataclass(frozen=True)
class ZellnerSiow(MixturePrior):
    """g ~ InvGamma(1/2, n/2), which makes β multivariate Cauchy."""

    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        return _log_inverse_gamma(g, 0.5, sizes.n / 2)


@dataclass(frozen=True)
class HyperG(MixturePrior):
    """π(g) = ((a−2)/2) (1+g)^(−a/2), of Liang et al."""

    a: float = 3

    def __post_init__(self) -> None:
        validate.number("a", self.a, above=2)

    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        return _log_beta_prime(g, 1, self.a / 2 - 1)


@dataclass(frozen=True)
class HyperGN(MixturePrior):
    """π(g) = ((a−2)/2n) (1+g/n)^(−a/2), of Liang et al."""

    a: float = 3

    def __post_init__(self) -> None:
        validate.number("a", self.a, above=2)

    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        return _log_beta_prime(g / sizes.n, 1, self.a / 2 - 1) - math.log(sizes.n)


@dataclass(frozen=True)
class BetaPrime(MixturePrior):
    """π(g) ∝ g^(γ0−1) (1+g)^(−γ0−γ1)."""

    gamma0: float
    gamma1: float

    def __post_init__(self) -> None:
        validate.number("gamma0", self.gamma0, above=0)
        validate.number("gamma1", self.gamma1, above=0)

    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        return _log_beta_prime(g, self.gamma0, self.gamma1)


@dataclass(frozen=True)
class GeneralizedG(MixturePrior):
    """Beta prime with γ1 = a+1 and γ0 = (n−k0−k)/2 − γ1, of Maruyama and George.

    Only −1 < a < −1/2 keeps both positive for every model with a residual degree of freedom.
    """

    a: float = -0.75

    def __post_init__(self) -> None:
        validate.number("a", self.a, above=-1, below=-0.5)

    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        return _log_beta_prime(g, (sizes.freedom - sizes.k) / 2 - self.a - 1, self.a + 1)


@dataclass(frozen=True)
class Robust(MixturePrior):
    """π(g) = a (ρ(n+b))^a (g+b)^(−a−1) for g > ρ(n+b) − b, of Bayarri et al.

    Without `rho`, ρ = 1/(k+k0).
    """

    a: float = 0.5
    b: float = 1
    rho: float | None = None

    def __post_init__(self) -> None:
        validate.number("a", self.a, above=0)
        validate.number("b", self.b, above=0)
        if self.rho is not None:
            validate.number("rho", self.rho, above=0)

    def support(self, sizes: Sizes) -> tuple[float, float]:
        rho, least = self.rho or 1 / (sizes.k + sizes.k0), self.b / (sizes.n + self.b)
        if rho < least:
            raise ValueError(
                f"rho must be at least b/(n+b) = {least:.3g}, or g could be negative; "
                f"got {rho:.3g}. Raise rho or lower b"
            )
        return max(rho * (sizes.n + self.b) - self.b, 0.0), math.inf

    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        start = self.support(sizes)[0] + self.b
        return math.log(self.a) + self.a * math.log(start) - (self.a + 1) * np.log(g + self.b)


@dataclass(frozen=True)
class FixedG(PointPrior):
    """Zellner's prior, with g a number, "n", "p^2", "max(n,p^2)" or "n^2"."""

    g: float | str = "n"

    def __post_init__(self) -> None:
        _check_setting("g", self.g)

    def value(self, z: Floats, sizes: Sizes) -> Floats:
        return np.full_like(z, resolve(self.g, sizes))


@dataclass(frozen=True)
class LocalEmpiricalBayes(PointPrior):
    """Each model takes the g that maximises its marginal likelihood: max(F − 1, 0)."""

    def value(self, z: Floats, sizes: Sizes) -> Floats:
        if sizes.k == 0:
            return np.zeros_like(z)
        return np.maximum((1 - z) / z * (sizes.freedom - sizes.k) / sizes.k - 1, 0)


@dataclass(frozen=True)
class BIC(PointPrior):
    """Models are weighted by exp(−BIC/2), and coefficients are not shrunk: g is infinite."""

    def value(self, z: Floats, sizes: Sizes) -> Floats:
        return np.full_like(z, math.inf)
