"""A look at the columns that a formula uses: how to read their text, and all of their faults."""

import ast
from collections.abc import Mapping

import numpy as np
import pandas as pd

from gpm.data import limits
from gpm.data.columns import Columns, native
from gpm.data.formula import factors
from gpm.data.formula.syntax import Formula, inputs_of
from gpm.data.text.cells import Cells, Conventions, Reading, is_text
from gpm.data.text.readings import bands_of, measure_of, tell
from gpm.data.text.spellings import spellings_of


def text_columns(formula: Formula, frame: pd.DataFrame) -> list[str]:
    """Those that the formula does not declare to be text, as by C(name) or name.str."""
    declared = [
        variable
        for variable in formula.variables
        if variable is formula.group
        or any(mark in (variable.code or "") for mark in ("C(", ".str"))
    ]
    used = set(inputs_of(formula.variables)).difference(inputs_of(declared))
    kinds = zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)
    names = [name for name, dtype in kinds if dtype.kind in "OU" and name in used]
    return [name for name in names if frame[name].ndim == 1 and is_text(native(frame[name]))]


def readings_of(
    formula: Formula, columns: Mapping[str, Cells], rows: int, known_faults: Mapping[str, str]
) -> tuple[dict[str, Reading], list[str]]:
    """How to read the columns of text, which is logged, and the faults that were found in them."""
    bare = {variable.name for variable in formula.predictors if variable.code is None}
    mentioned = _texts_in(formula)
    readings: dict[str, Reading] = {}
    faults = []
    for name, cells in columns.items():
        if name in known_faults:
            faults.append(known_faults[name])
            continue
        try:
            is_compared = cells.texts.isin(mentioned).any()
            is_outcome = name == formula.name and len(cells.texts) == 2
            reading = None if is_compared or is_outcome else measure_of(name, cells, Conventions())
            if reading is None and name in bare:
                factors.refuse_identifier(name, len(cells.texts), rows, declared=False)
            if reading is None and len(cells.texts) <= limits.MOST_DISTINCT_TEXTS:
                reading = spellings_of(cells, mentioned) or (
                    bands_of(cells) if name in bare else None
                )
        except ValueError as error:
            faults.append(str(error))
        else:
            readings |= {name: reading} if reading else {}
    if not faults:
        tell([reading.told(name) for name, reading in readings.items()])
    return readings, faults


def _texts_in(formula: Formula) -> list[str]:
    trees = (ast.parse(variable.code) for variable in formula.variables if variable.code)
    constants = (
        node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)
    )
    return [node.value for node in constants if isinstance(node.value, str)]


def infinite_values(formula: Formula, columns: Columns) -> list[str]:
    """In the columns that are used as they are. An expression may make something of infinity."""
    infinite = np.isinf(columns.matrix)
    if not infinite.any():
        return []
    infinite[columns.incomplete()] = False
    spoiled = infinite.any(axis=0)
    return [
        f"{one.name!r} is infinite in row {columns.rows[infinite[:, place].argmax()]}"
        for one in formula.variables
        if one.code is None and one is not formula.group
        if (place := columns.places.get(one.name)) is not None and spoiled[place]
    ]
