"""The report's sections on the model's fit, on its priors and on the computation."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from gpm.basics.numerals import percent, written
from gpm.families.cox.kaplan_meier import KAPLAN_MEIER
from gpm.results import outliers as light_rows
from gpm.results import plots, tables
from gpm.results.fit import stored as fit
from gpm.results.report.blocks import MOST_TABLE_ROWS, Block, Heading, Image, Printed, Tabular, Text
from gpm.results.report.subject import Subject

_FAR = 3
_PRIORS_ON_G = {
    "Robust": "a robust prior, which expects moderate effects and lets the data show large ones",
    "ZellnerSiow": "Zellner and Siow's prior, which expects moderate effects and allows large ones",
    "HyperG": "the hyper-g prior, which learns their size from the data and allows very small ones",
    "HyperGN": "the hyper-g/n prior, which learns their size from the data",
    "ScaledInvChi2": "a strict prior, which expects large effects and so is slow to admit a term",
    "FixedG": "Zellner's prior, with a spread that is fixed beforehand",
    "LocalEmpiricalBayes": "a prior whose spread each model estimates from the data",
    "BIC": "no prior of their own: they are not shrunk, and models are weighed by BIC",
}


_SHORT_NAMES = {
    "Robust": "Robust prior on the effects",
    "HyperGN": "Hyper-g/n prior on the effects",
    "ZellnerSiow": "Zellner and Siow's prior on the effects",
    "FixedG": "Zellner's prior on the effects",
    "Mukhopadhyay and Samanta": "Mukhopadhyay and Samanta's strict priors",
}


def residuals(subject: Subject) -> Iterator[Block]:
    idata = subject.idata
    yield Heading("Checks of the fit")
    if fit.GROUP not in idata.children or "residual" not in idata[fit.GROUP]:
        yield Text(
            "This result has no residuals: its data was streamed or came as summary statistics, "
            "or gpm 0.1.0 made it."
        )
        return
    table, rows = fit.residuals(idata), idata.attrs["rows"]
    yield Text(
        "A residual says how far a row lies from what the model expects, on a scale where 95% "
        "should fall between −2 and 2. If the model suits the data, the points on the left form a "
        "level band, and those on the right keep to the grey one."
    )
    yield Image.of(plots.plot_residuals, table, "Residuals against fitted and expected values")
    sizes = table["residual"].abs()
    sample = f"a sample of {len(table):,} rows" if len(table) < rows else f"the {rows:,} rows"
    note = f"Of {sample}, {np.mean(sizes < 2):.0%} fall between −2 and 2."
    if (sizes > _FAR).any():
        furthest = table["residual"].iloc[sizes.argmax()]
        note += f" The furthest is row {table.index[sizes.argmax()]}, at {furthest:.1f}."
    yield Text(note, "note")


def survival(subject: Subject) -> Iterator[Block]:
    if KAPLAN_MEIER in subject.idata.children:
        yield Heading("Survival: the model against Kaplan-Meier")
        description = "Kaplan-Meier curves by fitted risk, with the bands that the model predicts"
        yield Image.of(plots.plot_kaplan_meier, subject.idata, description)
        yield Text(
            "The rows are grouped by their fitted risk. Where a line leaves its band for long, "
            "the model misfits that group.",
            "note",
        )


def outliers(subject: Subject) -> Iterator[Block]:
    if (table := light_rows.set_aside(subject.idata)) is None:
        return
    yield Heading("Outliers")
    light = f"a weight under {light_rows.LOW_WEIGHT}, where an ordinary row has about 1."
    if table.empty:
        yield Text(f"No row has {light}", "note")
        return
    note = f"These rows have {light} Residuals are in units of the errors' scale."
    if len(table) > MOST_TABLE_ROWS:
        note += f" They are the {MOST_TABLE_ROWS} lightest of {len(table):,}."
    yield Text(note, "note")
    titles = {"residual": "Residual", "weight": "Weight", "probability": "Chance of a gross error"}
    columns = {name: (titles[name], "{:,.2f}".format) for name in table}
    yield Tabular.of(table.head(MOST_TABLE_ROWS), "Row", columns)


def priors(subject: Subject) -> Iterator[Block]:
    if subject.candidates.empty:  # All are kept for a treatment.
        return
    yield Heading("The priors, and how much they matter")
    kind = subject.idata.attrs["prior"].partition("(")[0]
    on_sizes = _PRIORS_ON_G.get(kind, "a prior that learns their size from the data")
    yield Text(f"{_on_models(subject)} The effects have {on_sizes}.")
    table = subject.sensitivity
    if table.shape[1] < 2:
        yield Text("This result has too few draws to show what other priors would give.")
        return
    named = table.set_axis(_in_words(table.columns.map(str)), axis="columns")
    yield Image.of(plots.plot_sensitivity, named, "Inclusion probabilities by prior", terms=15)
    moves = table.max(axis=1) - table.min(axis=1)
    note = f"The widest range is that of {moves.idxmax()}, at {moves.max():.2f}."
    if subject.given_sensitivity is None:
        note += " Only the prior on models is varied here, as the others need the model's data."
    if omitted := table.attrs.get("omitted"):
        note += f" Too far from this result to be judged from it: {'; '.join(_in_words(omitted))}."
    yield Text(note, "note")


def _in_words(priors: Sequence[str]) -> list[str]:
    """Priors that would get the same words keep their own names."""
    words = [
        f"About {written(float(size[1]), 2)} predictors expected"
        if (size := re.fullmatch(r"\w+\([^()]*mean_size=([\d.]+)\)", prior))
        else _SHORT_NAMES.get(re.sub(r"^(\w+)\([^()]*\)$", r"\1", prior), prior)
        for prior in priors
    ]
    return [w if words.count(w) == 1 else prior for w, prior in zip(words, priors, strict=True)]


def _on_models(subject: Subject) -> str:
    sizes = tables.model_size(subject.idata)["prior"]
    chances = subject.inclusion["prior"][~subject.inclusion["forced"]]
    if sizes.isna().any() or chances.isna().any():
        return "The prior on models is stated at the end."
    low, high = (
        percent(chance) if chance >= 0.01 else f"{written(100 * chance, 2)}%"
        for chance in (chances.min(), chances.max())
    )
    each = low if low == high else f"between {low} and {high}"
    return (
        f"Before seeing the data, the analysis gave each predictor a chance of {each} to matter, "
        f"and expected about {written(sizes @ sizes.index, 2)} of the {len(chances):,} to do so."
    )


def computation(subject: Subject) -> Iterator[Block]:
    diagnosis = subject.diagnosis
    yield Heading("The model and the computation")
    yield Printed(subject.idata.attrs["model"])
    passed = "ok" if diagnosis.rows_checked else "partial"
    yield Printed(str(diagnosis), passed if diagnosis.ok else "warning")
