"""Running one call on several processors at once."""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

_idle: list["_Worker"] = []  # kept, since starting a thread takes as long as a small job
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # a child process has none of its parent's threads


def cores() -> int:
    """The processors to use. OMP_NUM_THREADS limits them, which is how joblib shares a machine out."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(usable, int(limit) if limit.isdigit() else 8))


def run_together(work: Callable[[int], None], count: int, brief: bool, stop: Callable[[], None]) -> None:
    """Call work(0), …, work(count − 1) side by side. On Ctrl-C, call `stop` and wait for them to give up.

    Machine code is deaf to Ctrl-C, so this thread takes a share only if the work is brief.
    """
    pending = []
    try:
        for i in range(brief, count):
            worker, done = _hire(), threading.Event()
            worker.jobs.put((work, i, done))
            pending.append(done)
        if brief:
            work(0)
        for done in pending:
            while not done.wait(0.1):  # on Windows, a wait with no time limit is deaf too
                pass
    except BaseException:
        stop()
        for done in pending:
            done.wait()
        raise


def _hire() -> "_Worker":
    try:
        return _idle.pop()
    except IndexError:
        return _Worker()


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="nanobrain", daemon=True)
        self.jobs: SimpleQueue[tuple[Callable[[int], None], int, threading.Event]] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            work, i, done = self.jobs.get()
            work(i)
            del work  # it keeps the job's memory alive
            _idle.append(self)
            done.set()
