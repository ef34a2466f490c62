"""Learning how a family's scores depart from its guide's, so that the guide can lead further."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.problem import Problem
from gpm.sampling.kernels.records import Curve, Guide

_LEAST_MODELS = 24
"""Distinct ones. A posterior on fewer has all its scores remembered, and needs no guide."""
_MOST_OFFSETS = 250
_RIDGE = 2.0
"""In draws. It shrinks each term's offset, and each coefficient of the curve, toward zero."""
_CURVE_SDS = 2.0
_EXCURSIONS, _CLOSE = 4, 0.2
"""In a sweep. Under that error no excursion is counted, and one is enough."""
_TRUSTED_VARIANCE, _MOST_REACH = 3.5, 2.0
"""An excursion is one sweep long where the guide's error has this variance."""
_LEAST_VISITS, _VISITS_IN_ALL = 1 / 64, 0.5
"""Exact scores a sweep for each term; but beside excursions, no more than so many in all."""
FEW_TERMS = 20
"""Among so few, most scores are remembered, and a short excursion wastes none."""
_MOST_EXCHANGES, _EXCHANGING_NANOSECONDS = 4.0, 40_000
"""In a sweep. A guide whose error is under 1 needs fewer."""
_SEARCHABLE_WINDOW = 20
"""Among more terms, a blind pick seldom meets the few good ones, and gets less of the time."""
_LEAST_COUNTED = 0.002
"""A term whose probability is nearer to 0 or 1 leans that way."""


@dataclass(frozen=True, eq=False)
class Correction:
    curve: Curve
    offsets: Floats
    error: float
    """The standard deviation of what it leaves unexplained in a log Bayes factor."""


class Lesson(NamedTuple):
    """Draws, with both their scores."""

    models: np.ndarray
    """Packed in bits."""
    guide_scores: Floats
    scores: Floats


def correction_from(lessons: Sequence[Lesson], widths: Ints) -> Correction | None:
    """By ridge regression on the distinct models, if they are enough."""
    scores, distinct = np.unique(
        np.hstack([[], *(each.scores for each in lessons)]), return_index=True
    )
    scores, distinct = scores[np.isfinite(scores)], distinct[np.isfinite(scores)]
    if len(distinct) < _LEAST_MODELS:
        return None
    packed = np.vstack([each.models for each in lessons])[distinct]
    models = np.unpackbits(packed, axis=1, count=len(widths))
    guide_scores = np.hstack([each.guide_scores for each in lessons])[distinct]
    standard = np.stack([guide_scores, np.einsum("ij,j->i", models, widths)])
    centres, sds = standard.mean(axis=1), standard.std(axis=1).clip(1)
    score, size = (standard - centres[:, None]) / sds[:, None]
    shares = models.mean(axis=0)
    terms = np.argsort(-shares * (1 - shares), kind="stable")[:_MOST_OFFSETS]
    features = [score, size, score * score, score * size, size * size]
    design = np.column_stack([*features, models[:, terms]])
    design -= design.mean(axis=0)
    errors = scores - guide_scores
    errors -= errors.mean()
    inverse = np.linalg.inv(design.T @ design + _RIDGE * np.eye(design.shape[1]))
    slopes = inverse @ (design.T @ errors)
    leverages = np.vecdot(design @ inverse, design) + 1 / len(design)
    left_out = (errors - design @ slopes) / (1 - leverages)
    offsets = np.zeros(len(widths))
    offsets[terms] = slopes[len(features) :]
    curve = Curve._make([*centres, *(1 / sds), _CURVE_SDS, *slopes[: len(features)]])
    return Correction(curve, offsets, float(left_out.std()))


def planned_guide(
    problem: Problem, correction: Correction | None, inclusion: Floats, window: float
) -> Guide:
    """The better the guide, the further an excursion can go and still be accepted."""
    leanings = (inclusion > 1 - _LEAST_COUNTED).astype(np.int8) - (inclusion < _LEAST_COUNTED)
    no_curve = Curve._make(np.zeros(len(Curve._fields)))
    plain = Guide(no_curve, np.zeros(len(inclusion)), 0, 0.0, _LEAST_VISITS, 0.0, False, leanings)
    if not problem.has_scorer:
        return plain
    fit_nanoseconds = problem.nanoseconds(float(inclusion @ problem.statistics.widths))
    exchanges = min(_EXCHANGING_NANOSECONDS / fit_nanoseconds, _MOST_EXCHANGES)
    exchanges *= min(_SEARCHABLE_WINDOW / window, 1) ** 2
    if correction is None:
        return plain._replace(exchanges=exchanges)
    is_close = correction.error < _CLOSE
    reach = _TRUSTED_VARIANCE / max(correction.error**2, _TRUSTED_VARIANCE / _MOST_REACH)
    return Guide(
        curve=correction.curve,
        offsets=correction.offsets,
        excursions=1 if is_close else _EXCURSIONS,
        reach=1.0 if is_close and window <= FEW_TERMS else reach,
        least_visits=min(_LEAST_VISITS, _VISITS_IN_ALL / window),
        exchanges=exchanges * min(correction.error, 1),
        is_close=is_close,
        leanings=leanings,
    )
