"""Time gpm beside whichever peers are installed, and print the ratios."""

import argparse
from importlib import import_module
from pathlib import Path

SUITES = (
    "enumeration",
    "sampling",
    "lasso",
    "families",
    "sets",
    "subsets",
    "verdict",
    "groups",
    "survival",
    "outliers",
    "scale",
    "treatment",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="holds the data sets that gpm cannot ship, such as ozone35.csv",
    )
    arguments = parser.parse_args()
    if arguments.data is not None and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    for suite in [arguments.suite] if arguments.suite else SUITES:
        print(f"\n# {suite.capitalize()}", flush=True)
        import_module(f"benchmarks.{suite}").main(arguments.data)


if __name__ == "__main__":
    main()
