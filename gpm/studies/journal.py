"""A study's file: a line of JSON with the settings, and then one for each finished task."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpm.basics.files import replacing
from gpm.basics.messages import listed


@dataclass(frozen=True)
class Journal:
    path: Path
    settings: dict[str, Any]

    def resume(self) -> list[dict[str, Any]]:
        """The finished tasks. Starts the file, or cuts off a line that a kill left unfinished."""
        if not self.path.exists() or not self.path.stat().st_size:
            with replacing(self.path) as draft:
                draft.write_bytes(_line(self.settings))
        with self.path.open("rb") as file:
            self._check(file.readline(2**24))
            lines = file.readlines()
            size = file.tell()
        torn = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        records = [self._record(line, number) for number, line in enumerate(lines, start=2)]
        if torn:
            os.truncate(self.path, size - len(torn))
        return records

    def append(self, record: dict[str, Any]) -> None:
        with self.path.open("ab") as file:
            file.write(_line(record))

    def _check(self, line: bytes) -> None:
        found, wanted = _parsed(line), _parsed(_line(self.settings))
        if found.keys() != wanted.keys():
            raise ValueError(f"{self.path} is not a study's file. Choose another path")
        if others := [name for name in wanted if found[name] != wanted[name]]:
            raise ValueError(
                f"{self.path} holds results for other settings: it differs in {listed(others)}. "
                "Choose another path"
            )

    def _record(self, line: bytes, number: int) -> dict[str, Any]:
        if "rows" not in (record := _parsed(line)):
            raise ValueError(f"line {number} of {self.path} is damaged. Delete it to redo its task")
        return record


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, default=lambda scalar: scalar.item()).encode() + b"\n"


def _parsed(line: bytes) -> dict[str, Any]:
    """The object on a line, which is empty if there is none."""
    try:
        found = json.loads(line)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
