"""`gpm select`: the simplest submodel that a test does not reject."""

import argparse
from typing import TYPE_CHECKING, Any

from gpm.cli.inputs import add_data_arguments, add_heredity_argument, formula_of, read_data
from gpm.cli.terminal import show

if TYPE_CHECKING:
    from gpm.by_tests.hypotheses import Hypotheses


def add_parser(subparsers: Any) -> None:
    summary = "choose the simplest submodel that a test does not reject"
    parser = subparsers.add_parser("select", help=summary, description=f"{summary.capitalize()}.")
    add_data_arguments(parser)

    submodels = parser.add_argument_group("submodels (default: all subsets of the terms)")
    add = submodels.add_mutually_exclusive_group().add_argument
    add("--polynomial", metavar="DEGREE", type=int, help="subsets of the one predictor's powers")
    add("--partitions", action="store_true", help="which levels of the one factor share a mean")
    add = submodels.add_argument
    add("--select-intercept", action="store_true", help="let the intercept be dropped too")
    add_heredity_argument(submodels)
    add("--max-seconds", type=float, default=30, help="of a search for subsets (default: 30)")

    add = parser.add_argument_group("the rule").add_argument
    add("--level", type=float, default=0.05, help="of each test (default: 0.05)")
    add(
        "--calibration",
        choices=["exact", "chi2"],
        default="exact",
        help="exact under normal errors (default), or the large-sample limit",
    )
    add(
        "--complexity",
        choices=["parameters", "degree", "degree-then-parameters"],
        default="parameters",
        help="what counts as simple (default: parameters); the others are for polynomials",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from gpm.by_tests import select_by_tests

    choice = select_by_tests(
        formula_of(arguments),
        read_data(arguments),
        family=_family(arguments),
        level=arguments.level,
        complexity=arguments.complexity,
        calibration=arguments.calibration,
        always=arguments.always,
        weights=arguments.weights,
        heredity=arguments.heredity,
        drop_missing=arguments.drop_missing,
        max_seconds=arguments.max_seconds,
    )
    show(choice)


def _family(arguments: argparse.Namespace) -> "Hypotheses":
    from gpm.by_tests import Partitions, Polynomials, Subsets

    if arguments.polynomial is not None:
        return Polynomials(arguments.polynomial, arguments.select_intercept)
    if not arguments.partitions:
        return Subsets(arguments.select_intercept)
    if arguments.select_intercept:
        raise ValueError("--select-intercept does not go with --partitions, which fits group means")
    return Partitions()
