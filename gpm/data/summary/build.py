"""The design, by the route of streamed data: moments stand for the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from gpm.basics import validate
from gpm.data import assembly
from gpm.data.design import Design
from gpm.data.statistics import Moments
from gpm.data.summary.doubts import Doubts
from gpm.data.summary.inputs import read_summary
from gpm.data.summary.roots import Root, exact_root, panel_root, rounded_root
from gpm.data.terms import Terms, column_names

_RESPONSE = "y"


@dataclass(frozen=True)
class Origin:
    """What a design keeps of the summary statistics that it came from."""

    description: str
    doubts: Doubts | None


def from_summary(
    z: Any,
    correlation: Any,
    n: int,
    names: Sequence[str] | None = None,
    *,
    always: Sequence[str] = (),
    panel_rows: int | None = None,
    own_sample: bool = False,
) -> Design:
    """Every column and the response get the mean 0 and the standard deviation 1."""
    summary, doubts = read_summary(z, correlation, n, names), None
    labels = summary.names.tolist()
    forced = assembly.forced_flags(always, labels)
    if panel_rows is not None:
        if own_sample:
            raise ValueError("the correlations are the sample's own or a panel's, but not both")
        root = panel_root(summary, validate.count("panel_rows", panel_rows, least=3))
        description = f"of {n:,} rows, worth {root.n:,} with a panel of {panel_rows:,}"
    elif (vectors := exact_root(summary)) is not None:
        root, description = Root(vectors, summary.n), "with the sample's own correlations"
    else:
        root = rounded_root(summary)
        description = "with the sample's own correlations, allowing for rounding"
    if panel_rows is None and not own_sample:
        doubts = Doubts.of(summary, root.vectors)
    assembly.refuse_few_rows(root.n, int(forced.sum()))
    p = len(labels)
    terms = Terms(tuple(labels), column_names(labels), np.ones(p, np.int64), ((),) * p, forced)
    moments = Moments(root.n, root.n, 0.0, np.zeros(p + 1), root.vectors * math.sqrt(root.n - 1))
    statistics = assembly.checked_statistics(_RESPONSE, terms, moments, normal=True)
    origin = Origin(description, doubts)
    return Design(_RESPONSE, terms, statistics, None, _refuse_new_rows, summary=origin)


def _refuse_new_rows(new: Any) -> NoReturn:
    raise ValueError(
        "a model from summary statistics cannot take rows, as it knows no means or units. Its "
        "coefficients are for a standardised response and standardised columns"
    )
