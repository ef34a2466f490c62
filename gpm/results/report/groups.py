"""The report's section on a random intercept or an absorbed factor."""

from collections.abc import Iterator

import numpy as np

from gpm.results.groups import group_effects, spread_in_words
from gpm.results.report.blocks import Block, Heading, Tabular, Text, sentence, term
from gpm.results.report.subject import Subject

_AT_EACH_END = 15


def groups(subject: Subject) -> Iterator[Block]:
    if "groups" not in subject.idata.children:
        return
    table = group_effects(subject.idata).sort_values("mean", ascending=False, kind="stable")
    yield Heading("The groups")
    text = "Every model gives each of the {:,} groups of {} a level of its own."
    yield Text(sentence(text, len(table), term(table.index.name)))
    if spread := spread_in_words(subject.idata):
        yield Text(f"Their standard deviation is {spread}.")
    note = "An effect is a group's distance from the intercept, with the predictors allowed for."
    if len(table) > 2 * _AT_EACH_END:
        table = table.iloc[np.r_[:_AT_EACH_END, -_AT_EACH_END:0]]
        note += f" These are the {_AT_EACH_END} highest and the {_AT_EACH_END} lowest."
    yield Text(note, "note")
    titles = {"mean": "Effect", "sd": "Standard deviation"}
    yield Tabular.of(table, "Group", {**titles, "rows": ("Rows", "{:,}".format)})
