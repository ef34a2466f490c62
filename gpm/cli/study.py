"""`gpm study`: rerun an experiment."""

import argparse
from typing import Any

from gpm.cli.terminal import show, show_table
from gpm.studies import STUDIES, run_study


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "study",
        help="rerun an experiment from the papers",
        description="Rerun an experiment. The same command resumes an interrupted run.",
        epilog="studies:\n"
        + "\n".join(f"  {name:<15}{about}" for name, (_, about) in STUDIES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("name", choices=STUDIES, metavar="NAME", help="one of the studies below")
    add("--results", metavar="FILE", help="where tasks are kept (default: NAME[-quick].jsonl)")
    add("--quick", action="store_true", help="run a few small cases, twice each")
    add("--replications", type=int, metavar="N", help="of each case (default: the study's own)")
    add("--seed", type=int, default=0, metavar="N", help="of the simulated data (default: 0)")
    add("--cores", type=int, metavar="N", help="worker processes (default: one for each core)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    stem = f"{arguments.name}-quick" if arguments.quick else arguments.name
    path = arguments.results or f"{stem}.jsonl"
    outcome = run_study(
        arguments.name,
        path,
        replications=arguments.replications,
        quick=arguments.quick,
        random_seed=arguments.seed,
        cores=arguments.cores,
    )
    show_table(outcome.table)
    show(f"\nThe tasks took {outcome.cpu_seconds:,.1f} CPU seconds in all, and are kept in {path}.")
