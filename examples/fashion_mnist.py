"""A 784-128-10 network on Fashion-MNIST, the data set by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando.

Get the data with `sudo apt install dataset-fashion-mnist`, or name a folder that holds its four .gz files.
"""

import gzip
import sys
import time
from pathlib import Path

import numpy as np

import nanobrain as nb

DEBIAN = Path("/usr/share/datasets/fashion-mnist")


def read(part, folder=DEBIAN):
    def numbers(name, header):
        return np.frombuffer(
            gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    return numbers("images-idx3", 16).reshape(-1, 784) / np.float32(255), numbers("labels-idx1", 8).astype(int)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else DEBIAN
    (X, y), (X_test, y_test) = read("train", folder), read("t10k", folder)
    model, start = nb.MLP(784, [128, 10], seed=0), time.perf_counter()
    optimizer = nb.Adam(model.parameters())
    nb.fit(
        model, X, y, loss=nb.cross_entropy, optimizer=optimizer, epochs=15, batch_size=128, seed=0, precision="float32"
    )
    print(f"Trained in {time.perf_counter() - start:.1f} s")
    print(f"{np.mean(nb.predict(model, X_test).argmax(axis=1) == y_test):.1%} right on the test set")
