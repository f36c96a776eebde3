"""Running one launch on several processors, which other programs may be using too."""

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue

from ..arguments import Array
from .layout import ALONE, STOP

PATIENCE, WORTHWHILE = 0.002, 0.3  # threads part when one has waited this many seconds, and this share of its time
SHORTEST_REST, LONGEST_REST = 0.05, 2.0  # seconds to work alone after that. It doubles each time that they part.

_idle: list["_Worker"] = []  # kept, since starting a thread takes as long as a small job
_rest, _rest_until = SHORTEST_REST, 0.0
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child process has none of its parent's threads


def cores() -> int:
    """The processors to use. OMP_NUM_THREADS limits them, which is how joblib shares a machine out."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(min(usable, _quota(), int(limit) if limit.isdigit() else 8)))


@cache
def _quota(folder: Path = Path("/sys/fs/cgroup")) -> float:
    """How many processors' worth of time a Linux container may use, by version 2 or 1 of its control groups."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            allowed, period = map(int, " ".join((folder / file).read_text() for file in files).split())
            return allowed / period if allowed > 0 else math.inf
    return math.inf


def run_together(work: Callable[[int], int], shares: int, signals: Array, is_brief: bool) -> None:
    """Call `work(thread)` on up to `shares` threads, until it returns 0. It returns 1 when it has waited a while.

    A thread that loses its processor in the middle of a task holds up the rest for a whole time slice. If that keeps
    happening, the first thread does all the tasks, and for a while later launches start that way.
    Machine code is deaf to Ctrl-C, so the calling thread takes part only if the work is brief.
    """
    global _rest, _rest_until
    count = shares if time.monotonic() >= _rest_until else 1
    pending: list[threading.Event] = []
    try:
        for thread in range(is_brief, count):
            pending.append(_hire().give(lambda thread=thread: _persevere(work, thread, signals)))  # type: ignore[misc]
        if is_brief:
            _persevere(work, 0, signals)
        for done in pending:
            while not done.wait(0.1):  # on Windows, a wait with no time limit is deaf too
                pass
    except BaseException:
        signals[STOP] = 1
        for done in pending:
            done.wait()
        raise
    if signals[ALONE]:
        _rest_until, _rest = time.monotonic() + _rest, min(2 * _rest, LONGEST_REST)
    elif count > 1:
        _rest = max(0.8 * _rest, SHORTEST_REST)


def _persevere(work: Callable[[int], int], thread: int, signals: Array) -> None:
    start = before = time.perf_counter()
    waited, shortest = 0.0, math.inf
    while work(thread):
        now = time.perf_counter()
        shortest = min(shortest, now - before)  # that of a call which did nothing but wait
        waited += min(now - before, shortest, PATIENCE / 4)
        if waited > PATIENCE + WORTHWHILE * (now - start):
            signals[ALONE] = 1
        if signals[ALONE]:
            time.sleep(5e-5)  # the thread that it waits for may need this very processor
        before = time.perf_counter()


def _hire() -> "_Worker":
    try:
        return _idle.pop()
    except IndexError:
        return _Worker()


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="nanobrain", daemon=True)
        self._jobs: SimpleQueue[tuple[Callable[[], None], threading.Event]] = SimpleQueue()
        self.start()

    def give(self, job: Callable[[], None]) -> threading.Event:
        self._jobs.put((job, done := threading.Event()))
        return done

    def run(self) -> None:
        while True:
            job, done = self._jobs.get()
            job()
            del job  # it keeps the launch's memory alive
            _idle.append(self)
            done.set()
