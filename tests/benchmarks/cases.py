"""The rows of the training benchmark: for each, a model, its data, and how long it trains."""

import random
import string
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import peers
from fitting import Fit
from lstm import LSTM
from timing import example

SMALL = [  # sizes, activation, solver, batch, rows
    ((2, 1), "relu", "adam", 4, 1024),
    ((2, 1), "relu", "sgd", 256, 2048),
    ((2, 16, 16, 1), "tanh", "adam", 100, 1000),
    ((2, 16, 16, 1), "relu", "sgd", 1, 1000),
    ((64, 32, 10), "relu", "adam", 32, 1437),
    ((64, 32, 10), "sigmoid", "adam", 1, 1437),
    ((64, 32, 10), "tanh", "sgd", 256, 1437),
    ((13, 37, 19, 3), "sigmoid", "sgd", 7, 1000),
    ((30, 101, 53, 7), "tanh", "adam", 77, 2000),
    ((80, 110, 10), "relu", "sgd", 1, 1000),
    ((80, 110, 10), "relu", "adam", 16, 2000),
    ((80, 110, 10), "relu", "adam", 256, 2000),
]
WIDE = [((784, 128, 10), "relu", "adam", 128, 12_800), ((784, 512, 256, 10), "relu", "adam", 256, 12_800)]


class Case(NamedTuple):
    kind: str  # the function of jax_models.py that has its twin
    make: Callable[[str], Fit]  # given a precision
    flops: int = 0  # in the products of one step, where its share of the BLAS's rate is wanted


def read_words(path):
    """The words of a file or, with none, made-up words about as long as first names."""
    if path:
        return Path(path).read_text("utf-8").split()
    rng = random.Random(0)
    lengths = [min(15, max(2, round(rng.lognormvariate(1.79, 0.23)))) for _ in range(30_000)]
    return ["".join(rng.choices(string.ascii_lowercase, [1 / rank for rank in range(1, 27)], k=n)) for n in lengths]


def weights_in(sizes):
    return sum(n * k for n, k in pairwise(sizes))


def mlp(spec, precision):
    job = peers.make_job(*spec, precision)
    seconds_a_step = 2e-7 + weights_in(job.sizes) * (job.batch + 16) * 6e-11  # a guess
    return peers.nanobrain(job, epochs=max(10, round(0.15 / seconds_a_step / job.steps)))


def classifier(model, inputs, classes, batch, epochs, precision):
    job = peers.make_job((inputs, classes), None, "adam", batch, 1200, precision)
    return Fit(model, job.X, job.y, batch, epochs, precision)


def convolution(batch, epochs, precision):
    return classifier(example("convolution").ConvNet(12, channels=8, hidden=16, p=0), 144, 10, batch, epochs, precision)


def lstm(batch, epochs, precision):
    return classifier(LSTM(4, 24, classes=5), 4 * 16, 5, batch, epochs, precision)


def pinn(hidden, batch, epochs, precision):
    model, X = example("pinn").PINN(hidden), np.linspace(0, 1, 20 * batch, dtype=precision)[:, None]
    return Fit(model, X, None, batch, epochs, precision, f=model.squared_residual)


def gpt(words, width, batch, count, precision):
    letters, module = [" ", *sorted(set("".join(words)))], example("gpt")
    chosen = random.choices(words, k=count)
    rows = [[letters.index(c) for c in f" {word} "[: module.BLOCK + 1]] for word in chosen]
    model = module.GPT(len(letters), width)
    return Fit(model, rows, None, batch, 10, precision, f=model.surprise)


def embedding(n_tokens, rows, epochs, precision):
    """The text follows Zipf's law, and each token is a function of the one before it half of the time."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, n_tokens + 1)
    text = rng.choice(n_tokens, (rows, 4), p=shares / shares.sum())
    y = np.where(rng.random(rows) < 0.5, (7 * text[:, 2] + 1) % n_tokens, text[:, 3])
    return Fit(example("character_mlp").CharacterMLP(n_tokens), text[:, :3].copy(), y, 32, epochs, precision)


def title(sizes, activation, solver, batch, rows):
    return f"MLP {'-'.join(map(str, sizes))}{f', {activation}' * (len(sizes) > 2)}, {solver}, batch {batch}"


def all_cases(words):
    cases = {title(*spec): Case("mlp", partial(mlp, spec)) for spec in SMALL}
    for spec in WIDE:
        sizes, batch = spec[0], spec[3]
        flops = 2 * batch * (3 * weights_in(sizes) - sizes[0] * sizes[1])  # the inputs need no gradient
        cases[title(*spec)] = Case("mlp", partial(mlp, spec), flops)
    return cases | {
        "Convolution, batch 1": Case("convolution", partial(convolution, 1, 50)),
        "Convolution, batch 24": Case("convolution", partial(convolution, 24, 130)),
        "LSTM, batch 1": Case("lstm", partial(lstm, 1, 20)),
        "LSTM, batch 24": Case("lstm", partial(lstm, 24, 90)),
        "PINN 1-16-16-1, batch 32": Case("pinn", partial(pinn, (16, 16), 32, 3000)),
        "PINN 1-32-32-1, batch 64": Case("pinn", partial(pinn, (32, 32), 64, 1500)),
        "GPT, batch 1": Case("gpt", partial(gpt, words, 16, 1, 3500)),
        "GPT, batch 16": Case("gpt", partial(gpt, words, 16, 16, 8800)),
        "GPT of width 64, batch 16": Case("gpt", partial(gpt, words, 64, 16, 3200)),
        "Embedding MLP, 27 tokens, batch 32": Case("embedding", partial(embedding, 27, 32_000, 70)),
        "Embedding MLP, 5,000 tokens, batch 32": Case("embedding", partial(embedding, 5000, 6400, 10)),
    }
