"""The GPT example on a file of words: the time from the start of Python until it prints its held-back loss."""

import argparse
import subprocess
import sys
import time

import isa
from timing import EXAMPLES, header, row

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", metavar="FILE")
    options = isa.parse(parser)
    header("Run", "Seconds", "Result")
    for run in (1, 2, 3):  # the first may have to build the engine
        command, start = [sys.executable, "-u", EXAMPLES / "gpt.py", options.words], time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            result, elapsed = process.stdout.readline(), time.perf_counter() - start
            process.stdout.read()
        assert process.returncode == 0
        row(run, elapsed, result.strip())
