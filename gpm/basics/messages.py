"""What gpm tells the user while it works: log lines and progress bars, on standard error."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class _UntilConfigured(logging.StreamHandler):
    """Prints until the program sets up logging of its own, which then gets each message."""

    def emit(self, record: logging.LogRecord) -> None:
        if not (log.propagate and logging.root.handlers):
            super().emit(record)


log = logging.getLogger("gpm")
if not logging.root.handlers:
    log.setLevel(log.level or logging.INFO)
    log.addHandler(_UntilConfigured())


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, and count those past the first few."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


@contextmanager
def progress(label: str, total: float | None, show: bool) -> Iterator[Callable[..., None]]:
    """Show a bar with the time left, and yield the function that advances it.

    That function also takes a new `total` or `description`.
    """
    if not show:
        yield lambda amount, **changes: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    # In a notebook, rich can draw only through ipywidgets, and would warn at each bar.
    visible = bool(find_spec("ipywidgets")) if console.is_jupyter else console.is_terminal
    with Progress(console=console, transient=True, disable=not visible) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount, **changes: bar.update(task, advance=amount, **changes)
