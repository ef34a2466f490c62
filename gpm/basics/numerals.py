"""Numbers as people write them: 50,180 and 0.0042, and an exponent only at the extremes."""

import math

_SMALLEST, _LARGEST = 1e-7, 1e15


def written(value: float, digits: int = 4) -> str:
    """To so many significant digits."""
    if not _SMALLEST <= abs(value) < _LARGEST:
        return f"{value + 0.0:.{digits}g}"
    rounded = float(f"{value:.{digits - 1}e}")
    return f"{rounded:,.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"


def percent(probability: float) -> str:
    """Never 0% or 100%, which a reader would take for certainty."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"


def written_ratio(ratio: float, digits: int = 3) -> str:
    """With so many digits of its distance from 1, so that 1.00042 does not become 1.00."""
    zeros = -math.log10(abs(ratio - 1)) if 0 < abs(ratio - 1) < 1 else 0
    return written(ratio, min(max(digits, digits - 1 + math.ceil(zeros)), 9))
