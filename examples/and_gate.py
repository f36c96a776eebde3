"""One sigmoid neuron learns the AND gate, with every step of gradient descent written out."""

import nanobrain as nb

TABLE = [((0, 0), 0), ((0, 1), 0), ((1, 0), 0), ((1, 1), 1)]
RATE = 5.0

w1, w2, b = nb.Value(0.1), nb.Value(-0.2), nb.Value(0.0)


def neuron(x1, x2):
    return nb.sigmoid(w1 * x1 + w2 * x2 + b)


for epoch in range(1001):
    loss = sum((neuron(*x) - y) ** 2 for x, y in TABLE) / len(TABLE)
    loss.backward()
    for p in (w1, w2, b):
        p.data -= RATE * p.grad
        p.grad = 0.0  # backward adds to .grad, so clear it for the next pass
    if epoch % 250 == 0:
        print(f"epoch {epoch:4}  loss {loss:.4f}")

outputs = [neuron(*x).data for x, _ in TABLE]
for (x, y), output in zip(TABLE, outputs, strict=True):
    print(f"{x[0]} AND {x[1]} = {y}  the neuron says {output:.3f}")
