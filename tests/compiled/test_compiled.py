"""What all kernels share, against NumPy and published values."""

import itertools
import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from gpm.compiled import elementary
from gpm.compiled.addresses import by_reference
from gpm.compiled.heredity import keeps_heredity, pack_heredity
from gpm.compiled.jit import apart
from gpm.compiled.simd import LANES, four_dots, load, store
from gpm.compiled.streams import uniform


@numba.njit
def exp_and_log(x):
    exps, logs = np.empty(len(x)), np.empty(len(x))
    for i in range(0, len(x), LANES):
        store(exps, i, elementary.exp(load(x, i)))
        store(logs, i, elementary.log(load(x, i)))
    return exps, logs


def test_exp_and_log_are_as_accurate_as_they_say():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-700, 690, 8000), rng.normal(size=8000)])
    np.testing.assert_allclose(exp_and_log(x)[0], np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(exp_and_log(np.exp(x))[1], x, atol=2e-14, rtol=4e-16)


def test_exp_and_log_at_their_ends():
    exps, logs = exp_and_log(np.array([1, 0, -np.inf, -710, np.nan, 710, np.inf, 1e300]))
    assert exps[1:].tolist() == [1, 0, 0, 0, 2.0**1000, 2.0**1000, 2.0**1000]
    assert abs(logs[0]) < 1e-16


@numba.njit
def with_first_row(rows):
    return four_dots(rows, 0, (1, 2, 3, 1))


@pytest.mark.parametrize("length", [1, 7, 8, 9, 16, 23])
def test_four_dots_takes_each_entry_once(length):
    rows = np.random.default_rng(length).standard_normal((4, length))
    np.testing.assert_allclose(with_first_row(rows), rows[[1, 2, 3, 1]] @ rows[0], rtol=1e-12)


def test_the_stream_is_splitmix64():
    draw, stream = numba.njit(lambda stream: uniform(stream)), np.zeros(1, dtype=np.uint64)
    for bits in (0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F):
        assert draw(stream) == pytest.approx(bits / 2**64, abs=2**-52)


def test_a_flip_keeps_heredity_if_every_term_still_has_its_parents():
    keeps = numba.njit(lambda heredity, gamma, term: keeps_heredity(heredity, gamma, term))
    parents = [(), (), (), (0, 1), (0, 2), (3, 4)]
    for needs in (all, any):
        heredity = pack_heredity(parents, weak=needs is any)
        allowed = {
            model
            for model in itertools.product((0, 1), repeat=6)
            if all(needs(model[i] for i in parents[j]) for j in (3, 4, 5) if model[j])
        }
        for model, term in itertools.product(allowed, range(6)):
            gamma = np.array(model, dtype=np.int8)
            gamma[term] ^= 1
            assert keeps(heredity, gamma, term) == (tuple(gamma) in allowed)


@by_reference
class Account(NamedTuple):
    balances: np.ndarray
    rate: float


@by_reference
class Bank(NamedTuple):
    years: int
    account: Account


@apart
def pay_interest(account):
    for at in range(len(account.balances)):
        account.balances[at] *= 1 + account.rate


@numba.njit
def after_the_years(bank):
    for _ in range(bank.years):
        pay_interest(bank.account)
    return bank.account.balances.copy()


def test_tuples_passed_by_reference_are_read_afresh_and_released():
    balances = np.array([1.0, 2.0])
    assert after_the_years(Bank(2, Account(balances, 1.0))).tolist() == [4, 8]
    holders = sys.getrefcount(balances)
    assert after_the_years(Bank(1, Account(balances, 0.5))).tolist() == [6, 12]
    assert sys.getrefcount(balances) == holders


def run_a_kernel(**environment):
    code = (
        "import numpy as np; from gpm.compiled.lookup import Table, look_up_one\n"
        "table = Table(np.zeros((1, 200), np.int32), np.eye(1, 8), np.ones(1), 0.5)\n"
        "print(look_up_one(table, 0, 0.5))"
    )
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    done = run_a_kernel(
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"),
    )
    assert done.stdout == "1.0\n"


def test_kernels_say_why_they_cannot_be_interpreted():
    assert "ValueError: NUMBA_DISABLE_JIT is set" in run_a_kernel(NUMBA_DISABLE_JIT="1").stderr
