"""Default threads beside one thread, on an idle machine and while other processes keep every core busy."""

import argparse
import os
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import isa
from timing import header, row

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
ROWS = [
    "MLP 64-32-10, tanh, sgd, batch 256",
    "MLP 30-101-53-7, tanh, adam, batch 77",
    "MLP 784-128-10, relu, adam, batch 128",
    "GPT, batch 16",
]
TIMED = """
import sys, cases, timing
fit = cases.all_cases(cases.read_words(None))[sys.argv[1]].make("float32")
fit.one_step()()
print(timing.seconds(fit))
"""
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"  # it never outlives us


@contextmanager
def busy_cores(count):
    children = [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in range(count)]
    try:
        yield
    finally:
        for child in children:
            child.terminate()
            child.wait()


def seconds_in_a_new_process(name, **variables):
    env = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"} | variables
    return float(subprocess.check_output([sys.executable, "-c", TIMED, name], env=env, cwd=Path(__file__).parent))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="SUBSTRING")
    parser.add_argument("--rounds", type=int, default=3)
    options = isa.parse(parser)
    header("Median seconds, float32", "Busy cores", "Default threads", "One thread", "Default over one")
    for name in (name for name in ROWS if options.only.lower() in name.lower()):
        for count in (0, CORES):
            with busy_cores(count):
                turns = [
                    (seconds_in_a_new_process(name), seconds_in_a_new_process(name, OMP_NUM_THREADS="1"))
                    for _ in range(options.rounds)
                ]
            default, one = map(statistics.median, zip(*turns, strict=True))  # the best would hide the stalls
            row(name, count, default, one, default / one)
