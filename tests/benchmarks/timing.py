"""Side-by-side timing for the benchmarks, which print Markdown tables."""

import sys
import time
import tracemalloc
from importlib import import_module
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def example(name):
    """The module of an example, so that a benchmark times the very code that a student reads."""
    if str(EXAMPLES) not in sys.path:
        sys.path.append(str(EXAMPLES))
    return import_module(name)


def seconds(call):
    getattr(call, "reset", lambda: None)()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(calls, rounds=5, pause=0.0):
    """The best time of each call. They take turns, so that a slow spell of the machine hits all alike.

    The pause lets one side's spinning worker threads fall asleep before the next side starts.
    """
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(pause)
            best[name] = min(best[name], seconds(call))
    return best


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def cell(x):
    if isinstance(x, float):
        return f"{x:.3g}" if abs(x) < 999 else f"{x:,.0f}"
    return "–" if x is None else f"{x:,}" if isinstance(x, int) else str(x)


def row(*cells):
    print(f"| {' | '.join(map(cell, cells))} |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
