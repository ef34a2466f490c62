"""The `gpm` command. A subcommand imports what it computes with only when it runs."""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gpm.cli.terminal import printable

SUBCOMMANDS = ("fit", "select", "study")


def script() -> int:
    """`main` for a process of its own, where collecting after imports and at exit is wasted."""
    gc.set_threshold(500_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
            status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more on exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        _tell("error", error)
        return 1
    except MemoryError:
        _tell("error", "out of memory")
        return 1
    except KeyboardInterrupt:
        _tell("error", "interrupted")
        return 130
    return status or 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpm", description="Variable selection and model averaging for regression."
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in SUBCOMMANDS:
        import_module(f"gpm.cli.{name}").add_parser(subparsers)
    return parser


def _tell(kind: str, message: object) -> None:
    print(printable(f"gpm: {kind}: {message}"), file=sys.stderr)
