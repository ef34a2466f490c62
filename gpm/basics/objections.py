"""Reasons not to rely on a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Objection:
    kind: str
    """A short name for programs to test, such as "outliers"."""
    text: str
    """Whole sentences that name the cause and say what to do."""
