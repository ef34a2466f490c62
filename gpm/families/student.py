"""Errors with heavy tails."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpm.basics import validate
from gpm.basics.arrays import Floats
from gpm.data.design import Design, Rows
from gpm.families.base import Shapes
from gpm.families.laplace.kernels import records
from gpm.families.laplace.likelihood import Likelihood, pack, tally, weights_of


@dataclass(frozen=True)
class StudentT(Likelihood):
    """y = η + σ/√weight × t(ν). Without `nu`, ν − 2 ~ Gamma(2, rate 0.1).

    The prior on β scales with σ², and p(σ²) ∝ 1/σ².
    """

    nu: float | None = None

    name = "t"
    shape_names = ("sigma", "nu")

    def __post_init__(self) -> None:
        if self.nu is not None:
            validate.number("nu", self.nu, above=0)

    def describe(self, design: Design) -> str:
        freedom = "estimated" if self.nu is None else f"{self.nu:g}"
        return f"t, with {freedom} degrees of freedom"

    def response(self, rows: Rows) -> records.Response:
        weights, ones = weights_of(rows), np.ones(len(rows.y))
        constant = np.log(weights / math.pi).sum() / 2
        return pack(records.STUDENT_T, rows.y, weights, constant=constant)._replace(
            shapes=2 if self.nu is None else 1,
            dispersed=True,
            setting=float(self.nu or 0),
            tallies=tally(ones, ones),
        )

    def first_guess(self, rows: Rows, offset: Floats) -> list[float]:
        level = np.median(rows.y - offset)
        typical = np.mean(np.abs(rows.y - offset - level) * np.sqrt(weights_of(rows)))
        shapes = [2 * np.log(typical), np.log(5)]
        return [*shapes[: 2 if self.nu is None else 1], level]

    def shapes(self, logs: Floats) -> Shapes:
        sigma = np.exp(logs[..., 0] / 2)
        if self.nu is None:
            return {"sigma": sigma, "nu": records.LEAST_FREEDOM + np.exp(logs[..., 1])}
        return {"sigma": sigma, "nu": np.full_like(sigma, self.nu)}

    def draw_prior_shapes(self, count: int, rng: np.random.Generator) -> Shapes:
        spare = rng.gamma(2, 1 / records.FREEDOM_RATE, count)
        return {"nu": np.full(count, self.nu) if self.nu else records.LEAST_FREEDOM + spare}

    def dispersion(self, shapes: Shapes) -> Floats:
        return shapes["sigma"] ** 2

    def information(self, rows: Rows, eta: Floats, shapes: Shapes, observed: Floats) -> Floats:
        return weights_of(rows) * (shapes["nu"] + 1) / (shapes["nu"] + 3) / shapes["sigma"] ** 2

    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        from scipy import stats

        return stats.t(shapes["nu"], eta, shapes["sigma"] / np.sqrt(sizes))
