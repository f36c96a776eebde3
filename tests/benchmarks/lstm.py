"""The one model of the benchmark that is not among the examples."""

import nanobrain as nb


class LSTM(nb.Module):
    """It reads a row as a sequence, `width` numbers at a time, and gives the logits of its class."""

    def __init__(self, width, size, classes):
        self.width, self.size = width, size
        self.enter, self.forget, self.show = (nb.Layer(width + size, size, "sigmoid") for _ in range(3))
        self.propose = nb.Layer(width + size, size, "tanh")
        self.readout = nb.Layer(size, classes, "linear")

    def __call__(self, row):
        hs = cs = [0.0] * self.size
        for t in range(0, len(row), self.width):
            x = [*row[t : t + self.width], *hs]
            gates = zip(self.forget(x), cs, self.enter(x), self.propose(x), strict=True)
            cs = [f * c + i * g for f, c, i, g in gates]
            hs = [o * nb.tanh(c) for o, c in zip(self.show(x), cs, strict=True)]
        return self.readout(hs)
