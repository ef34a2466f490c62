"""Every family and grading against the rule as the paper states it, fitting each submodel."""

import zlib
from fractions import Fraction
from itertools import compress, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpm
from gpm.by_tests import Submodel
from gpm.by_tests.lattice import Allowance, SubsetLattice

SEEDS = range(8)
GRADINGS = {
    "constant": (lambda m: m.parameters, lambda m: 0.1),
    "level by size": (lambda m: m.parameters, lambda m: 0.5 / (1 + m.dropped)),
    "coarse complexity": (lambda m: m.parameters // 3, lambda m: 0.3 / (1 + m.complexity)),
    "level by terms": (lambda m: m.parameters, lambda m: [0.9, 0.001, 0.2][scramble(m) % 3]),
    "complexity by terms": (lambda m: m.parameters + scramble(m) % 4, lambda m: 0.1),
}


def scramble(submodel):
    return zlib.crc32(str(submodel).encode())


def rss(X, y, weights):
    X, y = X * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    return np.sum((y - X @ np.linalg.lstsq(X, y)[0]) ** 2)


def check(listed, frame, formula, complexity, level, calibration, given=None, **options):
    """`listed` has each submodel's fields and its design; the last is the full model."""
    y, weights = frame["y"].to_numpy(), frame["w"].to_numpy()
    (n, k), least = listed[-1][1].shape, rss(listed[-1][1], y, weights)
    ranked, bic = [], []
    for fields, X in listed:
        size, own = X.shape[1], rss(X, y, weights)
        grade = complexity(Submodel(size, k - size, **fields))
        model = Submodel(size, k - size, **fields, complexity=grade)
        if size == k:
            p = 1.0
        elif calibration == "chi2":
            p = stats.chi2.sf((own - least) / (own / (n - size)), k - size)
        else:
            p = stats.f.sf((own - least) / (k - size) / (least / (n - k)), k - size, n - k)
        ranked.append((size < k and p < level(model), -p, model))
        bic.append((n * np.log(own / n) + size * np.log(n), model))
    ranked.sort(key=lambda row: row[:2])
    best = {model.complexity: (model, -p) for _, p, model in reversed(ranked)}
    options |= {"complexity": given or complexity, "level": level, "calibration": calibration}
    choice = gpm.select_by_tests(formula, frame, weights="w", **options)
    assert choice.model == best[min(m.complexity for rejected, _, m in ranked if not rejected)][0]
    assert choice.table["model"].tolist() == [best[grade][0] for grade in sorted(best)]
    np.testing.assert_allclose(choice.table["p_value"], [best[d][1] for d in sorted(best)], 1e-6)
    assert choice.criteria["bic"] == min(bic, key=lambda row: row[0])[1]


def noisy(rng, mean, **columns):
    weights = rng.uniform(0.2, 3, len(mean))
    return pd.DataFrame(
        {"y": mean + rng.normal(size=len(mean)) / weights**0.5, "w": weights} | columns
    )


@pytest.mark.parametrize("grading", GRADINGS)
@pytest.mark.parametrize("heredity", ["strong", "weak", "none"])
@pytest.mark.parametrize("seed", range(4))
def test_subsets(grading, heredity, seed):
    rng, n = np.random.default_rng(seed), 60
    a, b, c, d = rng.normal(size=(4, n)) + rng.normal(size=n)
    f = rng.permutation(n) % 4
    dummies = np.eye(4)[f, 1:]
    blocks = {"a": a, "b": b, "c": c, "d": d, "f": dummies, "a:b": a * b, "b:c": b * c}
    frame = noisy(rng, 0.5 * (a * b + c + (f == 1)), a=a, b=b, c=c, d=d, f=np.array([*"pqrs"])[f])
    always, free_intercept = ["c"] * (seed % 2), seed >= 2
    needs = {"strong": all, "weak": any, "none": lambda _: True}[heredity]
    family = []
    for intercept, *flags in product([False] * free_intercept + [True], *[[0, 1]] * 7):
        terms = tuple(compress(blocks, flags))
        if {*always} <= {*terms} and all(needs([p in terms for p in t.split(":")]) for t in terms):
            X = np.column_stack([np.ones((n, int(intercept))), *(blocks[t] for t in terms)])
            family.append(({"terms": terms, "intercept": intercept}, X))
    options = {"family": gpm.Subsets(free_intercept), "always": always, "heredity": heredity}
    formula = "y ~ a + b + c + d + f + a:b + b:c"
    check(family, frame, formula, *GRADINGS[grading], ["exact", "chi2"][seed % 3 == 0], **options)


@pytest.mark.parametrize("seed", range(60))
def test_branch_and_bound_finds_the_least_of_every_size(seed):
    rng = np.random.default_rng(seed)
    widths = rng.choice([[1], [1, 1, 2, 5], [1, 3, 3]][seed % 3], rng.integers(1, 13))
    parents = tuple(
        tuple(np.flatnonzero(rng.random(term) < 0.2 * (seed % 2)).tolist())
        for term in range(len(widths))
    )
    m = widths.sum()
    X = rng.normal(size=(m + 3, m)) + rng.uniform(0, 3) * rng.normal(size=(m + 3, 1))
    y = X @ (rng.normal(size=m) * (rng.random(m) < 0.3)) + rng.normal(size=m + 3)
    basis, triangle = np.linalg.qr(X)
    lattice = SubsetLattice(triangle, y @ basis, widths, parents, weak=seed % 4 == 1)
    subsets = lattice.subsets(2**12)
    sizes, excess = subsets @ widths, lattice.excess(subsets)
    best = [np.where(sizes == size, excess, np.inf).argmin() for size in np.unique(sizes)]
    found, found_excess, _ = lattice.best_of_each_size(Allowance())
    np.testing.assert_array_equal(found, subsets[best])
    np.testing.assert_allclose(found_excess, excess[best], rtol=1e-9)


@pytest.mark.parametrize("grading", ["parameters", "degree", "degree-then-parameters"])
@pytest.mark.parametrize("seed", SEEDS)
def test_polynomials(grading, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 2, 40)
    frame = noisy(rng, np.polyval(rng.normal(size=4) * (rng.random(4) < 0.5), x), x=x)
    family = []
    for flags in product([False, True], repeat=5):
        powers = np.flatnonzero(flags)
        terms = tuple(compress(["x", "x^2", "x^3", "x^4"], flags[1:]))
        fields = {"terms": terms, "intercept": flags[0], "degree": max(powers, default=-1)}
        family.append((fields, x[:, None] ** powers))
    complexity = {
        "parameters": lambda m: m.parameters,
        "degree": lambda m: m.degree + 1,
        "degree-then-parameters": lambda m: (m.degree + 1) * m.degree // 2 + m.parameters,
    }[grading]
    options = {"given": grading, "family": gpm.Polynomials(4, select_intercept=True)}
    check(family, frame, "y ~ x", complexity, lambda m: 0.05, "exact", **options)


@pytest.mark.parametrize("grading", GRADINGS)
@pytest.mark.parametrize("seed", range(4))
def test_matrices(grading, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(30), rng.normal(size=(30, 3))])
    matrices = {f"m{i}": rng.normal(size=(4, size)) for i, size in enumerate([1, 1, 2, 2, 3, 3])}
    frame = noisy(rng, X @ matrices["m2"].sum(axis=1) / 2, a=X[:, 1], b=X[:, 2], c=X[:, 3])
    family = [
        ({"terms": ("a", "b", "c"), "intercept": True, "name": name}, X @ matrix)
        for name, matrix in (matrices | {"full": np.eye(4)}).items()
    ]
    options = {"family": gpm.Matrices(matrices)}
    check(family, frame, "y ~ a + b + c", *GRADINGS[grading], "chi2", **options)


