"""The bits depend on how a batch is shared out, and never on which thread runs a share, or when."""

import math
import os
import threading

import numpy as np
import pytest
from programs import share_out, weights

import nanobrain as nb
from nanobrain.runtime import machine, threads

X = np.random.default_rng(0).normal(size=(150, 9))


def outcome():
    model = nb.MLP(9, [21, 1], "tanh", seed=0)
    optimizer = nb.AdamW(model.parameters(), 0.01, clip=0.1)
    history = nb.fit(model, X, X[:, 0], optimizer=optimizer, epochs=20, batch_size=70, seed=0, engine="compiled")
    return [*history.loss, *weights(model), *nb.predict(model, X, engine="compiled")]


def in_turn(order):
    """Stands in for `run_together`: each of these threads starts only when the one before has finished."""

    def run(work, shares, signals, is_brief):
        assert shares == 3
        for thread in order:
            while work(thread):
                pass

    return run


@pytest.mark.parametrize("order", [[0], [0, 1, 2], [2, 0, 1]], ids=["absent", "late", "early"])
def test_helpers_that_are_absent_or_out_of_step_change_no_bit(monkeypatch, order):
    share_out(monkeypatch, 3)
    monkeypatch.setattr(threads, "_rest_until", 0.0)
    together = outcome()
    assert "nanobrain" in {thread.name for thread in threading.enumerate()}
    monkeypatch.setattr(machine, "run_together", in_turn(order))
    assert outcome() == together


def test_threads_that_part_in_the_middle_of_a_run_change_no_bit(monkeypatch):
    share_out(monkeypatch, 3)
    monkeypatch.setattr(threads, "_rest_until", math.inf)
    alone = outcome()
    for name, value in {"_rest_until": 0.0, "_rest": 0.0, "SHORTEST_REST": 0.0, "PATIENCE": -1.0}.items():
        monkeypatch.setattr(threads, name, value)
    assert outcome() == alone


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 6),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 6),
        ({}, 6),
    ],
)
def test_a_containers_quota_limits_the_threads(tmp_path, monkeypatch, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    quota = threads._quota(tmp_path)
    monkeypatch.setattr(threads, "_quota", lambda: quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.cores() == expected
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert threads.cores() == min(2, expected)
