"""Names and values written so that advice in a message works as typed."""

import json
import re
import shlex
from collections.abc import Sequence
from keyword import iskeyword

MOST_NAMES = 12


def quoted(name: str) -> str:
    """A column's name as it is written in a formula, whatever characters it has."""
    return "`" + re.sub(r"([\\`])", r"\\\1", name) + "`"


def written(name: str) -> str:
    """A column's name for a formula, in backticks only if it needs them."""
    return name if name.isidentifier() and not iskeyword(name) else quoted(name)


def literal(level: object) -> str:
    return json.dumps(level, ensure_ascii=False) if isinstance(level, str) else str(level)


def excluded(names: Sequence[str]) -> str:
    """The two ways to leave columns out."""
    names = names[:MOST_NAMES]
    return f"~ {' - '.join(['.', *map(written, names)])}, or --exclude {shlex.join(names)}"


def as_factor(name: str) -> str:
    return f"If it is a factor, write C({written(name)}), or pass --as-text {shlex.quote(name)}"


def one_message(faults: Sequence[str]) -> str:
    if len(faults) == 1:
        return faults[0]
    rest = [f"and {len(faults) - MOST_NAMES:,} more"] if len(faults) > MOST_NAMES else []
    return "\n- ".join([f"the data has {len(faults):,} faults:", *faults[:MOST_NAMES], *rest])