def partitions(levels):
    if not levels:
        yield []
        return
    for rest in partitions(levels[:-1]):
        for place in range(len(rest)):
            yield [*rest[:place], (*rest[place], levels[-1]), *rest[place + 1 :]]
        yield [*rest, (levels[-1],)]


@pytest.mark.parametrize("grading", GRADINGS)
@pytest.mark.parametrize("seed", SEEDS)
def test_partitions_with_very_unequal_groups(grading, seed):
    rng, levels = np.random.default_rng(seed), [*"abcdef"]
    codes = np.repeat(np.arange(6), rng.permutation([1, 1, 2, 5, 20, 60]))
    group = np.array(levels)[codes]
    frame = noisy(rng, rng.normal(size=6)[codes], group=group)
    family = [
        (
            {"terms": tuple(map(" = ".join, blocks)), "intercept": True, "blocks": tuple(blocks)},
            np.column_stack([np.isin(group, block) for block in blocks]),
        )
        for blocks in partitions(levels)
    ]
    check(family, frame, "y ~ group", *GRADINGS[grading], "exact", family=gpm.Partitions())


def rational_rss(columns, y):
    vectors = [[Fraction(value) for value in vector] for vector in [*columns, y]]
    gram = [[sum(map(Fraction.__mul__, u, v)) for v in vectors] for u in vectors]
    while len(gram) > 1:
        top = gram[0]
        gram = [
            [x - row[0] * t / top[0] for x, t in zip(row, top, strict=True)][1:] for row in gram[1:]
        ]
    return float(gram[0][0])


def assert_statistics_are_exact(choice, columns, y, tolerance):
    least = rational_rss(columns.values(), y)
    for row in choice.table.itertuples():
        own = rational_rss([columns[t] for t in ("1",) * row.model.intercept + row.model.terms], y)
        expected = (own - least) / (own / (len(y) - row.parameters))
        assert row.statistic == pytest.approx(expected, rel=tolerance, abs=tolerance)


@pytest.mark.parametrize(("origin", "degree"), [(1990, 8), (0, 12), (10**9, 5), (-15, 10)])
def test_raw_powers_agree_with_rational_arithmetic(origin, degree):
    x = range(origin, origin + 30)
    y = np.sin(np.arange(30) / 4) + np.random.default_rng(0).normal(size=30) / 20
    columns = {"1": [1] * 30, "x": x} | {f"x^{j}": [v**j for v in x] for j in range(2, degree + 1)}
    for complexity in ["parameters", "degree"]:
        options = {"family": gpm.Polynomials(degree, True), "complexity": complexity}
        choice = gpm.select_by_tests("y ~ x", pd.DataFrame({"x": x, "y": y}), **options)
        assert_statistics_are_exact(choice, columns, y, 1e-6)


def test_branch_and_bound_where_a_gram_matrix_would_be_singular():
    x = np.linspace(0, 1, 40)
    frame = pd.DataFrame({f"x{j}": x**j * 10.0 ** (2 * j - 9) for j in range(1, 11)})
    columns = {"1": np.ones(40), **frame}
    frame["y"] = np.sin(6 * x) + np.random.default_rng(0).normal(size=40) / 1e4
    choice = gpm.select_by_tests("y ~ .", frame)
    assert_statistics_are_exact(choice, columns, frame["y"], 1e-5)
    listed = gpm.select_by_tests("y ~ .", frame, complexity=lambda m: len(m.terms) + 1)
    assert choice.table["model"].tolist() == listed.table["model"].tolist()
