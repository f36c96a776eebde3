"""A convolutional net on Fashion-MNIST, the data set by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando.

Get the data with `sudo apt install dataset-fashion-mnist`, or name a folder that holds its four .gz files.
"""

import math
import random
import sys
import time
from pathlib import Path

import numpy as np
from fashion_mnist import DEBIAN, read

import nanobrain as nb

EPOCHS, BATCH, RATE = 4, 64, 0.004


def convolve(kernel, image):
    """The dot of a 3×3 kernel with every 3×3 patch of a square image."""
    places = range(len(image) - 2)
    return [[nb.dot(kernel, [x for row in image[i : i + 3] for x in row[j : j + 3]]) for j in places] for i in places]


def pool(image):
    """The largest of each 2×2 square, in one list."""
    corners = range(0, len(image) - 1, 2)
    return [
        nb.maximum(nb.maximum(image[i][j], image[i][j + 1]), nb.maximum(image[i + 1][j], image[i + 1][j + 1]))
        for i in corners
        for j in corners
    ]


class ConvNet(nb.Module):
    def __init__(self, side=28, channels=16, hidden=48, p=0.1):
        self.side, self.p = side, p
        self.kernels = [[nb.Value(random.gauss(0, math.sqrt(2 / 9))) for _ in range(9)] for _ in range(channels)]
        self.biases = [nb.Value(0.0) for _ in range(channels)]
        self.hidden = nb.Layer(channels * ((side - 2) // 2) ** 2, hidden, "relu")
        self.readout = nb.Layer(hidden, 10, "linear")

    def __call__(self, pixels):
        image = [pixels[i : i + self.side] for i in range(0, len(pixels), self.side)]
        features = []
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            features += [nb.relu(z + bias) for z in pool(convolve(kernel, image))]
        return self.readout(nb.dropout(self.hidden(features), self.p))


def train(model, X, y, epochs=EPOCHS):
    steps = epochs * math.ceil(len(X) / BATCH)
    adam = nb.Adam(model.parameters(), lr=lambda step: RATE * (1 - step / steps))
    nb.fit(model, X, y, loss=nb.cross_entropy, optimizer=adam, epochs=epochs, batch_size=BATCH, precision="float32")


def accuracy(model, X, y):
    return np.mean(nb.predict(model, X, precision="float32").argmax(axis=1) == y)


if __name__ == "__main__":
    random.seed(0)
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else DEBIAN
    model, (X, y), start = ConvNet(), read("train", folder), time.perf_counter()
    train(model, X, y)
    print(f"Trained in {time.perf_counter() - start:.1f} s")
    print(f"{accuracy(model, *read('t10k', folder)):.1%} right on the test set")
