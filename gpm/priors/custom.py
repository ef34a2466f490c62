"""A prior on g from the user's own density, which is normalised by quadrature."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gpm.basics.arrays import Floats
from gpm.priors.g import MixturePrior, Sizes
from gpm.priors.quadrature import log_expectation


# Compared by identity: one function may give new values later, and tables are shared by equality.
@dataclass(frozen=True, eq=False)
class CustomPrior(MixturePrior):
    """The user's own log density, a function of an array of g, smooth on (lower, upper).

    It may lack its normalising constant, but must have one.
    """

    function: Callable[[Floats], Floats]
    lower: float = 0.0
    upper: float = math.inf
    log_mass: float = field(init=False, default=0.0)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError(f"function must be callable; got {self.function!r}")
        if not 0 <= self.lower < self.upper:
            raise ValueError(f"need 0 <= lower < upper; got {self.lower!r} and {self.upper!r}")
        log_mass = log_expectation(self, np.ones(1), Sizes(n=2, k=0, p=1))[0]
        object.__setattr__(self, "log_mass", float(log_mass))

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "function")
        return f"CustomPrior({name}, lower={self.lower:g}, upper={self.upper:g})"

    def support(self, sizes: Sizes) -> tuple[float, float]:
        return self.lower, self.upper

    def log_density(self, g: Floats, sizes: Sizes) -> Floats:
        return np.broadcast_to(self.function(g), g.shape) - self.log_mass
