"""Pooling groups by size, so that the work for a model does not grow with their number."""

from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy.sparse import block_diag, eye_array

from gpm.basics.arrays import Floats
from gpm.families.grouped.kernels.records import Classes

_PANEL = 2.0
_MOST_IN_A_PANEL = 14
"""1/(λ + 1/m) has no pole within π of a real log m, so these interpolate it to 1e-11."""


def classes_of(sizes: Floats) -> Classes:
    """Groups of equal size make a class. Where sizes are too many, a few stand for them all."""
    distinct, kind = np.unique(sizes, return_inverse=True)
    panels = np.log(distinct / distinct[0]) // _PANEL
    parts = np.split(distinct, np.flatnonzero(np.diff(panels)) + 1)
    nodes, blocks = zip(*map(_interpolated, parts), strict=True)
    shares = block_diag(blocks, format="csr")[kind].tocsc()
    starts, members = shares.indptr.astype(np.int64), shares.indices.astype(np.int64)
    return Classes(1 / np.concatenate(nodes), starts, members, shares.data)


def _interpolated(sizes: Floats) -> tuple[Floats, Floats]:
    """Some sizes, and the weights (size, node) that interpolate between them."""
    if len(sizes) <= _MOST_IN_A_PANEL:
        return sizes, eye_array(len(sizes))
    nodes, degree = chebpts1(_MOST_IN_A_PANEL), _MOST_IN_A_PANEL - 1
    places = np.log(sizes / sizes[0]) / _PANEL * 2 - 1
    weights: Any = chebvander(places, degree) @ np.linalg.inv(chebvander(nodes, degree))
    return sizes[0] * np.exp((nodes + 1) / 2 * _PANEL), weights


def count_groups(classes: Classes) -> Floats:
    """How many groups each class stands for."""
    return np.add.reduceat(classes.shares, classes.starts[:-1])


def products_of(within: Floats, means: Floats, classes: Classes) -> Floats:
    """All inner products as (row, row, 1 + class): within the groups, and then in each class."""
    products = np.empty((len(within), len(within), len(classes.starts)))
    products[..., 0] = within @ within.T
    for r, (start, stop) in enumerate(zip(classes.starts, classes.starts[1:], strict=False)):
        own = means[:, classes.members[start:stop]]
        products[..., 1 + r] = own * classes.shares[start:stop] @ own.T
    return products
