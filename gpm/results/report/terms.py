"""The report's sections on terms, coefficients and models."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gpm.basics.numerals import written, written_interval
from gpm.results import plots, tables
from gpm.results.coefficients.table import coefficients, error_in_words
from gpm.results.pairs import joint_inclusion
from gpm.results.report.blocks import (
    MOST_TABLE_ROWS,
    Block,
    Columns,
    Heading,
    Image,
    Tabular,
    Text,
    part_of,
    sentence,
    terms,
)
from gpm.results.report.subject import Subject

_FDR_LEVEL = 0.05
_SUBSTITUTES = -0.1
_two_places, _four_places = "{:.2f}".format, "{:.4f}".format


def inclusion(subject: Subject) -> Iterator[Block]:
    idata, table = subject.idata, subject.inclusion
    table = table.iloc[tables.pick(table["probability"], MOST_TABLE_ROWS, table["forced"].values)]
    yield Heading("Which predictors matter")
    yield Image.of(plots.plot_inclusion, idata, "The inclusion probability of each term")
    yield from _choices(subject)
    explained = "The Bayes factor is the posterior odds of inclusion over the prior odds."
    yield Text(explained + part_of(len(table), len(subject.inclusion)), "note")
    evidence = [_evidence(row.log_bayes_factor, row.is_bound) for row in table.itertuples()]
    columns = {
        "probability": ("Probability", _four_places),
        "mcse": ("Monte Carlo error", _four_places),
        "prior": ("Prior", lambda prior: written(prior, 2)),
        "evidence": ("Log Bayes factor", str),
    }
    if not table["mcse"].any():
        del columns["mcse"]
    yield Tabular.of(table.assign(evidence=evidence), "Term", columns)


def _evidence(value: float, is_bound: bool) -> str:
    if np.isnan(value):
        return "–"
    mark = "≥ " if value > 0 else "≤ " if value < 0 else "possibly "
    return f"{mark if is_bound else ''}{value:,.2f}"


def _choices(subject: Subject) -> Iterator[Block]:
    idata = subject.idata
    median = tables.median_model(idata)
    shared = [(each.terms, each.probability) for each in subject.shared_sets if each.hidden]
    yield Text(sentence("<strong>Median probability model:</strong> {}", terms(median)))
    for names, _ in shared:
        if names[0] in median:
            text = "{} stands in for {} terms that share a signal."
            yield Text(sentence(text, terms(names[:1]), len(names)), "note")
    found = [
        sentence("at least one of {} (probability {:.2f})", terms(names), probability)
        for names, probability in shared
    ]
    if selected := tables.select_by_fdr(idata, _FDR_LEVEL):
        found.insert(0, terms(selected))
    text = "<strong>Selected at a false discovery rate of {:.0%}:</strong> {}"
    yield Text(sentence(text, _FDR_LEVEL, sentence("; ").join(found) or "none"))


def sizes(subject: Subject) -> Iterator[Block]:
    idata, ratio = subject.idata, subject.family.ratio
    yield Heading("Coefficients")
    yield Image.of(plots.plot_coefficients, idata, "Each coefficient, with its mass at zero")
    shown = subject.given_inclusion.iloc[tables.pick_columns(idata, MOST_TABLE_ROWS)].dropna()
    shown = shown.assign(sign=shown[["positive", "negative"]].max(axis=1))
    meaning = f"As {ratio}s" if ratio and ratio.endswith("ratio") else "As ratios of means"
    note = f"{meaning if ratio else 'In the units of the data'}, in the models that hold the term."
    yield Text(note + part_of(len(shown), len(subject.given_inclusion)), "note")
    titles = {"mean": "Mean", "lower": "5%", "upper": "95%"}
    figures: Columns = titles
    if ratio:
        titles = {"ratio": ratio.capitalize(), "lower": "5%", "upper": "95%"}
        rows = shown[list(titles)].to_numpy()
        texts = [
            written_interval(centre, lower, upper, ratio=True) for centre, lower, upper in rows
        ]
        shown[list(titles)] = pd.DataFrame(texts, shown.index, list(titles))
        figures = {name: (title, str) for name, title in titles.items()}
    chances = {"probability": ("In the model", _two_places), "sign": ("Sign is right", _two_places)}
    yield Tabular.of(shown.rename(index=_spaced), "Coefficient", {**figures, **chances})

    averaged = coefficients(idata)
    intercept = averaged[: len(averaged) - len(subject.given_inclusion)]
    scale = f"on the {subject.family.link} scale" if ratio else "in the same units"
    note = f"Averaged over all models, {scale}. One without the term counts as a zero."
    yield Text(f"{note} {error_in_words(idata)}", "note")
    titles = {"mean": "Mean", "sd": "Standard deviation", "lower": "5%", "upper": "95%"}
    averaged = pd.concat([intercept, averaged.loc[shown.index]]).rename(index=_spaced)
    yield Tabular.of(averaged, "Coefficient", titles)


def _spaced(column: str) -> str:
    """A level's name as "site (north)", which reads and wraps better than "site[T.north]"."""
    return re.sub(r"\[T\.([^]]*)\]", r" (\1)", column)


def models(subject: Subject) -> Iterator[Block]:
    idata = subject.idata
    yield Heading("The most probable models")
    yield Image.of(plots.plot_top_models, idata, "The terms of the most probable models")
    columns = {"probability": ("Probability", lambda p: written(p, 3)), "terms": ("Terms", terms)}
    yield replace(Tabular.of(tables.top_models(idata), "Rank", columns), wordy=2)
    yield Image.of(plots.plot_model_size, idata, "The prior and posterior of the number of terms")


def pairs(subject: Subject) -> Iterator[Block]:
    table = joint_inclusion(subject.idata)
    table = table[table["correlation"] < _SUBSTITUTES].head(10)
    if table.empty:
        return
    yield Heading("Terms that stand in for each other")
    yield Image.of(plots.plot_joint_inclusion, subject.idata, "Correlations of terms' inclusion")
    yield Text("Such a pair can matter together, although each is doubtful alone.", "note")
    titles = {"either": "Either", "both": "Both", "independent": "Both, if unrelated"}
    columns = {name: (title, _two_places) for name, title in titles.items()}
    yield Tabular.of(
        table.set_axis(pd.Index(map(terms, table.index), dtype=object)), "Pair", columns
    )
