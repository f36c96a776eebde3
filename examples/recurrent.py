"""A model that is no MLP: a small recurrent network learns whether a string of bits has an odd number of ones."""

import itertools

import numpy as np

import nanobrain as nb


class Recurrent(nb.Module):
    def __init__(self, size):
        self.cell = nb.Layer(size + 1, size, "tanh", seed=0)
        self.readout = nb.Neuron(size, "sigmoid", seed=1)

    def __call__(self, bits):
        state = [0.0] * len(self.cell.neurons)
        for bit in bits:  # the same weights at every step
            state = self.cell([*state, 2 * bit - 1])
        return self.readout(state)


def parity(length):
    strings = np.array(list(itertools.product([0, 1], repeat=length)))
    return strings, strings.sum(axis=1) % 2


model = Recurrent(8)
optimizer = nb.Adam(model.parameters(), lr=0.01)
for length in [2, 3, 4, 5, 6] * 10:
    nb.fit(model, *parity(length), loss=nb.binary_cross_entropy, optimizer=optimizer, epochs=50, engine="compiled")

X, y = parity(12)
accuracy = np.mean(nb.predict(model, X).round() == y)
print(f"Trained on up to 6 bits, it is right on {accuracy:.1%} of all {len(X):,} strings of 12")
