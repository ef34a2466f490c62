"""The log gamma function with its first two derivatives."""

import math

from gpm.compiled.jit import hot

_ASYMPTOTIC_FROM = 10.0
"""Stirling's series below are good to 1e-11 from here on."""
_LOG_ROOT_2_PI = math.log(2 * math.pi) / 2


@hot
def log_gamma(x: float) -> tuple[float, float, float]:
    """log Γ(x), ψ(x) and ψ'(x), for x > 0."""
    product, digamma, trigamma = 1.0, 0.0, 0.0
    while x < _ASYMPTOTIC_FROM:
        product, digamma, trigamma = product * x, digamma - 1 / x, trigamma + 1 / (x * x)
        x += 1
    r, log_x = 1 / x, math.log(x)
    s = r * r
    value = (x - 0.5) * log_x - x + r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s / 1680)))
    digamma += log_x - r / 2 - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240)))
    trigamma += r + s / 2 + r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30)))
    return value + _LOG_ROOT_2_PI - math.log(product), digamma, trigamma
