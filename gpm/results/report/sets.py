"""The report's section on signals that correlated terms share."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from gpm.basics.numerals import percent
from gpm.results import plots
from gpm.results.report.blocks import (
    MOST_TABLE_ROWS,
    Block,
    Columns,
    Heading,
    Image,
    Tabular,
    Text,
    terms,
)
from gpm.results.report.subject import Subject


def shared(subject: Subject) -> Iterator[Block]:
    if not (sets := subject.shared_sets[:MOST_TABLE_ROWS]):
        return
    yield Heading("Predictors that share a signal")
    yield Text(
        "The predictors of a set can stand in for each other, so each one alone understates the "
        "evidence. Judge the set: at least one of its members matters."
    )
    yield Image.of(plots.plot_credible_sets, subject.idata, "The credible sets along the design")
    table = pd.DataFrame(sets, index=[f"One of {len(each.terms):,}" for each in sets])
    columns: Columns = {
        "probability": ("Probability", percent),
        "terms": ("Most probable first", terms),
    }
    yield replace(Tabular.of(table, "Set", columns), wordy=2)
