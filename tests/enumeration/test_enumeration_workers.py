"""Enumeration on a real cluster of processes, and stopping it early."""

import os
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import xarray as xr

import gpm
from gpm.enumeration import engine, passes


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 27))
    return gpm.Model.from_arrays(X, X[:, :3].sum(axis=1) + rng.normal(size=80))


@pytest.fixture(scope="module")
def client(model):
    distributed = pytest.importorskip("distributed")
    run(model, tolerance=0.5)  # so that the workers find the kernel in the cache
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    quiet = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local, **quiet) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def run(model, **options):
    return model.enumerate(draws=50, random_seed=1, progressbar=False, **options)


def on_progress(monkeypatch, report):
    """Call `report` with the share that is done, after each shard."""

    @contextmanager
    def progress(label, total, show):
        amounts = []
        yield lambda amount: (amounts.append(amount), report(sum(amounts) / total))

    monkeypatch.setattr(engine, "progress", progress)


@pytest.mark.parametrize("tolerance", [0, 1e-6])
def test_a_cluster_gives_the_local_answer(model, client, tolerance):
    remote = run(model, client=client, tolerance=tolerance)
    xr.testing.assert_identical(remote, run(model, cores=1, tolerance=tolerance))


def test_a_killed_worker_changes_nothing(model, client, monkeypatch):
    expected, before, killed = run(model), set(client.run(os.getpid).values()), []

    def kill_one(share):
        if share > 0.1 and not killed:
            killed.append((min(before), share))
            os.kill(min(before), signal.SIGKILL)

    on_progress(monkeypatch, kill_one)
    xr.testing.assert_identical(run(model, client=client), expected)
    ((process, share),) = killed
    assert share < 0.9
    client.wait_for_workers(2, timeout=60)
    assert process not in client.run(os.getpid).values()


def test_progress_rises_to_the_whole(model, monkeypatch):
    shares = [0.0]
    on_progress(monkeypatch, shares.append)
    run(model)
    assert len(shares) > 5
    assert np.diff(shares).min() > -1e-12
    assert shares[-1] == pytest.approx(1)


def test_ctrl_c_leaves_no_work_behind(monkeypatch):
    rng, started, run_shard = np.random.default_rng(0), [], passes.run_shard
    endless = gpm.Model.from_arrays(rng.normal(size=(90, 40)), rng.normal(size=90))

    def interrupt_the_sixth(*arguments):
        started.append(threading.current_thread())
        if len(started) == 6:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return run_shard(*arguments)

    monkeypatch.setattr(passes, "run_shard", interrupt_the_sixth)
    with pytest.raises(KeyboardInterrupt):
        run(endless, cores=1)
    started[0].join()
    assert len(started) <= 6 + 4


@pytest.mark.parametrize("options", [{"cores": 0}, {"cores": 1.5}, {"client": "cluster"}])
def test_impossible_workers(model, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        run(model, **options)
