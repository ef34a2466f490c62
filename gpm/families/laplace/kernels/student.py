"""Student's t, mixed with a wide Cauchy distribution for gross errors.

A row's log density depends on η through the squared standard residual q alone. Its *trust* is
−2 times the derivative in q: the weight that a least-squares fit would have to give the row.
"""

import math

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import exp, log
from gpm.compiled.jit import hot
from gpm.compiled.simd import LANES, if_less, load, splat, store, total
from gpm.families.laplace.kernels.records import (
    FREEDOM_RATE,
    GROSS_SCALE,
    LEAST_FREEDOM,
    Derivatives,
    Response,
)
from gpm.families.laplace.kernels.special import log_gamma


@hot
def student_t(
    response: Response, eta: Floats, shapes: Floats, out: Derivatives, cautious: bool
) -> float:
    """The shapes are log σ² and, unless ν is the `setting`, log(ν − 2). Weights are precisions.

    Densities lack the factor √(weight/π), which is in the response's constant.
    """
    estimated, gross = response.shapes == 2, response.gross
    spare = math.exp(shapes[1]) if estimated else 0.0
    nu, precision = LEAST_FREEDOM + spare if estimated else response.setting, math.exp(-shapes[0])
    upper, lower = log_gamma((nu + 1) / 2), log_gamma(nu / 2)
    height = upper[0] - lower[0] - math.log(nu) / 2 + math.log1p(-gross)
    height_slope = (upper[1] - lower[1] - 1 / nu) / 2
    height_bend = (upper[2] - lower[2]) / 4 + 1 / (2 * nu * nu)
    gross_height = gross * GROSS_SCALE / math.sqrt(math.pi)
    value = scale_slope = scale_bend = nu_slope = nu_bend = mixed = splat(0.0)
    for at in range(0, len(eta), LANES):
        residual, weight = load(response.y, at) - load(eta, at), load(response.weights, at)
        present, pull = if_less(0.0, weight, 1.0, 0.0), weight * precision * residual
        q = pull * residual
        near, far = 1.0 / (nu + q), 1.0 / (GROSS_SCALE * GROSS_SCALE + q)
        stretch = log(1.0 + q * (1 / nu))
        log_density, ordinary, wild = height - (nu + 1) / 2 * stretch, present, splat(0.0)
        if gross > 0:
            own, other = exp(log_density), gross_height * far
            log_density, part = log(own + other), present / (own + other)
            ordinary, wild = own * part, other * part
        near_trust, far_trust = (nu + 1) * near, 2.0 * far
        trust, gap = ordinary * near_trust + wild * far_trust, near_trust - far_trust
        doubt = ordinary * wild
        fall = q * (ordinary * near_trust * near + wild * far_trust * far + 0.5 * doubt * gap * gap)
        value += present * (log_density - shapes[0] / 2)
        scale_slope, scale_bend = scale_slope + trust * q - present, scale_bend + q * (trust - fall)
        store(out.slopes, at, trust * pull)
        store(out.curvatures, at, weight * precision * (trust if cautious else trust - 2.0 * fall))
        store(out.crossed, at, pull * (trust - fall))
        if estimated:
            share = q * near
            slope = height_slope + 0.5 * ((nu + 1) / nu * share - stretch)
            bend = height_bend + share * (1 / nu - (nu + 1) / (2 * nu * nu) * (2.0 - share))
            more_trust = ordinary * (q - 1.0) * near * near + doubt * slope * gap
            nu_slope, mixed = nu_slope + ordinary * slope, mixed + q * more_trust
            nu_bend += ordinary * bend + doubt * slope * slope
            store(out.crossed, len(eta) + at, pull * more_trust * -spare)
    out.shape_slopes[0], out.shape_curvatures[0, 0] = total(scale_slope) / 2, total(scale_bend) / 2
    if not estimated:
        return total(value)
    rise = spare * (total(nu_slope) - FREEDOM_RATE)
    out.shape_slopes[1] = rise + 2
    out.shape_curvatures[1, 1] = -rise - spare * spare * total(nu_bend)
    out.shape_curvatures[0, 1] = -spare * total(mixed) / 2
    return total(value) + 2 * math.log(FREEDOM_RATE * spare) - FREEDOM_RATE * spare
