"""What the t family makes of each row."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from scipy.special import expit

from gpm.data.design import Rows
from gpm.families.laplace.kernels.records import GROSS_SCALE
from gpm.problem import Draws

if TYPE_CHECKING:
    from gpm.families.student.family import StudentT

OUTLIERS = "outliers"
"""The group of a result that holds these figures."""
_CELLS = 4_000_000
"""Draws × rows. With more rows each is judged on fewer draws, which then differ less."""
_FEWEST_DRAWS = 10
_BLOCK_CELLS = 2**18


def judge_rows(family: "StudentT", rows: Rows, draws: Draws) -> xr.Dataset:
    """Posterior means, over the models too. `gpm.outliers` says what each is."""
    assert draws.intercept is not None
    n, total = len(rows.y), draws.g.size
    picked = np.unravel_index(
        np.linspace(0, total - 1, min(max(_CELLS // n, _FEWEST_DRAWS), total)).astype(int),
        draws.g.shape,
    )
    beta, intercept = draws.beta[picked], draws.intercept[picked]
    sigma, nu = draws.shapes["sigma"][picked], draws.shapes["nu"][picked]
    y, roots, table = rows.less_offset(), np.sqrt(rows.weights_or_ones()), np.empty((3, n))
    step = max(_BLOCK_CELLS // len(nu), 1)
    for at in (slice(start, start + step) for start in range(0, n, step)):
        standard = (y[at, None] - rows.X[at] @ beta.T - intercept) * roots[at, None] / sigma
        ordinary, gross = family.log_parts(standard, nu)
        chance, squares = expit(gross - ordinary), standard**2
        weight = (1 - chance) * (nu + 1) / (nu + squares) + chance * 2 / (GROSS_SCALE**2 + squares)
        table[:, at] = standard.mean(axis=1), weight.mean(axis=1), chance.mean(axis=1)
    columns = {"residual": table[0], "weight": table[1]}
    if family.gross:
        columns["probability"] = table[2]
    columns["label"] = _storable_labels(rows)
    return xr.Dataset(
        {name: ("row", each) for name, each in columns.items()}, {"row": np.arange(n)}
    )


def _storable_labels(rows: Rows) -> np.ndarray:
    """Numbers and plain dates stay what they are. netCDF takes the rest as text."""
    if rows.labels is None:
        return np.arange(len(rows.y))
    labels = rows.labels.to_numpy()
    return labels if labels.dtype.kind in "iufM" else np.array([*map(str, labels)], dtype=object)
