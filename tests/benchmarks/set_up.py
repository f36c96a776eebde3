"""The time and the memory that a `fit` of one step takes, for models of a usual size and of ten times that."""

import argparse
import random

import isa
from timing import example, header, peak_megabytes, race, row


def jobs():
    """For each kind of model, a function from 1 or 10 to a job of that size."""
    import numpy as np
    from fitting import Fit
    from lstm import LSTM

    import nanobrain as nb

    def classifier(model, inputs):
        return Fit(model, np.ones((16, inputs)), np.zeros(16), 16, 1, "float64", engine="compiled")

    def gpt(width):
        model, rows = example("gpt").GPT(27, width), [random.choices(range(27), k=9) for _ in range(16)]
        return Fit(model, rows, None, 16, 1, "float64", f=model.surprise, engine="compiled")

    return {
        "MLP 784-128-10, then 784-1280-10": lambda n: classifier(nb.MLP(784, [128 * n, 10]), 784),
        "Convolution, 2 channels, then 20": lambda n: classifier(example("convolution").ConvNet(28, 2 * n), 784),
        "LSTM, 16 steps, then 160": lambda n: classifier(LSTM(4, 24, 5), 64 * n),
        "GPT, width 20, then 68": lambda n: gpt({1: 20, 10: 68}[n]),
        "Embedding MLP, 500 tokens, then 5,000": lambda n: classifier(
            example("character_mlp").CharacterMLP(500 * n), 3
        ),
    }


if __name__ == "__main__":
    isa.parse(argparse.ArgumentParser(description=__doc__))
    header("Model", "Weights", "Then", "Seconds", "Then", "Growth", "Peak MB", "Then", "Growth")
    for name, make in jobs().items():
        fits = [make(1), make(10)]
        times, peaks = list(race(dict(enumerate(fits)), 2).values()), list(map(peak_megabytes, fits))
        row(name, *(len(fit.parameters) for fit in fits), *times, times[1] / times[0], *peaks, peaks[1] / peaks[0])
