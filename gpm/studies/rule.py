"""Tables 1 to 3 of Liebscher (2012): how often the rule, BIC and HQIC miss the true cubic.

The printed rates come out under these readings, which differ from the text or are not in it:
x_i = (i − 1)/(n − 1); t(3) errors are scaled to the variance σ²; the levels at n = 100 go by the
number of dropped parameters; and both criteria use S/(n − l), HQIC with the penalty 3 l log log n.
"""

import itertools
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from gpm.basics.arrays import Floats, Ints
from gpm.by_tests.full import excess_of
from gpm.by_tests.rule import Rule
from gpm.studies.fitting import noise
from gpm.studies.runner import Case, Row, Study, means

_SIGMA = 0.2
_DATA_SETS = 10_000
"""In one replication of the study."""
_COEFFICIENTS = ["b1", "b2", "b3", "b4"]
_METHODS = ["rule", "bic", "hqic"]
_SUBSETS = np.array(list(itertools.product([False, True], repeat=4)))
_SIZES = _SUBSETS.sum(axis=1)


@cache
def _printed() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("rule.csv"))


def _measure(rng: np.random.Generator, n: int, errors: str) -> list[Row]:
    """Percentages of wrong choices, for each printed β with these errors. All share the noise."""
    basis, triangle = np.linalg.qr(np.vander(np.linspace(0, 1, n), 4, increasing=True))
    drawn = _SIGMA * noise(errors, _DATA_SETS * n, rng).reshape(-1, n)
    along = drawn @ basis
    rss = np.einsum("ij,ij->i", drawn, drawn) - np.einsum("ij,ij->i", along, along)
    levels = 0.018 + 0.002 * (4 - _SIZES) if n == 100 else np.full(len(_SIZES), 0.01)
    rule = Rule(n, 4, _SIZES, _SIZES, levels, "chi2")

    def rates(beta: Floats) -> Row:
        responses = along + triangle @ beta
        excess = np.column_stack([excess_of(triangle[:, subset], responses) for subset in _SUBSETS])
        wrong = np.any((beta != 0) != _SUBSETS, axis=1)
        found = [100 * float(wrong[chosen].mean()) for chosen in _choices(rule, excess, rss)]
        return dict(zip(_COEFFICIENTS + _METHODS, beta.tolist() + found, strict=True))

    settings = _printed()[(_printed()["n"] == n) & (_printed()["errors"] == errors)]
    return [rates(beta) for beta in settings[_COEFFICIENTS].to_numpy()]


def _choices(rule: Rule, excess: Floats, rss: Floats) -> list[Ints]:
    n = rule.n
    misfit = n * np.log((rss[:, None] + excess) / (n - _SIZES))
    prices = np.log(n), 3 * np.log(np.log(n))
    by_criteria = [(misfit + price * _SIZES).argmin(axis=1) for price in prices]
    return [rule.choose(excess / rss[:, None]), *by_criteria]


def _summarize(rows: pd.DataFrame) -> pd.DataFrame:
    setting = ["n", "errors", *_COEFFICIENTS]
    table = means(rows, setting, *_METHODS).merge(_printed(), on=setting, suffixes=("", "_paper"))
    return table[setting + [name + end for name in _METHODS for end in ("", "_se", "_paper")]]


_CASES: list[Case] = [
    {"n": 100, "errors": "normal"},
    {"n": 400, "errors": "normal"},
    {"n": 400, "errors": "t3"},
]
STUDIES = [Study("rule", _measure, _summarize, _CASES, replications=100, quick_cases=_CASES)]
