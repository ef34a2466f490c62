"""The opening of the report, in sentences that a client could read."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd
from markupsafe import Markup

from gpm.basics.numerals import percent, written_interval
from gpm.results.coefficients.stored import reference_levels
from gpm.results.fit import stored as fit
from gpm.results.report.blocks import Block, Items, Text, in_words, sentence, term
from gpm.results.report.subject import Subject

_STRONG = 0.95
_MOST_SIZES = 6
_MOST_SETS = 5
_LARGE_MOVE = 0.2
"""A probability depends on the prior if it moves this far, and across one half."""
_MULTIPLIED = {
    "odds ratio": "the odds",
    "rate ratio": "the expected count",
    "hazard ratio": "the rate of events (the hazard)",
}
_LEVEL = re.compile(r"[^:]*\[T\.(.*)\]")


def summary(subject: Subject) -> Iterator[Block]:
    count = len(subject.candidates) + len(subject.marked("confounder"))
    rows = subject.idata.attrs["rows"]
    weighed = f"{count:,} possible predictors" if count > 1 else "one possible predictor"
    opening = "This report weighs {} of {}, on {:,} rows of data."
    yield Text(sentence(opening, weighed, term(subject.response), rows))
    if subject.diagnosis.only_shares_signals:
        yield Text("Some predictors stand in for each other: read them as sets, not one by one.")
    elif not subject.diagnosis.ok:
        yield Text("The checks found a problem: read the cautions below first.", "warning")
    yield from _treatment(subject)
    yield from _what_matters(subject)
    yield from _how_much(subject)
    yield from _how_well(subject)
    yield from _cautions(subject)


def _treatment(subject: Subject) -> Iterator[Block]:
    if not (treatments := subject.marked("treatment")):
        return
    named, kept = in_words(map(term, treatments)), subject.marked("confounder")
    text = (
        "<strong>The treatment.</strong> No predictor had to be kept to protect the effect of {}."
    )
    if kept:
        text = (
            "<strong>The treatment.</strong> To protect the effect of {} from confounding, every "
            "model keeps {}. That is no evidence that they matter themselves."
        )
    yield Text(sentence(text, named, in_words(map(term, kept), len(kept))))


def _what_matters(subject: Subject) -> Iterator[Block]:
    chances, shared = subject.candidates, subject.shared_sets
    alone = chances.drop([name for each in shared for name in each.terms])
    strong, likely = alone[alone >= _STRONG], alone[alone.between(0.5, _STRONG, "left")]
    rest = alone[alone < 0.5]
    parts = [sentence("<strong>What matters.</strong>")]
    for each in shared[:_MOST_SETS]:
        text = "{} ({}), but they are too alike to say which: {}."
        names, members = in_words(map(term, each.terms)), chances.reindex(list(each.terms))
        if members.max() >= 0.5:
            text = "{} ({}), and they partly stand in for each other: {}."
            names = _with_chances(members)
        parts.append(sentence(text, each.lead, percent(each.probability), names))
    if len(shared) > _MOST_SETS:
        parts.append(sentence("So it is for {:,} more such sets.", len(shared) - _MOST_SETS))
    if len(strong):
        parts.append(sentence("The evidence is strong for {}.", _with_chances(strong)))
    if len(likely):
        text = "{} {} more likely than not to matter."
        parts.append(sentence(text, _with_chances(likely), "is" if len(likely) == 1 else "are"))
    if len(rest):
        which = "No predictor" if len(rest) == len(chances) else "No other predictor"
        text = "{} reaches even odds; the nearest is {}."
        parts.append(sentence(text, which, _with_chances(rest[:1])))
    if len(forced := subject.inclusion.index[subject.inclusion["forced"]]):
        parts.append(sentence("Every model allows for {}.", in_words(map(term, forced))))
    parts.append(sentence("A percentage is the probability of belonging in the model."))
    yield Text(sentence(" ").join(parts))


def _with_chances(chances: pd.Series) -> Markup:
    return in_words(sentence("{} ({})", term(name), percent(p)) for name, p in chances.items())


def _how_much(subject: Subject) -> Iterator[Block]:
    table, ratio = subject.given_inclusion, subject.family.ratio
    leading = subject.inclusion.query("probability >= 0.5").sort_values("forced", kind="stable")
    others = leading.index.drop(subject.marked("treatment") + subject.marked("confounder"))
    lines = [
        line
        for name in [*subject.marked("treatment"), *others][:_MOST_SIZES]
        for line in _sizes_of(subject, name, table[table["term"] == name])
    ]
    if not lines:
        return
    text = "<strong>How much.</strong> If a predictor matters, and the others stay the same, {}"
    if ratio is None:
        what = sentence("{} differs on average by:", term(subject.response))
    else:
        what = sentence(
            "{}{} multiplied by:", _multiplied(subject, ratio), " are" if "odds" in ratio else " is"
        )
    yield Text(sentence(text, what))
    yield Items(lines)
    yield Text("The true value lies within its brackets with a probability of 90%.", "note")


def _multiplied(subject: Subject, ratio: str) -> str:
    if event := re.search("the event is (.*), and not", subject.idata.attrs["model"]):
        return sentence("the odds that {} is {}", term(subject.response), event[1])
    return _MULTIPLIED.get(ratio) or sentence("the average of {}", term(subject.response))


def _sizes_of(subject: Subject, name: str, rows: pd.DataFrame) -> list[str]:
    levels = [_LEVEL.fullmatch(column) for column in rows.index]
    if rows["lower"].isna().any():
        return []
    if all(levels) and ":" not in name and len(rows) <= _MOST_SIZES:
        each = (
            sentence("{} for “{}”", _size(subject, row), level and level[1])
            for row, level in zip(rows.itertuples(), levels, strict=True)
        )
        reference = reference_levels(subject.idata).get(name)
        against = "its first level" if reference is None else f"“{reference}”"
        return [sentence("{} in {}, against {}", in_words(each), term(name), against)]
    if len(rows) > 1 or rows.index[0] != name or ":" in name:
        return [sentence("no single figure for {}: see the coefficients below", term(name))]
    size = _size(subject, next(rows.itertuples()))
    return [sentence("{} for one unit more of {}", size, term(name))]


def _size(subject: Subject, row: Any) -> str:
    if subject.family.ratio:
        figures = written_interval(row.ratio, row.lower, row.upper, ratio=True)
    else:
        figures = written_interval(row.mean, row.lower, row.upper)
        figures = [each if each.startswith("-") else f"+{each}" for each in figures]
    minus = (figure.replace("-", "−") for figure in figures)
    return sentence("<strong>{}</strong> ({} to {})", *minus)


def _how_well(subject: Subject) -> Iterator[Block]:
    if fit.GROUP not in subject.idata.children:
        return
    share, response = fit.r_squared(subject.idata), term(subject.response)
    what = response if subject.family.has_intercept else "survival, on the scale of the log hazard"
    text = "<strong>How well the model fits.</strong> In these rows it accounts for {} ({} to {}) "
    figures = (percent(share[name]) for name in ("mean", "lower", "upper"))
    parts = [sentence(text + "of the variation in {}.", *figures, what)]
    if subject.family.name == "bernoulli":
        parts.append(sentence("For a yes-or-no outcome, even a useful model has a low figure."))
    if "groups" in subject.idata.children:
        parts.append(sentence("That includes the differences between the groups."))
    yield Text(sentence(" ").join(parts))


def _cautions(subject: Subject) -> Iterator[Block]:
    lines: list[str] = list(subject.diagnosis.problems)
    if not subject.diagnosis.rows_checked:
        lines.append("The rows could not be checked in full for outliers or unequal spread.")
    low, high = subject.sensitivity.min(axis=1), subject.sensitivity.max(axis=1)
    if len(moved := low.index[(low < 0.5) & (high >= 0.5) & (high - low >= _LARGE_MOVE)]):
        each = (
            sentence("{} ({} to {})", term(t), percent(low[t]), percent(high[t])) for t in moved
        )
        text = "Stricter or looser starting assumptions (priors) change the answer for {}."
        lines.append(sentence(text, in_words(each, _MOST_SIZES)))
    lines.append(
        "These are associations, which need not be causes. A low probability means that the data "
        "show no need for a predictor, and not that it has no effect."
    )
    yield Text(sentence("<strong>What to be careful of.</strong>"))
    yield Items(lines)
