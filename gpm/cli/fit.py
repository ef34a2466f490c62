"""`gpm fit`: from a file to inclusion probabilities."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gpm
from gpm.cli import families, findings, priors
from gpm.cli.inputs import (
    add_data_arguments,
    add_heredity_argument,
    formula_of,
    read_data,
    read_file,
)
from gpm.cli.terminal import show, show_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from gpm.model import Model

_ENGINES = {"auto": "fit", "enumerate": "enumerate", "sample": "sample"}
_OUTPUTS = ("save", "table", "predictions", "report", *families.OUTPUTS)


def add_parser(subparsers: Any) -> None:
    summary = "find the probability that each term belongs in the model"
    parser = subparsers.add_parser("fit", help=summary, description=f"{summary.capitalize()}.")
    add_data_arguments(parser)
    parser.add_argument(
        "--family",
        metavar="NAME",
        help="gaussian, bernoulli, binomial, poisson, negativebinomial, gamma, cox, t, or t:4 for "
        "4 degrees of freedom (default: by the form of the response)",
    )
    parser.add_argument(
        "--treatment",
        metavar="TERM",
        nargs="+",
        action="extend",
        help="a term whose effect you want: every model has it, and its possible confounders",
    )

    group = parser.add_argument_group(
        "priors", "Parameters follow a colon: hyper-g:4, scaled-inv-chi2:nu=p, beta-binomial:1,5."
    )
    add = group.add_argument
    add("--prior", metavar="NAME", help=f"on g: {', '.join(priors.ON_G)}")
    add("--model-prior", metavar="NAME", help=f"on models: {', '.join(priors.ON_MODELS)}")
    add("--max-size", metavar="N", type=int, help="the most terms that a model may choose")
    add_heredity_argument(group)

    add = parser.add_argument_group("computing").add_argument
    add("--engine", choices=_ENGINES, default="auto", help="auto enumerates if that takes seconds")
    add("--budget", metavar="N", type=int, help="let auto sample for up to N default runs")
    add("--seed", metavar="N", type=int, help="makes the run repeatable")
    add("--cores", metavar="N", type=int, help="the most cores to use")

    add = parser.add_argument_group("output").add_argument
    findings.add_arguments(add)
    add("--table", metavar="OUT.csv", help="write the table of all terms and levels")
    add("--predict", metavar="NEW.csv", help="predict these rows, with 90%% intervals")
    add("--predictions", metavar="OUT.csv", help="write the predictions instead of printing them")
    add("--save", metavar="RESULT.nc", help="write the result, for gpm.load")
    add("--report", metavar="REPORT.html", help="write one page with tables and plots")
    families.add_arguments(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    model = _model(arguments)
    findings.check(model, arguments)
    new = None if arguments.predict is None else _new_rows(model, arguments)
    families.check(model, new, arguments)
    idata = _fit(model, arguments)
    found = findings.Findings(model, idata, arguments)
    try:
        _write(found, arguments)
        predictions = None if new is None else _predict(model, idata, new, arguments)
    finally:
        findings.show_findings(found)
    if predictions is not None and arguments.predictions is None:
        about = "the probability" if model.family.usual_interval == "mean" else "a new observation"
        if model.family.name == "cox":
            about = "the hazard relative to the average row's"
        show(f"\nPredictions, with 90% intervals for {about}:")
        show_table(predictions.reset_index(), digits=6)
    if new is not None:
        families.give_curves(model, idata, new, arguments)


def _check(arguments: argparse.Namespace) -> None:
    from gpm.basics import validate
    from gpm.cli.outputs import check_outputs

    for option, least in {"seed": 0, "cores": 1, "budget": 1, "top": 1}.items():
        if (value := getattr(arguments, option)) is not None:
            validate.count(f"--{option}", value, least)
    if arguments.budget is not None and arguments.engine != "auto":
        raise ValueError("--budget goes with --engine auto only")
    if arguments.predictions is not None and arguments.predict is None:
        raise ValueError("--predictions needs --predict, with the file of new rows")
    outputs = {f"--{option}": families.value_of(option, arguments) for option in _OUTPUTS}
    check_outputs(outputs, [arguments.file, arguments.predict])


def _model(arguments: argparse.Namespace) -> "Model":
    from gpm.data.files import needs_streaming

    path = Path(arguments.file).expanduser()
    return gpm.Model(
        prior=priors.prior_of("--prior", arguments.prior, priors.ON_G),
        model_prior=priors.prior_of("--model-prior", arguments.model_prior, priors.ON_MODELS),
        family=families.family_of(arguments.family),
        formula=formula_of(arguments),
        data=path if needs_streaming(path) else read_data(arguments),
        always=arguments.always,
        treatment=arguments.treatment,
        weights=arguments.weights,
        max_size=arguments.max_size,
        heredity=arguments.heredity,
        drop_missing=arguments.drop_missing,
    )


def _new_rows(model: "Model", arguments: argparse.Namespace) -> "pd.DataFrame":
    """Read the rows to predict, and find their faults before the time for fitting is spent."""
    from gpm.data.assembly import checked_weights, row_values

    new = read_file(arguments.predict, arguments)
    try:
        model.design.new_rows(new)
        if _precisions(model, arguments) is not None:
            if arguments.weights not in new:
                raise ValueError(f"intervals need the weights column {arguments.weights!r}")
            known = new[arguments.weights].dropna()
            checked_weights(row_values(arguments.weights, known, known.index), known.index)
    except ValueError as error:
        raise ValueError(f"in {arguments.predict}: {error}") from None
    return new


def _precisions(model: "Model", arguments: argparse.Namespace) -> str | None:
    """The column of weights that new rows need too."""
    return None if model.family.weights_count_rows else arguments.weights


def _fit(model: "Model", arguments: argparse.Namespace) -> "xr.DataTree":
    options = {
        "random_seed": arguments.seed,
        "cores": arguments.cores,
        "progressbar": sys.stderr.isatty(),
    }
    if arguments.budget is not None:
        options["budget"] = arguments.budget
    if arguments.engine == "auto":
        options["log_verdict"] = False  # it is printed below the table
    # PyMC draws its progress bar on standard output.
    with redirect_stdout(sys.stderr):
        return getattr(model, _ENGINES[arguments.engine])(**options)


def _write(found: findings.Findings, arguments: argparse.Namespace) -> None:
    from gpm.cli.outputs import write_csv

    if arguments.save is not None:
        gpm.save(found.idata, arguments.save)
    if arguments.table is not None:
        write_csv(found.table.set_index("term"), arguments.table)
    families.write_outliers(found.idata, arguments)
    if arguments.report is not None:
        sensitivity = gpm.prior_sensitivity(found.model, idata=found.idata)
        gpm.write_report(found.idata, arguments.report, sensitivity=sensitivity)


def _predict(
    model: "Model", idata: "xr.DataTree", new: "pd.DataFrame", arguments: argparse.Namespace
) -> "pd.DataFrame":
    from gpm.cli.outputs import write_csv

    predictions = model.predict(idata, new, weights=_precisions(model, arguments))
    predictions.index = new.index.to_flat_index().rename("row")
    if arguments.predictions is not None:
        write_csv(predictions, arguments.predictions)
    return predictions
