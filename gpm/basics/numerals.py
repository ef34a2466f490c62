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


def written_interval(centre: float, lower: float, upper: float, ratio: bool = False) -> list[str]:
    """All to the same place, which leaves two digits of the width, and of a ratio's lower end."""
    values, unit = (centre, lower, upper), min(upper - lower, lower) if ratio else upper - lower
    if not (unit >= _SMALLEST and max(map(abs, values)) < _LARGEST):
        return [written(value) for value in values]
    places = 1 - math.floor(math.log10(unit))
    return [f"{round(value, places) + 0.0:,.{max(places, 0)}f}" for value in values]
