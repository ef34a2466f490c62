"""Runs a study: independent seeded tasks, whose results are appended to a file as they finish."""

import hashlib
import itertools
import json
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics import validate
from gpm.basics.files import writable
from gpm.basics.messages import progress
from gpm.studies.journal import Journal
from gpm.studies.pool import as_finished

type Case = dict[str, Any]
type Row = dict[str, Any]


@dataclass(frozen=True)
class Study:
    """An experiment. Cases and rows hold only numbers and text."""

    name: str
    measure: Callable[..., list[Row]]
    """One replication, as `measure(rng, **case)`. A module-level function, for other processes."""
    summarize: Callable[[pd.DataFrame], pd.DataFrame]
    """From the measured rows, each with its case and `replication`, to the table of results."""
    cases: Sequence[Case]
    replications: int
    quick_cases: Sequence[Case]
    """What quick mode runs instead, twice each."""


@dataclass(frozen=True, eq=False)
class Outcome:
    table: pd.DataFrame
    rows: pd.DataFrame
    cpu_seconds: float
    """Summed over the tasks, those of earlier runs included."""


def run(
    study: Study,
    path: str | os.PathLike[str],
    *,
    replications: int | None = None,
    quick: bool = False,
    random_seed: int = 0,
    cores: int | None = 1,
    client: Any = None,
    progressbar: bool = True,
) -> Outcome:
    """Do the tasks that the file at `path` lacks, and summarize.

    A task's random numbers depend on the seed, its case and its replication alone. So the results
    are the same on any `cores`, on a dask.distributed `client`, and after any interruption, and a
    finished study can be given more `replications`. Several `cores`, or None for all, start
    processes, so a script needs the usual `if __name__ == "__main__"` guard.
    """
    cases = list(study.quick_cases if quick else study.cases)
    if replications is None:
        replications = min(2, study.replications) if quick else study.replications
    seed = validate.count("random_seed", random_seed, least=0)
    count = validate.count("replications", replications)
    # Case by case, so that tasks in a row share their tables of Bayes factors.
    keys = list(itertools.product(range(len(cases)), range(count)))
    settings = {"study": study.name, "version": version("pymc-gpm"), "seed": seed, "cases": cases}
    journal = Journal(writable(path), settings)
    done = {(each["case"], each["replication"]): each for each in journal.resume()}
    missing = [key for key in keys if key not in done]
    work = partial(_perform, study.measure, cases, seed)
    with progress(study.name, len(missing), progressbar) as advance:
        for record in as_finished(work, missing, cores, client):
            journal.append(record)
            done[record["case"], record["replication"]] = record
            advance(1)
    rows = pd.DataFrame(
        {**cases[case], "replication": replication, **row}
        for case, replication in keys
        for row in done[case, replication]["rows"]
    )
    return Outcome(study.summarize(rows), rows, sum(done[key]["cpu_seconds"] for key in keys))


def grid(**values: Sequence[Any]) -> list[Case]:
    """A case for each combination of the values."""
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


def means(rows: pd.DataFrame, by: list[str], *columns: str) -> pd.DataFrame:
    """Each column's mean in each group, and beside it the standard error, as `<column>_se`."""
    groups, kinds = rows.groupby(by, sort=False), {"": "mean", "_se": "sem"}
    named = {name + ending: (name, kind) for name in columns for ending, kind in kinds.items()}
    return groups.agg(**named).reset_index()


class _Meter:
    """Shares out a process's CPU time, that of an engine's own threads too, counting none twice."""

    def __init__(self) -> None:
        self._lock, self._charged = threading.Lock(), 0.0

    def charge(self, start: float) -> float:
        with self._lock:
            since, self._charged = max(start, self._charged), time.process_time()
            return self._charged - since


_METER = _Meter()


def _perform(
    measure: Callable[..., list[Row]], cases: list[Case], seed: int, key: tuple[int, int]
) -> dict[str, Any]:
    case, replication = key
    digest = hashlib.sha256(json.dumps(cases[case], sort_keys=True).encode()).digest()
    rng = np.random.default_rng([int.from_bytes(digest), replication, seed])
    start = time.process_time()
    rows = measure(rng, **cases[case])
    seconds = _METER.charge(start)
    return {"case": case, "replication": replication, "cpu_seconds": seconds, "rows": rows}
