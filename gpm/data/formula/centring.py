"""Centring interactions, so that a coefficient means the same with and without them.

Beside the product x·z, the coefficient of x is its slope at z = 0, and without the product it is
the average slope. Beside (x − x̄)(z − z̄) it is the average slope too. That column is x·z less a
combination of the term's ancestors: the one that would fit it best if the variables were
independent. This rule also covers factors, splines and formulas that lack some lower terms, and
it needs only the variables' means, which a stream gives in the same pass as all else.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, eye_array

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data import limits
from gpm.data.columns import Columns
from gpm.data.formula.layout import Factor, Layout, Part, Product
from gpm.data.formula.variables import Variable
from gpm.data.singular import DEPENDENT
from gpm.data.statistics import Moments, lengths_of, unit_rows
from gpm.data.terms import Terms

type Margins = dict[Variable, Floats]
"""Over the rows: a factor's count at each level, or a measure's sums and absolute sums."""

_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """X ↦ X + X @ slopes + shifts, where a column changes only by those of its ancestors."""

    slopes: csr_array
    shifts: Floats

    def apply(self, X: Floats) -> Floats:
        """Change `X` in place, and return it."""
        step = max(_BLOCK_CELLS // X.shape[1], 1)
        for start in range(0, len(X), step):
            X[start : start + step] += X[start : start + step] @ self.slopes + self.shifts
        return X

    def after(self, encode: Callable[[Any], Floats], data: Any) -> Floats:
        return self.apply(encode(data))

    def moments(self, moments: Moments) -> Moments:
        means, root = moments.means.copy(), moments.root.copy()
        means[:-1] += means[:-1] @ self.slopes + self.shifts
        root[:-1] += self.slopes.T @ root[:-1]
        return replace(moments, means=means, root=root)

    def inverse(self) -> "ColumnMap":
        """(I + S)⁻¹ = I − S + S² − …, which ends, as a chain of ancestors does."""
        identity, slopes = eye_array(len(self.shifts), format="csr"), -self.slopes
        for _ in range(limits.MOST_ORDER):
            slopes = -self.slopes @ (identity + slopes)
        return ColumnMap(slopes, -self.shifts - self.shifts @ slopes)


def margins_of(layout: Layout, terms: Terms, columns: Columns) -> Margins:
    """Those of the variables of every interaction that has parents."""
    children = (term for term, parents in zip(layout.terms, terms.parents, strict=True) if parents)
    parts = {part.variable: part for term in children for product in term for part in product}
    return {variable: _margin(part, columns) for variable, part in parts.items()}


def _margin(part: Part, columns: Columns) -> Floats:
    if isinstance(part, Factor):
        return np.bincount(part.codes(columns), minlength=len(part.levels)).astype(float)
    values = part.matrix(columns)
    with np.errstate(over="ignore"):
        return np.array([values.sum(axis=0), np.abs(values).sum(axis=0)])


def centring_of(
    layout: Layout,
    terms: Terms,
    moments: Moments,
    margins: Margins,
    kept: Flags,
    strong_heredity: bool,
) -> ColumnMap | None:
    """`kept` flags the layout's columns that `terms` and `moments` still have.

    A term that has lost columns has empty cells, over which there is no average. It is fitted by
    its ancestors on the rows themselves, provided that they are always in the model with it.
    """
    whole, blocks = replace(terms, widths=layout.widths), []
    shifts, number = np.zeros(len(terms.columns)), np.cumsum(kept) - 1
    for term in (term for term, parents in enumerate(terms.parents) if parents):
        owners = [*terms.ancestors(term), term]
        places = whole.columns_of(owners)
        sources, own = np.split(number[places[kept[places]]], [-terms.widths[term]])
        if terms.widths[term] == layout.widths[term]:
            products = [(), *(product for one in owners for product in layout.terms[one])]
            fit = _fit_if_independent(
                products, np.append(True, kept[places]), len(own), margins, moments.n
            )
        elif strong_heredity:
            fit = moments.regression(own, sources)
        else:
            continue
        fit[:, _cancels(moments, sources, own, fit[1:])] = 0
        shifts[own] = -fit[0]
        blocks.append((-fit[1:].ravel(), np.repeat(sources, len(own)), np.tile(own, len(sources))))
    if not blocks:
        return None
    slopes, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
    return ColumnMap(coo_array((slopes, (rows, columns)), shape=2 * shifts.shape).tocsr(), shifts)


def _fit_if_independent(
    products: Sequence[Product], kept: Flags, width: int, margins: Margins, n: int
) -> Floats:
    """The last `width` of the products' kept columns, regressed on the others.

    Under independence, the inner product of two columns is the product of those of their parts.
    """
    count = int(kept.sum())
    inner, scales = np.ones((count - width, count)), np.ones(count)
    for vectors in _vectors(products, margins, n):
        vectors, lengths = unit_rows(vectors[kept])
        inner *= vectors[:-width] @ vectors.T
        scales *= lengths
    fit = np.linalg.lstsq(inner[:, :-width], inner[:, -width:])[0]
    return fit * scales[-width:] / scales[:-width, None]


def _vectors(products: Sequence[Product], margins: Margins, n: int) -> Iterator[Floats]:
    """For each variable, a row for each column of the products: that variable's part in it."""
    choices = [np.indices([len(part.names) for part in product]) for product in products]
    for variable in dict.fromkeys(part.variable for product in products for part in product):
        means, blocks = margins[variable] / n, []
        one = np.sqrt(means) if means.ndim == 1 else np.eye(1, 1 + means.shape[1])[0]
        for product, choice in zip(products, choices, strict=True):
            block = np.tile(one, (choice[0].size if product else 1, 1))
            for part, chosen in zip(product, choice, strict=True):
                if part.variable == variable:
                    block = _coordinates(part, means)[chosen.ravel()]
            blocks.append(block)
        yield np.concatenate(blocks)


def _coordinates(part: Part, means: Floats) -> Floats:
    """A vector for each column. A measure's has its mean, then its size on an axis of its own."""
    if isinstance(part, Factor):
        return part.coding.T * np.sqrt(means)
    centres, sizes = means
    return np.column_stack([centres, np.diag(sizes)])


def _cancels(moments: Moments, sources: Ints, own: Ints, slopes: Floats) -> Flags:
    """Where centring would leave only rounding errors, which would pass for a column.

    A constant product stays as it is too.
    """
    left = lengths_of(moments.root[own] - slopes.T @ moments.root[sources])
    size = lengths_of(moments.root[own]) + np.abs(moments.means[own]) * moments.total_weight**0.5
    size += np.abs(slopes.T) @ lengths_of(moments.root[sources])
    return (left <= DEPENDENT * size) | ~moments.root[own].any(axis=1)
